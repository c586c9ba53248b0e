"""Kiln as a user gets it, in a folder outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from harness.command import BIN, ROOT

REQUEST = '{"op": "floor_divide", "inputs": [[7, -7], 2]}'


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def outside(tmp_path, shared_cache, monkeypatch):
    settings = BIN.parent / "CMakeCache.txt"
    if not settings.exists() or "KILN_SANITIZE:STRING=\n" not in settings.read_text():
        pytest.skip("this needs a whole build, with no sanitizer")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KILN_CACHE_DIR", str(shared_cache))
    shutil.copytree(ROOT / "tests/packaging/consumer", "consumer")
    shutil.copy(ROOT / "examples/call_operators.cpp", "consumer")


@pytest.fixture
def slow(full):
    if not full:
        pytest.skip("it builds Kiln again, so it is left to --full")


def works(program):
    assert "leaky_relu: -1 -1 -1 2 2 2" in run(program)


def consume(*options):
    run("cmake", "-S", "consumer", "-B", "made", "-G", "Ninja", *options)
    run("cmake", "--build", "made", "-j", os.cpu_count())
    works("made/call_operators")


def use_installed(prefix):
    assert '"data": [3, -4]' in run(prefix / "bin/kiln", "run", "-", input=REQUEST)
    consume(f"-DCMAKE_PREFIX_PATH={prefix}")
    [description] = prefix.rglob("kiln.pc")
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", description))
    run(
        "c++",
        "-std=c++20",
        "consumer/call_operators.cpp",
        *flags,
        f"-Wl,-rpath,{description.parents[1]}",
    )
    works("./a.out")


def test_the_cmake_package_and_pkg_config_after_a_move(tmp_path):
    run("cmake", "--install", BIN.parent, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "second")
    use_installed(prefix)
    assert (prefix / "share/doc/kiln/LICENSE").exists()
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in file.read_text(), file


@pytest.mark.usefixtures("slow")
def test_the_shared_library_in_a_deb_and_an_archive(tmp_path):
    options = ["-DBUILD_SHARED_LIBS=ON", "-DKILN_TESTS=OFF", "-DCMAKE_UNITY_BUILD=ON"]
    run("cmake", "-S", ROOT, "-B", "shared", "-G", "Ninja", *options)
    run("cmake", "--build", "shared", "-j", os.cpu_count(), "--target", "package")
    [package], [archive] = (tmp_path.glob(f"shared/kiln*.{kind}") for kind in ("deb", "tar.gz"))
    assert "libspdlog" in run("dpkg-deb", "--field", package, "Depends")
    assert "/include/kiln/kiln.h" in run("tar", "-tf", archive)
    run("dpkg-deb", "--extract", package, "root")
    use_installed(tmp_path / "root/usr")

    headers = "".join(path.read_text() for path in (tmp_path / "root/usr/include/kiln").iterdir())
    symbols = run("nm", "-DC", "--defined-only", *tmp_path.glob("root/**/libkiln.so")).splitlines()
    assert len(symbols) > 40
    for symbol in symbols:
        name = re.search(r"kiln::([\w:]+)", symbol)[1]
        assert all(re.search(rf"\b{part}\b", headers) for part in name.split("::")), symbol


@pytest.mark.usefixtures("slow")
def test_fetch_content_from_git():
    consume(f"-DKILN_GIT=file://{ROOT}", "-DCMAKE_UNITY_BUILD=ON")


@pytest.mark.usefixtures("slow")
def test_pip_from_git():
    run(sys.executable, "-m", "venv", "fresh")
    run("fresh/bin/pip", "install", "numpy", f"git+file://{ROOT}")
    program = "import kiln, numpy; print(kiln.call('floor_divide', numpy.array([7, -7]), 2))"
    assert run("fresh/bin/python", "-c", program) == "[ 3 -4]\n"
    assert '"data": [3, -4]' in run("fresh/bin/kiln", "run", "-", input=REQUEST)
