"""Whether a result that is timed is right. The oracle is PyTorch in float64."""

from collections.abc import Callable
from typing import Any

import torch

from ours import as_tuple
from peers import torch_call
from problems import Request


def agree(found: Any, wanted: Any) -> bool:
    """By the norm, since a peer rounds between its kernels. Infinities and NaNs must match."""
    found, wanted = found.flatten(), wanted.flatten()  # Some, such as im2col, differ in axes.
    if found.shape != wanted.shape:
        return False
    if not found.is_floating_point():
        return bool((found == wanted).all())
    wanted = wanted.to(found.dtype)
    same = (found == wanted) | (found.isnan() & wanted.isnan())
    error = (found.double() - wanted).masked_fill(same, 0).norm()
    size = wanted.nan_to_num(0, 0, 0).double().norm()
    return bool(error <= (2 * torch.finfo(found.dtype).eps + 1e-3) * size)


def drawn_alike(found: Any, wanted: Any) -> bool:
    """For random results: the mean, the deviation and the share of zeros."""
    mine, theirs = (
        torch.stack([*torch.std_mean(x.double()), (x == 0).double().mean() * wanted.double().std()])
        for x in (found, wanted)
    )
    tolerance = (0.01 + 8 / wanted.numel() ** 0.5) * theirs[0]
    return found.shape == wanted.shape and bool(((mine - theirs).abs() <= tolerance).all())


def judge_of_top(x: Any, k: int, axis: int = -1) -> Callable[[Any], bool]:
    """PyTorch's `topk` takes any of equal elements, so a stable sort is the oracle."""
    expected = [each.narrow(axis, 0, k) for each in x.sort(stable=True, dim=axis, descending=True)]
    return lambda results: all(map(torch.equal, results, expected))


def judge_of(request: Request, tensors: list[Any]) -> Callable[[Any], bool]:
    if request.get("op") == "top_k":
        return judge_of_top(tensors[0], **request["attrs"])
    wide = [x.double() if x.is_floating_point() else x for x in tensors]
    expected = as_tuple(torch_call(request, wide)())
    alike = drawn_alike if request.get("op", "").startswith(("random", "dropout")) else agree
    is_padded = "size" in request.get("attrs", {})

    def judge(results: Any) -> bool:
        # Kiln may have more results than PyTorch: a count, or batch_norm's new statistics.
        found = [x if torch.is_tensor(x) else torch.from_dlpack(x) for x in as_tuple(results)]
        return len(found) >= len(expected) and all(
            alike(x[: len(wanted)] if is_padded else x, wanted)
            for x, wanted in zip(found, expected, strict=False)
        )

    return judge
