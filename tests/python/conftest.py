import os

import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True)
def cache(shared_cache, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(shared_cache))


@pytest.fixture
def library(request, full):
    if not (full or request.config.getoption("--frameworks")):
        pytest.skip("only --frameworks and --full need PyTorch, CuPy and JAX")
    return pytest.importorskip


@pytest.fixture
def torch(library):
    return library("torch")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch.cuda
