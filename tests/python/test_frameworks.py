"""The Python package, on the arrays and streams of PyTorch, CuPy and JAX."""

import os
import subprocess
import sys

import numpy as np
import pytest

from harness.command import ROOT

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def library(full):
    if not full:
        pytest.skip("only --full needs PyTorch, CuPy and JAX")
    return pytest.importorskip


@pytest.fixture
def torch(library):
    return library("torch")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch.cuda


@pytest.mark.parametrize("table", [True, False], ids=["exchange table", "protocol"])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_pytorch(torch, request, monkeypatch, place, table):
    if place == "cuda":
        request.getfixturevalue("cuda")
    if not table:
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    x = torch.randn(5, 7, device=place).bfloat16()
    torch.testing.assert_close(kiln.call("add", x.T[1:], 1), x.T[1:] + 1)
    torch.testing.assert_close(kiln.call("less", x, 0), x < 0)
    torch.testing.assert_close(kiln.call("sum", x[:0]), x[:0].sum())
    torch.testing.assert_close(
        kiln.call("unique_consecutive", x.sign()), x.sign().unique_consecutive()
    )
    y = torch.empty_like(x)
    assert kiln.call("abs", x, out=y) is y
    torch.testing.assert_close(y, x.abs())
    if table:
        torch.testing.assert_close(kiln.call("abs", torch.nn.Parameter(x)), x.abs())


@pytest.mark.usefixtures("torch")
def test_pytorch_without_its_private_allocator():
    program = """import sys, torch, kiln
del sys.modules["torch._C._dynamo.guards"]
x = torch.ones(2, 3, device="cuda" if torch.cuda.is_available() else "cpu")
print(kiln.call("sum", x, axes=1).tolist())"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[3.0, 3.0]\n"


def test_a_call_follows_the_current_stream(torch, cuda):
    x = torch.zeros(1000, device="cuda")
    with cuda.stream(cuda.Stream()):
        # A first use loads a kernel or takes memory, and either may wait for the device.
        cuda.synchronize()
        kiln.call("add", x.add_(0), 1)
        cuda._sleep(10**9)
        x += 5
        y = kiln.call("add", x, 1)
        assert not cuda.current_stream().query()
        assert (y * 2).sum().item() == 12000


def test_a_bad_index_is_raised_by_synchronize(torch, cuda):
    x = torch.zeros(3, device="cuda")
    kiln.call("gather", x, torch.tensor([3], device="cuda"))
    with pytest.raises(kiln.Error, match="out of range"):
        kiln.runtime_for(x).synchronize(x)
    with pytest.raises(kiln.Error, match="is not on cuda:0"):
        kiln.call("add", x, np.ones(3, np.float32))


def test_in_a_captured_graph(torch, cuda):
    x, w = (torch.randn(shape, device="cuda").half() / 8 for shape in [(1024, 512), (512, 1024)])
    description = kiln.Graph()
    product = description.call("matmul", description.input(x), description.input(w))
    plan = kiln.runtime_for(x).prepare(description, description.call("relu", product))

    def step():
        y = plan(x, w)
        for _ in range(40):  # It turns hot within the capture.
            y = kiln.call("add", y.neg(), 1)
        return kiln.call("sum", kiln.call("cast", y, dtype=torch.float32))  # It has a workspace.

    kiln.call("add", plan(x, w), 1)
    kiln.call("sum", kiln.call("cast", plan(x, w), dtype=torch.float32))
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        total = step()
    for _ in range(3):
        x.normal_()
        graph.replay()
        torch.testing.assert_close(total, (x @ w).relu().float().sum(), rtol=1e-3, atol=0)


def test_cupy_and_pytorch_together_on_cuda_streams(library, torch, cuda):
    cupy = library("cupy")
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


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_jax(library, place):
    jax = library("jax")
    try:
        device = jax.devices(place)[0]
    except RuntimeError:
        pytest.skip("JAX has no GPU")
    x = jax.numpy.arange(12, dtype="bfloat16", device=device).reshape(3, 4)
    y = kiln.call("add", x * 2, x)
    assert (type(y), y.dtype, y.device) == (type(x), x.dtype, device)
    np.testing.assert_array_equal(y + 1, x * 3 + 1)


@pytest.mark.usefixtures("torch")
def test_the_feed_forward_example():
    assert "relative error" in subprocess.check_output(
        [sys.executable, ROOT / "examples/feed_forward.py"], text=True
    )
