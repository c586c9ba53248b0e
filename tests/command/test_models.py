"""A model's folder, through the command. The one in tests/formats is never written again."""

import json
import shutil

import numpy as np
import pytest

from harness.command import ROOT

NO_COMPILER = {"KILN_HOST_COMPILER": "none", "KILN_CACHE_DIR": ""}


def expected(x):
    return (np.array(x) @ [[1, 2], [3, 4]] * [2, -1] + [100, 200]).ravel().tolist()


def call(x, **more):
    return {"model": "m", "inputs": {"x": x}, **more}


@pytest.fixture
def folder(kiln):
    return shutil.copytree(ROOT / "tests/formats/v1/model", kiln.folder / "m")


def edit(folder, change):
    model = json.loads((folder / "model.json").read_text())
    change(model)
    (folder / "model.json").write_text(json.dumps(model))


def test_run_takes_the_example_and_gives_no_state(kiln, folder):
    (output,) = kiln("run", "m").json["outputs"]
    assert (output["name"], output["data"]) == ("y", expected([[1, 0], [1, 1]]))


def test_a_request_gives_inputs_and_files(kiln, folder):
    np.save(kiln.folder / "x.npy", np.ones((3, 2), "f4"))
    outcome = kiln.run(call({"file": "x.npy"}, outputs=[{"name": "y", "file": "y.npy"}]))
    assert outcome.status == 0, outcome.stderr
    assert np.load(kiln.folder / "y.npy").ravel().tolist() == expected(np.ones((3, 2)))
    with_state = {"model": "m", "inputs": {"x": [[0, 0]], "total": [5, 6]}}
    assert kiln.run(with_state).data == [5, 6]


def test_a_bundle_is_warmed_with_no_weights_and_serves_every_length(kiln, folder):
    (kiln.folder / "bare").mkdir()
    shutil.copy(folder / "model.json", kiln.folder / "bare")
    assert kiln("warm", "bare", "--bundle", "b").json["failed"] == 0
    (report,) = kiln("explain", "bare", "--json", "--bundle", "b").json
    assert {each["found_in"] for each in report["prelude"] + report["kernels"]} == {"bundle"}
    for n in (1, 2, 3):
        x = [[n, 1]] * n
        assert kiln.run(call(x), "--bundle", "b", env=NO_COMPILER).data == expected(x)


def test_a_bundle_is_rebuilt_from_itself_and_from_a_record(kiln, folder):
    assert kiln("run", "m", "--record", "r.jsonl").status == 0
    assert kiln("warm", "r.jsonl", "--bundle", "first").status == 0
    assert kiln("warm", "first", "--bundle", "b").status == 0
    assert kiln.run(call([[1, 2]]), "--bundle", "b", env=NO_COMPILER).data == expected([[1, 2]])


def test_a_part_of_the_range(kiln, folder):
    (report,) = kiln("explain", "-", "--json", stdin={"model": "m", "lengths": {"n": [2, 3]}}).json
    assert min(each["lengths"]["n"] for each in report["kernels"]) == 2


def test_tune_and_bench(cold_kiln, folder):
    (tuned,) = cold_kiln("tune", "m", "--json").json
    assert tuned["candidates"]
    assert not any("error" in each for each in tuned["candidates"])
    assert cold_kiln("run", "m").data == expected([[1, 0], [1, 1]])
    (timed,) = cold_kiln("bench", "m", "--json").json["results"]
    assert timed["microseconds"] > 0


def test_timing_does_not_run_off_the_end_of_a_cache(kiln):
    request = {
        "inputs": {
            "cache": {"dtype": "f32", "shape": [1], "state": "written"},
            "at": {"dtype": "i64", "shape": [], "state": "next"},
        },
        "ops": [
            {"op": "update_slice", "inputs": ["cache", [7.0], "at"], "outputs": ["written"]},
            {"op": "add", "inputs": ["at", 1], "outputs": ["next"]},
        ],
        "outputs": [],
    }
    outcome = kiln("bench", "-", stdin=request)
    assert outcome.status == 0, outcome.stderr


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"model": "absent"}, "absent: No such file"),
        ({"model": "m"}, "lengths.n: to be run, a length needs a value"),
        ({"model": "m", "lengths": {"n": 1}}, "inputs.x: to be run, a tensor needs"),
        ({"model": "m", "inputs": {"xx": [1]}}, "unknown input 'xx'; did you mean 'x'"),
        ({"model": "m", "inputs": {"gain": [1, 2]}}, "one of the model's constants"),
        (call([[1, 2]] * 4), "the length 'n' is 4, outside its range from 1 to 3"),
        (call([[1, 2, 3]]), "it is float32 [1, 3], but the model takes float32 [1, 2] at n = 1"),
        (call([[1, 2]], lengths={"n": 2}), "but the model takes float32 [2, 2]"),
        (call([[1, 2]], outputs=[{"name": "z", "file": "z.npy"}]), "unknown output 'z'"),
    ],
)
def test_a_bad_call(kiln, folder, request_, cause):
    outcome = kiln.run(request_)
    assert outcome.status == 2
    assert cause in outcome.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(version=2), "reads models of version 1, not 2"),
        (lambda m: m.update(format="layers-model"), "expected 'kiln model'"),
        (lambda m: m["inputs"]["rows"].update(state="y"), "the value that replaces it is float32"),
        (lambda m: m["inputs"]["rows"].update(shape=["n"]), "cannot depend on a range"),
        (lambda m: m["inputs"]["rows"].update(constant=True), "both constant and state"),
        (lambda m: m["inputs"]["gain"].update(shape=[1]), "and not as float32 [1]"),
        (lambda m: m.update(outputs=[{"name": "y", "in_place": "gain"}]), "constant or state"),
    ],
)
def test_a_bad_model(kiln, folder, change, cause):
    edit(folder, change)
    outcome = kiln("run", "m")
    assert outcome.status == 2
    assert cause in outcome.stderr
