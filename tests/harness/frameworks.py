import pytest


def require_frameworks(config):
    if not (config.getoption("--full") or config.getoption("--frameworks")):
        pytest.skip("only --frameworks and --full need PyTorch, CuPy and JAX")
