"""Seeded random graphs, as requests that hold their data."""

import math
from dataclasses import dataclass

import numpy as np

from catalogue.layouts import random_layout
from harness import dtypes
from harness.bounds import bounds_of
from harness.interpreter import COMPARISONS, ROUNDINGS, apply, dtype_of, tensor_of

DTYPES = [np.dtype(name) for name in ("float16", "bfloat16", "float32", "int32")]
LARGEST = 2000  # Of any value, so that nothing overflows or wraps.


class Unfit(Exception):
    """The step that was drawn does not suit its operand."""


def require(condition):
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray  # Unrounded: it only guides the choice of steps.
    dtype: np.dtype

    @property
    def shape(self):
        return list(self.array.shape)

    @property
    def rank(self):
        return self.array.ndim

    @property
    def is_float(self):
        return dtypes.is_float(self.dtype)


class Graph:
    """A request as it grows. With `coarse`, floats are multiples of 1/4, so most sums are exact."""

    def __init__(self, rng, extents, most_elements, coarse=False):
        self.rng, self.extents, self.most_elements, self.coarse = (
            rng,
            extents,
            most_elements,
            coarse,
        )
        self.inputs, self.ops, self.values = {}, [], []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def between(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def extent(self):
        return self.pick(*self.extents)

    def axis(self, x):
        require(x.rank)
        return self.between(-x.rank, x.rank - 1)

    def given(self, array):
        require(array.size <= self.most_elements)
        name = f"x{len(self.inputs)}"
        layout = random_layout(self.rng, array) if self.chance(0.3) else {}
        self.inputs[name] = tensor_of(array) | layout
        self.values.append(Value(name, array.astype(float), array.dtype))
        return self.values[-1]

    def input(self, dtype, shape):
        require(math.prod(shape) <= self.most_elements)
        if not dtypes.is_float(dtype):
            return self.given(self.rng.integers(-4, 5, shape).astype(dtype))
        if self.coarse:
            return self.given(np.asarray(self.rng.integers(-8, 9, shape) / 4).astype(dtype))
        return self.given(dtypes.random(self.rng, dtype, shape))

    def several(self, op, *inputs, **attrs):
        arrays = apply(op, [x.array if isinstance(x, Value) else x for x in inputs], attrs)
        for array in arrays:
            require(array.size <= self.most_elements and array.ndim <= 6)
            require(np.all(np.abs(array) <= LARGEST))
        step = {
            "op": op,
            "inputs": [x.name if isinstance(x, Value) else x for x in inputs],
            "attrs": attrs,
            "outputs": [f"{op}{len(self.values) + i}" for i in range(len(arrays))],
        }
        dtype = dtype_of(step, {x.name: x.dtype for x in inputs if isinstance(x, Value)})
        results = [Value(*each, dtype) for each in zip(step["outputs"], arrays, strict=True)]
        self.ops.append(step)
        self.values += results
        return results

    def __call__(self, op, *inputs, **attrs):
        return self.several(op, *inputs, **attrs)[0]

    def like(self, dtype, shape):
        """A value of this shape: an earlier one, a view of one, an input, or a function of one."""
        fits = [x for x in self.values if x.dtype == dtype and x.array.size == math.prod(shape)]
        if fits and self.chance(0.6):
            x = self.pick(*fits)
            return x if x.shape == shape else self("reshape", x, shape=shape)
        x = self.input(dtype, shape)
        return unary(self, x) if self.chance(0.3) else x

    def partner(self, x):
        """A value that broadcasts with x."""

        def fits(other):
            mixes = x.is_float and other.is_float and x.rank and other.rank
            pairs = zip(x.shape[::-1], other.shape[::-1], strict=False)
            return (mixes or other.dtype == x.dtype) and all(
                a == b or 1 in (a, b) for a, b in pairs
            )

        if self.chance(0.6):
            return self.pick(*(other for other in self.values if other.array.size and fits(other)))
        shape = [1 if self.chance(0.25) else extent for extent in x.shape]
        return self.like(x.dtype, shape[self.between(0, x.rank) if self.chance(0.3) else 0 :])

    def attempt(self, step, x):
        """The step's result. If it is unfit: None, and the graph as it was."""
        before = dict(self.inputs), list(self.ops), list(self.values)
        try:
            return step(self, x)
        except Unfit:
            self.inputs, self.ops, self.values = before
            return None


def transpose(g, x):
    return g("transpose", x, axes=g.rng.permutation(x.rank).tolist())


def reshape(g, x):
    """Deals the prime factors out anew: in order, which splits and merges axes, or shuffled."""
    factors = []
    for extent in x.shape:
        for prime in range(2, extent + 1):
            while extent % prime == 0:
                factors.append(prime)
                extent //= prime
    if g.chance(0.4):
        g.rng.shuffle(factors)
    cuts = sorted(g.between(0, len(factors)) for _ in range(g.between(0, 3)))
    return g("reshape", x, shape=[int(part.prod()) for part in np.split(np.array(factors), cuts)])


def strided_slice(g, x):
    axis, step = g.axis(x), g.pick(1, 1, 2, 3, -1, -2)
    first, last = g.between(0, x.shape[axis] // 3), g.between(x.shape[axis] // 2, x.shape[axis] - 1)
    start, end = (first, last + 1) if step > 0 else (last, first - 1 - x.shape[axis])
    return g("slice", x, starts=[start], ends=[end], steps=[step], axes=[axis])


def reverse(g, x):
    return g("reverse", x, axes=[g.axis(x)])


def broadcast(g, x):
    axis = g.between(0, x.rank)
    shape = [*x.shape[:axis], g.pick(2, 3, g.extent()), *x.shape[axis:]]
    return g("broadcast_to", g("expand_dims", x, axes=[axis]), shape=shape)


def split(g, x):
    axis = g.axis(x)
    require(x.shape[axis] > 1)
    if x.shape[axis] % 2 == 0 and g.chance(0.6):
        return g(g.pick("add", "multiply"), *g.several("split", x, axis=axis, parts=2))
    cut = g.between(1, x.shape[axis] - 1)
    return g.pick(*g.several("split", x, axis=axis, sizes=[cut, x.shape[axis] - cut]))


def view(g, x):
    for _ in range(g.pick(1, 1, 2, 3)):
        x = g.pick(transpose, transpose, reshape, reshape, strided_slice, reverse, broadcast)(g, x)
    return x


def unary(g, x):
    if g.chance(0.4):
        return g("divide", x, 3) if x.is_float and g.chance(0.6) else g("multiply", x, 3)
    smooth = ("tanh", "sigmoid", "exp") if x.is_float else ()
    return g(g.pick("negative", "abs", "relu", "square", *smooth), x)


def binary(g, x):
    op = g.pick("add", "add", "subtract", "multiply", "multiply", "maximum", "minimum")
    return g(op, x, g.partner(x)) if g.chance(0.7) else g(op, g.partner(x), x)


def many_terms(g, x):
    return g("add_n", x, *(g.like(x.dtype, x.shape) for _ in range(g.pick(2, 3, 20))))


def with_itself(g, x):
    """Reads x at two places."""
    turned = g("reshape", transpose(g, x), shape=x.shape) if g.chance(0.5) else reverse(g, x)
    return g(g.pick("add", "subtract", "multiply"), x, turned)


def repeat(g, x):
    """Does an earlier step again."""
    require(g.ops)
    step, named = g.pick(*g.ops), {each.name: each for each in g.values}
    again = g(step["op"], *(named.get(each, each) for each in step["inputs"]), **step["attrs"])
    require(again.dtype != dtypes.BOOL and again.array.size)
    return g("add", again, named[step["outputs"][0]])


def gather(g, x):
    axis = g.axis(x)
    shape = g.pick([], [g.extent()], [x.shape[axis]], [2, 3])
    indices = np.asarray(g.rng.integers(-x.shape[axis], x.shape[axis], shape))
    return g("gather", x, g.given(indices.astype(g.pick("int32", "int64"))), axis=axis)


def concat(g, x):
    axis, pieces = g.axis(x), [x]
    for _ in range(g.pick(1, 1, 2, 3, 9, 17)):
        shape = x.shape
        shape[axis] = g.pick(1, 2, 3, shape[axis])
        pieces.append(g.like(x.dtype, shape))
    if g.chance(0.1):
        pieces.append(g("slice", x, starts=[0], ends=[0], axes=[axis]))
    return g("concat", *g.rng.permutation(pieces), axis=axis)


def halves(g, x):
    """Two halves, or two of one, changed and joined again, as in a rotary embedding."""
    axis = g.axis(x)
    even = x.shape[axis] % 2 == 0 and g.chance(0.7)
    a, b = g.several("split", x, axis=axis, parts=2) if even else (x, x)
    if g.chance(0.3):
        a, b = g("subtract", g("multiply", a, 3), b), g("add", g("multiply", b, 3), a)
    elif g.chance(0.7):
        b = unary(g, b)
    y = g(g.pick("concat", "concat", "stack"), b, a, axis=axis)
    return g("add", g("reshape", y, shape=x.shape), x) if even and g.chance(0.5) else y


def stack(g, x):
    others = [g.like(x.dtype, x.shape) for _ in range(g.pick(1, 2, 9))]
    return g("stack", x, *others, axis=g.between(0, x.rank))


def matmul(g, x):
    require(x.rank)
    if x.rank > 1 and g.chance(0.2):
        return g("matmul", x, x, **{g.pick("transpose_a", "transpose_b"): True})
    batch = [1 if g.chance(0.3) else extent for extent in x.shape[:-2]]
    batch = g.pick([], batch, batch, [2, *batch])
    n, k = g.extent(), x.shape[-1]
    if x.rank > 1 and g.chance(0.25):
        return g("matmul", g.like(x.dtype, [*batch, n, x.shape[-2]]), x)
    if g.chance(0.5):
        return g("matmul", x, g.like(x.dtype, [*batch, n, k]), transpose_b=True)
    return g("matmul", x, g.like(x.dtype, [*batch, k, n]))


def as_image(g, x):
    """With the attributes of a window on it, and the window's size."""
    require(x.rank >= 2)
    if x.rank != 4:
        x = g("reshape", x, shape=[-1, *[1, *x.shape][-3:]])
    layout, kernel = g.pick("nchw", "nhwc"), g.between(1, 3)
    pad = g.between(0, kernel // 2)
    require(min(x.shape[2:] if layout == "nchw" else x.shape[1:3]) + 2 * pad >= kernel)
    return x, {"strides": [g.pick(1, 1, 2)], "pads": [pad], "layout": layout}, kernel


def conv(g, x):
    x, window, kernel = as_image(g, x)
    axis = 1 if window["layout"] == "nchw" else 3
    groups = g.pick(1, 1, 1, x.shape[axis])
    shape = [g.extent() if groups == 1 else groups, kernel, kernel]
    shape.insert(axis, x.shape[axis] // groups)
    bias = [g.like(x.dtype, shape[:1])] if g.chance(0.5) else []
    return g("conv", x, g.like(x.dtype, shape), *bias, groups=groups, **window)


def pool(g, x):
    x, window, kernel = as_image(g, x)
    op = "avg_pool" if x.is_float and g.chance(0.5) else "max_pool"
    return g(op, x, kernel=[kernel], **window)


def scan_or_sort(g, x):
    return g(g.pick("cumsum", "cumsum", "sort", "sort", "argsort"), x, axis=g.axis(x))


def reduce(g, x):
    axes = sorted({g.axis(x) % x.rank for _ in range(g.pick(1, 1, 2, 4))})
    op = g.pick("sum", "sum", "max", "min", "mean" if x.is_float else "sum")
    y = g(op, x, axes=axes, keepdims=(keep := g.chance(0.6)))
    return g("subtract", x, y) if keep and y.dtype == x.dtype and g.chance(0.6) else y


def rows(g, x):
    require(x.is_float and x.rank)
    if g.chance(0.4):
        return g("softmax", x, axis=g.axis(x))
    op, most = g.pick(("rms_norm", 1), ("layer_norm", 2))
    return g(op, x, *(g.like(x.dtype, x.shape[-1:]) for _ in range(g.between(0, most))))


def compare(g, x):
    condition = g(g.pick(*COMPARISONS), x, g.partner(x) if g.chance(0.7) else g.pick(0, 1))
    if g.chance(0.3):
        return g("cast", condition, dtype=x.dtype.name)
    return g("where", condition, x, g.like(x.dtype, x.shape))


def position(g, x):
    axis = g.axis(x)
    where = g(g.pick("argmax", "argmin"), x, axis=axis, keepdims=g.chance(0.5))
    return g("gather", x, where, axis=axis) if g.chance(0.6) else where


def to_integer(g, x):
    require(x.is_float)
    if g.chance(0.3):
        return g("cast", x, dtype="int32")
    return g("subtract", x, g(g.pick(*ROUNDINGS), x))


def cast(g, x):
    return g("cast", x, dtype=g.pick(*(each for each in DTYPES[:3] if each != x.dtype)).name)


STEPS = [view] * 5 + [binary] * 4 + [unary, matmul] * 3 + [reduce, rows, compare, concat] * 2
STEPS += [split, many_terms, with_itself, repeat, gather, halves, stack, conv, pool, scan_or_sort]
STEPS += [position, to_integer, cast]


def outputs_of(g, results):
    """The last result, most of those that nothing reads, and a few values of any kind."""
    read = {name for step in g.ops for name in step["inputs"]}
    chosen = [results[-1]] + [x for x in results[:-1] if g.chance(0.1 if x.name in read else 0.85)]
    chosen += [g.pick(*g.values) for _ in range(g.between(0, 2))]
    chosen += [g.pick(*chosen)] if g.chance(0.2) else []
    outputs = [
        {"name": x.name} | (random_layout(g.rng, x.array) if g.chance(0.25) else {}) for x in chosen
    ]
    if g.chance(0.3):  # An update of an input that nothing else reads.
        state = g.input(chosen[0].dtype, chosen[0].shape)
        outputs.append({"name": g("maximum", state, chosen[0]).name, "in_place": state.name})
    return outputs


def random_graph(seed):
    """Four seeds in a row have the four dtypes. One graph in five is wide enough to have several
    tiles, and one in seven is deep."""
    rng = np.random.default_rng(seed)
    wide, deep = seed % 5 == 4, seed % 7 == 6
    extents = rng.choice([2, 8, 24, 33, 64, 72, 136] if wide else [1, 2, 3, 4, 5, 6, 8, 12, 16], 4)
    g = Graph(rng, extents.tolist(), 60000 if wide else 5000, coarse=seed % 3 == 2)
    first = None
    while first is None:
        shape = [g.extent() for _ in range(g.pick(1, 2, 2, 3, 3, 4))]
        first = g.attempt(lambda g, shape: g.input(DTYPES[seed % 4], shape), shape)
    results = [first]
    while len(results) <= (24 if deep else 8):
        x = results[-1] if g.chance(0.65) else g.pick(*results)
        results += filter(None, [g.attempt(g.pick(*STEPS), x)])
    outputs = outputs_of(g, results[1:])
    return {"inputs": g.inputs, "ops": g.ops, "outputs": outputs}


def overwriting(request, seed):
    """The request with an output in the place of an input that others read, if any has its form."""
    rng = np.random.default_rng(seed)
    taken = [output.get("in_place") for output in request["outputs"]]
    pairs = [
        (i, name)
        for i, (y, dtype) in enumerate(bounds_of(request))
        for name, x in request["inputs"].items()
        if (x["dtype"], x["shape"]) == (dtype.name, list(y.low.shape))
        if name not in taken and not taken[i]
    ]
    if not pairs:
        return None
    i, name = pairs[rng.integers(len(pairs))]
    outputs = list(request["outputs"])
    outputs[i] = {"name": outputs[i]["name"], "in_place": name}
    return request | {"outputs": outputs}


def sliced_layers(seed):
    """Products with views, arithmetic and reductions around them, of which little is wanted."""
    rng = np.random.default_rng(seed)
    g = Graph(rng, [2, 4, 6, 8], 5000, coarse=True)
    results = [matmul(g, g.input(DTYPES[seed % 4], [g.extent() for _ in range(3)]))]
    steps = [matmul, matmul, conv, binary, binary, unary, transpose, reshape, reverse, split, rows]
    while len(results) < 5:
        results += filter(None, [g.attempt(g.pick(*steps), results[-1])])
    y = results[-1]
    for axis in rng.permutation(y.rank)[:2].tolist():
        start = g.between(0, y.shape[axis] - 1)
        end, step = start + g.between(1, 3), g.pick(1, 1, 2)
        y = g("slice", y, starts=[start], ends=[end], steps=[step], axes=[axis])
    return {"inputs": g.inputs, "ops": g.ops, "outputs": [{"name": y.name}]}
