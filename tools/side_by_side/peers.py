"""A Kiln request as a call of PyTorch, torch.compile, CuPy or JAX."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import torch

from problems import Request, steps_of
from torch_operators import Operators, peers_of

Call = Callable[[], Any]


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


def random_inputs(request: Request) -> list[Any]:
    return [random_tensor(spec) for spec in steps_of(request)[0].values()]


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


def backward_call(forward: Callable[..., Any], g: Any, inputs: list[Any]) -> Call:
    """Autograd's backward pass alone, with whatever the forward pass saved for it."""
    # Copies, since batch_norm changes its statistics, and another peer's pass has saved them.
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    y = forward(*leaves)
    # Autograd has none for batch_norm's running statistics.
    wanted = [x for x in leaves[:3] if x.requires_grad]
    incoming = g.view(y.shape)

    def backward() -> Any:
        gradients = torch.autograd.grad(y, wanted, incoming, retain_graph=True)
        # Where it hands back g itself, or one tensor twice, Kiln writes a copy.
        taken = [g.data_ptr(), *(x.data_ptr() for x in gradients)]
        return tuple(
            x.clone(memory_format=torch.contiguous_format)
            if x.data_ptr() in taken[: place + 1]
            else x.contiguous()
            for place, x in enumerate(gradients)
        )

    return backward


def torch_call(request: Request, tensors: list[Any], compiled: bool = False) -> Call:
    op, attrs = request.get("op", ""), request.get("attrs", {})
    torch.backends.cuda.matmul.allow_tf32 = attrs.get("tf32", False)
    is_gradient = op.endswith("_backward")
    if is_gradient:
        request = request | {
            "op": op.removesuffix("_backward"),
            "inputs": request["inputs"][1:],
            "attrs": {key: value for key, value in attrs.items() if key != "from_output"},
        }
    operators = peers_of(step["op"] for step in steps_of(request)[1])
    function = as_function(request, operators, (lambda y: y) if is_gradient else materialised)
    if compiled:
        from torch._functorch import config

        config.donated_buffer = False  # Or a backward pass could run only once.
        function = torch.compile(function, dynamic=False)
    if is_gradient:
        return backward_call(function, tensors[0], tensors[1:])
    return lambda: function(*tensors)


def call_for(peer: str, request: Request, tensors: list[Any]) -> Call | None:
    """None if the peer is not installed, or lacks an operator, a dtype or the alignment. A result
    that is a view is materialised, as Kiln's is."""
    if peer in ("eager", "compile"):
        return torch_call(request, tensors, compiled=peer == "compile")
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
