"""A Kiln request as a call of PyTorch, torch.compile, CuPy or JAX."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import torch

from problems import Request, steps_of
from torch_operators import TORCH, Operators, gradient_call


def numpy_like(module: Any) -> Operators:
    return {
        **{
            name: getattr(module, name)
            for name in ("add", "abs", "maximum", "multiply", "floor_divide")
        },
        "pow": module.power,
        "transpose": lambda x, axes: x.transpose(axes),
        "reverse": lambda x, axes: module.flip(x, tuple(axes)),
        "split": lambda x, axis, parts: tuple(module.split(x, parts, axis)),
        "concat": lambda *xs, axis: module.concatenate(xs, axis),
        "gather": lambda x, indices, axis: x.take(indices, axis),
        "sum": lambda x, axes: x.sum(tuple(axes)),
        "argmax": lambda x, axis: x.argmax(axis),
    }


def jax_operators(jax: Any) -> Operators:
    def rms_norm(x: Any, weight: Any) -> Any:
        wide = x.astype("float32")
        scale = jax.lax.rsqrt(jax.numpy.square(wide).mean(-1, keepdims=True) + 1e-6)
        return (wide * scale * weight).astype(x.dtype)

    def max_pool(x: Any, kernel: int, strides: int, pads: int) -> Any:
        padding = [(0, 0)] * 2 + [(pads, pads)] * 2
        return jax.lax.reduce_window(
            x, -math.inf, jax.lax.max, (1, 1, kernel, kernel), (1, 1, strides, strides), padding
        )

    return numpy_like(jax.numpy) | {
        "gelu": lambda x: jax.nn.gelu(x, approximate=False),
        "silu": jax.nn.silu,
        "softmax": jax.nn.softmax,
        "rms_norm": rms_norm,
        "max_pool": max_pool,
    }


def random_tensor(spec: Request) -> Any:
    dtype, bounds = getattr(torch, spec["dtype"]), spec.get("random", {})
    if "data" in spec:
        return torch.tensor(spec["data"], dtype=dtype)
    skipped = spec.get("align", 16) % 16 // dtype.itemsize
    flat = torch.empty(skipped + math.prod(spec["shape"]), dtype=dtype)
    if not dtype.is_floating_point:
        flat.random_(bounds.get("low", 0), bounds.get("high", 2 if dtype == torch.bool else 100))
    elif "low" in bounds:
        flat.uniform_(bounds["low"], bounds["high"])
    else:
        flat.normal_()
    return flat[skipped:].view(spec["shape"])


def as_function(
    request: Request, operators: Operators, finish: Callable[[Any], Any]
) -> Callable[..., Any]:
    inputs, steps = steps_of(request)

    def function(*tensors: Any) -> Any:
        values = dict(zip(inputs, tensors))  # noqa: B905 - torch.compile cannot trace `strict`.
        for step in steps:
            result = operators[step["op"]](
                *[values[name] for name in step["inputs"]], **(step.get("attrs") or {})
            )
            values.update(zip(step["outputs"], result if isinstance(result, tuple) else [result]))  # noqa: B905
        return finish(result)

    return function


def materialised(y: Any) -> Any:
    return tuple(map(materialised, y)) if isinstance(y, tuple) else y.contiguous()


def agree(found: Any, wanted: Any) -> bool:
    """By the norm, since a peer rounds between its kernels. Infinities and NaNs must match."""
    if not wanted.is_floating_point():
        return bool(torch.equal(found, wanted))
    same = (found == wanted) | (found.isnan() & wanted.isnan())
    error = (found.double() - wanted).masked_fill(same, 0).norm()
    size = wanted.nan_to_num(0, 0, 0).double().norm()
    return bool(error <= (8 * torch.finfo(wanted.dtype).eps + 1e-3) * size)


def call_for(peer: str, request: Request, tensors: list[Any]) -> Callable[[], Any] | None:
    """None if the peer is not installed, or lacks an operator, a dtype or the alignment. A result
    that is a view is materialised, as Kiln's is."""
    if request.get("op", "").endswith("_backward"):
        op = request["op"].removesuffix("_backward")
        return gradient_call(op, tensors[0], tensors[1:], request["attrs"])
    if peer in ("eager", "compile"):
        function = as_function(request, TORCH, materialised)
        if peer == "compile":
            torch.compiler.reset()
            function = torch.compile(function, dynamic=False)
        return lambda: function(*tensors)
    try:
        module = importlib.import_module(peer)
    except ImportError:
        return None
    operators = jax_operators(module) if peer == "jax" else numpy_like(module)
    if any(step["op"] not in operators for step in steps_of(request)[1]):
        return None
    if peer == "cupy" and all(x.dtype != torch.bfloat16 for x in tensors):
        arrays = [module.from_dlpack(x) for x in tensors]
        return lambda: as_function(request, operators, module.ascontiguousarray)(*arrays)
    if peer == "jax" and all(x.data_ptr() % 16 == 0 for x in tensors):
        arrays = [module.numpy.from_dlpack(x) for x in tensors]
        jitted = module.jit(as_function(request, operators, lambda y: y))
        return lambda: jitted(*arrays).block_until_ready()
    return None
