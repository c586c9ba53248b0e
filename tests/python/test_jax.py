"""The Python package, on JAX's arrays."""

import time

import numpy as np
import pytest

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")


@pytest.fixture(params=["cpu", "cuda"])
def jax(library, request):
    """With that device as its default."""
    module = library("jax")
    try:
        device = module.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("JAX has no GPU")
    with module.default_device(device):
        yield module


def test_a_result_is_an_array_beside_its_inputs(jax):
    x = jax.numpy.arange(12, dtype="bfloat16").reshape(3, 4)
    y = kiln.call("add", x * 2, x)
    assert (type(y), y.dtype, y.device) == (type(x), x.dtype, x.device)
    np.testing.assert_array_equal(y + 1, x * 3 + 1)
    assert kiln.call("unique_consecutive", jax.numpy.array([7, 7, 2])).tolist() == [7, 2]
    with pytest.raises(kiln.Error, match="which may be written"):
        kiln.call("add", x, 1, out=y)


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
def test_float8(jax, dtype):
    x = jax.numpy.linspace(-9, 9, 35)
    narrow = kiln.call("cast", x, dtype=dtype)
    assert (narrow.dtype, narrow.tolist()) == (x.astype(dtype).dtype, x.astype(dtype).tolist())
    assert kiln.call("cast", narrow, dtype="f32").tolist() == narrow.tolist()


def test_a_wide_result_is_narrowed_only_if_it_keeps_its_values(jax):
    x = jax.numpy.array([2**30] * 3, "int32")
    place = kiln.call("argmax", x, axis=0)
    assert (place.dtype, place.tolist()) == (np.int32, 0)
    for call in [
        lambda: kiln.call("sum", x),
        lambda: kiln.call("full", shape=[1], value=0.1, dtype="float64", like=x),
    ]:
        with pytest.raises(kiln.Error, match="jax_enable_x64"):
            call()
    with jax.enable_x64(True):
        assert (kiln.call("sum", x) + 1).tolist() == 3 * 2**30 + 1


def test_a_result_is_in_memory_that_jax_orders(jax):
    x = jax.numpy.zeros(1 << 20).block_until_ready()
    if x.device.platform == "cpu":
        pytest.skip("JAX counts only a GPU's memory")
    kiln.call("add", x, 1)
    before = x.device.memory_stats()["bytes_in_use"]
    results = [kiln.call("add", x, 1) for _ in range(4)]
    assert x.device.memory_stats()["bytes_in_use"] - before >= 3 * results[0].nbytes


@pytest.mark.parametrize("donated", [(), (0,)])
def test_a_result_is_not_reused_while_jax_still_reads_it(jax, donated):
    def read_late(y, slow):
        for _ in range(4):
            slow = jax.numpy.tanh(jax.numpy.matmul(slow, slow, precision="highest"))
        return y + (slow.sum() < 0)

    side = 256 if jax.numpy.zeros(1).device.platform == "cpu" else 8192
    x, slow = jax.numpy.zeros(1024), jax.numpy.ones((side, side))
    compiled, read = jax.jit(read_late, donate_argnums=donated), []
    for step in range(6):
        read.append(compiled(kiln.call("add", x, step), slow))
        time.sleep(0.01)  # For JAX to queue it and let go.
    assert [np.unique(each).tolist() for each in read] == [[step] for step in range(6)]
