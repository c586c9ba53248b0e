"""Metrics, losses and batch normalisation, in NumPy."""

import numpy as np

from catalogue.reductions import INT64, accumulated, array_of, real, tame
from harness import dtypes
from harness.cases import Case, Expected


def floating(operand):
    return dtypes.floating(array_of(operand).dtype)


def lp_norm(x, p=2, average=False):
    total = (np.mean if average else np.sum)(np.abs(real(array_of(x))) ** p).reshape(1)
    return Case(
        "lp_norm", [x], [accumulated(total, floating(x), total)], {"p": p, "average": average}
    )


def summarize(x):
    wide = real(array_of(x))
    figures = [wide.min(), wide.max(), wide.mean(), wide.std(ddof=1) if wide.size > 1 else 0]
    return Case("summarize", [x], [accumulated(np.array(figures), floating(x), np.abs(wide).max())])


def perplexity(p):
    logs = np.log(real(array_of(p)))
    value = np.exp(-logs.mean())
    return Case(
        "perplexity", [p], [accumulated(value, floating(p), value * (1 + np.abs(logs).mean()))]
    )


def accuracy(scores, labels):
    classes = array_of(scores).shape[1]
    truth = array_of(labels).astype(np.int64) % classes
    counts = np.bincount(truth, minlength=classes)
    hits = np.bincount(truth[dtypes.widen(array_of(scores)).argmax(1) == truth], minlength=classes)
    expected = [
        Expected(hits / np.maximum(counts, 1), dtypes.FLOAT32, 0.5),
        Expected(counts, INT64),
    ]
    return Case("multi_class_accuracy", [scores, labels], expected)


def cosine_loss(a, b, labels, margin=0):
    u, v = real(array_of(a)), real(array_of(b))
    cosine = (u * v).sum(-1) / np.sqrt(((u * u).sum(-1) + 1e-12) * ((v * v).sum(-1) + 1e-12))
    terms = np.select([labels == 1, labels == -1], [1 - cosine, np.maximum(cosine - margin, 0)])
    return Case(
        "cosine_embedding_loss",
        [a, b, labels],
        [accumulated(terms.mean(), floating(a), 1)],
        {"margin": margin},
    )


def cosine_criterion(cosines, labels, margin):
    terms = np.where(labels == 1, 1 - real(cosines), np.maximum(real(cosines) - margin, 0))
    return Case(
        "cosine_embedding_loss",
        [cosines, labels],
        [Expected(terms, floating(cosines), 1)],
        {"margin": margin},
    )


def batch_norm(x, *parameters, training=False, layout="nchw"):
    channel = 1 if layout == "nchw" else -1
    wide = np.moveaxis(real(array_of(x)), channel, -1)
    scale, bias, mean, variance = map(real, parameters)
    over = tuple(range(wide.ndim - 1))
    updated = []
    if training:
        news = [
            (mean, wide.mean(over), np.abs(wide).mean(over)),
            (variance, wide.var(over, ddof=1), (wide**2).mean(over)),
        ]
        updated = [
            accumulated(0.9 * old + 0.1 * new, floating(parameters[2]), np.abs(old) + size)
            for old, new, size in news
        ]
        mean, variance = wide.mean(over), wide.var(over)
    factor = scale / np.sqrt(variance + 1e-5)
    size = (np.abs(wide) + np.abs(wide).mean(over) + np.abs(mean)) * np.abs(factor) + np.abs(bias)
    y = accumulated(
        np.moveaxis((wide - mean) * factor + bias, -1, channel),
        floating(x),
        np.moveaxis(size, -1, channel),
    )
    return Case(
        "batch_norm", [x, *parameters], [y, *updated], {"training": training, "layout": layout}
    )


def cases(dtype):
    rng = np.random.default_rng(0)
    x, y = tame(rng, dtype, (2, 41, 7))
    labels = rng.integers(-1, 2, 41)
    parameters = list(np.abs(dtypes.random(rng, dtypes.floating(dtype), (4, 7))))
    # All of x's sizes are near 1, and so is any kind of mean of them.
    sizes = rng.integers(1, 9, x.shape).astype(dtype)
    return [
        lp_norm(x),
        lp_norm(x * sizes, 1, True),
        summarize(x),
        summarize(x[:1, :1]),
        perplexity(sizes),
        accuracy(x, rng.integers(-7, 5, 41).astype(np.int8)),
        cosine_loss(x, y, labels, -0.25),
        cosine_criterion(x[:, 0], labels, 0.5),
        Case("enforce_finite", [x], [Expected(x, dtype)]),
        batch_norm(x, *parameters),
        batch_norm(x.reshape(41, 1, 7), *parameters, training=True, layout="nhwc"),
    ]
