"""A user's own kernels, from Python."""

import ctypes
import enum
import pickle
from pathlib import Path

import numpy as np
import pytest

from harness.command import ROOT, require_compiler

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")

SOURCE = """
#include <kiln/platform.h>
struct Odd { char tag; double weight; short count; };
__constant__ float weights[3];
namespace stats { __device__ int calls = 5; }

extern "C" __global__ void numbers(double* out, bool a, signed char b, unsigned c, long long d,
                                   kiln::f16 e, kiln::bf16 f, float g, double h) {
  const double all[] = {a * 1.0, b * 1.0, c * 1.0, d * 1.0, float(e), float(f), g, h};
  for (int i = 0; i < 8; ++i) out[i] = all[i];
}
__global__ void odd(double* out, Odd odd) { *out = odd.tag + odd.weight + odd.count; }
__global__ void either(double* out, const double* x) { *out = x ? *x : -1; }
__global__ void weigh(double* out) { *out = weights[0] + weights[2] * stats::calls++; }
__global__ void count(double* out) { out[blockIdx.x] = gridDim.x; }
"""
KERNELS = ["numbers", "odd", "either", "weigh", "count"]


@pytest.fixture(params=["numpy", "cupy", "torch"])
def zeros(request):
    """Makes a float64 vector of each library. The last two are on the GPU."""
    if request.param == "torch":
        request.getfixturevalue("cuda")
        torch = request.getfixturevalue("torch")
        return lambda size: torch.zeros(size, dtype=torch.float64, device="cuda")
    return (
        np.zeros if request.param == "numpy" else request.getfixturevalue("library")("cupy").zeros
    )


@pytest.fixture
def module(zeros):
    """Of a new runtime, so that its variables have their first values."""
    return kiln.Runtime(device=kiln.runtime_for(zeros(1)).device).compile(SOURCE, KERNELS)


def test_plain_numbers_take_their_parameters_types(module, zeros):
    out = zeros(8)
    seven = enum.IntEnum("Small", {"seven": 7}).seven
    module.function("numbers").launch(1, 1, out, True, -3, 2**32 - 1, 4.0, 0.1, seven, 2**70, 0.1)
    assert out.tolist() == [1, -3, 2**32 - 1, 4, float(np.float16(0.1)), 7, 2**70, 0.1]


@pytest.mark.parametrize(
    ("place", "value", "error", "message"),
    [
        (2, 128, kiln.Error, "argument 2 of numbers: the number 128 does not fit int8"),
        (3, -1, kiln.Error, "from 0 to 4294967295"),
        (4, 0.5, kiln.Error, "whole numbers"),
        (4, 2**64, kiln.Error, "does not fit"),
        (5, 1e6, kiln.Error, "would become infinite"),
        (7, np.float64(1), kiln.Error, "has 8 bytes, where the kernel takes 4"),
        (7, None, TypeError, "a number.* as argument 7, not NoneType"),
        (8, 10**400, kiln.Error, "does not fit"),
        (8, np.ones(()), TypeError, "a number as argument 8, not .*ndarray"),
        (7, "1", TypeError, "as argument 7, not str"),
        (0, 1.0, TypeError, "an array, an address or None as argument 0, not float"),
        (0, True, TypeError, "not bool"),
        (0, -1, kiln.Error, "-1 is not an address"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_an_argument_that_does_not_fit(place, value, error, message):
    arguments = [np.zeros(8), *[0] * 8]
    numbers = kiln.runtime_for(arguments[0]).compile(SOURCE, KERNELS).function("numbers")
    arguments[place] = value
    with pytest.raises(error, match=message):
        numbers.launch(1, 1, *arguments)


def test_a_wrong_count_or_size(module, zeros):
    count = module.function("count")
    with pytest.raises(kiln.Error, match=r"takes 1 argument\(s\), and was given 2"):
        count.launch(1, 1, zeros(1), 2)
    for grid in [(), (1, 1, 1, 1), 1.5, "1", [1, None]]:
        with pytest.raises(TypeError, match="1 to 3 integers"):
            count.launch(grid, 1, zeros(1))
    out = zeros(2)
    count.launch([np.int32(2), 1], np.int64(1), out)
    assert out.tolist() == [2, 2]


class Odd(ctypes.Structure):
    _fields_ = [("tag", ctypes.c_int8), ("weight", ctypes.c_double), ("count", ctypes.c_int16)]


def test_a_struct_by_value(module, zeros):
    record = np.array([(1, 0.5, 300)], np.dtype(Odd))
    for value in (Odd(1, 0.5, 300), record[0], record):
        out = zeros(1)
        module.function("odd").launch(1, 1, out, value)
        assert out.tolist() == [301.5]
    with pytest.raises(kiln.Error, match="24 bytes of a struct"):
        module.function("odd").launch(1, 1, out, 1)


def address_of(array):
    if isinstance(array, np.ndarray):
        return array.ctypes.data
    return array.data_ptr() if hasattr(array, "data_ptr") else array.data.ptr


def test_null_pointers_and_addresses(module, zeros):
    either, out, x = module.function("either"), zeros(1), zeros(3) + 4
    x[2] = 6
    either.launch(1, 1, out, None)
    assert out.tolist() == [-1]
    either.launch(1, 1, out, x[2:])
    assert out.tolist() == [6]
    either.launch(1, 1, address_of(out), address_of(x))
    assert out.tolist() == [4]


def test_variables(module, zeros):
    out, calls = zeros(1), module.variable("stats::calls", np.int32)
    module.variable("weights").write(np.float32([1, 0, 2, 0, 3, 0])[::2], like=out)
    module.function("weigh").launch(1, 1, out)
    assert out.tolist() == [16]
    assert np.frombuffer(calls.read(like=out), np.int32).tolist() == [6]
    assert kiln.call("add", calls, 1, like=out).tolist() == [7]
    with pytest.raises(kiln.Error, match="has 4 bytes of elements, not 8"):
        calls.write(np.int64(1))
    with pytest.raises(TypeError, match="bytes on the host"):
        calls.write(1)
    with pytest.raises(kiln.Error, match="did you mean 'weights'"):
        module.variable("weight")


def test_a_variable_is_pickled_by_name():
    module = kiln.Runtime(device="host").compile(SOURCE, KERNELS)
    calls = pickle.loads(pickle.dumps(module.variable("stats::calls", "int32")))
    assert np.from_dlpack(calls).tolist() == [5]


def test_a_cooperative_launch_is_held_to_the_occupancy(module, zeros):
    count = module.function("count")
    assert count.resources()["max_threads"] == 1024
    most = count.occupancy(64)["blocks"]
    out = zeros(most + 1)
    count.launch(most, 64, out, cooperative=True)
    assert out.tolist() == [most] * most + [0]
    with pytest.raises(kiln.Error, match=f"at most {most} at once"):
        count.launch(most + 1, 64, out, cooperative=True)


def test_a_cluster_reaches_the_library(module, zeros):
    with pytest.raises(kiln.Error, match="has no clusters|not a whole number of clusters"):
        module.function("count").launch(3, 1, zeros(3), cluster=2)


def test_a_source_in_a_file_is_pickled_by_its_path(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/far.h").write_text("#define FAR 40")
    (tmp_path / "near.h").write_text("#define NEAR 2")
    (tmp_path / "k.cu").write_text(
        '#include <far.h>\n#include "near.h"\n__global__ void k(int* x) { *x = FAR + NEAR; }'
    )
    x = np.zeros(1, np.int32)
    monkeypatch.chdir(tmp_path)
    module = kiln.runtime_for(x).compile(Path("k.cu"), ["k"], include_dirs=["lib"])
    monkeypatch.chdir("lib")
    pickle.loads(pickle.dumps(module.function("k"))).launch(1, 1, x)
    assert x.tolist() == [42]
    assert "kiln_entry_0" in module.assembly()
    with pytest.raises(kiln.Error, match="k.cu"):
        kiln.runtime_for(x).compile(Path("k.cu"), ["k"])
    with pytest.raises(TypeError, match="pathlib.Path"):
        kiln.runtime_for(x).compile(3, ["k"])


def test_a_module_pickled_by_a_release_still_opens():
    x = np.zeros(1, np.int32)
    pickle.loads((ROOT / "tests/formats/v1/function.pickle").read_bytes()).launch(1, 1, x)
    assert x.tolist() == [3]


@pytest.mark.parametrize(("target", "end"), [("sm_90", "ret;"), ("gfx942", "s_endpgm")])
def test_assembly_needs_no_gpu(target, end):
    require_compiler(target)
    assert end in kiln.assembly(SOURCE, ["count"], target=target)
    with pytest.raises(kiln.CompileError, match="absent"):
        kiln.assembly(SOURCE, ["absent"], target=target)
