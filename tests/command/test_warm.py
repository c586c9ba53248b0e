"""`kiln warm`, and what a later process finds."""

import json

import pytest

from catalogue.small import MANY
from harness.command import Kiln, lines, require_compiler
from harness.compiler import WatchedCompiler, wait_until

SPEC = {"op": "add", "inputs": [{"dtype": "f32", "shape": [4]}, 1]}
CALL = {"op": "add", "inputs": [[1.0, 2, 3, 4], 1]}
OTHER = {"op": "abs", "inputs": [{"dtype": "i8", "shape": [4]}]}


def traced(kiln, *arguments, stdin):
    """The outcome, and whether the dynamic loader saw a compiler's library or program."""
    env = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": kiln.folder / "trace"}
    outcome = kiln(*arguments, stdin=stdin, env=env)
    trace = ""
    for file in kiln.folder.glob("trace.*"):
        trace += file.read_text()
        file.unlink()
    return outcome, any(
        name in trace for name in ("libnvrtc", "libhiprtc", "comgr", "cc1plus", "libclang")
    )


def test_a_second_process_compiles_nothing_and_loads_no_compiler(tmp_path, device):
    kiln = Kiln(tmp_path, tmp_path / "cache", device)
    for cold in (True, False):
        outcome, loaded = traced(kiln, "run", "-", stdin=CALL)
        assert (outcome.data, outcome.json["stats"]["compiled"], loaded) == (
            [2, 3, 4, 5],
            cold,
            cold,
        )


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_a_second_warm_loads_no_compiler(cold_kiln, target):
    require_compiler(target)
    for cold in (True, False):
        outcome, loaded = traced(cold_kiln, "warm", "-", "--target", target, stdin=SPEC)
        assert (outcome.json, loaded) == (
            {"compiled": 3 * cold, "cached": 3 * (not cold), "failed": 0},
            cold,
        )


@pytest.mark.parametrize("mode", ["auto", "exact", "dynamic"])
def test_a_warmed_request_runs_without_compiling(cold_kiln, mode):
    cold_kiln("warm", "-", "--specialize", mode, stdin=SPEC)
    assert cold_kiln.run(CALL, "--specialize", mode).json["stats"]["compiled"] == 0


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([SPEC, OTHER], indent=1),
        lines([SPEC, OTHER, SPEC]),
        "\ufeff" + lines([SPEC]) + "\r\n\r\n" + lines([OTHER]),
    ],
    ids=range(3),
)
def test_the_forms_of_a_manifest(cold_kiln, text):
    assert cold_kiln("warm", "-", "--specialize", "exact", stdin=text).json == {
        "compiled": 2,
        "cached": 0,
        "failed": 0,
    }


def test_a_bad_request_costs_only_itself(cold_kiln):
    outcome = cold_kiln("warm", "-", "--specialize", "exact", stdin=lines([{"op": "ad"}, SPEC]))
    assert (outcome.status, outcome.json) == (2, {"compiled": 1, "cached": 0, "failed": 1})
    assert "line 1: unknown operator" in outcome.stderr


def test_lists_of_dtypes_and_shapes(cold_kiln):
    rows = {"dtype": ["f16", "i32"], "shape": [[2, 16], [3, 16], [5, 16]]}
    column = {"dtype": ["f16", "i32"], "shape": [[2, 1], [3, 1], [5, 1]]}
    cold_kiln.env["KILN_SPECIALIZE"] = "exact"
    assert (
        cold_kiln("warm", "-", stdin={"op": "add", "inputs": [rows, column]}).json["compiled"] == 6
    )
    inputs = [{"dtype": "i32", "shape": shape, "random": {}} for shape in ([3, 16], [3, 1])]
    assert cold_kiln.run({"op": "add", "inputs": inputs}).json["stats"]["compiled"] == 0
    uneven = {"op": "add", "inputs": [rows, column | {"dtype": ["f16"]}]}
    assert "advance together" in cold_kiln("warm", "-", stdin=uneven).stderr


def test_a_compilers_crash_costs_one_kernel(cold_kiln):
    WatchedCompiler(cold_kiln, prelude="grep -q op::maximum kernel.cpp && kill -KILL $PPID")
    outcome = cold_kiln("warm", "-", "-j", 1, "--specialize", "exact", stdin=lines(MANY[:4]))
    assert (outcome.status, outcome.json) == (1, {"compiled": 3, "cached": 0, "failed": 1})
    assert "kiln_map_maximum_i16 for host was ended by signal 9" in outcome.stderr


def test_each_job_is_a_process_of_its_own(cold_kiln):
    compiler = WatchedCompiler(cold_kiln)
    (cold_kiln.folder / "m.jsonl").write_text(lines(MANY[:3]))
    compiler.hold()
    with cold_kiln.start("warm", "m.jsonl", "-j", 3, "--specialize", "exact") as process:
        wait_until(lambda: len(compiler.callers()) == 3)
        compiler.release()
    assert len(set(compiler.callers()) - {process.pid}) == 3
