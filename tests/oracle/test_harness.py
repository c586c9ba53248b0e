"""The harness sees the faults that it is there to see."""

import shutil

import numpy as np
import pytest

from harness.cases import Case, Expected
from harness.command import Kiln, Service
from harness.runner import Runner, bits_of


def test_modes_that_differ_within_the_tolerance_are_caught(tmp_path):
    """Only the exact kernel is built to round its exponentials another way."""
    compiler = tmp_path / "miscompile"
    compiler.write_text(
        "#!/bin/sh\nsed -i 's/op::exp(t0)/& * (1 + 0x1p-23f)/' kernel.cpp\n"
        f'exec {shutil.which("g++")} "$@"\n'
    )
    compiler.chmod(0o755)
    kiln = Kiln(tmp_path, tmp_path / "cache")
    services = {
        "exact": Service(kiln, "--specialize", "exact", env={"KILN_HOST_COMPILER": compiler}),
        "dynamic": Service(kiln, "--specialize", "dynamic"),
    }
    x = np.linspace(0, 1, 9, dtype=np.float32)
    case = Case("exp", [x], [Expected(np.exp(x.astype(float)), x.dtype, 4)])
    with pytest.raises(AssertionError, match="the modes give different bits"):
        Runner("host", services, tmp_path, full=False).check([case])
    for service in services.values():
        service.close()


def test_a_nan_does_not_hide_the_sign_of_a_zero():
    assert bits_of(np.array([np.nan, 0.0])) == bits_of(np.array([-np.nan, 0.0]))
    assert bits_of(np.array([np.nan, 0.0])) != bits_of(np.array([np.nan, -0.0]))
