"""Tensors in .safetensors files, as people have them, and as they go bad."""

import json
import os

import numpy as np
import pytest
from safetensors.numpy import save, save_file

from harness import dtypes

TYPES = {"bool": "BOOL", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2"}
W = np.arange(6, dtype="f4").reshape(2, 3)
ENTRY = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}


def file_of(header, data=b"", padding=b""):
    text = (header if isinstance(header, bytes) else json.dumps(header).encode()) + padding
    return len(text).to_bytes(8, "little") + text + data


def copy_of(file, **more):
    return {"op": "copy", "inputs": [{"file": file, "tensor": "w", **more}]}


def test_every_dtype_at_odd_offsets(kiln):
    arrays = {each.name: np.array([1, 0, 1], each) for each in dtypes.ALL + dtypes.FLOAT8}
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        kind = TYPES.get(name, f"{name[0].upper()}{8 * array.itemsize}")
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": kind, "shape": [3], "data_offsets": offsets}
        data += array.tobytes()
    (kiln.folder / "all.safetensors").write_bytes(file_of(header, data, b" "))
    reply = kiln.run(
        {
            "inputs": {name: {"file": "all.safetensors"} for name in arrays},
            "ops": [{"op": "copy", "inputs": [name], "outputs": [f"{name}'"]} for name in arrays],
            "outputs": [f"{name}'" for name in arrays],
        }
    ).json
    assert [(each["dtype"], each["data"]) for each in reply["outputs"]] == [
        (name, [1, 0, 1]) for name in arrays
    ]


EMPTY = {"dtype": "F32", "shape": [0, 5], "data_offsets": [0, 0]}
FOREIGN = {"dtype": "C64", "shape": [1], "data_offsets": [24, 32]}
GOOD = {
    "the library's": save({"w": W, "scalar": np.array(1, "i1")}, metadata={"by": "é"}),
    "padded with NULs": file_of({"w": ENTRY}, W.tobytes(), b"\0" * 5),
    "null metadata": file_of({"__metadata__": None, "w": ENTRY}, W.tobytes()),
    "beside an empty tensor": file_of({"z": EMPTY, "w": ENTRY}, W.tobytes()),
    "beside an unknown dtype": file_of({"w": ENTRY, "c": FOREIGN}, W.tobytes() + bytes(8)),
    "a length that looks like a pickle": file_of(json.dumps({"w": ENTRY}).ljust(640).encode())
    + W.tobytes(),
}


@pytest.mark.parametrize("name", GOOD)
def test_files_as_they_are_saved(kiln, name):
    (kiln.folder / "w.safetensors").write_bytes(GOOD[name])
    assert kiln.run(copy_of("w.safetensors")).data == [0, 1, 2, 3, 4, 5]


def test_shards_in_hugging_faces_cache(kiln):
    """Every file of a snapshot is a link to a blob, and the shards are found beside the link."""
    blobs, snapshot = kiln.folder / "blobs", kiln.folder / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_file({"a.weight": W}, blobs / "1f")
    save_file({"b.weight": W * 10}, blobs / "2e")
    shards = {"a.weight": "model-1.safetensors", "b.weight": "model-2.safetensors"}
    index = {"metadata": {"total_size": 48}, "weight_map": shards | {"c": "absent.safetensors"}}
    (blobs / "3d").write_text(json.dumps(index))
    for name, blob in zip([*shards.values(), "index.json"], ["1f", "2e", "3d"], strict=True):
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    request = {
        "inputs": {name: {"file": "snapshots/main/index.json"} for name in shards},
        "ops": [{"op": "add", "inputs": list(shards), "outputs": ["y"]}],
    }
    assert kiln.run(request).data == [0, 11, 22, 33, 44, 55]


WHOLE = file_of({"w": ENTRY}, W.tobytes())
BAD = {
    "its 0 bytes hold no header": b"",
    "its header alone has": WHOLE[:20],
    "it is cut short: it has 96 bytes, and its header describes 97": WHOLE[:-1],
    "it is too long": WHOLE + b"\n",
    "past the limit of 67108864": (1 << 40).to_bytes(8, "little") + b"{}",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "torch.save": b"PK\3\4" + bytes(40),
    "it starts with '<!DOCT'": b"<!DOCTYPE html><html>Not found</html>",
    "its header: the text is not JSON": file_of(b'{"w": '),
    "is repeated": file_of(b'{"w": {}, "w": {}}'),
    "it has 24 bytes, where float32 [2, 4] needs 32": file_of({"w": ENTRY | {"shape": [2, 4]}}),
    "are not a start and an end": file_of({"w": ENTRY | {"data_offsets": [24, 0]}}),
    "overlaps another": file_of({"v": ENTRY, "w": ENTRY}, W.tobytes()),
    "belong to no tensor": file_of({"w": ENTRY | {"data_offsets": [8, 32]}}, bytes(32)),
    "past the limit": file_of({"w": ENTRY | {"shape": [1 << 40, 1 << 40]}}),
    "no dtype for its elements, 'C64'": file_of({"w": ENTRY | {"dtype": "C64"}}, W.tobytes()),
    "unknown tensor 'w'; did you mean 'wq'": file_of({"wq": ENTRY}, W.tobytes()),
    "as int32 [2, 3], and not as float32 [2, 3]": file_of(
        {"w": ENTRY | {"dtype": "I32"}}, W.tobytes()
    ),
    "as float32 [3, 2], and not as": file_of({"w": ENTRY | {"shape": [3, 2]}}, W.tobytes()),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause_before_any_compile(cold_kiln, cause):
    (cold_kiln.folder / "w.safetensors").write_bytes(BAD[cause])
    outcome = cold_kiln.run(copy_of("w.safetensors", dtype="f32", shape=[2, 3]), "--no-compile")
    assert outcome.status == 2
    assert "w.safetensors" in outcome.stderr
    assert cause in outcome.stderr


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ({}, "the key 'weight_map' is missing"),
        ({"weight_map": {"w": "../w.safetensors"}}, "is not a file in the index's folder"),
        ({"weight_map": {"w": "lost.safetensors"}}, "lost.safetensors: No such file"),
        ({"weight_map": {"w": "other.safetensors"}}, "other.safetensors: unknown tensor 'w'"),
    ],
)
def test_a_bad_index(kiln, index, cause):
    save_file({"v": W}, kiln.folder / "other.safetensors")
    (kiln.folder / "index.json").write_text(json.dumps(index))
    outcome = kiln.run(copy_of("index.json"))
    assert (outcome.status, cause in outcome.stderr) == (2, True)


def test_weights_that_the_device_cannot_hold_are_refused_unread(kiln):
    size = 1 << 39
    path = kiln.folder / "w.safetensors"
    path.write_bytes(file_of({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}))
    os.truncate(path, path.stat().st_size + size)
    outcome = kiln.run({"op": "max", "inputs": [{"file": "w.safetensors", "tensor": "w"}]})
    path.unlink()
    assert outcome.json["error"]["kind"] == "limit"
    assert "the request's tensors take" in outcome.stderr
