"""Fixtures for the tests that drive the built `kiln` command."""

import os

import pytest

from harness.command import INTERPRETED, Kiln, Service, require_device
from harness.runner import Runner

DEVICES = os.environ.get("KILN_TEST_DEVICES", "host,host64,cuda,hip").split(",")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every operator alone, in every mode")
    parser.addoption("--thorough", action="store_true", help="the slowest sweeps of kernels too")
    parser.addoption("--frameworks", action="store_true", help="the package on PyTorch and JAX too")
    parser.addoption("--amd", action="store_true", help="AMD's code objects in the interpreter too")


def pytest_generate_tests(metafunc):
    """A test of a device runs on each, and if it is marked `amd`, in the interpreter as well."""
    if "device" in metafunc.fixturenames:
        is_marked = metafunc.definition.get_closest_marker("amd")
        more = [each for each in INTERPRETED if is_marked and each not in DEVICES]
        devices = [pytest.param(each, marks=pytest.mark.interpreted) for each in more]
        metafunc.parametrize("device", DEVICES + devices, indirect=True, scope="session")


def pytest_runtest_setup(item):
    if item.get_closest_marker("interpreted") and not item.config.getoption("--amd"):
        pytest.skip("the interpreter's tests are left to --amd")


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")


@pytest.fixture(scope="session")
def thorough(request, full):
    return full or request.config.getoption("--thorough")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One cache for all of a run's workers, so that a kernel is compiled once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(scope="session")
def device(request):
    require_device(request.param)
    return request.param


@pytest.fixture(scope="session")
def runner(device, shared_cache, tmp_path_factory, full):
    """Runs cases on each device, and holds the results against their oracles."""
    folder = tmp_path_factory.mktemp(device)
    kiln = Kiln(folder, cache=shared_cache, device=device)
    # In the interpreter, the two also differ in the order of their waves.
    services = {
        mode: Service(kiln, "--specialize", mode, env={"KILN_FAKE_HIP_ORDER": order})
        for mode, order in [("exact", "ascending"), ("dynamic", "descending")]
    }
    yield Runner(device, services, folder, full)
    for service in services.values():
        service.close()


@pytest.fixture
def once(runner):
    """The runner, with only one of the host's two wave sizes."""
    if runner.device == "host64":
        pytest.skip("this does not depend on the wave size")
    return runner


@pytest.fixture
def kiln(tmp_path, shared_cache):
    """The command, on the host, in an empty folder."""
    return Kiln(tmp_path, cache=shared_cache)


@pytest.fixture
def cold_kiln(tmp_path):
    """The same with an empty cache."""
    return Kiln(tmp_path, cache=tmp_path / "cache")
