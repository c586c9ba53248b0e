"""Faults that are put into Kiln's templates on purpose. A usual case must fail for each."""

import pytest

from catalogue import contractions
from harness.command import BIN

pytestmark = pytest.mark.interpreted

#: The target, some text of a template, and what replaces it.
FAULTS = {
    "MFMA's lanes take the wrong rows": (
        "gfx942",
        "Tile::at(mn + lane % 16, k + lane / 16 * Tile::chunk)",
        "Tile::at(mn + lane / 4, k + lane % 4 * Tile::chunk)",
    ),
    "RDNA 3 gets RDNA 4's layout": (
        "gfx1100",
        "wmma_interleaves_rows = true",
        "wmma_interleaves_rows=false",
    ),
    "RDNA 4 gets RDNA 3's layout": (
        "gfx1201",
        "wmma_interleaves_rows = false",
        "wmma_interleaves_rows = true",
    ),
    "a k tile is read before its barrier": (
        "gfx1100",
        "__syncthreads();\n      load(k + A::k);",
        "load(k + A::k);",
    ),
    "a k tile is overwritten before its barrier": (
        "gfx942",
        "if constexpr (Config::stages == 1) __syncthreads();",
        "",
    ),
    "gfx942 has waves of 32": (
        "gfx942",
        "constexpr int wave_size = 64;",
        "constexpr int wave_size = 32;",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_caught(interpret, tmp_path, fault):
    target, right, wrong = FAULTS[fault]
    # The command holds the templates as text, so a copy of it can have others of the same length.
    program = (BIN / "kiln").read_bytes()
    assert program.count(right.encode()) == 1
    assert len(wrong) <= len(right)
    faulty = tmp_path / "faulty"
    faulty.write_bytes(program.replace(right.encode(), wrong.ljust(len(right)).encode()))
    faulty.chmod(0o755)

    cases = contractions.path_cases()["MFMA on float16"]
    interpret(cases, target, "exact")
    with pytest.raises(AssertionError, match="are wrong"):
        interpret(cases, target, "exact", faulty, cache=tmp_path / "cache")
