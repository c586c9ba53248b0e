"""Fixtures for the tests that drive the built `kiln` command."""

import os

import pytest

from harness.command import Kiln, Service, system
from harness.runner import Runner

DEVICES = os.environ.get("KILN_TEST_DEVICES", "host,host64,cuda,hip").split(",")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every operator alone, in every mode")
    parser.addoption("--frameworks", action="store_true", help="the package on PyTorch and JAX too")


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One cache for all of a run's workers, so that a kernel is compiled once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(scope="session", params=DEVICES)
def device(request):
    if not any(request.param.startswith(each["id"].split(":")[0]) for each in system()["devices"]):
        pytest.skip(f"there is no {request.param} device")
    return request.param


@pytest.fixture(scope="session")
def runner(device, shared_cache, tmp_path_factory, full):
    """Runs cases on each device, and holds the results against their oracles."""
    folder = tmp_path_factory.mktemp(device)
    kiln = Kiln(folder, cache=shared_cache, device=device)
    services = {mode: Service(kiln, "--specialize", mode) for mode in ("exact", "dynamic")}
    yield Runner(device, services, folder, full)
    for service in services.values():
        service.close()


@pytest.fixture
def kiln(tmp_path, shared_cache):
    """The command, on the host, in an empty folder."""
    return Kiln(tmp_path, cache=shared_cache)


@pytest.fixture
def cold_kiln(tmp_path):
    """The same with an empty cache."""
    return Kiln(tmp_path, cache=tmp_path / "cache")
