"""Products that compute their weights, in waves of 64 and of 32."""

import pytest

from catalogue.quantised import cases, schemes

pytestmark = pytest.mark.interpreted

TARGETS = ["gfx942", "gfx1100"]


@pytest.mark.parametrize("target", TARGETS)
def test_schemes(interpret, target, full):
    interpret(cases(), target, "dynamic")
    for i, case in enumerate(schemes().values()):
        if full or i % 6 == TARGETS.index(target):
            interpret([case], target, ("exact", "dynamic")[i // 6 % 2])
