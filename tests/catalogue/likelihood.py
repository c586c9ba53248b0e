"""logsumexp and cross_entropy in NumPy, with their gradients."""

import numpy as np

from catalogue.gradients import backward, by_differences, distinct
from catalogue.reductions import accumulated, array_of, real, tame
from harness import dtypes
from harness.cases import Case, Laid


def log_total(x, axes):
    """log(sum(exp(x))), with those axes kept."""
    peak = x.max(axes, keepdims=True, initial=-np.inf)
    shift = np.where(np.isinf(peak), 0, peak)
    return shift + np.log(np.exp(x - shift).sum(axes, keepdims=True))


def logsumexp(operand, axes=None, keepdims=False):
    x = array_of(operand)
    over = None if axes is None else tuple(axes)
    values = log_total(real(x), over)
    values = values if keepdims else values.squeeze(over)
    expected = accumulated(values, dtypes.floating(x.dtype), 1 + np.abs(values))
    return Case("logsumexp", [operand], [expected], {"axes": axes, "keepdims": keepdims})


def log_probabilities(x):
    lowered = x - x.max(-1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(-1, keepdims=True))


def cross_entropy(logits, labels, ignore_index=-100):
    x = array_of(logits)
    ignored = labels == ignore_index
    picks = np.where(ignored, 0, labels)[..., None]
    losses = -np.take_along_axis(log_probabilities(real(x)), picks, -1)[..., 0]
    losses = np.where(ignored, 0, losses)
    expected = accumulated(losses, dtypes.floating(x.dtype), (1 + losses) * ~ignored)
    return Case("cross_entropy", [logits, labels], [expected], {"ignore_index": ignore_index})


def cross_entropy_gradient(g, logits, labels):
    """In closed form, for sizes at which differences take too long."""
    x = array_of(logits)
    logarithms = log_probabilities(real(x))
    hits = np.arange(x.shape[-1]) == labels[..., None] % x.shape[-1]
    kept = (labels != -100)[..., None]
    values = np.where(kept, (np.exp(logarithms) - hits) * real(g)[..., None], 0)
    sizes = np.nan_to_num(np.exp(logarithms) * (1 - logarithms)) + hits + 1e-30
    expected = accumulated(values, x.dtype, kept * sizes * np.abs(real(g))[..., None])
    return backward(cross_entropy(logits, labels), g, [expected])


def special_rows(rng, dtype):
    """With labels. The last row is ignored."""
    x = tame(rng, dtype, (8, 203))
    if dtypes.is_float(dtype):
        x[1, 77], x[2, 9], x[3, 200], x[4, :50], x[5] = np.nan, np.inf, *[-np.inf] * 3
        x[6] += 1000
        x[7, 3] = np.nan
    return x, np.array([-1, 5, 5, 200, 60, 0, 202, -100])


def cases(dtype):
    rng = np.random.default_rng(0)
    x, labels = special_rows(rng, dtype)
    found = [logsumexp(x, [1]), logsumexp(x, [0], True), cross_entropy(x, labels)]
    if not dtypes.is_float(dtype):
        return found
    few = distinct(rng, dtype, 3, 8)
    return [
        *found,
        by_differences(lambda x: logsumexp(x, [1]), few),
        by_differences(lambda x, at: cross_entropy(x, at, 2), few, np.array([7, 2, -3], np.int8)),
    ]


def path_cases():
    rng = np.random.default_rng(5)

    def both(dtype, classes, **layout):
        x = Laid(dtypes.random(rng, np.dtype(dtype), (3, classes)), layout)
        labels = np.array([classes - 1, -100, 17])
        g = dtypes.random(rng, np.dtype(dtype), 3)
        return [cross_entropy(x, labels), cross_entropy_gradient(g, x, labels)]

    return {
        "losses of short rows": both("float16", 100),
        "losses over a vocabulary": both("bfloat16", 128257, align=2),
    }
