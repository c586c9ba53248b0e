"""From a recording to a bundle on a machine with no compiler."""

import json
import shutil

import pytest

from catalogue.small import ANSWER, CALL, MANY, all_right
from harness.command import ROOT, Kiln, lines, require_compiler

NO_COMPILERS = {
    "KILN_HOST_COMPILER": "none",
    "KILN_NVRTC_LIBRARY": "none",
    "KILN_HIPRTC_LIBRARY": "none",
}
X = {"dtype": "f32", "data": [[1, 2], [3, 4]]}
VARIED = [
    {
        "op": "clip",
        "inputs": [X | {"strides": [1, -2], "align": 4}],
        "attrs": {"min": "-inf", "max": 3},
    },
    {"op": "add", "inputs": [X, 2.5], "outputs": [{"dtype": "f64", "strides": [1, 2]}]},
    {"op": "negative", "inputs": [X | {"align": 8}], "outputs": [{"in_place": 0}]},
    {
        "inputs": {"x": X},
        "ops": [
            {"op": "transpose", "inputs": ["x"], "outputs": ["t"]},
            {"op": "less", "inputs": ["t", 3], "outputs": ["y"]},
        ],
        "outputs": ["y", "t"],
    },
]


def outputs(outcome):
    assert outcome.status == 0, outcome.stderr
    return [reply["outputs"] for reply in outcome.replies]


@pytest.mark.parametrize("mode", ["auto", "exact", "dynamic"])
def test_record_warm_and_replay(kiln, mode):
    text = lines(VARIED)
    recorded = [
        kiln.run(text * 2, "--lines", "--specialize", mode, "--record", "r.jsonl") for _ in "12"
    ]
    record = (kiln.folder / "r.jsonl").read_text()
    assert len(record.splitlines()) == len(VARIED)
    assert "data" not in record
    assert "2.5" not in record

    assert kiln("warm", "r.jsonl", "--cache-dir", "new").json["failed"] == 0
    replayed = kiln.run(
        text * 2, "--lines", "--specialize", mode, "--cache-dir", "new", "--no-compile"
    )
    assert outputs(replayed) == outputs(recorded[0])


def test_a_graph_has_one_record_whatever_its_numbers_in_place(kiln):
    def scaled(by):
        steps = [
            {"op": "multiply", "inputs": ["x", by], "outputs": ["scaled"]},
            {"op": "negative", "inputs": ["scaled"], "outputs": ["y"]},
        ]
        return {"inputs": {"x": {"dtype": "int32", "data": [1, 2]}}, "ops": steps}

    outcome = kiln.run(lines(map(scaled, [3, 4, 5])), "--lines", "--record", "r.jsonl")
    found = [reply["outputs"][0]["data"] for reply in outcome.replies]
    assert found == [[-3, -6], [-4, -8], [-5, -10]]
    assert len((kiln.folder / "r.jsonl").read_text().splitlines()) == 1


def test_a_miss_names_the_kernel(cold_kiln):
    outcome = cold_kiln.run(CALL, env={"KILN_NO_COMPILE": "1"})
    assert outcome.status == 1
    assert "kiln_map_multiply_i32 for host is not stored" in outcome.stderr


def test_a_warmed_kernel_serves_other_lengths_and_alignments(cold_kiln):
    cold_kiln("warm", "-", stdin={"op": "add", "inputs": [{"dtype": "i16", "shape": [64]}] * 2})
    for align in (2, 4, 8, 16):
        for moved in range(3):
            a, b, y = ({"align": align if moved == i else 16} for i in range(3))
            x = {"dtype": "i16", "data": list(range(21))}
            request = {"op": "add", "inputs": [x | a, x | b], "outputs": [y]}
            assert cold_kiln.run(request, "--no-compile").data == list(range(0, 42, 2))


def test_a_bundle_serves_a_machine_with_no_compiler(tmp_path, device):
    maker = Kiln(tmp_path, tmp_path / "cache", device)
    maker(program="own_kernel", env={"KILN_RECORD": "r.jsonl"})
    maker.run(CALL, "--record", "r.jsonl")
    assert maker("warm", "r.jsonl", "--bundle", "a.bundle").status == 0
    (tmp_path / "a.bundle").rename(tmp_path / "moved")

    user = Kiln(tmp_path, tmp_path / "empty", device)
    user.env |= NO_COMPILERS | {"KILN_BUNDLE": "moved"}
    assert user.run(CALL).data == ANSWER
    assert "499500" in user(program="own_kernel").stdout
    assert "is not stored" in user.run(MANY[0]).stderr


@pytest.mark.parametrize("targets", [["host", "host64"], ["sm_90", "gfx942"]], ids="+".join)
def test_equal_input_gives_equal_bundles(kiln, targets):
    for target in targets:
        require_compiler(target)
    for name, jobs, step in (("a", 1, 1), ("b", 3, -1)):
        options = [word for target in targets[::step] for word in ("--target", target)]
        outcome = kiln(
            "warm",
            "-",
            *options,
            "-j",
            jobs,
            "--cache-dir",
            name,
            "--bundle",
            f"{name}.bundle",
            stdin=lines(MANY[:2][::step]),
        )
        assert outcome.json == {"compiled": 12, "cached": 0, "failed": 0}
    assert kiln("warm", "a.bundle", "--cache-dir", "a", "--bundle", "c.bundle").json["cached"] == 12
    assert len({(kiln.folder / f"{name}.bundle").read_bytes() for name in "abc"}) == 1


def test_warm_writes_only_the_bundle_that_its_option_names(kiln):
    assert kiln("warm", "-", stdin=CALL, env={"KILN_BUNDLE": "env.bundle"}).status == 0
    assert not list(kiln.folder.iterdir())


def test_a_failed_warm_leaves_the_old_bundle(kiln):
    (kiln.folder / "a.bundle").write_text("old")
    outcome = kiln("warm", "-", "--bundle", "a.bundle", stdin=lines([CALL, {"op": "ad"}]))
    assert "was not written" in outcome.stderr
    assert [path.read_text() for path in kiln.folder.iterdir()] == ["old"]


def test_a_damaged_bundle_is_a_miss_and_a_missing_one_an_error(cold_kiln):
    cold_kiln("warm", "-", "--bundle", "a.bundle", "--cache-dir", "", stdin=CALL)
    bundle = cold_kiln.folder / "a.bundle"
    bundle.write_bytes(bundle.read_bytes()[:-9])
    assert (
        "cut short"
        in cold_kiln.run(CALL, "--bundle", bundle, "--no-compile").json["error"]["message"]
    )
    assert cold_kiln.run(CALL, "--bundle", bundle).data == ANSWER
    assert cold_kiln("warm", bundle).status == 2
    assert cold_kiln.run(CALL, "--bundle", "absent").status == 2


def test_a_record_from_a_later_kiln_is_refused(kiln):
    assert "records of version 1, not 2" in kiln("warm", "-", stdin=CALL | {"version": 2}).stderr


def test_files_of_format_version_1_still_open(cold_kiln):
    """The files are never regenerated: they stand for what users have stored."""
    stored = ROOT / "tests" / "formats" / "v1"
    assert cold_kiln("warm", stored / "record.jsonl").json["failed"] == 0
    assert (
        cold_kiln("warm", stored / "kernels.bundle", "--target", "host", "--bundle", "new").status
        == 0
    )
    assert all_right([CALL], cold_kiln.run(CALL, "--bundle", "new", env=NO_COMPILERS)) == 0
    shutil.copytree(stored / "cache", cold_kiln.folder / "old")
    (entry,) = json.loads(cold_kiln("cache", "list", "--json", "--cache-dir", "old").stdout)
    assert (entry["kernel"], entry["target"]) == ("kiln_map_multiply_i32", "sm_90")
