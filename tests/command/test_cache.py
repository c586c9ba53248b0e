"""`kiln cache` and `kiln explain`."""

import pytest

from catalogue.small import CALL, MANY, scaled
from harness.command import lines, require_compiler


@pytest.fixture
def filled(cold_kiln):
    cold_kiln.run(lines(MANY[:3]), "--lines")
    return cold_kiln


def kernels(kiln):
    return [entry["kernel"] for entry in kiln("cache", "list", "--json").json]


def test_stats_and_list(filled):
    stats = filled("cache", "stats", "--json", "--cache-size", "1.5G").json
    size = sum(path.stat().st_size for path in filled.cache.rglob("*.kiln"))
    assert (stats["entries"], stats["bytes"], stats["cap"]) == (3, size, 3 << 29)
    assert "kiln_map_add_i16" in filled("cache", "list").stdout


def test_prune_keeps_what_was_used_last(filled):
    filled.run(MANY[0])
    room = max(path.stat().st_size for path in filled.cache.rglob("*.kiln")) + 1024
    assert filled("cache", "prune", "--json", "--cache-size", room).json["removed"] == 2
    assert kernels(filled) == ["kiln_map_multiply_i16"]


def test_verify_finds_damage_and_prune_removes_it(filled):
    assert filled("cache", "verify").status == 0
    entry = next(filled.cache.rglob("*.kiln"))
    entry.write_bytes(entry.read_bytes()[:-1])
    outcome = filled("cache", "verify", "--json")
    assert (outcome.status, outcome.json["damaged"]) == (1, [str(entry)])
    assert filled("cache", "prune", "--json").json["removed"] == 1
    assert filled("cache", "verify").status == 0


@pytest.mark.parametrize("action", [["clear"], ["prune", "--cache-size", "0"]])
def test_only_kilns_own_files_are_removed(filled, action):
    shard = next(filled.cache.rglob("*.kiln")).parent
    others = [filled.cache / "thesis.txt", shard / "notes.kiln", shard.parent / "work" / "a.txt"]
    for path in others:
        path.write_text("mine")
    assert filled("cache", *action).status == 0
    assert kernels(filled) == []
    assert all(path.read_text() == "mine" for path in others)


def test_an_absent_cache_is_empty_and_stays_absent(cold_kiln):
    for action in ("stats", "list", "verify", "prune", "clear"):
        assert cold_kiln("cache", action).status == 0
    assert not cold_kiln.cache.exists()


def test_a_bad_size(kiln):
    assert "'lots' is not a size" in kiln("cache", "stats", "--cache-size", "lots").stderr
    assert "KILN_CACHE_SIZE" in kiln("cache", "stats", env={"KILN_CACHE_SIZE": "-1"}).stderr


def explain(kiln, request, *arguments):
    ((kernel,),) = (
        each["kernels"] for each in kiln("explain", "-", "--json", *arguments, stdin=request).json
    )
    return kernel


def test_explain_compiles_nothing_and_sees_a_hit(cold_kiln):
    assert (explain(cold_kiln, CALL)["cached"], explain(cold_kiln, CALL)["nearest"]) == (
        False,
        None,
    )
    cold_kiln.run(CALL)
    kernel = explain(cold_kiln, CALL)
    assert (kernel["found_in"], kernel["ops"], kernel["grid"]) == ("disk", ["multiply"], [1, 1, 1])
    assert "op::multiply" in cold_kiln("explain", "-", stdin=CALL).stdout


def test_explain_names_the_part_of_the_key_that_differs(filled):
    def differs(*arguments):
        return [
            part["part"]
            for part in explain(filled, scaled("int16"), *arguments)["nearest"]["differs"]
        ]

    assert differs("--target", "host64") == ["target"]
    assert differs("--specialize", "exact") == ["source"]
    filled.env["KILN_HOST_FLAGS"] = "-O1"
    assert differs() == ["compiler"]


def test_explain_for_a_gpu_needs_none(cold_kiln):
    require_compiler("sm_90")
    cold_kiln("warm", "-", "--target", "sm_90", stdin=CALL)
    assert explain(cold_kiln, CALL, "--target", "sm_90")["cached"]
