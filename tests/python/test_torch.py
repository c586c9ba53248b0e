"""The Python package, on PyTorch's tensors and streams."""

import functools
import gc
import subprocess
import sys

import numpy as np
import pytest

from harness.command import ROOT

kiln = pytest.importorskip("kiln._native") and pytest.importorskip("kiln")


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture(params=[True, False], ids=["exchange table", "protocol"])
def table(request, torch, monkeypatch):
    if not request.param:
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    return request.param


def plan_for(op, x):
    graph = kiln.Graph()
    return kiln.runtime_for(x).prepare(graph, graph.call(op, graph.input(x)))


def own_kernel_for(x):
    source = "__global__ void k(float* x) { x[0] = 1; }"
    return kiln.runtime_for(x).compile(source, ["k"]).function("k")


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8(torch, place, table, name):
    x, dtype = torch.linspace(-9, 9, 35, device=place).reshape(5, 7), getattr(torch, name)
    narrow = kiln.call("cast", x, dtype=dtype)
    assert narrow.dtype == dtype
    wide = x.to(dtype).float()
    assert torch.equal(narrow.float(), wide)
    torch.testing.assert_close(kiln.call("matmul", narrow, narrow.T), (wide @ wide.T).bfloat16())


def test_pytorch(torch, place, table):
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


def test_one_plan_or_captured_graph_decodes_every_step(torch, place):
    def new(heads):
        return torch.randn(2, heads, 1, 32, device=place).half()

    caches = [
        torch.full((2, 80, 2, 32), torch.nan, device=place).half().transpose(1, 2) for _ in "kv"
    ]
    q, k, v, position = new(4), new(2), new(2), torch.zeros(1, dtype=torch.int32, device=place)
    inputs = [q, k, v, position, *caches]
    graph = kiln.Graph()
    query, *news, at, keys, values = map(graph.input, inputs)
    written = [
        graph.call("update_slice", cache, update, at, axis=2)
        for cache, update in zip([keys, values], news, strict=True)
    ]
    attended = graph.call("attention", query, *written, graph.call("add", at, 1))
    outputs = (new(4), *caches)
    plan = kiln.runtime_for(q).prepare(graph, attended, *written, layouts=outputs)
    step = functools.partial(plan, *inputs, out=outputs)
    if place == "cuda":
        step()
        with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
            step()
        step = captured.replay

    history = []
    for number in range(70):
        history.append([x.normal_().double() for x in (q, k, v)][1:])
        position.fill_(number)
        step()
        seen = (torch.cat(each, 2) for each in zip(*history, strict=True))
        wanted = torch.nn.functional.scaled_dot_product_attention(
            q.double(), *seen, enable_gqa=True
        )
        torch.testing.assert_close(outputs[0].double(), wanted, rtol=1e-3, atol=2e-3)
    assert all(cache[:, :, 70:].isnan().all() for cache in caches)


def gram_product_into(cache, least, most):
    """The first product needs a workspace, and the second writes a slice of the cache."""
    graph = kiln.Graph()
    x = graph.input(dtype=cache.dtype, shape=(graph.length("n", least, most), 16))
    y = graph.call("matmul", graph.call("matmul", x, x, transpose_b=True), x)
    return kiln.runtime_for(cache).prepare(graph, y, layouts=[cache])


def small_integers(torch, *shape, device):
    """Their products are exact, in any order."""
    return torch.randint(-2, 3, shape, device=device).float()


@pytest.mark.usefixtures("table")
def test_a_range_compiles_nothing_after_prepare(torch, place):
    most = 300 if place == "cuda" else 4
    runtime = kiln.Runtime(device="cuda:0" if place == "cuda" else "host")
    graph = kiln.Graph()
    x = graph.input(dtype=torch.bfloat16, shape=(graph.length("n", 1, most), 64))
    plan = runtime.prepare(graph, graph.call("softmax", x, axis=-1))
    prepared = runtime.stats()["compiled"]
    for length in (most, 1, 2, most // 2 + 1, most - 1):
        x = torch.randn(length, 64, device=place).bfloat16()
        torch.testing.assert_close(plan(x), x.softmax(-1))
    assert runtime.stats()["compiled"] == prepared


@pytest.mark.usefixtures("table")
def test_a_workspace_and_a_strided_output(torch, place):
    cache = torch.zeros(32, 48, device=place)
    plan = gram_product_into(cache, 11, 12)
    for length in (11, 12):
        x = small_integers(torch, length, 16, device=place)
        scratch = torch.zeros(plan.at(n=length).workspace_bytes, dtype=torch.uint8, device=place)
        wanted = cache.clone()
        wanted[3 : 3 + length, 16:32] = x @ x.T @ x
        plan(x, out=cache[3 : 3 + length, 16:32], workspace=scratch)
        assert torch.equal(cache, wanted) and scratch.any()
    with pytest.raises(kiln.Error, match="pass one as `out`"):
        plan(x)
    if place == "cuda":
        with pytest.raises(kiln.Error, match="the workspace: .* is not on cuda:0"):
            plan(x, out=cache[:12, :16], workspace=scratch.cpu())


def test_a_range_in_a_captured_graph(torch, cuda):
    cache = torch.zeros(32, 48, device="cuda")
    plan = gram_product_into(cache, 11, 12)
    x = small_integers(torch, 12, 16, device="cuda")
    size = max(plan.at(n=length).workspace_bytes for length in (11, 12))
    scratch = torch.empty(size, dtype=torch.uint8, device="cuda")

    def step():
        plan(x, out=cache[:12, :16], workspace=scratch)
        plan(x[:11], out=cache[12:23, :16])

    step()
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        step()
    for _ in range(3):
        x.copy_(small_integers(torch, 12, 16, device="cuda"))
        graph.replay()
        assert torch.equal(cache[:23, :16], torch.cat([y @ y.T @ y for y in (x, x[:11])]))


@pytest.mark.usefixtures("table")
def test_autograd_hears_of_a_write(torch, place):
    x = torch.ones(4, device=place, requires_grad=True)
    for write in [
        lambda w: kiln.call("add", w, 1, out=w),
        lambda w: kiln.call("split", torch.ones_like(w), parts=2, out=[w[:2].clone(), w[2:]]),
        lambda w: plan_for("abs", w)(w, out=w),
    ]:
        w = torch.full_like(x, 2)
        loss = (x * w).sum()
        kiln.call("abs", w)
        assert torch.autograd.grad(loss, x, retain_graph=True)[0].tolist() == [2] * 4
        write(w)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_write_in_inference_mode(torch, place):
    with torch.inference_mode():
        x = torch.ones(2, device=place)
        assert kiln.call("add", x, 1, out=x).tolist() == [2, 2]


@pytest.mark.usefixtures("table")
def test_a_pending_negation(torch, place):
    negated = torch.tensor([1 + 2j, 3 - 4j], device=place).conj().imag
    assert kiln.call("add", negated, 1).tolist() == [-1, 5]
    with torch.device(place):  # It is a mode, and still holds after the call.
        assert plan_for("copy", negated)(negated).tolist() == [-2, 4]
        assert torch.overrides.has_torch_function([negated])
    with pytest.raises(kiln.Error, match="resolve_neg"):
        kiln.call("abs", torch.ones(2, device=place), out=negated)
    with pytest.raises(kiln.Error, match="resolve_neg"):
        own_kernel_for(negated).launch(1, 1, negated)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("tracer", ["torch.jit.trace", "make_fx"])
def test_a_tracer_is_refused_unless_it_can_see_the_call(torch, place, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    if tracer == "torch.jit.trace" and not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no torch.jit.trace")

    @torch.library.custom_op("tests::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return kiln.call("add", x, x)

    def traced(function):
        return make_fx(function)(x) if tracer == "make_fx" else torch.jit.trace(function, x)

    x = torch.ones(3, device=place)
    plan, kernel = plan_for("abs", x), own_kernel_for(x)
    for function in [
        lambda x: kiln.call("add", x, x),
        lambda x: plan(x),
        lambda x: kernel.launch(1, 1, x) or x,
    ]:
        with pytest.raises(kiln.Error, match=f"{tracer} cannot record"):
            traced(function)
    assert traced(lambda x: double(x))(x * 5).tolist() == [10] * 3


@pytest.mark.parametrize("kind", ["fake", "wrapper", "zero", "freed"])
@pytest.mark.parametrize("offset", [0, 4])
def test_a_tensor_with_no_memory_is_refused(torch, place, kind, offset):
    from torch._subclasses import FakeTensorMode

    class Wrapper(torch.Tensor):
        __torch_dispatch__ = classmethod(lambda *arguments, **keywords: NotImplemented)

    def freed():
        view = torch.ones(8, device=place)[offset:]
        view.untyped_storage().resize_(0)
        return view

    real = torch.ones(8 - offset, device=place)
    hollow = {
        "fake": lambda: FakeTensorMode().from_tensor(torch.ones(8, device=place)[offset:]),
        "wrapper": lambda: torch.Tensor._make_wrapper_subclass(
            Wrapper, [8 - offset], [1], offset, device=real.device
        ),
        "zero": lambda: torch._efficientzerotensor(8, device=place)[offset:],
        "freed": freed,
    }[kind]()
    for call in [
        lambda: kiln.call("add", hollow, 1),
        lambda: kiln.call("add", real, hollow),
        lambda: kiln.call("add", real, 1, out=hollow),
        lambda: own_kernel_for(real).launch(1, 1, hollow, like=real),
    ]:
        with pytest.raises(kiln.Error, match="has no memory"):
            call()


def test_views_that_share_no_element(torch, place):
    x = torch.arange(8.0, device=place)
    kiln.call("negative", x[0::2], out=x[1::2])
    assert x.tolist() == [0, 0, 2, -2, 4, -4, 6, -6]


@pytest.mark.usefixtures("cuda", "table")
def test_pinned_memory(torch):
    pinned = torch.arange(3.0).pin_memory()
    on_host = kiln.call("add", pinned, 1)
    assert (on_host.device.type, on_host.tolist()) == ("cpu", [1, 2, 3])
    kiln.call("add", torch.ones(3, device="cuda"), pinned, out=pinned)
    assert pinned.tolist() == [1, 2, 3]


def test_the_collector_can_run_during_a_capture(torch, cuda):
    x = torch.ones(1 << 20, device="cuda")
    runtime = kiln.Runtime(device="cuda")
    runtime.call("sum", x)
    garbage = [runtime, own_kernel_for(x), plan_for("abs", x)]
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        garbage.append(garbage)
        del runtime, garbage
        gc.collect()
        y = x * 2
    x += 1
    graph.replay()
    assert y.unique().tolist() == [4]


@pytest.mark.usefixtures("torch")
def test_the_feed_forward_example():
    assert "relative error" in subprocess.check_output(
        [sys.executable, ROOT / "examples/feed_forward.py"], text=True
    )
