"""Attention as graphs of other operators. Each value carries what NumPy makes of it in float64."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from catalogue.attention import BF16, F16, F32, F64, in_order, tensors
from harness import dtypes
from harness.cases import Case, Expected
from harness.interpreter import apply

INF = math.inf


def binary(op, reflected=False):
    return lambda a, b: call(op, b, a) if reflected else call(op, a, b)


@dataclass(eq=False)
class Value:
    """Any other attribute is the operator of that name."""

    operand: object
    values: np.ndarray

    __add__, __radd__ = binary("add"), binary("add", True)
    __sub__, __rsub__ = binary("subtract"), binary("subtract", True)
    __mul__, __rmul__ = binary("multiply"), binary("multiply", True)
    __truediv__, __matmul__ = binary("divide"), binary("matmul")
    __floordiv__, __mod__ = binary("floor_divide"), binary("remainder")
    __lt__, __le__ = binary("less"), binary("less_equal")
    __gt__, __ge__ = binary("greater"), binary("greater_equal")
    __and__, __or__ = binary("logical_and"), binary("logical_or")

    def __getattr__(self, op):
        return lambda *others, **attrs: call(op, self, *others, **attrs)

    @property
    def shape(self):
        return list(self.values.shape)

    def view(self, *shape):
        return self.reshape(shape=list(shape))

    def permute(self, *axes):
        return self.transpose(axes=list(axes))

    def to(self, dtype):
        return self.cast(dtype=np.dtype(dtype).name)


def given(array):
    return Value(array, getattr(array, "array", array).astype(F64))


def call(op, *inputs, oracle=None, **attrs):
    operands = [x.operand if isinstance(x, Value) else x for x in inputs]
    arrays = [x.values if isinstance(x, Value) else x for x in inputs]
    with np.errstate(invalid="ignore"):
        values = oracle(*arrays) if oracle else apply(op, arrays, attrs)[0]
    return Value((Case(op, operands, [None], attrs), 0), values)


def arange(stop, **attrs):
    return call("arange", stop=stop, **attrs)


def wanted(value, dtype, error=1):
    """For results near 1, from scores whose parts are below 50 or so."""
    computed = np.finfo(F64 if dtype == F64 else F32).eps
    case = value.operand[0]
    allowed = error * (2 * float(ml_dtypes.finfo(dtype).eps) + 200 * computed)
    case.expected = [Expected(value.values, dtype, 1, allowed)]
    return case


class Layer:
    """q, k and v of rank 4, with the positions and the steps that spellings share."""

    def __init__(self, dtype, seed=0, batch=2, heads=4, key_heads=4, queries=19, keys=37, d=8):
        self.rng, self.dtype = np.random.default_rng(seed), dtype
        self.batch, self.heads, self.queries, self.keys, self.d = batch, heads, queries, keys, d
        self.arrays = tensors(self.rng, dtype, batch, heads, key_heads, queries, keys, d)
        self.q, self.k, self.v = map(given, self.arrays)
        self.query, self.key = arange(queries).view(queries, 1), arange(keys)
        self.scale = d**-0.5

    def random(self, *shape, dtype=None):
        return given(dtypes.random(self.rng, dtype or self.dtype, shape))

    def per_sequence(self, *numbers, dtype="int64"):
        return given(np.array(numbers, dtype)).view(-1, 1, 1, 1)

    def repeated(self, x):
        batch, key_heads, *rest = x.shape
        shape = [batch, key_heads, self.heads // key_heads, *rest]
        return x.expand_dims(axes=[2]).broadcast_to(shape=shape).view(batch, self.heads, *rest)

    def products(self):
        return self.q @ self.repeated(self.k).permute(0, 1, 3, 2)

    def scores(self):
        return self.products() * self.scale

    def mix(self, scores):
        return scores.softmax().to(self.dtype) @ self.repeated(self.v)

    def masked(self, seen):
        return self.mix(seen.where(self.scores(), -INF))


# Arrangements of the axes


def in_rank(dtype, *outer):
    a = Layer(dtype)
    q, k, v = (a.random(*outer, n, d) for n, d in [(9, 8), (21, 8), (21, 5)])
    bias = a.random(*outer[:1], *[1] * len(outer), 21)
    return (q.matmul(k, transpose_b=True) + bias).softmax() @ v


def one_query_as_a_vector(dtype):
    a = Layer(dtype)
    return (a.random(30, 8) @ a.random(8)).softmax() @ a.random(30, 6)


def heads_in_the_batch(dtype):
    """As BART and OPT, which scale q, and unfold the scores for their mask."""
    a = Layer(dtype)
    q, k, v = (given(in_order(x, (0, 2, 1, 3))) for x in a.arrays)
    q, k, v = (x.view(8, -1, 8) for x in (q * a.scale, k, v))
    scores = (q @ k.permute(0, 2, 1)).view(2, 4, 19, 37) + a.random(2, 1, 19, 37)
    return scores.view(8, 19, 37).softmax() @ v


def packed_projection(dtype):
    packed = Layer(dtype).random(2, 19, 3 * 4 * 8).view(2, 19, 3, 4, 8).permute(2, 0, 3, 1, 4)
    q, k, v = (packed.slice(starts=[i], ends=[i + 1]).squeeze(axes=[0]) for i in range(3))
    mixed = (q.matmul(k, transpose_b=True) / 3).softmax() @ v
    return mixed.permute(0, 2, 1, 3).view(2, 19, 32)


def grouped_by_broadcasting(dtype):
    a = Layer(dtype, key_heads=2)
    k, v = (x.expand_dims(axes=[2]) for x in (a.k, a.v))
    scores = a.q.view(2, 2, 2, 19, 8).matmul(k, transpose_b=True).scale(scale=0.3)
    return (scores + a.random(2, 1, 1, 37)).softmax() @ v


def groups_in_the_rows(dtype):
    a = Layer(dtype, key_heads=2)
    scores = a.q.view(2, 2, 38, 8).matmul(a.k, transpose_b=True).view(2, 4, 19, 37)
    return (a.key <= a.query + 18).where(scores, -INF).softmax().view(2, 2, 38, 37) @ a.v


def everything_transposed(dtype):
    a = Layer(dtype)
    weights = (a.k @ a.q.permute(0, 1, 3, 2) + a.random(37, 19)).softmax(axis=2)
    return a.v.matmul(weights, transpose_a=True)


def as_pytorch_decomposes_llama(dtype):
    a = Layer(dtype, key_heads=2)
    q, k, v = (x.view(8, -1, 8) for x in (a.q, a.repeated(a.k), a.repeated(a.v)))
    scores = (q @ k.permute(0, 2, 1)).view(2, 4, 19, 37) * a.scale
    mask = a.random(2, 1, 19, 40).slice(starts=[0], ends=[37], axes=[3])
    x = (scores + mask).to(F64 if dtype == F64 else F32)
    powers = (x - x.max(axes=[-1], keepdims=True)).exp()
    weights = (powers / powers.sum(axes=[-1], keepdims=True)).to(dtype)
    return (weights.view(8, 19, 37) @ v).view(2, 4, 19, 8)


def widened_and_lowered_twice(dtype):
    a, wide = Layer(dtype), F64 if dtype == F64 else F32
    scores = (a.q.to(wide) * 0.5).matmul(a.k.to(wide) / 1.5, transpose_b=True)
    return a.mix(scores - scores.max(axes=[3]).expand_dims(axes=[3]))


def keys_on_a_grid(dtype):
    """The relative positions of image models, with one term for rows and one for columns."""
    a = Layer(dtype, keys=35)
    scores = a.scores().view(2, 4, 19, 5, 7) + a.random(2, 4, 19, 5, 1) + a.random(4, 19, 1, 7)
    return a.mix(scores.view(2, 4, 19, 35))


# Masks that are bands


def banded(seen, **sizes):
    def spell(dtype):
        a = Layer(dtype, **sizes)
        return a.masked(seen(a))

    return spell


def masked_fill(dtype):
    a = Layer(dtype)
    ones = call("full", shape=[19, 37], value=1, dtype="float32")
    triangle = (a.key - a.query <= 3).where(ones, 0)
    return a.mix(triangle.equal(0).where(-INF, a.scores()))


def added_mask(dtype):
    a = Layer(dtype, key_heads=1)
    hidden = (a.key > a.query + 18) | (a.key <= a.query + 6)
    return a.mix(a.scores() + hidden.where(-INF, 0.0).to(dtype))


def mask_before_the_scale(dtype):
    a = Layer(dtype)
    query, key = arange(19, dtype="float32").view(19, 1), arange(37, dtype="float32")
    return a.mix((key > query).logical_not().where(a.products(), -INF) / 3 + a.random(37))


BANDS = {
    "causal": banded(lambda a: a.key <= a.query + 18, key_heads=2),
    "rows with no key": banded(lambda a: a.query - 5 > a.key),
    "sliding window": banded(lambda a: (a.query >= a.key) & (a.query - a.key < 7)),
    "window on both sides": banded(lambda a: (a.query - a.key).abs() <= 4),
    "lengths": banded(lambda a: a.key <= a.per_sequence(11, 2**63 - 1)),
    "left padding": banded(
        lambda a: (a.key >= a.per_sequence(0, 30, dtype="uint8")) & (a.key > 2) & (a.key < 36)
    ),
    "position": banded(lambda a: a.key <= a.per_sequence(3, 18, dtype="int32") + a.query),
    "one query": banded(lambda a: a.key <= a.per_sequence(20) + a.query, queries=1, key_heads=1),
    "masked_fill": masked_fill,
    "added": added_mask,
    "before the scale": mask_before_the_scale,
}


# Score functions


def scored(function, **sizes):
    def spell(dtype):
        a = Layer(dtype, **sizes)
        return a.mix(function(a, a.scores()))

    return spell


def users_own(a, s):
    source = "template <class T> T bend(T s, T d) { return s / (1 + d * d / 64); }"
    distance = (a.key - a.query).to(a.dtype)
    return s.custom(distance, name="bend", source=source, oracle=lambda s, d: s / (1 + d * d / 64))


def alibi(a, s):
    slopes = given(0.5 ** np.arange(1, 5, dtype=F32)).view(4, 1, 1)
    return s - slopes * (a.query - a.key).abs()


def relative(a):
    return (a.query - a.key + 6).clip(min=0, max=12)


def table_by_query(a, s):
    """Shaw's relative positions, where each query has its own product with each distance."""
    table = a.random(2, 4, 19, 13)
    index = relative(a).broadcast_to(shape=s.shape)
    return s + table.take_along_axis(
        index, axis=3, oracle=lambda x, at: np.take_along_axis(x, at.astype(int), 3)
    )


FUNCTIONS = {
    "soft cap": scored(lambda a, s: (s / 2.5).tanh() * 2.5),
    "alibi": scored(alibi),
    "table by head": scored(lambda a, s: s + a.random(4, 13).gather(relative(a), axis=1)),
    "table of rows": scored(lambda a, s: s + a.random(13, 4).gather(relative(a)).permute(2, 0, 1)),
    "table by query": scored(table_by_query),
    "user's own": scored(users_own),
    "score used thrice": scored(lambda a, s: s * s.sigmoid() - s / 2),
    "finite fill": scored(lambda a, s: (a.key < a.query).where(s, -1e4)),
    "blocks": scored(lambda a, s: (a.key // 8).equal(a.query // 8 + 1).where(s, -INF)),
    "prefix": scored(lambda a, s: ((a.key <= a.query) | (a.key < 9)).where(s, -INF)),
    "temperature": scored(lambda a, s: s / given(np.arange(1, 5).astype(a.dtype)).view(4, 1, 1)),
    "steps of a quotient": scored(lambda a, s: s + ((a.key + 10).to(F32) / 41).floor() * 4),
}
ARRANGEMENTS = {
    "rank 2": lambda dtype: in_rank(dtype),
    "rank 3": lambda dtype: in_rank(dtype, 3),
    "rank 6": lambda dtype: in_rank(dtype, 2, 3, 2, 2),
    **{
        spell.__name__.replace("_", " "): spell
        for spell in (
            one_query_as_a_vector,
            heads_in_the_batch,
            packed_projection,
            grouped_by_broadcasting,
            groups_in_the_rows,
            everything_transposed,
            as_pytorch_decomposes_llama,
            widened_and_lowered_twice,
            keys_on_a_grid,
        )
    },
}
SPELLINGS = ARRANGEMENTS | BANDS | FUNCTIONS


def random_spelling(seed, dtype):
    rng = np.random.default_rng([seed, 7])

    def pick(*options):
        return options[rng.integers(len(options))]

    def number(low, high):
        return int(rng.integers(low, high, endpoint=True))

    batch, key_heads, queries, keys = number(1, 3), number(1, 2), pick(1, 5, 23), number(2, 80)
    heads = key_heads * number(1, 3)
    a = Layer(dtype, seed, batch, heads, key_heads, queries, keys)
    wide = F64 if dtype == F64 else F32

    def some_shape():
        return [pick(1, each) for each in (batch, heads, queries, keys)][number(0, 3) :]

    def position(depth=2):
        if depth == 0:
            return pick(
                lambda: a.query,
                lambda: a.key,
                lambda: a.key,
                lambda: a.key - a.query,
                lambda: arange(-keys, start=keys, step=-2),
                lambda: arange(batch * heads).view(batch, heads, 1, 1),
                lambda: a.per_sequence(*rng.integers(0, keys, batch), dtype=pick("int32", "int64")),
            )()
        x = position(depth - 1)
        return pick(
            lambda: x,
            lambda: x + number(-9, 9),
            lambda: x - position(0),
            lambda: x * number(-2, 2),
            lambda: x.abs(),
            lambda: x.negative(),
            lambda: x.minimum(position(0)),
            lambda: x // number(1, 5),
            lambda: x % number(1, 9),
            lambda: x.to(pick("int16", "int32")),
        )()

    def condition(depth=1):
        if depth > 0:
            x = condition(depth - 1)
            return pick(
                lambda: x, x.logical_not, lambda: x & condition(0), lambda: x | condition(0)
            )()
        op = pick("less", "less_equal", "greater", "greater_equal")
        return pick(
            lambda: call(op, a.key, position(0) + number(-5, 30)),
            lambda: call(op, a.query + number(-5, 30), a.key),
            lambda: call(pick(op, "not_equal"), position(1), position(1)),
            lambda: given(rng.random(some_shape()) < 0.8),
        )()

    def changed(s):
        return pick(
            lambda: s * pick(0.7, -0.5),
            lambda: s / 1.5,
            lambda: s + a.random(*some_shape()),
            lambda: a.random(*some_shape()) - s,
            lambda: s.tanh() * 2,
            lambda: s.maximum(s * 0.25),
            lambda: s + position().to(wide) * 0.03,
            lambda: s + a.random(9).gather(position().clip(min=0, max=8)),
            lambda: condition().where(s, s * 0.5),
            lambda: s.view(batch * heads, -1).abs().view(*s.shape),
        )()

    s = a.scores()
    for _ in range(number(0, 3)):
        s = changed(s)
    for _ in range(number(0, 2)):
        s = pick(
            lambda s: condition().where(s, -INF),
            lambda s: condition().where(-INF, s) * 0.9,
            lambda s: s + condition().where(0.0, -INF),
        )(s)
    return a.mix(s)


def random_arrangement(seed, dtype):
    """Each step works in a view of its own. The rule may refuse one, but must not get it wrong."""
    rng = np.random.default_rng([seed, 8])
    batch, key_heads, group, queries, keys = (int(rng.choice([1, 2, 3, 4, 6])) for _ in range(5))
    a = Layer(dtype, seed, batch, key_heads * group, key_heads, queries, 2 * keys, 4)

    def viewed(x):
        """A view of x, and the function that undoes it."""
        shape, kind = x.shape, rng.integers(4)
        if kind == 0:
            order = rng.permutation(len(shape))
            return x.permute(*order.tolist()), lambda y: y.permute(*np.argsort(order).tolist())
        if kind == 1:
            axes = [int(rng.integers(len(shape)))]
            return x.reverse(axes=axes), lambda y: y.reverse(axes=axes)
        size = x.values.size
        cut = int(rng.choice([each for each in range(1, size + 1) if size % each == 0]))
        return x.view(*([cut, -1] if kind == 2 else [-1, shape[-1]])), lambda y: y.view(*shape)

    def in_views(x, function, depth):
        if depth == 0:
            return function(x)
        view, back = viewed(x)
        return back(in_views(view, function, depth - 1))

    def biased(x):
        shape = [each if rng.random() < 0.5 else 1 for each in x.shape]
        ramp = (arange(math.prod(shape)).view(*shape) % 5).to(dtype)
        return x + (ramp if rng.random() < 0.5 else a.random(*shape))

    a.q, a.k, a.v = (
        in_views(x, lambda y: given(y.values.astype(dtype)), rng.integers(3))
        for x in (a.q, a.k, a.v)
    )
    scores = in_views(a.scores(), biased, rng.integers(3))
    if rng.random() < 0.5:
        scores = (a.key <= a.query + 1).where(scores, -INF)
    return a.mix(in_views(scores, biased, rng.integers(3)))


def path_cases():
    return {
        f"spelled-out attention: {name}": [wanted(SPELLINGS[name](dtype), dtype)]
        for name, dtype in [("table by head", F16), ("position", BF16), ("alibi", F32)]
    }
