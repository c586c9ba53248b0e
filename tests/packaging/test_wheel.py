"""The wheel that `./dev test` makes, which must need nothing of the machine that made it."""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from harness.command import BIN

#: Those of PEP 600's that a C++ program uses.
MANYLINUX = r"libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|ld-linux[-\w]*"
REQUEST = '{"op": "floor_divide", "inputs": [[7, -7], 2]}'
PROGRAM = """
import kiln, numpy
print(kiln.call("floor_divide", numpy.array([7, -7]), 2))
print(open("/proc/self/maps").read())
"""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel():
    return next(BIN.parent.glob("kiln-*.whl"), None) or pytest.skip("this build has no wheel")


def test_it_holds_each_library_that_manylinux_lacks_and_its_licence(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    held = list(tmp_path.glob("kiln.libs/*"))
    glibc = int(re.search(r"-manylinux_2_(\d+)_", wheel.name)[1])
    for file in [tmp_path / "kiln/kiln", *tmp_path.glob("kiln/_native*.so"), *held]:
        described = run("readelf", "--dynamic", "--version-info", file)
        for name in re.findall(r"NEEDED.*\[(.*)\]", described):
            is_held = name in [each.name for each in held]
            assert is_held or re.fullmatch(MANYLINUX, name.split(".")[0]), f"{file} needs {name}"
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", described))) <= glibc, file
    licences = {each.name for each in tmp_path.glob("*.dist-info/licenses/third-party/*")}
    assert {each.name.split("-")[0] for each in held} | {"nanobind", "libcli11"} <= licences


def test_the_installed_command_finds_the_nvrtc_of_an_extra(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path, wheel)
    nvrtc = tmp_path / "nvidia/cu13/lib/libnvrtc.so.13"
    nvrtc.parent.mkdir(parents=True)
    # For a target that no NVRTC has, the error lists each one that was found.
    nvrtc.touch()
    (nvrtc.parent / "libnvrtc-builtins.so.13.0").touch()
    environment = {"PYTHONPATH": str(tmp_path), "KILN_CACHE_DIR": str(tmp_path / "cache")}
    command = [tmp_path / "bin/kiln", "warm", "-", "--target", "sm_107"]
    done = subprocess.run(command, input=REQUEST, env=environment, capture_output=True, text=True)
    if done.returncode == 0:
        pytest.skip("this machine's own NVRTC has that target")
    assert f"{nvrtc} is older than" in done.stderr


@pytest.fixture(scope="module")
def fresh_root(full, wheel, tmp_path_factory):
    """Runs a command in this distribution's smallest system, with Python and a C++ compiler."""
    if not full or os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("a fresh root is left to --full, and takes debootstrap and root's rights")
    root = tmp_path_factory.mktemp("root")
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {release}")
    only = ["--variant=minbase", "--include=python3,g++"]
    run("debootstrap", *only, release, root, mirror.split()[0])
    # With its own /proc, which goes when the command ends.
    enter = [shutil.which("unshare"), f"--root={root}", "--pid", "--fork", "--mount-proc"]

    def inside(*command, **options):
        return run(*enter, *command, env={"PATH": "/usr/bin", "HOME": "/root"}, **options)

    inside.root = root
    yield inside
    shutil.rmtree(root)


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_it_installs_and_runs_in_a_fresh_root(fresh_root, wheel, extra):
    wanted = ["pip", "numpy", f"{wheel}[{extra}]"]
    run(sys.executable, "-m", "pip", "download", "-d", fresh_root.root / "wheels", *wanted)
    [pip] = (each.name for each in fresh_root.root.glob("wheels/pip-*"))
    python, kiln = f"/{extra}/bin/python", f"/{extra}/bin/kiln"
    fresh_root("python3", "-m", "venv", "--without-pip", f"/{extra}")
    install = [python, f"/wheels/{pip}/pip", "install", "--no-index", "--find-links=/wheels"]
    fresh_root(*install, "numpy", f"kiln[{extra}]")

    answer, maps = fresh_root(python, "-c", PROGRAM).split("\n", 1)
    assert answer == "[ 3 -4]"
    # The system has these two for apt, and Kiln must not have taken those.
    assert not re.search(r"/usr/lib/.*lib(zstd|xxhash)", maps)
    assert '"data": [3, -4]' in fresh_root(kiln, "run", "-", input=REQUEST)
    assert re.search(rf"/{extra}/.*/nvidia/.*libnvrtc.so.{extra[4:]}", fresh_root(kiln, "info"))
    warmed = fresh_root(kiln, "warm", "-", "--target", "sm_90", input=REQUEST)
    assert '"cached": 0, "failed": 0' in warmed
    source = 'extern "C" __global__ void k() {}'
    program = f"import kiln; print(kiln.assembly({source!r}, ['k'], target='sm_90'))"
    assert ".entry k" in fresh_root(python, "-c", program)
