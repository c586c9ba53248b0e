"""Attention in NumPy's float64, with all of its scores."""

import dataclasses

import ml_dtypes
import numpy as np

from catalogue import layouts
from catalogue.reductions import array_of
from harness import dtypes
from harness.cases import Case, Expected, Laid

F16, F32, F64 = np.dtype("float16"), dtypes.FLOAT32, np.dtype("float64")
BF16 = dtypes.BFLOAT16


class Oracle:
    """k and v are repeated for each head, and are 0 past each length."""

    def __init__(self, inputs, causal=False, scale=None, window=None, softcap=None):
        q, k, v, *rest = map(array_of, inputs)
        self.dtype = dtypes.promote(q.dtype, k.dtype, v.dtype)
        kinds = {"f" if dtypes.is_float(x.dtype) else x.dtype.kind: x for x in rest}
        (batch, heads, queries, d), keys = q.shape, k.shape[2]
        lengths = np.broadcast_to(kinds.get("i", kinds.get("u", keys)), batch).astype(np.int64)
        ends = lengths[:, None, None, None]
        key = np.arange(keys)
        self.q = q.astype(F64)
        self.k, self.v = (
            np.where(key[:, None] < ends, x.astype(F64), 0).repeat(heads // x.shape[1], 1)
            for x in (k, v)
        )
        last = ends - 1 - (np.arange(queries)[::-1, None] if causal else 0)
        self.seen = (key <= last) & (key > last - (window or keys)) & kinds.get("b", True)
        self.scale = max(d, 1) ** -0.5 if scale is None else scale
        scaled = self.q @ self.k.mT * self.scale
        self.capped = softcap * np.tanh(scaled / softcap) if softcap else scaled
        bias = kinds.get("f", np.zeros(())).astype(F64)
        scores = np.where(self.seen, self.capped + bias, -np.inf)
        peaks = scores.max(-1, keepdims=True, initial=-np.inf)
        weights = np.exp(scores - np.where(np.isneginf(peaks), 0, peaks))
        self.weights = weights / np.maximum(weights.sum(-1, keepdims=True), 1)

        computed = np.finfo(F64 if self.dtype == F64 else F32).eps
        sizes = np.abs(self.q) @ np.abs(self.k.mT) * abs(self.scale) + np.abs(bias)
        sizes = np.where(self.weights > 0, sizes, 0).max(-1, keepdims=True, initial=0)
        #: Of each weight, relative.
        self.error = float(ml_dtypes.finfo(self.dtype).eps) + 16 * computed * (1 + sizes)

    def result(self):
        allowed = self.error * (self.weights @ np.abs(self.v))
        return Expected(self.weights @ self.v, self.dtype, 1, np.nan_to_num(allowed))


def attention(*inputs, **attrs):
    return Case("attention", list(inputs), [Oracle(inputs, **attrs).result()], attrs)


def tuned(case, **options):
    tuning = {f"attention.{name}": option for name, option in options.items()}
    return dataclasses.replace(case, tuning=tuning)


def tensors(rng, dtype, batch, heads, key_heads, queries, keys, d, value_d=None):
    """q is large enough for a few keys to stand out."""
    q = (2 * rng.standard_normal((batch, heads, queries, d))).astype(dtype)
    sizes = d, d if value_d is None else value_d
    return [q, *(dtypes.random(rng, dtype, (batch, key_heads, keys, size)) for size in sizes)]


def with_lengths(inputs, lengths):
    """Whatever lies past them is NaN."""
    q, k, v, *rest = inputs
    past = np.arange(k.shape[2])[:, None] >= lengths[:, None, None, None]
    return [q, *(np.where(past, np.array(np.nan, x.dtype), x) for x in (k, v)), *rest, lengths]


def in_order(x, order, **more):
    """With its axes in memory in this order, the outermost first."""
    strides = np.empty(x.transpose(order).shape, bool).transpose(np.argsort(order)).strides
    return Laid(x, {"strides": list(strides)} | more)


def random_call(seed, dtype, longest=100):
    """The inputs and the attributes."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    def up_to(most):
        return int(rng.integers(1, most + 1))

    batch, key_heads, group = up_to(3), up_to(2), pick(1, 1, 2, 3, 4, 8)
    keys = pick(up_to(20), up_to(longest), up_to(longest), 64 * up_to(longest // 64))
    queries = pick(1, up_to(8), up_to(longest), keys, keys)
    d = pick(8 * up_to(8), 8 * up_to(8), 64, 128, up_to(40), 8 * up_to(32))
    value_d = pick(d, d, d, up_to(40), 8 * up_to(32))
    inputs = tensors(rng, dtype, batch, key_heads * group, key_heads, queries, keys, d, value_d)

    def broadcast():
        shape = [pick(1, each) for each in (batch, key_heads * group)] + [queries, keys]
        return pick(shape, shape, shape[2:], shape[3:], [*shape[:2], 1, keys])

    if rng.random() < 0.3:
        inputs.append(rng.random(broadcast()) < pick(0.05, 0.7))
    if rng.random() < 0.3:
        inputs.append(dtypes.random(rng, pick(dtype, F32), broadcast()))
    if rng.random() < 0.5:
        lengths = np.array([pick(0, keys, *[up_to(keys)] * 6) for _ in range(batch)])
        inputs = with_lengths(inputs, lengths.astype(pick("int32", "int64", "uint16")))
    inputs[3:] = [inputs[3 + i] for i in rng.permutation(len(inputs) - 3)]
    for i, x in enumerate(inputs[:3]):
        orders = [in_order(x, each) for each in [(0, 2, 1, 3), (2, 0, 1, 3), (0, 1, 3, 2)]]
        inputs[i] = pick(x, x, x, x, *orders, Laid(x, layouts.random_layout(rng, x)))

    attrs = {"causal": bool(rng.random() < 0.6)}
    for name, value in [
        ("window", pick(1, up_to(keys), up_to(keys), 2 * keys)),
        ("softcap", pick(2.0, 30.0)),
        ("scale", pick(0.1, 0.1, -0.07, 0)),
    ]:
        if rng.random() < 0.25:
            attrs[name] = value
    return inputs, attrs


def random_case(seed, dtype, longest=100):
    inputs, attrs = random_call(seed, dtype, longest)
    case = attention(*inputs, **attrs)
    rng = np.random.default_rng([seed, 1])
    result = np.empty(case.expected[0].values.shape, dtype)
    choices = [{}, in_order(result, (0, 2, 1, 3)).layout, layouts.random_layout(rng, result)]
    return dataclasses.replace(case, output_layout=choices[rng.choice(3, p=[0.5, 0.3, 0.2])])


def prefill(dtype, queries=45, keys=75, d=24):
    """Parts of tiles on every side."""
    rng = np.random.default_rng(0)
    inputs = tensors(rng, dtype, 2, 4, 2, queries, keys, d)
    return attention(*with_lengths(inputs, np.array([keys - 4, keys // 3])), causal=True)


def decode(dtype, keys=150, d=32):
    rng = np.random.default_rng(1)
    inputs = with_lengths(tensors(rng, dtype, 3, 4, 1, 1, keys, d), np.array([keys - 9, 0, 17]))
    return attention(*inputs)


def with_everything(dtype):
    rng = np.random.default_rng(2)
    q, k, v = tensors(rng, dtype, 1, 2, 2, 40, 70, 20, 9)
    mask, bias = rng.random((40, 70)) < 0.8, dtypes.random(rng, dtype, (2, 40, 70))
    k = in_order(k, (0, 1, 3, 2))
    case = attention(q, k, v, mask, bias, causal=True, window=35, softcap=3)
    return dataclasses.replace(case, output_layout={"strides": [0, 800, 20, -2]})


def cases(dtype):
    return [with_everything(dtype)]


def path_cases():
    return {
        "attention over tiles of queries": [tuned(prefill(BF16), splits=1)],
        "attention over split keys": [decode(F16)],
        "attention with a score function": [with_everything(F16)],
        "attention in float64": [prefill(F64, 9, 40, 8)],
    }


HUGE = [
    {
        "op": "attention",
        "inputs": [
            {"dtype": "bfloat16", "shape": [2**11, 8, positions, 128]}
            for positions in (queries, 2**12, 2**12)
        ],
        "attrs": {"causal": True},
    }
    for queries in (1, 2**12)
]
