"""Attention spelled out in other operators, each variant with its equivalent for FlexAttention.

A request's inputs are q, k and v, and then the tensors that the variant's `score_mod` takes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from networks import Builder, Request

WINDOW = 1024
CAP = 50.0
#: A relative-position table has an entry for each distance up to this, either way.
FARTHEST = 128


@dataclass(frozen=True)
class Shape:
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    d: int
    dtype: str = "bfloat16"


@dataclass(frozen=True)
class Spelled:
    request: Request
    #: Takes the request's tensors after v, and gives FlexAttention's function of that name.
    score_mod: Callable[..., Any] = lambda: None
    mask_mod: Callable[..., Any] | None = None
    #: Those with which the operator `attention` gives the same from the same inputs, if it can.
    attributes: dict[str, Any] | None = None


class Layer:
    """As Hugging Face's Llama writes it. The last query lines up with the last key."""

    def __init__(self, shape: Shape) -> None:
        self.shape, self.lead = shape, shape.keys - shape.queries
        self.g = g = Builder(shape.dtype)
        q = g.input([shape.batch, shape.heads, shape.queries, shape.d])
        k = self.repeated(g.input([shape.batch, shape.key_heads, shape.keys, shape.d]))
        self.v = self.repeated(g.input([shape.batch, shape.key_heads, shape.keys, shape.d]))
        products = g("matmul", q, g("transpose", k, axes=[0, 1, 3, 2]))
        self.scores = g("multiply", products, shape.d**-0.5)

    def repeated(self, x: str) -> str:
        g, s = self.g, self.shape
        grouped = [s.batch, s.key_heads, s.heads // s.key_heads, s.keys, s.d]
        x = g("broadcast_to", g("expand_dims", x, axes=[2]), shape=grouped)
        return g("reshape", x, shape=[s.batch, s.heads, s.keys, s.d])

    def ages(self) -> str:
        """How far each key lies behind each query."""
        g, keys = self.g, self.shape.keys
        query = g("expand_dims", g("arange", start=self.lead, stop=keys), axes=[1])
        return g("subtract", query, g("arange", stop=keys))

    def causal(self, scores: str) -> str:
        return self.g("where", self.g("greater_equal", self.ages(), 0), scores, -math.inf)

    def mask_of_past(self) -> Callable[..., Any]:
        lead = self.lead
        return lambda _b, _h, query, key: key <= query + lead

    def request(self, scores: str) -> Request:
        g = self.g
        weights = g("softmax", g("cast", scores, dtype="float32"))
        return g.request([g("matmul", g("cast", weights, dtype=self.shape.dtype), self.v)])


def plain(shape: Shape) -> Spelled:
    layer = Layer(shape)
    return Spelled(layer.request(layer.scores), attributes={})


def causal(shape: Shape) -> Spelled:
    layer = Layer(shape)
    request = layer.request(layer.causal(layer.scores))
    return Spelled(request, mask_mod=layer.mask_of_past(), attributes={"causal": True})


def sliding_window(shape: Shape, window: int = WINDOW) -> Spelled:
    layer = Layer(shape)
    g, ages, lead = layer.g, layer.ages(), layer.lead
    seen = g("logical_and", g("greater_equal", ages, 0), g("less", ages, window))
    return Spelled(
        layer.request(g("where", seen, layer.scores, -math.inf)),
        mask_mod=lambda _b, _h, query, key: (key <= query + lead) & (query + lead - key < window),
        attributes={"causal": True, "window": window},
    )


def soft_cap(shape: Shape, cap: float = CAP) -> Spelled:
    """Causal."""
    layer = Layer(shape)
    g = layer.g
    capped = g("multiply", g("tanh", g("divide", layer.scores, cap)), cap)
    return Spelled(
        layer.request(layer.causal(capped)),
        lambda: lambda score, *_: (score / cap).tanh() * cap,
        layer.mask_of_past(),
        {"causal": True, "softcap": cap},
    )


def alibi(shape: Shape) -> Spelled:
    """Causal."""
    layer = Layer(shape)
    g, lead = layer.g, layer.lead
    slopes = g("reshape", g.input([shape.heads], 0, 0.5, "float32"), shape=[-1, 1, 1])
    biased = g("subtract", layer.scores, g("multiply", slopes, layer.ages()))

    def score_mod(slopes: Any) -> Callable[..., Any]:
        return lambda score, _b, head, query, key: score - slopes[head] * (query + lead - key)

    return Spelled(layer.request(layer.causal(biased)), score_mod, layer.mask_of_past())


def relative_table(shape: Shape, farthest: int = FARTHEST) -> Spelled:
    layer = Layer(shape)
    g, first, last = layer.g, layer.lead + farthest, 2 * farthest
    index = g("clip", g("add", layer.ages(), farthest), min=0, max=last)
    bias = g("gather", g.input([shape.heads, last + 1]), index, axis=1)

    def score_mod(table: Any) -> Callable[..., Any]:
        return lambda score, _b, head, query, key: (
            score + table[head, (query - key + first).clamp(0, last)]
        )

    return Spelled(layer.request(g("add", layer.scores, bias)), score_mod)


def dense_bias(shape: Shape) -> Spelled:
    layer = Layer(shape)
    bias = layer.g.input([shape.heads, shape.queries, shape.keys])

    def score_mod(bias: Any) -> Callable[..., Any]:
        return lambda score, _b, head, query, key: score + bias[head, query, key]

    return Spelled(layer.request(layer.g("add", layer.scores, bias)), score_mod, attributes={})


VARIANTS: dict[str, Callable[[Shape], Spelled]] = {
    "plain": plain,
    "causal": causal,
    "sliding window": sliding_window,
    "soft cap": soft_cap,
    "alibi": alibi,
    "relative table": relative_table,
    "dense bias": dense_bias,
}
