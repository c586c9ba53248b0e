"""The elementwise operators' definitions, in NumPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from harness import dtypes
from harness.cases import Case, Expected
from harness.command import operators


@dataclass
class Definition:
    op: str
    function: Callable
    #: "same" keeps the promoted dtype, "float" turns integers into float32, and "bool" is a test.
    result: str = "same"
    #: Only where it is held to less than the documented bound, which is in the operator's row.
    ulps: float | None = None
    attrs: dict = field(default_factory=dict)
    takes: str = "bif"
    #: More error to allow, from the inputs, in units of float32's or float64's epsilon.
    slack: Callable | None = None

    def accepts(self, dtype):
        return (
            "f" if dtypes.is_float(dtype) else "b" if dtype == dtypes.BOOL else "i"
        ) in self.takes

    def allowed_ulps(self, is_16_bit):
        ulps = operators()[self.op]["error"]["ulps"] if self.ulps is None else self.ulps
        return min(2 * ulps, 1) if is_16_bit else ulps

    def case(self, *inputs):
        dtype = dtypes.promote(*(x.dtype for x in inputs))
        if self.result == "float":
            dtype = dtypes.floating(dtype)
        computed_in = dtypes.FLOAT32 if dtype in dtypes.FLOATS[:2] else dtype
        operands = [dtypes.widen(x.astype(computed_in)) for x in inputs]
        values = np.asarray(self.function(*operands))
        if self.result == "bool" or not dtypes.is_float(dtype):
            expected = Expected(values, values.dtype)
        else:
            atol = (
                np.nan_to_num(self.slack(*operands)) * np.finfo(computed_in).eps
                if self.slack
                else 0
            )
            expected = Expected(
                values, dtype, partial(self.allowed_ulps, dtype != computed_in), atol
            )
        return Case(self.op, list(inputs), [expected], self.attrs)


def by_element(function):
    return lambda *xs: np.vectorize(function, otypes=[xs[0].dtype])(*xs)


erf = by_element(math.erf)
erfc = by_element(math.erfc)


def is_float(x):
    return x.dtype.kind == "f"


def as_stored(number, x):
    """An attribute, as the kernel receives it."""
    return number if x.dtype == np.longdouble else float(np.float32(number))


def in_own_precision(function):
    """For results that jump, which more precision would move."""

    def narrowed(*xs):
        if not is_float(xs[0]):
            return function(*xs)
        own = np.float64 if xs[0].dtype == np.longdouble else np.float32
        return function(*(x.astype(own) for x in xs))

    return narrowed


def trunc_divide(a, b):
    return np.trunc(a / b) if is_float(a) else (a - np.fmod(a, b)) // b


def power(a, b):
    if is_float(a):
        return np.power(a, b)
    positive = np.power(a, np.where(b < 0, b & 1, b))
    return np.where((b < 0) & (np.abs(a) != 1), a.dtype.type(0), positive)


def keeping_integers(function):
    return lambda x: function(x) if is_float(x) else x


def whole_power(exponent):
    return lambda x: reduce(
        np.multiply, [x.astype(np.int64) if x.dtype == dtypes.BOOL else x] * exponent
    )


def logit(x, eps=None):
    p, q = x, 1 - x
    if eps is not None:
        eps = x.dtype.type(as_stored(eps, x))
        p, q = np.clip(p, eps, 1 - eps), np.clip(q, eps, 1 - eps)
    return np.where(np.abs(p - q) < 0.5, 2 * np.arctanh(p - q), np.log(p / q))


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def elu(x, alpha=1):
    return np.where(x > 0, x, alpha * np.expm1(x))


def gelu_tanh(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def keeping_nan(x, result):
    return np.where(x != x, x, np.asarray(result).astype(x.dtype))


def underflow(x):
    """Where a factor underflows before it meets x."""
    return np.abs(x) * (2.0**-1022 if x.dtype == np.longdouble else 2.0**-126)


def negative_tail(x):
    return np.where(x < -1, 0.25, 0)


def real(op, function, ulps=None, **more):
    return Definition(op, function, "float", ulps, **more)


def predicate(op, function):
    return Definition(op, function, "bool")


UNARY = [
    predicate("logical_not", np.logical_not),
    predicate("isnan", np.isnan),
    predicate("isinf", np.isinf),
    predicate("isfinite", np.isfinite),
    Definition("bitwise_not", np.invert, takes="bi"),
    Definition("copy", np.copy),
    Definition("abs", np.abs),
    Definition("negative", np.negative, takes="if"),
    Definition("sign", lambda x: x if x.dtype == dtypes.BOOL else np.sign(x)),
    Definition("ceil", keeping_integers(np.ceil)),
    Definition("floor", keeping_integers(np.floor)),
    Definition("round", keeping_integers(np.rint)),
    Definition("trunc", keeping_integers(np.trunc)),
    Definition("square", whole_power(2)),
    Definition("cube", whole_power(3), ulps=1.5),
    real("sqrt", np.sqrt),
    real("rsqrt", lambda x: 1 / np.sqrt(x)),
    real("reciprocal", lambda x: 1 / x),
    real("exp", np.exp),
    real("expm1", np.expm1),
    real("log", np.log),
    real("log1p", np.log1p),
    real("sin", np.sin),
    real("cos", np.cos),
    real("tan", np.tan),
    real("sinh", np.sinh),
    real("cosh", np.cosh),
    real("tanh", np.tanh),
    real("erf", erf),
    real("erfc", erfc),
    *(real(op, getattr(np, op)) for op in ("exp2", "log2", "log10")),
    *(real(f"a{op}", getattr(np, f"arc{op}")) for op in ("sin", "cos", "tan")),
    *(real(f"a{op}h", getattr(np, f"arc{op}h")) for op in ("sin", "cos", "tan")),
    Definition("clip", lambda x: np.clip(x, 2, 9), attrs={"min": 2, "max": 9}, takes="if"),
    Definition("clip", lambda x: np.maximum(x, 2), attrs={"min": 2}, takes="if"),
    Definition("clip", lambda x: np.minimum(x, 0.5), attrs={"max": 0.5}, takes="f"),
    Definition("scale", lambda x: x * 3, attrs={"scale": 3}, takes="if"),
    real("logit", logit),
    real("logit", lambda x: logit(x, 0.01), attrs={"eps": 0.01}),
    Definition("replace_nan", lambda x: np.where(x != x, x.dtype.type(7), x), attrs={"value": 7}),
    Definition(
        "stump",
        lambda x: keeping_nan(x, np.where(x <= 1, 5, 8)),
        attrs={"threshold": 1, "low": 5, "high": 8},
        takes="if",
    ),
    Definition("relu", lambda x: np.maximum(x, x.dtype.type(0))),
    Definition("relu_n", lambda x: np.clip(x, 0, 6), takes="if"),
    real("leaky_relu", lambda x: np.where(x > 0, x, as_stored(0.01, x) * x)),
    real("elu", lambda x: elu(x, 0.5), attrs={"alpha": 0.5}),
    real("selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772), 5),
    real("gelu", lambda x: x * (erfc(-x / math.sqrt(2)) / 2), slack=negative_tail),
    real("gelu", gelu_tanh, attrs={"approximate": "tanh"}, slack=negative_tail),
    real("sigmoid", sigmoid),
    real("log_sigmoid", lambda x: -np.logaddexp(0, -x)),
    real("hard_sigmoid", lambda x: np.clip(as_stored(1 / 6, x) * x + 0.5, 0, 1), 1),
    real("hard_swish", lambda x: x * (np.clip(x + 3, 0, 6) / 6)),
    Definition("hard_tanh", lambda x: np.clip(x, -1 if x.dtype.kind != "u" else 0, 1), takes="if"),
    real("hard_shrink", lambda x: np.where(np.abs(x) <= 0.5, 0, x)),
    real("soft_shrink", lambda x: np.where(np.abs(x) <= 0.5, 0, x - 0.5 * np.sign(x))),
    real("silu", lambda x: x * sigmoid(x), 5, slack=underflow),
    real("mish", lambda x: x * np.tanh(np.logaddexp(0, x)), slack=underflow),
    real("softplus", softplus),
    real("softplus", lambda x: softplus(x, 2, 5), attrs={"beta": 2, "threshold": 5}),
    real("softsign", lambda x: x / (1 + np.abs(x))),
    Definition(
        "threshold",
        lambda x: np.where(x <= 2, x.dtype.type(9), x),
        attrs={"threshold": 2, "value": 9},
        takes="if",
    ),
]

BINARY = [
    Definition("add", np.add),
    Definition("subtract", np.subtract, takes="if"),
    Definition("multiply", np.multiply),
    real("divide", np.divide),
    Definition("floor_divide", in_own_precision(np.floor_divide), takes="if"),
    Definition("trunc_divide", in_own_precision(trunc_divide), takes="if"),
    Definition("remainder", in_own_precision(np.remainder), ulps=0, takes="if"),
    Definition("fmod", np.fmod, takes="if"),
    Definition("pow", power, takes="if"),
    Definition("maximum", np.maximum),
    Definition("minimum", np.minimum),
    Definition("fmax", np.fmax),
    Definition("fmin", np.fmin),
    Definition("heaviside", lambda a, b: keeping_nan(a, np.where(a == 0, b, a > 0))),
    real("atan2", np.arctan2),
    Definition("prelu", lambda a, b: np.where(a > 0, a, a * b), takes="if"),
    *(
        predicate(op, getattr(np, op))
        for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    ),
    *(predicate(f"logical_{op}", getattr(np, f"logical_{op}")) for op in ("and", "or", "xor")),
    *(
        Definition(f"bitwise_{op}", getattr(np, f"bitwise_{op}"), takes="bi")
        for op in ("and", "or", "xor")
    ),
    Definition("left_shift", np.left_shift, takes="i"),
    Definition("right_shift", np.right_shift, takes="i"),
]

TERNARY = [
    Definition("where", lambda c, a, b: np.where(c != 0, a, b)),
    Definition("add_n", in_own_precision(lambda a, b, c: a + b + c)),
    real("mean_n", in_own_precision(lambda a, b, c: (a + b + c) / 3)),
    Definition("maximum_n", lambda *xs: reduce(np.maximum, xs)),
    Definition("minimum_n", lambda *xs: reduce(np.minimum, xs)),
]


def operands(dtype, seed=0):
    """Three vectors: every pair of edge values in the first two, then random ones."""
    rng = np.random.default_rng(seed)
    edges = dtypes.edges(dtype)
    starts = [
        np.repeat(edges, edges.size),
        np.tile(edges, edges.size),
        rng.choice(edges, edges.size**2),
    ]
    vectors = []
    for start in starts:
        rest = dtypes.random(rng, dtype, 1501 - start.size)
        if dtypes.is_float(dtype):
            rest = (rest * 2.0 ** rng.integers(-8, 6, rest.size)).astype(dtype)
        vectors.append(np.concatenate([start, rest]))
    return vectors


def cases(dtype):
    """Every operator that takes the dtype."""
    vectors = operands(dtype)
    return [
        definition.case(*vectors[:arity])
        for arity, table in enumerate([UNARY, BINARY, TERNARY], 1)
        for definition in table
        if definition.accepts(dtype)
    ]


def cast(x, dtype):
    if dtypes.is_float(dtype):
        # An integer passes through float32 on its way to 16 bits, as in PyTorch.
        twice = not dtypes.is_float(x.dtype) and dtype.itemsize == 2
        return dtypes.round_to(
            x.astype(np.float32)
            if twice
            else x.astype(np.float64)
            if x.dtype == dtypes.BFLOAT16
            else x,
            dtype,
        )
    if dtype == dtypes.BOOL or not dtypes.is_float(x.dtype):
        return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    whole = [
        0 if value != value else int(min(max(value, low), high))
        for value in x.astype(float).ravel().tolist()
    ]
    return np.array(whole, dtype).reshape(x.shape)


def cast_cases(source):
    x = operands(source)[1]
    return [Case("cast", [x], [Expected(cast(x, to), to)], {"dtype": to.name}) for to in dtypes.ALL]
