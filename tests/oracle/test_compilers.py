"""Every functor and every kernel path through the real GPU compilers. None needs a GPU."""

import itertools
import re

import pytest

from catalogue import contractions, everything
from harness import dtypes
from harness.cases import as_request
from harness.command import INTERPRETED, lines, require_compiler

TARGETS = ["sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100"]
#: One target of each compiler.
MAIN_TARGETS = ["sm_90", "gfx942"]


def compile_all(kiln, requests, target, mode):
    require_compiler(target)
    outcome = kiln("warm", "-", "--target", target, "--specialize", mode, stdin=lines(requests))
    assert outcome.status == 0, outcome.stderr
    assert outcome.json["compiled"] >= len(requests)


@pytest.fixture
def is_interpreted(request, target, full):
    """Whether tests/amd compiles this target's kernels anyway, to run them."""
    return request.config.getoption("--amd") and target in INTERPRETED and not full


@pytest.fixture
def whole(target, full, thorough):
    """Whether this target takes every family, or only the map family."""
    return full or (thorough and target in MAIN_TARGETS)


@pytest.mark.parametrize("target", TARGETS)
def test_functors(cold_kiln, target, whole, is_interpreted):
    if is_interpreted:
        pytest.skip("the interpreter runs these")
    groups = everything.functor_cases() if whole else everything.elementwise_cases()
    compile_all(cold_kiln, everything.requests_of(groups), target, "exact")


@pytest.mark.parametrize("target", TARGETS)
def test_paths(cold_kiln, target, whole, is_interpreted):
    requests = everything.path_requests() if whole else everything.map_path_requests()
    compile_all(cold_kiln, everything.HUGE if is_interpreted else requests, target, "auto")


@pytest.mark.parametrize("target", TARGETS)
def test_matrix_cores(cold_kiln, target, full, whole, is_interpreted):
    """Each target's instructions, and under --full in every tile."""
    groups = [cases[:1] for cases in contractions.path_cases().values()]
    for dtype, turned in itertools.product(dtypes.FLOATS * full, [(False, True), (True, False)]):
        case = contractions.edge_product(dtype, turned)
        report = cold_kiln(
            "explain", "-", "--json", "--target", target, stdin=as_request([case])[0]
        )
        groups += [
            [contractions.tuned(case, tile=tile)] for tile in report.json[0]["dials"][0]["options"]
        ]
    if is_interpreted or (whole and not full):
        pytest.skip("the tests of every path have these")
    compile_all(cold_kiln, everything.requests_of(groups), target, "exact")


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_the_reference_workloads_spill_no_register(cold_kiln, target):
    requests = cold_kiln("bench", "--list").replies
    compile_all(cold_kiln, requests[1:], target, "exact")
    # A kernel's stack in bytes is its cubin's frame-size attribute.
    stack = rb"\x04\x11\x08\x00....(....)"
    for entry in cold_kiln.cache.rglob("*.kiln"):
        sizes = re.findall(stack, entry.read_bytes(), re.DOTALL)
        assert sizes
        assert not any(b"".join(sizes)), re.search(rb"kiln_\w+", entry.read_bytes())


@pytest.mark.parametrize(
    ("target", "nearest"), [("sm_99", "sm_"), ("gfx9999", "gfx"), ("", "host")]
)
def test_an_unknown_target_is_refused(kiln, target, nearest):
    outcome = kiln("warm", "-", "--target", target, stdin=contractions.HUGE[-1])
    assert outcome.status == 2
    assert f"did you mean '{nearest}" in outcome.stderr


@pytest.mark.parametrize(
    ("target", "library", "hint"),
    [("sm_70", "libnvrtc", "no longer has sm_70"), ("gfx950", "libhiprtc", "gfx942")],
)
def test_a_target_that_the_compiler_lacks_is_an_error_not_a_crash(cold_kiln, target, library, hint):
    require_compiler(target)
    outcome = cold_kiln("warm", "-", "--target", target, stdin=contractions.HUGE[-1])
    if outcome.status == 0:
        assert outcome.json["compiled"] > 0
        pytest.skip(f"this compiler knows {target}")
    assert outcome.status == 1
    assert library in outcome.stderr
    assert hint in outcome.stderr


@pytest.mark.parametrize(("spelled", "plain"), [("sm_90a", "sm_90"), ("gfx1100:xnack-", "gfx1100")])
def test_targets_normalise_to_one_name(cold_kiln, spelled, plain):
    require_compiler(plain)
    request = contractions.HUGE[-1]
    assert (
        cold_kiln("warm", "-", "--target", spelled, "--specialize", "exact", stdin=request).json[
            "compiled"
        ]
        == 1
    )
    assert (
        cold_kiln("warm", "-", "--target", plain, "--specialize", "exact", stdin=request).json[
            "compiled"
        ]
        == 0
    )
