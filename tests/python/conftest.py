import os

import pytest

from harness.frameworks import require_frameworks

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True)
def cache(shared_cache, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(shared_cache))


@pytest.fixture
def library(request):
    require_frameworks(request.config)
    return pytest.importorskip


@pytest.fixture
def torch(library):
    return library("torch")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch.cuda
