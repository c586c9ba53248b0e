"""The Python package, on CuPy's arrays and streams."""

import concurrent.futures

import numpy as np
import pytest

from harness import dtypes

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")


@pytest.fixture
def cupy(library):
    return library("cupy")


def test_cupy_and_pytorch_together_on_cuda_streams(cupy, torch, cuda):
    x, theirs = cupy.zeros(1000, "float32"), torch.zeros(1000, device="cuda")
    cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x += 0  # The first use compiles.
        kiln.call("add", x, x)
        with cuda.stream(cuda.ExternalStream(stream.ptr)):
            cuda._sleep(10**9)
        x += 5
        y = kiln.call("add", x, x)
        assert not stream.done
        cuda._sleep(10**9)
        theirs += 1
        assert cupy.asnumpy(kiln.call("add", y, theirs)).tolist() == [11] * 1000


@pytest.mark.parametrize("dtype", dtypes.FLOAT8, ids=str)
def test_float8(cupy, dtype):
    x = np.linspace(-9, 9, 35, dtype="float32")
    try:
        cupy.empty(1, dtype)
    except ValueError:
        with pytest.raises(kiln.Error, match=f"this CuPy has no {dtype}"):
            kiln.call("cast", cupy.asarray(x), dtype=dtype)
        return
    narrow = kiln.call("cast", cupy.asarray(x), dtype=dtype)
    assert narrow.dtype == dtype
    assert kiln.call("cast", narrow, dtype="f32").tolist() == x.astype(dtype).tolist()


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_a_reversed_array(cupy, dtype):
    x = np.arange(12, dtype=dtype).reshape(3, 4)
    y = cupy.empty(x.shape, dtype)
    kiln.call("add", cupy.asarray(x)[::-1, ::-1], 1, out=y[::-1])
    np.testing.assert_array_equal(y.get(), x[:, ::-1] + 1, strict=True)


def test_managed_memory(cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.arange(3, dtype="float32")
    kiln.call("add", managed, cupy.ones(3, "float32"), out=managed)
    assert kiln.call("add", np.ones(3, "float32"), managed).tolist() == [2, 3, 4]
    assert kiln.call("negative", np.from_dlpack(managed)).tolist() == [-1, -2, -3]


def test_threads_on_their_own_default_streams(cupy):
    """Each sum has a workspace, and one thread's bad index is not another's."""

    def work(number):
        with cupy.cuda.Stream.ptds:
            x = cupy.full(1 << 22, number, "int32")
            kiln.call("gather", x, cupy.array([1 << 22 if number == 0 else 0]))
            totals = [kiln.call("sum", x) for _ in range(200)]
            kiln.runtime_for(x).synchronize(x)
            return {int(total) for total in totals}

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        faulty, *others = [pool.submit(work, number) for number in range(8)]
    assert [each.result() for each in others] == [{number << 22} for number in range(1, 8)]
    with pytest.raises(kiln.Error, match="out of range"):
        faulty.result()


ADD = "__global__ void add(float* x, const float* y) { x[threadIdx.x] += y[threadIdx.x]; }"


def test_ones_own_kernel_follows_the_current_stream(cupy, torch, cuda):
    x, theirs = cupy.zeros(4, "float32"), torch.zeros(4, device="cuda")
    add = kiln.runtime_for(x).compile(ADD, ["add"]).function("add")
    add.launch(1, 4, x, x)  # The first use of each kernel loads it.
    x += 0
    cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with cuda.stream(cuda.ExternalStream(stream.ptr)):
            cuda._sleep(10**9)
        x += 5
        add.launch(1, 4, x, x)
        assert not stream.done
        assert x.tolist() == [10] * 4
        cuda._sleep(10**9)
        theirs += 1
        add.launch(1, 4, x, theirs)
        assert x.tolist() == [11] * 4


def test_ones_own_kernel_refuses_another_devices_array(cupy):
    x, y = cupy.zeros(4, "float32"), np.zeros(4, "float32")
    for home, arguments in [(x, (x, y)), (x, (y, x)), (y, (x, x))]:
        add = kiln.runtime_for(home).compile(ADD, ["add"]).function("add")
        with pytest.raises(kiln.Error, match="is not on"):
            add.launch(1, 4, *arguments)
