"""What the back end does around the operators: sizes, writes, views, fallback and Kiln's calls."""

import warnings

import pytest

import kiln


@pytest.fixture
def segments(monkeypatch):
    """The Launchers that are made from here on."""
    from kiln._torch import launcher

    made, make = [], launcher.Launcher.__init__

    def watch(each, *arguments, **keywords):
        make(each, *arguments, **keywords)
        made.append(each)

    monkeypatch.setattr(launcher.Launcher, "__init__", watch)
    return made


def compiles(x):
    return kiln.runtime_for(x).stats()["compiled"]


def test_one_trace_serves_every_size(torch, compiled, place, segments):
    def f(x, w):
        rows = torch.cat([x.flatten(0, 1), w[: x.shape[1] // 2]])
        return (rows @ w).softmax(-1)[1:] * x.shape[0] + torch.arange(len(rows) - 1).to(x)[:, None]

    fast, w = compiled(f), torch.randn(8, 8, device=place)
    for number, shape in enumerate([(3, 5), (2, 7), (6, 4)]):
        x = torch.randn(*shape, 8, device=place)
        if number == 0:
            torch._dynamo.mark_dynamic(x, (0, 1))
        with torch.device(place):
            torch.testing.assert_close(fast(x, w), f(x, w))
    assert len(segments) == 1


def test_a_marked_range_compiles_only_once(torch, compiled, place):
    most = 600 if place == "cuda" else 6
    layer = torch.nn.Linear(64, 64).to(place)
    fast = compiled(lambda x: layer(x).softmax(-1).flatten())
    first = torch.randn(3, 64, device=place)
    torch._dynamo.mark_dynamic(first, 0, min=2, max=most)
    with torch.no_grad():
        fast(first)
        before = compiles(first)
        for length in (2, most // 2 + 1, most - 1, most):
            x = torch.randn(length, 64, device=place)
            torch.testing.assert_close(fast(x), layer(x).softmax(-1).flatten())
    assert compiles(first) == before


def test_a_size_is_not_rounded_to_a_narrow_tensors_dtype(torch, compiled, place):
    x = torch.full((70000,), 1000.0, dtype=torch.float16, device=place)
    torch.testing.assert_close(compiled(lambda x: x / len(x), dynamic=True)(x), x / len(x))


def test_numbers_and_scalars_on_the_cpu(torch, compiled, place):
    fast, x = compiled(lambda x, a, b: x * a + b, dynamic=True), torch.randn(5, device=place)
    for a, b in [(0.5, torch.tensor(3.0)), (-2.25, torch.tensor(4.0))]:
        torch.testing.assert_close(fast(x, a, b), x * a + b)


def test_an_integer_range_truncates_its_start_and_its_step(torch, compiled, place):
    found = compiled(lambda: torch.arange(-0.9, 4.1, 2.5, dtype=torch.int32, device=place))()
    assert found.tolist() == [0, 2]


def test_inputs_are_written_in_place(torch, compiled, place, segments):
    def step(cache, at, count, x):
        cache.index_copy_(1, at, x)
        count += 1
        return cache.sum(1) * count

    ours = [torch.zeros(2, 6, 3), torch.tensor([4, 1]), torch.tensor(2), torch.randn(2, 2, 3)]
    ours = [x.to(place) for x in ours]
    theirs = [x.clone() for x in ours]
    for _ in range(2):
        torch.testing.assert_close(compiled(step)(*ours), step(*theirs))
        torch.testing.assert_close(ours, theirs)
    assert len(segments) == 1


def swap(a, b):
    old = a.clone()
    a.copy_(b.T)
    b.copy_(old)


WRITES = {
    "over a product's operand": lambda a, b: a.copy_((a @ b).tanh()),
    "over its own transpose": lambda a, b: a.copy_(a.T + b),
    "through a view": lambda a, b: a[1::2].T.mul_(b[:, :2]),
    "both": swap,
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_that_overlaps_a_read(torch, compiled, place, name):
    ours = [torch.randn(4, 4, device=place) for _ in range(2)]
    theirs = [x.clone() for x in ours]
    torch.testing.assert_close(compiled(WRITES[name])(*ours), WRITES[name](*theirs))
    torch.testing.assert_close(ours, theirs)


def test_results_have_pytorchs_strides_and_aliases(torch, compiled, place):
    def f(x):
        y = x.relu()
        return y, y[0].transpose(0, 1), x[1], x.clone(), x.clone()

    x = torch.randn(2, 3, 4, 5, device=place).contiguous(memory_format=torch.channels_last)
    found, wanted = compiled(f)(x), f(x)
    torch.testing.assert_close(found, wanted, check_stride=True)
    memory = [each.untyped_storage().data_ptr() for each in (x, *found)]
    assert [memory.index(each) for each in memory] == [0, 1, 1, 0, 4, 5]


def test_any_alignment(torch, compiled, place):
    fast, memory = compiled(lambda x: x.exp().sum(1)), torch.randn(70, device=place)
    for offset in (0, 1, 2, 0):
        x = memory[offset : offset + 64].view(4, 16)
        torch.testing.assert_close(fast(x), x.exp().sum(1))


def test_a_tensor_that_starts_at_an_odd_byte(torch, compiled):
    x = torch.frombuffer(bytearray(21), dtype=torch.float32, offset=1)
    assert compiled(lambda x: x.add_(2).sum())(x) == 10
    assert x.tolist() == [2] * 5


def test_an_index_out_of_range_is_raised(torch, compiled, place):
    fast, x = compiled(lambda x, i, j: x[i, j]), torch.randn(3, 4, device=place)
    with pytest.raises(kiln.Error, match="out of range"):
        fast(x, torch.tensor([0], device=place), torch.tensor([4], device=place)).cpu()
        fast(x, torch.tensor([0], device=place), torch.tensor([3], device=place))


def test_what_kiln_lacks_runs_in_pytorch_and_is_reported_once(torch, place, monkeypatch):
    monkeypatch.setattr("kiln._torch.fallback.REPORTED", set())

    def f(x):
        y = x.sin().T
        return torch.digamma(y.exp()).T + x.cos() + y.digamma()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for side in (3, 4):
            x = torch.rand(side, side, device=place)
            torch.testing.assert_close(torch.compile(f, backend="kiln")(x), f(x), rtol=1e-4, atol=0)
    reports = [str(each.message) for each in caught if "Kiln" in str(each.message)]
    assert len(reports) == 1 and "aten.digamma" in reports[0]


def test_with_no_fallback_it_is_an_error(torch, compiled):
    with pytest.raises(Exception, match="fallback is off.*aten.digamma"):
        compiled(lambda x: x.digamma() + 1)(torch.rand(3))


def test_an_unknown_option_is_refused(torch):
    with pytest.raises(Exception, match="no option 'fall_back'.*fallback"):
        torch.compile(lambda x: x + 1, backend="kiln", options={"fall_back": 0})(torch.rand(3))


def test_control_flow_and_lengths_from_the_data(torch, place):
    def f(x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x * 2,))
        return y[y > 0.5].exp().sum() + y.max()

    fast = torch.compile(f, backend="kiln", fullgraph=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for x in (torch.rand(9, device=place), -torch.rand(9, device=place)):
            torch.testing.assert_close(fast(x), f(x))


def test_random_numbers_are_new_at_each_call_and_follow_the_seed(torch, compiled, place):
    def draw(x):
        kinds = (
            torch.rand_like(x),
            torch.rand_like(x),
            torch.randn_like(x),
            x.clone().exponential_(),
        )
        return torch.stack([*kinds, torch.randint_like(x, 3, 7), x.bernoulli(0.25)])

    fast, x = compiled(draw), torch.zeros(20000, device=place)
    torch.manual_seed(5)
    first, second = fast(x), fast(x)
    torch.manual_seed(5)
    assert torch.equal(fast(x), first)
    assert first.mean(1).tolist() == pytest.approx([0.5, 0.5, 0, 1, 4.5, 0.25], abs=0.03)
    assert first.var(1).tolist() == pytest.approx([1 / 12, 1 / 12, 1, 1, 1.25, 0.1875], rel=0.1)
    likeness = torch.corrcoef(torch.cat([first, second])) - torch.eye(12, device=place)
    assert likeness.abs().max() < 0.05


DOUBLED = {
    "name": "test.doubled",
    "source": """template <class T> __global__ void doubled(T* y, const T* x, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[2 * i] = y[2 * i + 1] = x[i];
    }""",
    "kernel": "doubled<{T}>",
    "inputs": [{"name": "x", "dtype": "T", "shape": ["n"]}],
    "outputs": [{"name": "y", "dtype": "T", "shape": ["2 * n"]}],
    "grid": ["ceil_div(n, 32)"],
    "block": [32],
    "arguments": ["y", "x", "n"],
}


def test_kilns_calls_and_a_users_operator_join_the_graph(torch, compiled, place, segments):
    kiln.define(DOUBLED)

    def f(x, total):
        y = kiln.call("test.doubled", x + 1) * kiln.call("arange", stop=2 * len(x), like=x)
        best, places = kiln.call("top_k", y, k=3)
        kiln.call("add", total, best, out=total)
        return y, places

    fast = compiled(f, dynamic=True)
    for length in (5, 40):
        x, total = torch.randn(length, device=place), torch.ones(3, device=place)
        y = (x + 1).repeat_interleave(2) * torch.arange(2 * length, device=place)
        torch.testing.assert_close(fast(x, total), (y, y.topk(3).indices))
        torch.testing.assert_close(total, y.topk(3).values + 1)
    assert len(segments) == 1


def test_pytorchs_own_tracing_is_left_as_it_was(torch, compiled):
    from torch.fx.experimental.proxy_tensor import make_fx

    def f(x):
        return torch.nn.functional.layer_norm(x, (4,))

    compiled(f)(torch.randn(3, 4))
    assert "kiln" not in make_fx(f, tracing_mode="symbolic")(torch.randn(3, 4)).code


def test_inference_mode(torch, compiled, place):
    def f(q, total):
        total += 1
        return torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True) * total

    with torch.inference_mode():
        q, total = torch.randn(2, 5, 8, device=place), torch.ones(1, device=place)
        torch.testing.assert_close(compiled(f)(q, total.clone()), f(q, total))


def test_a_captured_graph_reads_and_draws_anew(torch, compiled):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    fast, x = compiled(lambda x: (x @ x).softmax(1) + torch.rand_like(x)), torch.eye(64).cuda()
    fast(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fast(x)
    noises = []
    for _ in range(2):
        x.normal_()
        graph.replay()
        noises.append(y - (x @ x).softmax(1))
    assert all(noise.min() > -1e-4 and noise.max() < 1 + 1e-4 for noise in noises)
    assert (noises[0] - noises[1]).abs().mean().item() == pytest.approx(1 / 3, abs=0.03)
