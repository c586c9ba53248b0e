"""Problems for pad and resize, at the sizes of image networks, and the bytes that they need."""

import math
from typing import Any

import torch

import peers
from problems import ITEM_SIZES, Request, call, tensor

#: The least that a GPU's memory moves at once.
SECTOR_BYTES = 32


def in_layout(layout: str, batch: Any, channels: Any, *spatial: Any) -> list[Any]:
    return [batch, channels, *spatial] if layout == "nchw" else [batch, *spatial, channels]


def named(request: Request, layout: str, change: str) -> Request:
    x, mode = request["inputs"][0], request["attrs"]["mode"]
    return request | {"id": f"{request['op']} {mode} {layout} {x['dtype']} {x['shape']} {change}"}


def pad(mode: str, layout: str, dtype: str, shape: list[int], by: int) -> Request:
    ends = in_layout(layout, 0, 0, *[by] * (len(shape) - 2))
    x = tensor(dtype, in_layout(layout, *shape))
    return named(call("pad", x, pads=ends * 2, mode=mode), layout, f"by {by}")


def resize(
    mode: str, layout: str, dtype: str, shape: list[int], *sizes: int, corners: bool = False
) -> Request:
    x = tensor(dtype, in_layout(layout, *shape))
    request = call("resize", x, sizes=list(sizes), mode=mode, align_corners=corners, layout=layout)
    return named(request, layout, f"to {list(sizes)}{' by corners' * corners}")


def result_shape(request: Request) -> list[int]:
    shape, attrs = request["inputs"][0]["shape"], request["attrs"]
    if request["op"] == "pad":
        return [n + sum(attrs["pads"][axis :: len(shape)]) for axis, n in enumerate(shape)]
    channels = shape[1 if attrs["layout"] == "nchw" else -1]
    return in_layout(attrs["layout"], shape[0], channels, *attrs["sizes"])


def gradient(forward: Request) -> Request:
    (x,), op = forward["inputs"], forward["op"]
    return forward | {
        "op": f"{op}_backward",
        "inputs": [tensor(x["dtype"], result_shape(forward)), x],
        "id": forward["id"].replace(op, f"{op}_backward", 1),
    }


def resampling_problems() -> list[Request]:
    """Each shape is given with its channels second."""
    f16, bf16, f32 = "float16", "bfloat16", "float32"
    features, pictures = [16, 128, 128, 128], [16, 3, 1080, 1920]
    reflected = pad("reflect", "nchw", f16, [32, 64, 128, 128], 1)
    doubled = [resize("linear", layout, bf16, features, 256, 256) for layout in ("nchw", "nhwc")]
    return [
        reflected,
        pad("constant", "nchw", bf16, [64, 256, 56, 56], 1),
        pad("edge", "nchw", f16, [64, 3, 513, 769], 3),
        pad("reflect", "nchw", f32, [64, 3, 511, 511], 4),
        pad("constant", "nchw", f32, [64, 256, 57, 57], 2),
        pad("edge", "nchw", bf16, [2, 128, 17, 96, 96], 1),
        pad("reflect", "nhwc", bf16, [32, 64, 127, 127], 1),
        pad("constant", "nhwc", f16, [256, 3, 224, 224], 3),
        pad("edge", "nhwc", f32, [32, 96, 111, 111], 2),
        resize("nearest", "nchw", f16, features, 256, 256),
        resize("nearest", "nchw", bf16, [32, 256, 50, 68], 100, 135),
        resize("nearest", "nchw", f32, pictures, 540, 960),
        resize("nearest", "nhwc", bf16, [32, 256, 64, 64], 128, 128),
        resize("nearest", "nhwc", f32, [32, 64, 201, 201], 129, 129),
        *doubled,
        resize("linear", "nchw", f32, [32, 21, 65, 65], 513, 513, corners=True),
        resize("linear", "nchw", f16, [16, 256, 65, 65], 129, 129, corners=True),
        resize("linear", "nchw", f16, pictures, 720, 1280),
        resize("linear", "nchw", bf16, [16, 64, 256, 256], 128, 128),
        resize("linear", "nhwc", f32, pictures, 601, 1067),
        resize("linear", "nhwc", f16, [32, 64, 201, 201], 129, 129),
        resize("linear", "nchw", bf16, [64, 256, 2000], 5000),
        resize("linear", "nchw", f16, [2, 32, 64, 64, 64], 128, 128, 128),
        resize("cubic", "nchw", f16, features, 256, 256),
        resize("cubic", "nchw", f32, [32, 3, 360, 640], 721, 1283),
        resize("cubic", "nchw", bf16, [256, 3, 224, 224], 384, 384),
        resize("cubic", "nchw", f32, pictures, 448, 448),
        resize("cubic", "nhwc", bf16, [16, 768, 24, 24], 73, 73),
        resize("cubic", "nhwc", f16, pictures, 720, 1280),
        *map(gradient, [reflected, *doubled]),
        gradient(resize("cubic", "nchw", f32, [32, 3, 360, 640], 721, 1283)),
    ]


def skipped_bytes(request: Request) -> int:
    """Of the sectors that a resize has no tap in, which the floor must not count."""
    if request.get("op") != "resize":
        return 0
    (spec,) = request["inputs"]
    x, g = torch.zeros(spec["shape"]), torch.full(result_shape(request), math.nan)
    (reached,) = peers.torch_call(request | {"op": "resize_backward", "inputs": [g, x]}, [g, x])()
    per_sector = SECTOR_BYTES // ITEM_SIZES[spec["dtype"]]
    sectors = reached.isnan().flatten().unfold(0, per_sector, per_sector)
    return SECTOR_BYTES * int((~sectors.any(1)).sum())
