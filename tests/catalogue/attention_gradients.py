"""Attention's gradient in NumPy's float64, with all of its scores."""

import dataclasses

import ml_dtypes
import numpy as np

from catalogue import attention, layouts
from catalogue.attention import BF16, F16, F32, F64, in_order
from catalogue.reductions import array_of
from harness import dtypes
from harness.cases import Case, Expected, Laid


def summed_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(i for i, extent in enumerate(shape) if extent == 1), keepdims=True)


def expected_gradients(g, inputs, attrs):
    oracle = attention.Oracle(inputs, **attrs)
    floats = [x for x in map(array_of, inputs) if dtypes.is_float(x.dtype)]
    g, weights = array_of(g).astype(F64), oracle.weights
    of_weights = g @ oracle.v.mT
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdims=True))
    slope = 1 - (oracle.capped / attrs.get("softcap", np.inf)) ** 2
    of_products = of_scores * slope * oracle.scale

    # Each term of dS has its weight's error. Below the normal range, a rounding's is absolute.
    computed = np.finfo(F64 if oracle.dtype == F64 else F32).eps
    sizes = oracle.error * np.abs(of_weights) + 16 * computed * (np.abs(g) @ np.abs(oracle.v.mT))
    underflow = float(ml_dtypes.finfo(oracle.dtype).smallest_subnormal) * (weights > 0)
    weight_error = oracle.error * weights + underflow
    score_error = weights * (sizes + (weights * sizes).sum(-1, keepdims=True))
    score_error += underflow * (1 + np.abs(of_weights).max(-1, keepdims=True, initial=0))
    product_error = score_error * abs(oracle.scale)

    def over_group(x):
        batch, key_heads = floats[1].shape[:2]
        return x.reshape(batch, key_heads, x.shape[1] // key_heads, *x.shape[2:]).sum(2)

    pairs = [
        (of_products @ oracle.k, product_error @ np.abs(oracle.k)),
        (over_group(of_products.mT @ oracle.q), over_group(product_error.mT @ np.abs(oracle.q))),
        (over_group(weights.mT @ g), over_group(weight_error.mT @ np.abs(g))),
        *([summed_to(x, bias.shape) for x in (of_scores, score_error)] for bias in floats[3:]),
    ]
    return [
        Expected(values, x.dtype, 1, allowed)
        for x, (values, allowed) in zip(floats, pairs, strict=True)
    ]


def backward(g, *inputs, **attrs):
    return Case("attention_backward", [g, *inputs], expected_gradients(g, inputs, attrs), attrs)


def random_g(rng, inputs):
    q, _, v = map(array_of, inputs[:3])
    return dtypes.random(rng, q.dtype, (*q.shape[:3], v.shape[3]))


def of_forward(case):
    return backward(random_g(np.random.default_rng(0), case.inputs), *case.inputs, **case.attrs)


def tuned(case, **options):
    tuning = {f"attention_backward.{name}": option for name, option in options.items()}
    return dataclasses.replace(case, tuning=tuning)


def random_case(seed, dtype, longest=100):
    inputs, attrs = attention.random_call(seed, dtype, longest)
    rng = np.random.default_rng([seed, 2])
    g = random_g(rng, inputs)
    choices = [g, in_order(g, (0, 2, 1, 3)), Laid(g, layouts.random_layout(rng, g))]
    return backward(choices[rng.choice(3, p=[0.5, 0.3, 0.2])], *inputs, **attrs)


def many_work_tiles(d):
    """Some have no step, and some one."""
    rng = np.random.default_rng(d)
    inputs = attention.tensors(rng, BF16, 5, 24, 12, 150, 400, d)
    inputs = attention.with_lengths(inputs, np.array([400, 0, 131, 9, 333]))
    return backward(random_g(rng, inputs), *inputs, causal=True, window=200)


def cases(dtype):
    return [of_forward(attention.with_everything(dtype))]


def path_cases():
    wide = attention.tensors(np.random.default_rng(3), BF16, 1, 1, 1, 20, 35, 200, 256)
    return {
        "attention's gradient over split rows": [
            tuned(of_forward(attention.prefill(BF16)), splits=2)
        ],
        "attention's gradient with a score function": cases(F16),
        "attention's gradient for wide heads": [of_forward(attention.attention(*wide))],
        "attention's gradient in float64": [of_forward(attention.prefill(F64, 9, 40, 8))],
    }


HUGE = [
    forward | {"op": "attention_backward", "inputs": forward["inputs"][:1] + forward["inputs"]}
    for forward in attention.HUGE[1:]
]
