"""A bad definition or call is refused with its place, and a good one works with every command."""

import json
import shutil

import pytest

from catalogue.own_operators import AXPY, HISTOGRAM, TRANSPOSE, WAVE_SUMS, write_transpose
from harness.command import Kiln, Service, lines, require_compiler

CALL = {"op": "my.scaled_transpose", "inputs": [[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]}
ANSWER = [1, 4, 2, 5, 3, 6]
X = TRANSPOSE["inputs"][0]
Y = TRANSPOSE["outputs"][0]
NO_COMPILERS = {f"KILN_{name}": "/absent" for name in ("NVRTC_LIBRARY", "HOST_COMPILER")}


def shaped(*shape, dtype="f32"):
    return {"dtype": dtype, "shape": shape, "random": {}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "transpose"}, "name: 'transpose' is not words joined by a dot"),
        ({"grids": [1]}, "did you mean 'grid'"),
        ({"file": "absent.cu"}, "absent.cu: No such file"),
        ({"file": "lib"}, "lib is not a regular file"),
        ({"source": ""}, "give one of source and file"),
        ({"include_dirs": ["absent"]}, "absent does not exist"),
        (
            {"grid": ["ceil_div(colums, TILE)"]},
            "grid[0]: unknown name 'colums'; did you mean 'columns'",
        ),
        ({"grid": [1, "ceildiv(rows, 2)"]}, "grid[1]: unknown function 'ceildiv'"),
        ({"grid": ["rows +"]}, "grid[0]: in 'rows +', expected a number or a name at the end"),
        ({"grid": [0]}, "grid[0]: it is 0, and must be at least 1"),
        ({"grid": [1, "rows / 8"]}, "grid[1]: 'rows / 8' is 0"),
        ({"grid": [1, "rows << 16"]}, "the grid (1, 131072, 1) is out of range"),
        ({"grid": [1, 1, 1, 1]}, "grid"),
        ({"grid": ["columns / (rows - 2)"]}, "grid: 'columns / (rows - 2)' divides by zero"),
        ({"block": ["TILE * 64", 4]}, "more than 1024 threads"),
        ({"block": ["scale"]}, "block[0]: the attribute scale is a float"),
        ({"block": ["x"]}, "size(x) is its count of elements"),
        ({"shared_bytes": "1 << 30"}, "bytes of shared memory"),
        ({"restrictions": ["rows > TILE"]}, "restrictions: 'rows > TILE' does not hold"),
        ({"kernel": "scaled_transpose<{U}>"}, "kernel: unknown name 'U'"),
        ({"kernel": "scaled_transpose<{T>"}, "kernel: its braces do not match"),
        ({"kernel": "k); int x = (1"}, "kernel: 'k); int x = (1' is not a kernel's name"),
        ({"options": ["-I/usr/include"]}, "include_dirs"),
        (
            {"arguments": ["y", "x", "rows"]},
            "arguments: it lists 3, and scaled_transpose<float, 16, 3> has 4",
        ),
        ({"arguments": ["x", "x", "rows", "scale"]}, "arguments: the output 'y' is not among them"),
        (
            {"arguments": ["y", "rows", "rows", "scale"]},
            "arguments[1]: the number 2 was given where",
        ),
        ({"arguments": ["y", "x", "x", "scale"]}, "arguments[2]: it is a tensor"),
        (
            {"arguments": ["y", "x", "rows << 31", "scale"]},
            "arguments[2]: the number 4294967296 does not fit",
        ),
        ({"arguments": ["y", "x", 2.5, "scale"]}, "arguments[2]: the number 2.5 does not fit"),
        ({"tune": {"TILE": []}}, "tune.TILE: the list is empty"),
        ({"tune": {"TILE": [8], "scale": [1]}}, "tune.scale: the name 'scale' is taken"),
        ({"tune": dict.fromkeys(["TILE", "A"], list(range(200)))}, "past the limit of 16384"),
        ({"dtypes": {"T": ["f16"]}}, "x: T is float32, and must be one of float16"),
        ({"dtypes": {"U": ["f16"]}}, "dtypes.U: unknown dtype 'U'"),
        ({"half_types": "hip"}, "half_types: it is 'kiln' or 'cuda'"),
        ({"inputs": [X | {"shape": ["rows", "columns", 1]}]}, "must have [rows, columns, 1]"),
        (
            {"inputs": [X | {"shape": ["a...", "b..."]}]},
            "inputs[0].shape[1]: an input's shape can have only one",
        ),
        ({"outputs": [Y | {"dtype": "U"}]}, "outputs[0].dtype: unknown dtype 'U'"),
        (
            {"outputs": [Y | {"shape": ["TILE"]}]},
            "outputs[0].shape[0]: a shape is the same for every",
        ),
        ({"outputs": [Y | {"shape": ["rows - 3"]}]}, "y: "),
        (
            {"outputs": [Y | {"initial": "x"}]},
            "y: it starts as x, so it must have that dtype and shape",
        ),
        ({"outputs": []}, "outputs: the list is empty"),
    ],
)
def test_a_bad_definition_is_refused_with_its_place(kiln, change, message):
    request = CALL | {"define": [write_transpose(kiln.folder, **change).name]}
    for outcome in (kiln.run(request), kiln("warm", "-", stdin=request)):
        assert (outcome.status, message in outcome.stderr) == (2, True), outcome.stderr


def test_the_place_names_the_file(kiln):
    write_transpose(kiln.folder / "ops", block=["TILES"])
    assert (
        "define[0]: ops/transpose.json: block[0]: "
        in kiln.run(CALL | {"define": ["ops/transpose.json"]}).stderr
    )
    assert "absent.json: No such file" in kiln("ops", "--define", "absent.json").stderr


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (
            {"inputs": [shaped(8), shaped(4)]},
            "y has the shape [4], and must have [...], which is [8]",
        ),
        ({"inputs": [shaped(8), shaped(8, dtype="f16")]}, "y is float16, and must be float32"),
        ({"inputs": [shaped(8)]}, "it takes the inputs (x, y)"),
        ({"inputs": [shaped(6), shaped(6)]}, "'size(x) % 4 == 0' does not hold"),
        ({"inputs": [shaped(1 << 18), shaped(1 << 18)]}, "65536 does not fit uint16"),
        ({"attrs": {}}, "it needs the attribute 'a'"),
        ({"attrs": {"a": 1e300}}, "would become infinite"),
        ({"define": [AXPY, AXPY]}, "'my.axpy' is defined twice"),
    ],
)
def test_a_bad_call_is_refused(kiln, request_, message):
    good = {"define": [AXPY], "op": "my.axpy", "inputs": [shaped(8)] * 2, "attrs": {"a": 1}}
    outcome = kiln.run(good | request_)
    assert (outcome.status, message in outcome.stderr) == (2, True), outcome.stderr


def test_a_definition_as_an_editor_on_windows_saves_it(cold_kiln):
    definition = write_transpose(cold_kiln.folder / "my ops")
    assert cold_kiln.run(CALL, "--define", definition).data == ANSWER
    for file in filter(lambda path: path.is_file(), definition.parent.rglob("*")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    outcome = cold_kiln.run(CALL, "--define", definition)
    assert (outcome.data, outcome.json["stats"]["compiled"]) == (ANSWER, 0)


@pytest.mark.parametrize("where", ["request", "command line"])
def test_a_service_sees_an_edit_three_includes_deep(cold_kiln, where):
    definition = write_transpose(cold_kiln.folder)
    service = Service(cold_kiln, *(["--define", definition] if where != "request" else []))
    request = CALL | ({"define": [definition.name]} if where == "request" else {})
    for offset, compiled in ((0, 1), (0, 0), (5, 1), (0, 0)):
        write_transpose(cold_kiln.folder, offset)
        reply = service(request)
        assert reply["outputs"][0]["data"] == [each + offset for each in ANSWER]
        assert reply["stats"]["compiled"] == compiled
    assert service(CALL)["outputs"][0]["data"] == ANSWER
    service.close()


def test_ops_and_explain(kiln):
    (kiln.folder / "ops.json").write_text(json.dumps([AXPY, HISTOGRAM]))
    rows = kiln("ops", "--json", "--define", "ops.json").json
    assert [row["name"] for row in rows[-2:]] == ["my.axpy", "my.histogram"]
    assert (rows[-1]["inputs"], rows[-1]["dtypes"]) == (["x"], ["int32", "uint8"])
    assert rows[-1]["attributes"][0] == {
        "name": "bins",
        "type": "integer",
        "required": False,
        "default": 4,
    }
    request = {"op": "my.axpy", "inputs": [shaped(2000)] * 2, "attrs": {"a": 1}}
    for target, block, grid in (("sm_90", 64, 8), ("gfx942", 128, 4)):
        options = ("--json", "--target", target, "--define", "ops.json")
        kernel = kiln("explain", "-", *options, stdin=request).json[0]["kernels"][-1]
        assert (kernel["name"], kernel["block"][0], kernel["grid"][0]) == ("axpy", block, grid)
        assert AXPY["source"] in kernel["source"]


def test_bench(tmp_path, shared_cache, device):
    kiln = Kiln(tmp_path, shared_cache, device)
    on_gpu = not device.startswith("host")
    for prelude, checked in (("", on_gpu), ("#ifdef KILN_HOST_WAVE_SIZE\n#error\n#endif\n", False)):
        source = prelude * on_gpu + WAVE_SUMS["source"]
        request = {"define": WAVE_SUMS | {"source": source}, "op": "my.wave_sums"}
        outcome = kiln(
            "bench", "-", "--json", stdin=request | {"inputs": [shaped(256, dtype="i64")]}
        )
        assert outcome.status == 0, outcome.stderr
        [result] = outcome.json["results"]
        assert (result["microseconds"] > 0, result["checked"]) == (True, checked)


def test_tune_tries_every_combination_that_is_allowed(cold_kiln):
    request = {"define": [HISTOGRAM], "op": "my.histogram", "inputs": [shaped(2, 99, dtype="u8")]}
    outcome = cold_kiln("tune", "-", "--json", stdin=request)
    assert (outcome.status, outcome.stderr) == (0, "")
    tried = [
        (each["tuning"]["STEP"], each["tuning"]["THREADS"])
        for each in outcome.json[0]["candidates"]
    ]
    assert sorted(tried) == [("2", "32"), ("4", "16"), ("4", "64")]


def rigged_candidates(folder):
    """Candidate 1 is slow, 2 is fast and wrong, 3 does not compile, and 4 is fast and right."""
    definition = {
        "name": "my.double",
        "source": """template <int WAY> __global__ void twice(float* y, const float* x, float by) {
          static_assert(WAY != 3, "no such way");
          for (volatile int i = 0; i < (WAY == 1 ? 20000 : 0);) i = i + 1;
          y[threadIdx.x] = x[threadIdx.x] * (WAY == 2 ? 3 : by);
        }""",
        "kernel": "twice<{WAY}>",
        "inputs": [{"name": "x", "dtype": "f32", "shape": ["n"]}],
        "outputs": [{"name": "y", "dtype": "f32", "shape": ["n"]}],
        "attrs": {"by": 2.0},
        "tune": {"WAY": [1, 2, 3, 4]},
        "grid": 1,
        "block": "n",
        "arguments": ["y", "x", "by"],
    }
    (folder / "double.json").write_text(json.dumps(definition))
    return {"op": "my.double", "inputs": [shaped(32)]}


def test_tune_leaves_out_a_wrong_candidate_and_the_bundle_has_the_winner(cold_kiln, tmp_path):
    request = rigged_candidates(cold_kiln.folder)
    [result] = cold_kiln("tune", "-", "--json", "--define", "double.json", stdin=request).json
    errors = {each["tuning"]["WAY"]: each.get("error", "") for each in result["candidates"]}
    assert "of the output is" in errors["2"]
    assert "no such way" in errors["3"]
    assert result["tuning"] == {"WAY": "4"}

    cold_kiln("warm", "-", "--define", "double.json", "--bundle", "k.bundle", stdin=request)
    elsewhere = Kiln(tmp_path, tmp_path / "other cache")
    other_call = {"op": "my.double", "inputs": [[1.5] * 32], "attrs": {"by": 4}}
    [report] = elsewhere("explain", "-", "--json", "--bundle", "k.bundle", stdin=other_call).json
    assert report["kernels"][0]["name"] == "twice<4>"
    assert elsewhere.run(other_call, "--bundle", "k.bundle", "--no-compile").data == [6] * 32


def test_a_record_warms_and_its_bundle_runs_with_none_of_the_files(cold_kiln, tmp_path):
    record = tmp_path / "calls.jsonl"
    for offset in (7, 0):
        definition = write_transpose(tmp_path / "checkout", offset)
        assert cold_kiln.run(CALL, "--define", definition, "--record", record).status == 0
    shutil.rmtree(tmp_path / "checkout")
    assert str(tmp_path) not in record.read_text()

    builder = Kiln(tmp_path, tmp_path / "builder's cache")
    targets = [word for target in ("host", "sm_90", "gfx942") for word in ("--target", target)]
    require_compiler("sm_90"), require_compiler("gfx942")
    outcome = builder("warm", record, *targets, "--bundle", "old.bundle")
    assert outcome.json["failed"] == 0, outcome.stderr
    assert builder("warm", "old.bundle", "--bundle", "new.bundle").json["compiled"] == 0

    server = Kiln(tmp_path, tmp_path / "server's cache")
    misaligned = CALL | {"inputs": [{"data": CALL["inputs"][0], "align": 4}]}
    for request in (CALL, misaligned):
        outcome = server.run(request, "--bundle", "new.bundle", "--no-compile", env=NO_COMPILERS)
        assert outcome.data == ANSWER


def test_a_range_of_lengths_is_warmed_with_one_kernel(cold_kiln):
    define = ("--define", write_transpose(cold_kiln.folder))
    request = {"op": CALL["op"], "inputs": [shaped("n", 3)]}
    outcome = cold_kiln("warm", "-", *define, stdin=request | {"lengths": {"n": [1, 500]}})
    assert outcome.json == {"compiled": 1, "cached": 0, "failed": 0}
    requests = lines(request | {"lengths": {"n": n}} for n in (1, 33, 500))
    replies = cold_kiln("run", "-", "--lines", "--no-compile", *define, stdin=requests).replies
    assert [each["outputs"][0]["shape"] for each in replies] == [[3, 1], [3, 33], [3, 500]]


def test_one_bundle_serves_waves_of_both_sizes(cold_kiln):
    request = {"op": "my.wave_sums", "inputs": [[1] * 128]}
    targets = ("--target", "host", "--target", "host64")
    cold_kiln("warm", "-", *targets, "--bundle", "k.bundle", stdin=request | {"define": WAVE_SUMS})
    for device, sums in (("host", [32] * 4), ("host64", [64] * 2)):
        options = ("--device", device, "--bundle", "k.bundle", "--no-compile", "--cache-dir", "")
        assert cold_kiln.run(request, *options).data == sums
