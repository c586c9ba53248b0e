"""Gradients: derivatives in closed form for the elementwise operators, and finite differences of
the forward oracles for the rest."""

import math

import numpy as np

from catalogue import elementwise, indexed, metrics, movement, randomness, reductions
from catalogue.elementwise import Definition, as_stored, erfc, sigmoid
from catalogue.reductions import accumulated, array_of, real
from harness import dtypes
from harness.cases import Case, Expected, Laid

FLOAT64 = np.dtype("float64")
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def gelu_tanh(x):
    linear = 2 * math.sqrt(2 / math.pi) * x
    inner = linear * (1 + 0.044715 * x**2)
    return sigmoid(inner) * (1 + sigmoid(-inner) * linear * (1 + 3 * 0.044715 * x**2))


def mish(x):
    soft = np.logaddexp(0, x)
    return np.tanh(soft) + x * sigmoid(x) / np.cosh(soft) ** 2


def logit(x, eps=None):
    if eps is None:
        return np.where((x < 0) | (x > 1), np.nan, 1 / (x * (1 - x)))
    return np.where((x < as_stored(eps, x)) | (1 - x < as_stored(eps, x)), 0, 1 / (x * (1 - x)))


def slope(op, function, ulps=None, near_zero=False, **attrs):
    """With `near_zero`, its terms cancel for some negative x, where the bound is absolute."""
    slack = (lambda g, x: np.abs(g) * (x < 0)) if near_zero else None
    return Definition(
        f"{op}_backward",
        lambda g, x: g * function(x),
        ulps=ulps,
        attrs=attrs,
        takes="f",
        slack=slack,
    )


def step(op, passes, **attrs):
    return Definition(
        f"{op}_backward", lambda g, x: np.where(passes(x), g, 0), attrs=attrs, takes="f"
    )


UNARY = [
    slope("abs", np.sign),
    slope("negative", lambda x: -np.ones_like(x)),
    slope("scale", lambda x: np.full_like(x, 3), 0.5, scale=3),
    slope("square", lambda x: 2 * x),
    slope("cube", lambda x: 3 * x * x, 3),
    slope("sqrt", lambda x: 0.5 / np.sqrt(x)),
    slope("rsqrt", lambda x: -0.5 / np.sqrt(x) ** 3),
    slope("reciprocal", lambda x: -1 / x**2),
    slope("exp", np.exp),
    slope("expm1", np.exp),
    slope("log", lambda x: 1 / x, 0.5),
    slope("log1p", lambda x: 1 / (1 + x), 2),
    slope("sin", np.cos),
    slope("cos", lambda x: -np.sin(x)),
    slope("tan", lambda x: 1 / np.cos(x) ** 2),
    slope("sinh", np.cosh),
    slope("cosh", np.sinh),
    slope("tanh", lambda x: 1 / np.cosh(x) ** 2),
    Definition(
        "erf_backward",
        lambda g, x: g * (2 / np.sqrt(x.dtype.type(np.pi)) * np.exp(-x * x)),
        takes="f",
        slack=lambda g, x: np.abs(g * x * x * np.exp(-x * x)),
    ),
    slope("logit", logit, 3),
    slope("logit", lambda x: logit(x, 0.01), 3, eps=0.01),
    step("clip", lambda x: (x >= 2) & (x <= 9), min=2, max=9),
    step("clip", lambda x: x >= 2, min=2),
    step("relu", lambda x: x > 0),
    step("relu_n", lambda x: (x > 0) & (x < 6)),
    step("hard_tanh", lambda x: np.abs(x) < 1),
    step("hard_shrink", lambda x: np.abs(x) > 0.5),
    step("soft_shrink", lambda x: np.abs(x) > 0.5),
    step("threshold", lambda x: x > 2, threshold=2, value=9),
    slope("leaky_relu", lambda x: np.where(x > 0, 1, as_stored(0.01, x)), 0.5),
    slope("elu", lambda x: np.where(x > 0, 1, 0.5 * np.exp(x)), alpha=0.5),
    slope("selu", lambda x: SELU_SCALE * np.where(x > 0, 1, SELU_ALPHA * np.exp(x))),
    slope(
        "gelu",
        lambda x: erfc(-x / math.sqrt(2)) / 2 + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
        8,
        True,
    ),
    slope("gelu", gelu_tanh, 8, True, approximate="tanh"),
    slope("sigmoid", lambda x: sigmoid(x) * sigmoid(-x), 10),
    slope("log_sigmoid", lambda x: sigmoid(-x)),
    slope("hard_sigmoid", lambda x: np.where(np.abs(x) < 3, as_stored(1 / 6, x), 0), 0.5),
    slope("hard_swish", lambda x: np.where(x <= -3, 0, np.where(x < 3, (x + 1.5) / 3, 1)), 3),
    slope("silu", lambda x: sigmoid(x) * (1 + x * sigmoid(-x)), 8, True),
    slope("mish", mish, near_zero=True),
    slope("softplus", lambda x: np.where(x > 20, 1, sigmoid(x))),
    slope("softplus", lambda x: np.where(2 * x > 5, 1, sigmoid(2 * x)), beta=2, threshold=5),
    slope("softsign", lambda x: 1 / (1 + np.abs(x)) ** 2),
]

FROM_OUTPUT = [
    slope(op, function, ulps, from_output=True, **attrs)
    for op, function, ulps, attrs in [
        ("sqrt", lambda y: 0.5 / y, 0.5, {}),
        ("rsqrt", lambda y: -(y**3) / 2, 3, {}),
        ("reciprocal", lambda y: -y * y, 2, {}),
        ("exp", lambda y: y, 0.5, {}),
        ("tanh", lambda y: (1 - y) * (1 + y), 2, {}),
        ("sigmoid", lambda y: y * (1 - y), 3, {}),
        ("clip", lambda y: (y > -1) & (y < 2), 0, {"min": -1, "max": 2}),
        ("relu", lambda y: y > 0, 0, {}),
        ("relu_n", lambda y: (y > 0) & (y < 6), 0, {}),
        ("hard_tanh", lambda y: np.abs(y) < 1, 0, {}),
        ("leaky_relu", lambda y: np.where(y > 0, 1, 0.25), 0, {"alpha": 0.25}),
        ("elu", lambda y: np.where(y > 0, 1, y + 1), 2, {}),
        ("selu", lambda y: np.where(y > 0, 2, y + 3), 2, {"alpha": 1.5, "scale": 2}),
        ("hard_sigmoid", lambda y: ((y > 0) & (y < 1)) / 4, 0, {"alpha": 0.25}),
        ("softplus", lambda y: np.where(y > 20, 1, -np.expm1(-y)), 4, {}),
    ]
]


def unary_cases(dtype):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal(1501) * 2.0 ** rng.integers(-8, 4, 1501)).astype(dtype)
    x[:12] = [-3, -1.5, -1, -0.5, 0, 0.5, 1, 2, 2.5, 3, 6, 20]  # The kinks.
    g = rng.standard_normal(1501).astype(dtype)
    return [each.case(g, x) for each in UNARY + FROM_OUTPUT]


def backward(forward, g, expected, *saved, **attrs):
    return Case(
        f"{forward.op}_backward", [g, *forward.inputs, *saved], expected, forward.attrs | attrs
    )


def by_differences(make, *inputs, seed=0):
    """The gradient of the case that `make` builds from the inputs, by central differences."""
    forward = make(*inputs)
    first = forward.expected[0]
    g = dtypes.random(np.random.default_rng(seed), first.dtype, np.shape(first.values))
    arrays = [array_of(each) for each in inputs]
    wide = [x.astype(FLOAT64) if dtypes.is_float(x.dtype) else x for x in arrays]
    distance = 2.0**-20

    def moved(x, place, by):
        given = x[place]
        x[place] = given + by
        total = (make(*wide).expected[0].values * real(g)).sum()
        x[place] = given
        return total

    expected = []
    for x, given in zip(wide, arrays, strict=True):
        if dtypes.is_float(given.dtype):
            slopes = [
                (moved(x, at, distance) - moved(x, at, -distance)) / (2 * distance)
                for at in np.ndindex(x.shape)
            ]
            values = np.reshape(np.array(slopes, FLOAT64), x.shape)
            scale = np.abs(values).max(initial=0) + np.abs(real(g)).max(initial=0)
            expected.append(
                Expected(values, given.dtype, 1, scale * (1e-8 if given.dtype == FLOAT64 else 2e-6))
            )
    return backward(forward, g, expected)


def distinct(rng, dtype, *shape):
    """No two are equal, even in bfloat16, and none is at a kink."""
    count = math.prod(shape)
    return ((2 * rng.permutation(count) + 1 - count // 2 * 2) / 64).reshape(shape).astype(dtype)


def of_definition(op, arity):
    table = {2: elementwise.BINARY, 3: elementwise.TERNARY}[arity]
    return next(each for each in table if each.op == op).case


def broadcast_to(x):
    return movement.moved("broadcast_to", [x], np.broadcast_to(x, (2, 3, 4)), shape=[2, 3, 4])


def cases(dtype):
    rng = np.random.default_rng(1)

    def some(*shape):
        return distinct(rng, dtype, *shape)

    x, image, channels = some(3, 8), some(2, 2, 5, 6), [some(2) for _ in range(3)]
    column, row = some(3, 1), (some(4).astype(FLOAT64) * 2).astype(dtype)
    # No quotient of these is whole, where a remainder jumps.
    numerators, divisors = (
        np.array(each).astype(dtype) for each in ([[5], [-7], [11]], [2, -3, 1.5, 4])
    )
    statistics = [*channels, np.array([0.5, 2]).astype(dtype)]
    labels = np.array([1, -1, -1])
    return [
        *(
            by_differences(of_definition(op, 2), column, row)
            for op in (
                "add",
                "subtract",
                "multiply",
                "divide",
                "maximum",
                "minimum",
                "fmax",
                "fmin",
                "atan2",
                "prelu",
            )
        ),
        *(
            by_differences(of_definition(op, 2), numerators, divisors)
            for op in ("remainder", "fmod")
        ),
        by_differences(of_definition("pow", 2), np.abs(numerators), row),
        by_differences(
            of_definition("where", 3), np.array([True, False, False, True]), column, row
        ),
        *(
            by_differences(of_definition(op, 3), column, row, np.array(0).astype(dtype))
            for op in ("add_n", "mean_n", "maximum_n", "minimum_n")
        ),
        by_differences(broadcast_to, column),
        by_differences(movement.glu, x),
        by_differences(lambda x, at: movement.gather(x, at, 1), x, np.array([[7, -1], [2, 7]])),
        by_differences(lambda x: reductions.plain("sum", x, [0]), x),
        by_differences(lambda x: reductions.plain("mean", x, [1], True), x),
        *(by_differences(lambda x, op=op: reductions.rows(op, x), x) for op in reductions.ROWS),
        by_differences(
            lambda x, w, b: reductions.rows("layer_norm", x, -1, w, b), x, some(8), some(8)
        ),
        by_differences(lambda x, w: reductions.rows("rms_norm", x, 0, w), x, some(3, 8)),
        by_differences(lambda x: metrics.lp_norm(x, 1, True), x),
        by_differences(metrics.lp_norm, x),
        by_differences(lambda a, b, y: metrics.cosine_loss(a, b, y, -0.875), x, some(3, 8), labels),
        by_differences(lambda s, y: metrics.cosine_criterion(s, y, 0), some(3), labels),
        by_differences(lambda x: movement.pool("max_pool", x, [3, 2], [2, 1], [1, 0, 1, 1]), image),
        by_differences(
            lambda x: movement.pool("avg_pool", x, [2, 3], [1, 2], [1, 1, 0, 1], [2, 1]), image
        ),
        by_differences(
            lambda x: movement.pool(
                "avg_pool", x, [2, 2], None, [1, 1, 1, 1], None, "nhwc", count_include_pad=True
            ),
            image,
        ),
        by_differences(metrics.batch_norm, image, *statistics),
        by_differences(lambda *xs: metrics.batch_norm(*xs, training=True), image, *statistics),
        by_differences(lambda x: randomness.dropout(x, 0.25, 3), x),
    ]


def row_gradient(op, g, x, *affine):
    """In closed form, for sizes at which differences take too long."""
    dtype, forward = array_of(x).dtype, reductions.rows(op, x, -1, *affine)
    wide, incoming, over = real(array_of(x)), real(g), {"axis": -1, "keepdims": True}
    if op == "softmax":
        y = forward.expected[0].values
        dx = y * (incoming - (incoming * y).sum(**over))
        return backward(
            forward, g, [accumulated(dx, dtype, y * 8 * np.abs(incoming).max() + 1e-30)]
        )
    deviation = np.sqrt(wide.var(**over) + 1e-5)
    unit, weighted = (wide - wide.mean(**over)) / deviation, incoming * real(affine[0])
    dx = (weighted - weighted.mean(**over) - unit * (weighted * unit).mean(**over)) / deviation
    sums = [
        accumulated(terms.sum(0), dtype, (np.abs(terms) + np.abs(incoming)).sum(0))
        for terms in (incoming * unit, incoming)
    ]
    return backward(forward, g, [accumulated(dx, dtype, np.abs(dx).max()), *sums])


def batch_norm_gradient(g, x, scale, layout):
    zeros = np.zeros_like(scale)
    forward = metrics.batch_norm(x, scale, zeros, zeros, zeros, training=True, layout=layout)
    channel = 1 if layout == "nchw" else -1
    wide, incoming = (np.moveaxis(real(each), channel, -1) for each in (x, g))
    over = tuple(range(x.ndim - 1))
    deviation = np.sqrt(wide.var(over) + 1e-5)
    unit = (wide - wide.mean(over)) / deviation
    dx = (
        (incoming - incoming.mean(over) - unit * (incoming * unit).mean(over))
        * real(scale)
        / deviation
    )
    conditioning = 1 + np.abs(wide.mean(over)) / deviation
    sums = [
        accumulated(terms.sum(over), scale.dtype, np.abs(incoming).sum(over) * conditioning)
        for terms in (incoming * unit, incoming)
    ]
    dx = accumulated(np.moveaxis(dx, -1, channel), x.dtype, np.abs(dx).max() * conditioning.max())
    return backward(forward, g, [dx, *sums, *[Expected(zeros, zeros.dtype)] * 2])


def max_pool_gradient(rng, x, *window, saved):
    forward = movement.pool("max_pool", x, *window, indices=True)
    winners = forward.expected[1].values
    g = dtypes.random(rng, x.dtype, winners.shape)
    places = winners + (np.arange(x.shape[0] * x.shape[1]) * x[0, 0].size).reshape(
        *x.shape[:2], *[1] * (x.ndim - 2)
    )
    dx, scale = (
        np.bincount(places.ravel(), each.ravel().astype(FLOAT64), x.size).reshape(x.shape)
        for each in (g, np.abs(g))
    )
    return backward(forward, g, [accumulated(dx, x.dtype, scale)], *[winners][:saved])


def path_cases():
    rng = np.random.default_rng(4)

    def some(dtype, *shape):
        return dtypes.random(rng, np.dtype(dtype), shape)

    x, tall = some("float16", 301, 520), some("float32", 2, 95001)
    table, picks = some("float32", 50, 12), rng.integers(-50, 50, 9001)
    incoming = some("float32", 9001, 12)
    return {
        "gradients of rows on chip": [
            row_gradient("softmax", some("float16", 9, 520), Laid(x[:9], {"align": 2})),
            row_gradient("layer_norm", some("float16", 301, 520), x, x[0], x[1]),
        ],
        "gradients of rows too long to hold": [
            row_gradient("layer_norm", some("float32", 2, 95001), tall, tall[0], tall[1])
        ],
        "gradients of a weight, with the rows' statistics loaded": [
            row_gradient(
                "layer_norm", *[some("float32", 2050, 2048)] * 2, tall[0, :2048], tall[1, :2048]
            )
        ],
        "batch norm in two passes": [
            batch_norm_gradient(
                some("float16", 8, 3, 420, 420),
                some("float16", 8, 3, 420, 420),
                some("float32", 3),
                "nchw",
            ),
            batch_norm_gradient(
                some("float32", 9001, 24),
                some("float32", 9001, 24) + 100,
                some("float32", 24),
                "nhwc",
            ),
        ],
        "pooling backward": [
            max_pool_gradient(
                rng, some("float16", 3, 8, 112, 111), [3, 3], [2, 2], [1, 1, 1, 1], saved=False
            ),
            max_pool_gradient(
                rng, some("float32", 1, 2, 9, 8, 7), [5, 4, 4], [1, 1, 1], saved=True
            ),
        ],
        "the gradient of a gather": [
            backward(
                movement.gather(table, picks, 0),
                incoming,
                indexed.sparse_to_dense(picks, incoming, 50).expected,
            )
        ],
    }
