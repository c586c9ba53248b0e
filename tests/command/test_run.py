"""`kiln run`: requests as people write them, replies, and the exit status."""

import json

import numpy as np
import pytest

from harness import dtypes
from harness.command import ROOT, Service, lines
from harness.runner import bits_of, load

ADD = {"op": "add", "inputs": [{"dtype": "int32", "shape": [2], "data": [1, 2]}, 10]}


def test_the_reply(cold_kiln):
    assert cold_kiln("run", ROOT / "examples" / "floor_divide.json").json == {
        "outputs": [{"name": "out0", "dtype": "int32", "shape": [2, 2], "data": [3, -4, 4, -5]}],
        "device": "host",
        "stats": {"compiled": 1, "cache_hits": 0, "launches": 1},
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps(ADD),
        json.dumps(ADD, indent=2).replace("\n", "\r\n"),
        "// a comment\n/* another */" + json.dumps(ADD) + "\n\n",
        '{"inputs": [{"data": [1.0, 2e0], "shape": [2.0], "dtype": "I32"}, 10], "op": "add"}',
        '{"op": "add", "attrs": null, "inputs": [{"dtype": "Int32", "data": [1, 2]}, 10]}',
    ],
)
def test_other_spellings_give_the_same_result(kiln, text):
    assert kiln.run(text).json["outputs"] == kiln.run(ADD).json["outputs"]


def test_a_file_as_people_save_it_gives_the_same_results(kiln):
    def request(dtype, number):
        x = {"dtype": dtype, "shape": [number(2), number(2)], "data": [number(i) for i in range(4)]}
        return {"op": "add", "inputs": [x, {"file": "é 1.npy"}], "attrs": {"axis": number(0)}}

    folder = kiln.folder / "mes données à lire"
    folder.mkdir()
    np.save(folder / "é 1.npy", np.array([10, 20], np.int32))
    untidy = json.dumps(request("INT32", float), sort_keys=True, ensure_ascii=False)
    (folder / "deux requêtes.jsonl").write_bytes(
        f"\ufeff{untidy}\r\n\r\n  \r\n{untidy}\r\n\r\n".encode()
    )
    (folder / "clean.json").write_text(json.dumps(request("int32", int)))
    clean = kiln("run", folder / "clean.json")
    assert clean.data == [10, 11, 22, 23]
    replies = kiln("run", folder / "deux requêtes.jsonl").replies
    assert [reply["outputs"] for reply in replies] == [clean.json["outputs"]] * 2
    assert (
        kiln("warm", folder / "deux requêtes.jsonl", "--specialize", "dynamic").json["failed"] == 0
    )


@pytest.mark.parametrize(
    ("data", "dtype"),
    [([True], "bool"), ([[1], [2]], "int64"), ([1, 2.5], "float32"), (["nan"], "float32")],
)
def test_the_dtype_follows_the_data(kiln, data, dtype):
    assert kiln.run({"op": "copy", "inputs": [{"data": data}]}).json["outputs"][0]["dtype"] == dtype


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_data_reads_back_to_the_same_bits(kiln, dtype):
    x = np.concatenate([dtypes.edges(dtype), dtypes.random(np.random.default_rng(0), dtype, 99)])
    np.save(kiln.folder / "x.npy", x)
    data = kiln.run({"op": "copy", "inputs": [{"file": "x.npy"}]}).data
    kiln.run(
        {
            "op": "copy",
            "inputs": [{"dtype": dtype.name, "data": data}],
            "outputs": [{"file": "y.npy"}],
        }
    )
    assert bits_of(load(kiln.folder / "y.npy")) == bits_of(x)


def test_random_tensors_follow_their_seed(kiln):
    def draw(seed, dtype="f64", **bounds):
        x = {"dtype": dtype, "shape": [20000], "random": {"seed": seed} | bounds}
        return np.array(kiln.run({"op": "copy", "inputs": [x]}).data)

    assert np.array_equal(draw(1), draw(1))
    assert abs(np.corrcoef(draw(1), draw(2))[0, 1]) < 0.05
    assert abs(draw(1).mean()) < 0.05
    assert abs(draw(1).std() - 1) < 0.05
    assert set(draw(1, "i8", low=-2, high=2)) == {-2, -1, 0, 1}


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("code", ["<f4", ">f4", ">i8", ">f2", "|u1"])
def test_npy_in_either_order_and_byte_order(kiln, order, code):
    folder = kiln.folder / "données d'été"
    folder.mkdir()
    x = np.arange(24).reshape(2, 3, 4).astype(code, order=order)
    np.save(folder / "x.npy", x)
    request = {"op": "add", "inputs": [{"file": "x.npy"}, 1], "outputs": [{"file": "y.npy"}]}
    (folder / "r.json").write_text(json.dumps(request))
    assert kiln("run", folder / "r.json").json["outputs"][0]["file"] == "y.npy"
    assert np.array_equal(np.load(folder / "y.npy"), x + 1)


def test_lines_go_on_after_a_bad_one(kiln):
    text = lines([ADD | {"id": 1}, {"id": "two", "op": "ad"}]) + "\r\n{oops\n" + json.dumps(ADD)
    (kiln.folder / "r.jsonl").write_text(text)
    outcome = kiln("run", "r.jsonl")
    assert [(reply.get("id"), "error" in reply) for reply in outcome.replies] == [
        (1, False),
        ("two", True),
        (None, True),
        (None, False),
    ]
    assert outcome.status == 2


def test_each_line_is_answered_before_the_next_is_sent(cold_kiln):
    service = Service(cold_kiln)
    assert service(ADD)["stats"] == {"compiled": 1, "cache_hits": 0, "launches": 1}
    assert service(ADD)["stats"] == {"compiled": 0, "cache_hits": 1, "launches": 1}
    service.close()


def test_an_overlong_line_costs_only_itself(kiln):
    outcome = kiln.run(" " * (65 << 20) + "{}\n" + json.dumps(ADD), "--lines")
    assert outcome.replies[0]["error"]["kind"] == "limit"
    assert outcome.replies[1]["outputs"][0]["data"] == [11, 12]


def test_a_missing_device_is_an_error(kiln):
    outcome = kiln.run(ADD, "--device", "cuda:99")
    assert (outcome.status, outcome.json["error"]["kind"]) == (1, "unavailable")


def test_auto_warns_of_a_driver_that_is_unusable(kiln):
    (kiln.folder / "libcuda.so.1").write_text("not a library")
    outcome = kiln.run(ADD, "--device", "auto", env={"KILN_CUDA_LIBRARY": kiln.folder})
    assert outcome.data == [11, 12]
    assert "present but unusable" in outcome.stderr


def test_an_option_outranks_the_environment(kiln):
    assert (
        kiln.run(ADD, "--device", "host64", env={"KILN_DEVICE": "cuda:99"}).json["device"]
        == "host64"
    )


def test_non_finite_values_as_python_writes_them(kiln):
    nan, inf = float("nan"), float("inf")
    request = {"op": "clip", "inputs": [[nan, inf, -inf]], "attrs": {"min": -inf, "max": 3}}
    text = json.dumps(request | {"id": 'NaN \\" Infinity\\'})
    outcome = kiln.run(f'/* " NaN */ // " Infinity\n{text}')
    assert (outcome.data, outcome.json["id"]) == (["nan", 3, "-inf"], 'NaN \\" Infinity\\')
    for manifest in (lines([request] * 2), json.dumps([request], indent=1)):
        assert kiln("warm", "-", stdin=manifest).json["failed"] == 0
    assert kiln("bench", "-", stdin=request).status == 0
    assert kiln.run(text.replace("[NaN", "[NaN0")).status == 2
