"""Kiln's own kernels, as hipRTC compiles them, against the oracles of the other back ends."""

import re

import pytest

from catalogue import attention, contractions, everything
from harness.command import INTERPRETED
from harness.tunables import explain

pytestmark = pytest.mark.interpreted

MODES = ("exact", "dynamic")


def paths_on(targets, paths):
    """Compiling takes most of the time, so a path's targets share the modes between them."""
    return [
        (path, target, MODES[(i + j) % 2])
        for i, path in enumerate(paths)
        for j, target in enumerate(targets)
    ]


@pytest.mark.parametrize("target", INTERPRETED)
@pytest.mark.parametrize("group", range(len(everything.functor_cases())))
def test_every_functor(interpret, target, group):
    interpret(everything.functor_cases()[group], target, "exact")


@pytest.mark.parametrize(
    ("path", "target", "mode"),
    paths_on(INTERPRETED, everything.path_cases())
    + paths_on(["gfx1201", "gfx90a"], contractions.path_cases() | attention.path_cases()),
)
def test_every_kernel_path(interpret, path, target, mode, full):
    for each in MODES if full else [mode]:
        interpret(everything.path_cases()[path], target, each)


@pytest.mark.parametrize("target", INTERPRETED)
def test_the_cases_reach_the_paths_that_they_do_on_an_h100(kiln, target):
    """A case that is sized for one card may take another path on a larger or a smaller one."""

    def paths(target):
        """Each template that is called, with its arguments other than numbers and dtypes."""
        plans = explain(kiln, everything.requests_of(everything.path_cases().values()), target)
        sources = (kernel["source"] for plan in plans for kernel in plan["kernels"])
        calls = (
            re.search(r"__global__.*\n(?: +\w+\(\);\n)* +(.*?)\(", source)[1] for source in sources
        )
        return {re.sub(r"\b(b?f|i|u)?\d+\b(, )?", "", call) for call in calls}

    # Each vendor has tiled kernels of its own. Only NVIDIA has clusters, and the other uses of mma.
    its_own = r"Tiled\w*Config|Persistent\w*Config|Clustered|Grouped|contract_gathered|MmaStream"
    missed = paths("sm_90") - paths(target)
    assert [path for path in missed if not re.search(its_own, path)] == []
