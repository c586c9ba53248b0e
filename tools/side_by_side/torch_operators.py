"""PyTorch's operators under Kiln's names, with Kiln's attributes."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torch.nn.functional as functional

from torch_contractions import CONTRACTIONS

Operators = dict[str, Callable[..., Any]]

#: PyTorch returns a view. Kiln copies, which `copy` times already.
ONLY_VIEWS = ("reshape", "squeeze")


def over_axes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axes: function(x, axes)


def along_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis: function(x, axis)


def pooling(function: Callable[..., Any], **fixed: Any) -> Callable[..., Any]:
    return lambda x, kernel, strides, pads: function(x, kernel, strides, pads, **fixed)


def filled(fill: Callable[..., Any]) -> Callable[..., Any]:
    return lambda shape, dtype, **attrs: fill(
        torch.empty(shape, dtype=getattr(torch, dtype)), **attrs
    )


def arange(stop: int, dtype: str) -> Any:
    # Under torch.compile, it does not take the default device by itself.
    return torch.arange(stop, dtype=getattr(torch, dtype), device=torch.empty(0).device)


class Extreme(torch.autograd.Function):  # type: ignore[misc]
    """Of several inputs. Each one that ties gets the whole gradient, as in Kiln."""

    @staticmethod
    def forward(context: Any, choose: Callable[..., Any], *xs: Any) -> Any:
        y = functools.reduce(choose, xs)
        context.save_for_backward(y, *xs)
        return y

    @staticmethod
    def backward(context: Any, g: Any) -> Any:
        y, *xs = context.saved_tensors
        return None, *(g * (x == y) for x in xs)


def xavier(x: Any) -> Any:
    bound = (3 * len(x) / x.numel()) ** 0.5
    return x.uniform_(-bound, bound)


def batch_norm(
    x: Any, scale: Any, bias: Any, mean: Any, variance: Any, training: bool, layout: str
) -> Any:
    first = x if layout == "nchw" else x.movedim(-1, 1)
    y = functional.batch_norm(first, mean.detach(), variance.detach(), scale, bias, training)
    return y if layout == "nchw" else y.movedim(1, -1)


def group_norm(x: Any, *affine: Any, groups: int, layout: str) -> Any:
    y = functional.group_norm(x if layout == "nchw" else x.movedim(-1, 1), groups, *affine)
    return y if layout == "nchw" else y.movedim(1, -1)


def col2im(columns: Any, kernel: int, strides: int, pads: int, shape: list[int]) -> Any:
    return functional.fold(columns, shape, kernel, 1, pads, strides)


def pad(x: Any, pads: list[int], mode: str = "constant", value: float = 0) -> Any:
    """PyTorch lists the axes from the last. It reflects and repeats only the last few, so an image
    with its channels last goes as a view that has them second."""
    ends = [(pads[axis], pads[x.ndim + axis]) for axis in range(x.ndim)]
    if mode == "constant":
        return functional.pad(x, [n for pair in ends[::-1] for n in pair], value=value)
    name = "replicate" if mode == "edge" else mode
    if ends[1] == (0, 0):
        return functional.pad(x, [n for pair in ends[:1:-1] for n in pair], name)
    spatial = [n for pair in ends[-2:0:-1] for n in pair]
    return functional.pad(x.movedim(-1, 1), spatial, name).movedim(1, -1)


def resize(
    x: Any,
    sizes: list[int],
    mode: str = "nearest",
    align_corners: bool = False,
    layout: str = "nchw",
) -> Any:
    name = mode if mode == "nearest" else ["", "bi", "tri"][x.ndim - 3] + mode
    first = x if layout == "nchw" else x.movedim(-1, 1)
    y = functional.interpolate(first, sizes, mode=name, align_corners=align_corners or None)
    return y if layout == "nchw" else y.movedim(1, -1)


def update_slice(x: Any, update: Any, start: Any, axis: int) -> Any:
    return x.index_copy(axis, start + torch.arange(update.shape[axis], device=x.device), update)


def nms(boxes: Any, scores: Any, threshold: float, size: int) -> Any:
    import torchvision

    return torchvision.ops.nms(boxes, scores, threshold)


#: Those for which the name is not enough.
ADAPTED: Operators = {
    **{name: getattr(functional, name) for name in ("selu", "threshold")},
    **{
        f"hard_{name}": getattr(functional, f"hard{name}")
        for name in ("sigmoid", "swish", "tanh", "shrink")
    },
    "soft_shrink": functional.softshrink,
    "log_sigmoid": functional.logsigmoid,
    "relu_n": functional.relu6,
    "prelu": lambda x, slope: functional.prelu(x, slope.flatten()),
    "equal": torch.eq,
    "trunc_divide": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "cube": lambda x: x**3,
    "cast": lambda x, dtype: x.to(getattr(torch, dtype)),
    "scale": lambda x, scale: x * scale,
    "replace_nan": lambda x: x.nan_to_num(0, torch.inf, -torch.inf),
    "add_n": lambda *xs: functools.reduce(torch.add, xs),
    "mean_n": lambda *xs: functools.reduce(torch.add, xs) / len(xs),
    "maximum_n": lambda *xs: Extreme.apply(torch.maximum, *xs),
    "minimum_n": lambda *xs: Extreme.apply(torch.minimum, *xs),
    "copy": torch.clone,
    "broadcast_to": lambda x, shape: x.expand(shape),
    "transpose": over_axes(torch.permute),
    "slice": lambda x, starts, ends: x[tuple(map(slice, starts, ends))],
    "reverse": over_axes(torch.flip),
    "split": lambda x, axis, parts: x.chunk(parts, axis),
    "concat": lambda *xs, axis: torch.cat(xs, axis),
    "stack": lambda *xs, axis: torch.stack(xs, axis),
    "gather": lambda x, indices, axis: x.index_select(axis, indices),
    "take_along_axis": lambda x, indices, axis: x.gather(axis, indices),
    "scatter": lambda x, indices, updates, axis: x.scatter(axis, indices, updates),
    "scatter_add": lambda x, indices, updates, axis: x.scatter_add(axis, indices, updates),
    "update_slice": update_slice,
    "pad": pad,
    "resize": resize,
    "unpack_int4": lambda x: torch.stack([x << 4, x], -1).flatten(-2).view(torch.int8) >> 4,
    "one_hot": lambda indices, depth, dtype: functional.one_hot(indices, depth),
    "sparse_to_dense": lambda indices, values, rows: values.new_zeros(
        rows, *values.shape[1:]
    ).index_add_(0, indices, values),
    "full": filled(lambda x, value: x.fill_(value)),
    "diagonal_fill": filled(lambda x, value: x.zero_().fill_diagonal_(value, wrap=True)),
    "arange": arange,
    "random_uniform": filled(torch.Tensor.uniform_),
    "random_normal": filled(torch.Tensor.normal_),
    "random_int": filled(lambda x, max: x.random_(max + 1)),
    "random_xavier": filled(xavier),
    "random_msra": filled(lambda x: x.normal_(0, (2 * x.shape[1] / x.numel()) ** 0.5)),
    **{name: over_axes(getattr(torch, name)) for name in ("sum", "mean", "any", "all")},
    "prod": lambda x, axes: x.prod(*axes),
    "max": over_axes(torch.amax),
    "min": over_axes(torch.amin),
    "variance": lambda x, axes: x.var(axes, correction=0),
    **{
        name: along_axis(getattr(torch, name))
        for name in ("argmax", "argmin", "cumsum", "softmax", "log_softmax")
    },
    "layer_norm": lambda x, *affine, axis: functional.layer_norm(x, x.shape[axis:], *affine),
    "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-6),
    "lp_norm": lambda x, p: torch.linalg.vector_norm(x, p),
    "cosine_embedding_loss": functional.cosine_embedding_loss,
    "max_pool": pooling(functional.max_pool2d),
    "avg_pool": pooling(functional.avg_pool2d, count_include_pad=False),
    "im2col": lambda x, kernel, strides, pads: functional.unfold(x, kernel, 1, pads, strides),
    "col2im": col2im,
    "batch_norm": batch_norm,
    "group_norm": group_norm,
    "logsumexp": over_axes(torch.logsumexp),
    "cross_entropy": lambda x, labels: functional.cross_entropy(x, labels, reduction="none"),
    "top_k": lambda x, k, axis=-1: tuple(x.topk(k, axis)),
    "dropout": functional.dropout,
    "sort": lambda x: x.sort(stable=True).values,
    "argsort": lambda x: x.argsort(stable=True),
    "unique_consecutive": lambda x, size: x.unique_consecutive(),
    "run_length_encode": lambda x, size: x.unique_consecutive(return_counts=True),
    "nms": nms,
    "attention": functools.partial(functional.scaled_dot_product_attention, enable_gqa=True),
    **CONTRACTIONS,
}


def peer_of(name: str) -> Callable[..., Any] | None:
    """An adapted function, or else the one of the same name in torch or torch.nn.functional."""
    if name in ONLY_VIEWS:
        return None
    return ADAPTED.get(name) or getattr(torch, name, None) or getattr(functional, name, None)


def peers_of(names: Iterable[str]) -> Operators:
    return {name: peer for name in names if (peer := peer_of(name))}
