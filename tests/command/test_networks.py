"""The plans of whole networks and of very large graphs, for an H100. Nothing is compiled."""

import functools
import re
import resource

import pytest

import networks
from harness.interpreter import VIEWS
from networks import Builder

MOVES = {*VIEWS, "concat", "stack", "gather"}
MAP = "kiln_(map|transpose)"
COPY = MAP + r"(_(copy|concat|gather|where|b?f\d+))*"
HELPER = MAP + r"_copy_b?f\d+|kiln_(unfold|reduce_merge).*"
SMALL_STACK = 512 << 10
MOST_OPERATORS = 100_000


def explain(kiln, request, **options):
    arguments = ["--json", "--target", "sm_90", "--cache-dir", ""]
    return kiln("explain", "-", *arguments, stdin=request, **options)


class Plan:
    def __init__(self, kiln, request, **options):
        outcome = explain(kiln, request, **options)
        assert outcome.status == 0, outcome.stderr
        (report,) = outcome.json
        self.kernels, self.workspace = report["kernels"], report["workspace_bytes"]
        self.sources = len({kernel["source"] for kernel in self.kernels})

    def working(self):
        """Without the copies before a kernel and the merges after it, which list its operators."""
        return [k for k in self.kernels if not re.fullmatch(HELPER, k["name"])]

    def times(self, op):
        return sum(kernel["ops"].count(op) for kernel in self.working())

    def maps_with(self, *ops):
        maps = [k for k in self.working() if re.match(MAP, k["name"])]
        return [(k["name"], k["ops"]) for k in maps if set(ops) & set(k["ops"])]

    def movers(self):
        return [
            (k["name"], k["ops"])
            for k in self.kernels
            if set(k["ops"]) <= MOVES or re.fullmatch(COPY, k["name"])
        ]


def times_in(request, op):
    return sum(step["op"] == op for step in request["ops"])


TRANSFORMERS = {
    **{rotary: {"rotary": rotary} for rotary in networks.ROTARY_SPELLINGS},
    "packed": {"packed": True},
    "grouped_keys": {"key_heads": 8},
    "float32_softmax": {"float32_softmax": True},
    "sliced_tables": {"context": 8192},
    "all_at_once": {
        "rotary": "halves",
        "packed": True,
        "key_heads": 8,
        "float32_softmax": True,
        "context": 8192,
    },
}


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_a_transformer_of_32_layers(kiln, name):
    shallow, deep = (
        Plan(kiln, networks.transformer(layers, 2048, 4096, dtype="bfloat16", **TRANSFORMERS[name]))
        for layers in (2, 32)
    )
    assert deep.workspace <= 0.15e9
    assert sum("attention" in kernel["name"] for kernel in deep.kernels) == 32
    assert deep.sources <= min(shallow.sources, 12)
    assert deep.movers() == []


# Each takes a depth, and the small one has every kind of layer that the large one has.
DEEPENED = {
    "transformer": networks.transformer,
    "bert": networks.bert,
    "resnet_nchw": lambda depth, **more: networks.resnet([depth] * 4, **more),
    "resnet_nhwc": lambda depth, **more: networks.resnet([depth] * 4, layout="nhwc", **more),
    "densenet": networks.densenet,
    "unet": networks.unet,
    "lstm": networks.lstm,
}


@pytest.mark.parametrize("every_layer", [False, True], ids=["last", "every_layer"])
@pytest.mark.parametrize("name", DEEPENED)
def test_depth_costs_no_workspace_and_no_new_kernel(kiln, name, every_layer):
    requests = [DEEPENED[name](depth, every_layer=every_layer) for depth in (3, 24)]
    shallow, deep = (Plan(kiln, request) for request in requests)
    assert deep.workspace <= shallow.workspace
    assert deep.sources <= shallow.sources
    assert deep.times("add") == times_in(requests[1], "add")


def test_a_training_step_keeps_only_its_activations(kiln):
    batch, width, layers = 4096, 1024, 24
    requests = [networks.mlp_training_step(depth, batch, width) for depth in (3, layers)]
    shallow, deep = (Plan(kiln, request) for request in requests)
    # The backward pass reads each layer's values from before and from after the activation.
    assert deep.workspace - shallow.workspace <= (layers - 3) * 2 * batch * width * 2
    assert deep.sources <= shallow.sources
    assert deep.times("add") == times_in(requests[1], "add")


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_resnet_has_no_stray_add_or_relu(kiln, layout):
    request = networks.resnet(layout=layout)
    plan = Plan(kiln, request)
    assert plan.maps_with("add", "relu") == []
    for op in ("add", "relu"):
        assert plan.times(op) == times_in(request, op)


def test_bert_copies_nothing(kiln):
    assert Plan(kiln, networks.bert()).movers() == []


def test_equal_work_is_done_once(kiln):
    g = Builder("float16")
    x, w = g.input([512, 512]), g.input([512, 512])
    twins = [g("matmul", g("softmax", x), w) for _ in range(2)]
    plan = Plan(kiln, g.request([g("add", twins[0], g("transpose", twins[1]))]))
    assert (plan.times("softmax"), plan.times("matmul")) == (1, 1)


def chain(step, length, every_step, shape=(64, 64)):
    """`step` takes the builder, the last value and the step's number."""
    g = Builder("float16")
    values = [g.input(shape)]
    g.input(shape)
    while len(g.ops) < length:
        values.append(step(g, values[-1], len(values)))
    return g.request(values[1:] if every_step else values[-1:])


def symmetrize(g, v, number):
    return g("add", v, g("transpose", v))


@pytest.mark.parametrize("every_step", [False, True], ids=["last", "every_step"])
def test_a_chain_whose_paths_double_at_each_step(kiln, every_step):
    plan = Plan(kiln, chain(symmetrize, 400, every_step))
    assert len(plan.kernels) <= 200
    assert sum(len(kernel["source"]) for kernel in plan.kernels) < 200 * 10_000


def some_view(g, v, number):
    return [
        lambda: g("transpose", v),
        lambda: g("reshape", v, shape=[32, 128]),
        lambda: g("reverse", v, axes=[1]),
        lambda: g("reshape", v, shape=[64, 64]),
    ][number % 4]()


STEPS = {
    "products": lambda g, v, number: g("matmul", v, "x1"),
    "elementwise": lambda g, v, number: g("add", v, "x1") if number % 2 else g("tanh", v),
    "numbers": lambda g, v, number: g("add", v, number),
    "views": some_view,
    "rows": lambda g, v, number: g("softmax", v, axis=number % 2),
    "residuals": lambda g, v, number: g("add", v, g("matmul", g("rms_norm", v), "x1")),
    "transposed_products": lambda g, v, number: symmetrize(g, g("matmul", v, "x1"), number),
}


@pytest.mark.parametrize("every_step", [False, True], ids=["last", "every_step"])
@pytest.mark.parametrize("name", STEPS)
def test_ten_thousand_operators_are_planned_on_a_small_stack(kiln, name, every_step):
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_STACK, (SMALL_STACK,) * 2)
    plan = Plan(kiln, chain(STEPS[name], 10_000, every_step), preexec_fn=limit)
    assert plan.kernels
    assert plan.workspace <= 1 << 20  # Of 80 MB of values, only a few are alive at once.


def test_the_limit_on_operators(kiln):
    assert Plan(kiln, chain(STEPS["elementwise"], MOST_OPERATORS, False)).kernels
    outcome = explain(kiln, chain(STEPS["elementwise"], MOST_OPERATORS + 1, False))
    assert outcome.status == 2
    assert re.search("100,?000", outcome.stderr)


def awkward_input(g, number):
    """Of rank 8, with no two axes that merge, and strides that no other input has."""
    name = g.input([2, 3] * 4)
    strides, stride = [0] * 8, 2 * number + 3
    for axis in ((3 * i + number) % 8 for i in range(8)):
        strides[axis] = -stride if (number >> axis) & 1 else stride
        stride = 3 * stride + 2
    g.inputs[name] |= {"strides": strides, "align": 2}
    return name


def total(g, terms):
    return functools.reduce(functools.partial(g, "add"), terms)


WIDE = {
    "add_n": lambda g, xs: [g("add_n", *xs)],
    "chain": lambda g, xs: [total(g, xs)],
    "outputs": lambda g, xs: [g("multiply", x, xs[0]) for x in xs],
    "numbers": lambda g, xs: [total(g, [g("multiply", x, i + 0.5) for i, x in enumerate(xs)])],
    "concat": lambda g, xs: [g("concat", *xs, axis=3)],
    "concats": lambda g, xs: [
        total(g, [g("concat", *xs[i : i + 8], axis=7) for i in range(0, len(xs), 8)])
    ],
    "gathers": lambda g, xs: [total(g, [g("gather", x, g.indices([3], 3), axis=5) for x in xs])],
    "prologue": lambda g, xs: [g("sum", total(g, xs), axes=[1, 4, 6])],
    "reductions": lambda g, xs: [g("max", x, axes=[1, 4, 6]) for x in xs],
    "rows": lambda g, xs: [total(g, [g("softmax", x, axis=3) for x in xs])],
    "epilogue": lambda g, xs: [total(g, [g("matmul", xs[0], g.input([3, 3])), *xs])],
}


@pytest.mark.parametrize("name", WIDE)
def test_more_operands_than_a_kernel_takes_are_cut(kiln, name):
    g = Builder("float16")
    inputs = [awkward_input(g, number) for number in range(1000)]
    assert len(Plan(kiln, g.request(WIDE[name](g, inputs))).kernels) > 1
