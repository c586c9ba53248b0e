"""The tests of the back end for torch.compile. They need --frameworks or --full."""

import os

import pytest

from harness.frameworks import require_frameworks

PLACES = {"host": "cpu", "cuda": "cuda"}


def pytest_generate_tests(metafunc):
    if "place" in metafunc.fixturenames:
        devices = os.environ.get("KILN_TEST_DEVICES", "host,cuda").split(",")
        metafunc.parametrize("place", [PLACES[x] for x in devices if x in PLACES], indirect=True)


@pytest.fixture(autouse=True)
def torch(request, shared_cache, monkeypatch):
    require_frameworks(request.config)
    monkeypatch.setenv("KILN_CACHE_DIR", str(shared_cache))
    torch = pytest.importorskip("torch")
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch


@pytest.fixture
def place(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return request.param


@pytest.fixture
def compiled(torch):
    """As one graph, all of which Kiln must take."""
    return lambda function, **settings: torch.compile(
        function, backend="kiln", fullgraph=True, options={"fallback": False}, **settings
    )
