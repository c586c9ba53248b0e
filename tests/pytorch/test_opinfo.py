"""PyTorch's own samples of its operators, through the back end.

With --full, every sample in each dtype, and in float32 with its gradients; and some with symbolic
sizes. Otherwise one sample each of a few operators.
"""

import itertools
import warnings

import pytest

SHARDS = 160
SAMPLES_IN_A_GRAPH = 24
DTYPES = ["float32", "bfloat16", "int32"]

#: A few for each file of the table.
QUICK = """
    add div.floor_rounding clamp pow log2 bitwise_left_shift where arange full_like cat repeat
    diagonal unfold as_strided as_strided_scatter nn.functional.pad.reflect gather scatter
    scatter_add index_put __getitem__ slice_scatter sum max.reduction_with_dim var_mean cumsum sort
    addmm nn.functional.conv2d nn.functional.avg_pool2d nn.functional.max_pool2d
    nn.functional.adaptive_avg_pool2d nn.functional.layer_norm nn.functional.batch_norm
    nn.functional.cross_entropy nn.functional.interpolate.bilinear
    nn.functional.scaled_dot_product_attention
"""

#: The known differences, which docs/pytorch.md lists.
DIFFERENT = {
    ("topk", "int32"): "equal elements",
    ("topk", "bfloat16"): "equal elements",
    ("sort", "bfloat16"): "equal elements",
    ("argsort", "bfloat16"): "equal elements",
    ("__rmod__", "int32"): "a division by 0",
    ("linspace", "int32"): "PyTorch's decomposition does not truncate the ends",
    ("linspace.tensor_overload", "int32"): "PyTorch's decomposition does not truncate the ends",
    ("logspace", "int32"): "a power that is truncated",
    ("logspace.tensor_overload", "int32"): "a power that is truncated",
    ("index_fill", "float32"): "PyTorch traces a wrong shape in the gradient of the value",
}
#: One more, of a single sample: two scores near 464 differ by less than bfloat16's step there.
NEAR_TIE = ("nn.functional.multi_head_attention_forward", "bfloat16", "cuda", 178)


@pytest.fixture
def check(torch, place, monkeypatch, record_property):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    from harness import opinfo

    warnings.simplefilter("ignore")
    spy = opinfo.Spy(monkeypatch)
    named = {".".join(filter(None, [op.name, op.variant_test_name])): op for op in op_db}

    def verdicts(op, dtype, chosen, gradients):
        samples = list(op.sample_inputs(place, getattr(torch, dtype), requires_grad=gradients))
        samples = samples[chosen]
        if len(samples) > 1:
            last = opinfo.verdicts(op, samples[-1:], spy)
            if opinfo.NO_ROW in str(spy.lacking):
                # One sample shows that the fallback works. Only the gradient may be lacking.
                return last + (verdicts(op, dtype, chosen, False) if gradients else [])
        starts = range(0, len(samples), SAMPLES_IN_A_GRAPH)
        parts = (samples[start : start + SAMPLES_IN_A_GRAPH] for start in starts)
        return [each for part in parts for each in opinfo.verdicts(op, part, spy)]

    def run(choose, chosen):
        supported = {
            name: [x for x in DTYPES if op.supports_dtype(getattr(torch, x), place)]
            for name, op in named.items()
        }
        faults, passed = [], 0
        for name, dtype in choose(supported):
            gradients = dtype == "float32" and named[name].supports_autograd
            for index, fault in enumerate(verdicts(named[name], dtype, chosen, gradients)):
                passed += fault is None
                is_known = (name, dtype) in DIFFERENT or (name, dtype, place, index) == NEAR_TIE
                if fault not in (None, opinfo.UNTRIED) and not is_known:
                    faults.append(f"{name} in {dtype}, sample {index}: {fault}")
        record_property("passed", passed)
        assert not faults, "\n".join(faults)
        assert passed > 0

    return run


@pytest.mark.parametrize("sizes", ["fixed", "symbolic"])
def test_a_few(torch, check, full, sizes):
    if sizes == "symbolic" and not full:
        pytest.skip("tracing with symbols is slow, and is left to --full")

    def choose(supported):
        names = QUICK.split()
        return [(x, supported[x][i % len(supported[x])]) for i, x in enumerate(names)]

    with torch._dynamo.config.patch(assume_static_by_default=sizes == "fixed"):
        check(choose, slice(-3 if full else -1, None))


def test_rows_that_no_sample_reaches(torch, compiled, place):
    aten, prims = torch.ops.aten, torch.ops.prims

    def exact(x, y):
        shifts = [x << 2, x << y, x >> 1, x >> y]
        shifts += [torch.bitwise_left_shift(x, 3), torch.bitwise_right_shift(x, 2)]
        numbers = [x | 5, x ^ 9, aten.remainder.Scalar_Tensor(-17, y)]
        numbers += [aten.div.Scalar_mode(x, 3, rounding_mode=mode) for mode in ("floor", "trunc")]
        steps = prims.iota(32, start=3, step=2, dtype=x.dtype, device=x.device, requires_grad=False)
        return *shifts, *numbers, steps + x, torch._int_mm(x.to(torch.int8), y.to(torch.int8).T)

    x, y = (torch.randint(low, 8, (32, 32), dtype=torch.int32, device=place) for low in (-99, 1))
    torch.testing.assert_close(compiled(exact)(x, y), exact(x, y), rtol=0, atol=0)

    def drawn(x):
        normals = torch.normal(2.0, x), torch.normal(2.0, 3.0, x.shape, device=place)
        return *normals, torch.randint(5, x.shape, device=place), torch.randint_like(x, 5)

    found = compiled(drawn)(torch.full([20000], 3.0, device=place))
    for each, deviation in zip(found, [3, 3, 2**0.5, 2**0.5], strict=True):
        assert [y.item() for y in torch.std_mean(each.float())] == pytest.approx(
            [deviation, 2], abs=0.1
        )


def test_rows_that_only_a_decomposition_can_reach(torch, place):
    from torch.fx.experimental.proxy_tensor import make_fx

    from kiln._torch.segments import with_segments
    from kiln._torch.translation import Translation

    def views(x):
        spread = torch.ops.prims.broadcast_in_dim(x, [3, 2, 4], [0, 2])
        return spread + 1, torch.ops.aten.lift_fresh(x) * 2

    x = torch.randn(3, 4, device=place)
    traced = make_fx(views, tracing_mode="fake")(x)
    translation = Translation(traced)
    assert not translation.lacking
    torch.testing.assert_close(with_segments(traced, translation, {}, set())(x), views(x))


def test_products_with_a_wider_result(torch, compiled, place):
    if place == "cpu":
        pytest.skip("PyTorch has these only on a GPU")

    def products(x):
        return torch.mm(x[0], x[1], torch.float32), torch.bmm(x, x, torch.float32)

    x = torch.randn(2, 40, 40, device=place, dtype=torch.bfloat16)
    torch.testing.assert_close(compiled(products)(x), products(x), rtol=1e-4, atol=1e-4)


def pytest_generate_tests(metafunc):
    if "shard" in metafunc.fixturenames:
        metafunc.parametrize("shard", range(SHARDS if metafunc.config.getoption("--full") else 0))


def test_all(check, shard):
    def choose(supported):
        pairs = ((name, dtype) for name, dtypes in supported.items() for dtype in dtypes)
        return itertools.islice(pairs, shard, None, SHARDS)

    check(choose, slice(None))
