"""Operators that Kiln takes in one piece, gradient and all.

PyTorch takes these apart before any decomposition can see them, and differently for each device.
So while it traces, its own rule for each gives way to the one here. A rule that returns None
declines.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true
from torch.nn.attention import SDPBackend, sdpa_kernel

from kiln._torch.calls import Call, Differentiable
from kiln._torch.results import Result

aten = torch.ops.aten

LARGEST_HEAD = 256


def differentiable(op: str, inputs: Sequence[Any], result: Result, **attributes: Any) -> Any:
    tensors = [each for each in inputs if each is not None]
    given = {name: value for name, value in attributes.items() if value is not None}
    return Differentiable.apply(Call(op, tensors, given, [result]), *tensors)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
    grouped: bool,
) -> Tensor | None:
    small = all(guard_or_false(x.shape[-1] <= LARGEST_HEAD) for x in (q, v))
    alike = q.dtype == k.dtype == v.dtype and 2 <= q.ndim == k.ndim == v.ndim
    if dropout or not small or not alike or q.shape[:-3] != k.shape[:-3]:
        return None
    if k.shape[:-1] != v.shape[:-1] or not (grouped or q.shape[:-2] == k.shape[:-2]):
        return None
    if causal and not statically_known_true(q.shape[-2] == k.shape[-2]):
        # PyTorch lines up the first query with the first key, and Kiln the last with the last.
        band = q.new_ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril()
        mask, causal = band, False

    batch = q.shape[:-3]

    def with_four_axes(x: Tensor) -> Tensor:
        if len(batch) > 1 and x.ndim > 3:
            return x.expand(*batch, *x.shape[-3:]).flatten(0, -4)
        return x[(None,) * (4 - x.ndim)] if x.ndim < 4 else x

    inputs: list[Any] = [x if x is None else with_four_axes(x) for x in (q, k, v, mask)]
    result = Result.like(inputs[0], [*inputs[0].shape[:3], v.shape[-1]])
    y = differentiable("attention", inputs, result, causal=causal, scale=scale)
    return y if q.ndim == 4 else y.reshape(*q.shape[:-1], v.shape[-1])


def row_major(x: Tensor) -> Result:
    return Result.like(x)._replace(order=list(range(x.ndim)))


def as_image(x: Tensor, shape: Sequence[Any] | None = None) -> Result:
    """With the channels last if they are last in x, and else row-major."""
    axes = list(range(x.ndim))
    is_plain = suggest_memory_format(x) == torch.contiguous_format
    return Result.like(x, shape)._replace(order=axes if is_plain else [0, *axes[2:], 1])


def affine(x: Tensor, shape: Sequence[Any], weight: Any, bias: Any) -> list[Any]:
    """Kiln takes no bias without a weight."""
    return [x, x.new_ones(shape) if weight is None and bias is not None else weight, bias]


def layer_norm(x: Tensor, shape: Sequence[int], weight: Any, bias: Any, eps: float, *_: Any) -> Any:
    inputs = affine(x, shape, weight, bias)
    if any(each is not None and each.dtype != x.dtype for each in inputs):
        return None
    return differentiable("layer_norm", inputs, row_major(x), axis=-len(shape), eps=eps)


def rms_norm(x: Tensor, shape: Sequence[int], weight: Any, eps: float | None) -> Any:
    if weight is not None and weight.dtype != x.dtype:
        return None
    eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    return differentiable("rms_norm", [x, weight], row_major(x), axis=-len(shape), eps=eps)


def group_norm(x: Tensor, groups: int, weight: Any, bias: Any, eps: float, *_: Any) -> Any:
    inputs = affine(x, x.shape[1:2], weight, bias)
    return differentiable("group_norm", inputs, as_image(x), groups=groups, eps=eps)


def batch_norm(
    x: Tensor,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    _momentum: float,
    eps: float,
    *_: Any,
) -> Any:
    # In training, PyTorch's gradient reuses the batch's statistics, and Kiln's finds them again.
    if x.ndim < 2 or training:
        return None
    wide = torch.promote_types(x.dtype, torch.float32)
    weight = x.new_ones(x.shape[1], dtype=wide) if weight is None else weight
    bias = x.new_zeros(x.shape[1], dtype=wide) if bias is None else bias
    return differentiable("batch_norm", [x, weight, bias, mean, variance], as_image(x), eps=eps)


def cross_entropy(
    logits: Tensor, labels: Tensor, weight: Any, reduction: int, ignored: int, smoothing: float
) -> Any:
    if weight is not None or smoothing or labels.is_floating_point() or logits.ndim != 2:
        return None
    wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
    result = Result.like(wide[:, 0])
    losses = differentiable("cross_entropy", [wide, labels], result, ignore_index=ignored)
    total = [losses, losses.sum() / (labels != ignored).sum(), losses.sum()][reduction]
    is_autocast = torch.is_autocast_enabled(logits.device.type)
    return total if is_autocast else total.to(logits.dtype)


def resize(mode: str) -> Callable[..., Any]:
    def rule(x: Tensor, sizes: Any, *rest: Any) -> Any:
        *align, factors = rest
        if sizes is None:
            # PyTorch places the samples by the factor, and Kiln by the ratio of the sizes.
            if any(factor != math.floor(factor) for factor in factors):
                return None
            sizes = [n * int(factor) for n, factor in zip(x.shape[2:], factors, strict=True)]
        result = as_image(x, [*x.shape[:2], *sizes])
        return differentiable(
            "resize", [x], result, sizes=sizes, mode=mode, align_corners=any(align)
        )

    return rule


RULES: dict[Any, Callable[..., Any]] = {
    aten.scaled_dot_product_attention.default: attention,
    aten.layer_norm.default: layer_norm,
    aten.rms_norm.default: rms_norm,
    aten.group_norm.default: group_norm,
    aten.batch_norm.default: batch_norm,
    aten.cross_entropy_loss.default: cross_entropy,
    aten.upsample_nearest1d.vec: resize("nearest"),
    aten.upsample_nearest2d.vec: resize("nearest"),
    aten.upsample_nearest3d.vec: resize("nearest"),
    aten.upsample_linear1d.vec: resize("linear"),
    aten.upsample_bilinear2d.vec: resize("linear"),
    aten.upsample_trilinear3d.vec: resize("linear"),
    aten.upsample_bicubic2d.vec: resize("cubic"),
}


def with_fallback(op: Any, rule: Callable[..., Any]) -> Callable[..., Any]:
    composite = DispatchKey.CompositeImplicitAutograd
    own = op.py_kernels.get(composite, lambda *args, **kw: op._op_dk(composite, *args, **kw))

    def kernel(*args: Any, **keywords: Any) -> Any:
        schema = op._schema.arguments[len(args) :]
        rest = [keywords.get(each.name, each.default_value) for each in schema]
        x = args[0]
        takes = x.is_floating_point() and not x.is_nested and (x.is_cpu or x.is_cuda)
        names = (each.name for each in op._schema.arguments)
        eps = dict(zip(names, [*args, *rest], strict=True)).get("eps") or 0
        if takes and eps >= 0 and (result := rule(*args, *rest)) is not None:
            return result
        with sdpa_kernel(SDPBackend.MATH):  # Attention is then spelled out with the table's rows.
            return own(*args, **keywords)

    return kernel


@contextlib.contextmanager
def operators() -> Iterator[None]:
    """The rules apply only to PyTorch's tracing, which alone uses its Python dispatcher."""
    before = {op: dict(op.py_kernels) for op in RULES}
    try:
        for op, rule in RULES.items():
            kernel = with_fallback(op, rule)
            op.py_kernels.pop(DispatchKey.Autograd, None)
            op.py_kernels[DispatchKey.CompositeImplicitAutograd] = kernel
            op._dispatch_cache.clear()
        yield
    finally:
        for op, kernels in before.items():
            op.py_kernels.clear()
            op.py_kernels.update(kernels)
            op._dispatch_cache.clear()
