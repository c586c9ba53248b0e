import pytest


@pytest.fixture(autouse=True)
def cache(shared_cache, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(shared_cache))
