"""What an expert would call instead of the plain operator, where that is faster."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as functional

from peers import Call, torch_call
from problems import Request, steps_of

Recipe = Callable[[Request, list[Any]], Call | None]

#: Those for which PyTorch has other kernels when it must be deterministic, as Kiln always is.
REORDERED = ("cumsum", "gather_backward", "sparse_to_dense")


def deterministic(request: Request, tensors: list[Any]) -> Call | None:
    if request.get("op") not in REORDERED:
        return None
    eager = torch_call(request, tensors)

    def call() -> Any:
        torch.use_deterministic_algorithms(True, warn_only=True)
        result = eager()
        torch.use_deterministic_algorithms(False)
        return result

    return call


def epilogue(request: Request, tensors: list[Any]) -> Call | None:
    """cuBLASLt's GELU is the tanh form."""
    steps = [(step["op"], step.get("attrs") or {}) for step in steps_of(request)[1]]
    if steps != [
        ("matmul", {"transpose_b": True}),
        ("add", {}),
        ("gelu", {"approximate": "tanh"}),
    ]:
        return None
    x, weight, bias = tensors
    return lambda: torch._addmm_activation(bias, x, weight.T, use_gelu=True)


def padded_to(multiple: int) -> Recipe:
    """cuBLAS's fast kernels need aligned rows. The padding is timed; the result stays a view."""

    def product(a: Any, b: Any) -> Any:
        a, b = (
            functional.pad(x, [0, -x.shape[1] % multiple, 0, -len(x) % multiple]) for x in (a, b)
        )
        return a @ b.T

    def recipe(request: Request, tensors: list[Any]) -> Call | None:
        is_product = request.get("op") == "matmul" and request["attrs"] == {"transpose_b": True}
        if not is_product or tensors[0].shape[-1] % 8 == 0:
            return None
        a, b = tensors
        compiled = torch.compile(product, dynamic=False)
        return lambda: compiled(a, b)[: len(a), : len(b)]

    return recipe


def channels_last(request: Request, tensors: list[Any]) -> Call | None:
    """As in a model that keeps that layout throughout, so no change of layout is timed."""
    if request.get("op") != "conv" or request["attrs"].get("layout", "nchw") != "nchw":
        return None
    turned = request | {"attrs": request["attrs"] | {"layout": "nhwc"}}
    call = torch_call(turned, [x.movedim(1, -1).contiguous() for x in tensors])
    return lambda: call().movedim(-1, 1)


@functools.cache
def cub_library() -> ctypes.CDLL:
    from torch.utils.cpp_extension import load

    source = Path(__file__).with_name("sort_keys.cu")
    return ctypes.CDLL(load("sort_keys", [str(source)], is_python_module=False))


def keys_only(request: Request, tensors: list[Any]) -> Call | None:
    """PyTorch's sort always moves the indices too."""
    if request.get("op") != "sort" or not tensors[0].is_cuda:
        return None
    (keys,) = tensors
    sort = getattr(cub_library(), f"sort_{str(keys.dtype).removeprefix('torch.')}")
    starts = torch.arange(0, keys.numel() + 1, keys.shape[-1], dtype=torch.int32)
    result, room = torch.empty_like(keys), ctypes.c_size_t()

    def call_with(workspace: Any) -> Any:
        addresses = (ctypes.c_void_p(x.data_ptr()) for x in (workspace, keys, result, starts))
        if sort(ctypes.byref(room), *addresses, keys.numel(), len(starts) - 1) != 0:
            raise RuntimeError("CUB's sort failed")
        return result

    call_with(torch.empty(0))  # With no workspace, it says how much it needs.
    return functools.partial(call_with, torch.empty(room.value, dtype=torch.uint8))


RECIPES: dict[str, Recipe] = {
    "deterministic": deterministic,
    "epilogue": epilogue,
    "padded_8": padded_to(8),
    "padded_64": padded_to(64),
    "channels_last": channels_last,
    "cub": keys_only,
}
