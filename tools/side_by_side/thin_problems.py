"""Layers with little arithmetic for each byte, from the configurations of public models."""

from typing import Any

from problems import Request, call, step, tensor
from resampling_problems import in_layout

F16, BF16, F32 = "float16", "bfloat16", "float32"


def graph(name: str, inputs: dict[str, Request], *steps: tuple[Any, ...]) -> Request:
    """A step is its outputs, its operator, its inputs and any attributes."""
    ops = [step(op, reads, writes, **dict(*attrs)) for writes, op, reads, *attrs in steps]
    return {"id": name, "inputs": inputs, "ops": ops}


def grouped(
    model: str,
    shape: list[int],
    width: int,
    kernel: int = 3,
    strides: int = 1,
    layout: str = "nhwc",
    dtype: str = F16,
    filters: int = 0,
) -> list[Request]:
    """A convolution with `width` channels in a group, and its gradients. The shape is nchw."""
    batch, channels, *sides = shape
    filters, pads = filters or channels, kernel // 2
    x = tensor(dtype, in_layout(layout, *shape))
    weight = tensor(dtype, in_layout(layout, filters, width, *[kernel] * len(sides)))
    windows = [(side + 2 * pads - kernel) // strides + 1 for side in sides]
    g = tensor(dtype, in_layout(layout, batch, filters, *windows))
    attrs = {"strides": strides, "pads": pads, "groups": channels // width, "layout": layout}
    name = f"{model} {layout} {dtype} {shape} by {width}, {kernel} taps, stride {strides}"
    return [
        call("conv", x, weight, **attrs) | {"id": f"conv {name}"},
        call("conv_backward", g, x, weight, **attrs) | {"id": f"conv_backward {name}"},
    ]


def convolutions() -> list[Request]:
    return [
        *grouped("ResNeXt 32x4d", [64, 128, 56, 56], 4),
        *grouped("ResNeXt 32x4d", [64, 256, 56, 56], 8, strides=2),
        *grouped("ResNeXt 32x4d", [64, 512, 14, 14], 16),
        *grouped("ResNeXt 32x4d", [64, 1024, 14, 14], 32, strides=2),
        *grouped("ResNeXt 32x4d", [64, 1024, 7, 7], 32),
        *grouped("ResNeXt 32x4d", [32, 128, 56, 56], 4, dtype=F32),
        *grouped("ResNeXt 32x4d", [32, 256, 28, 28], 8, dtype=F32),
        *grouped("ResNeXt 32x4d", [1, 256, 28, 28], 8),
        *grouped("ResNeXt 32x4d", [32, 256, 28, 28], 8, layout="nchw"),
        *grouped("ResNeXt 32x8d", [32, 1024, 14, 14], 32, dtype=BF16),
        *grouped("ResNeXt 32x8d", [32, 1024, 28, 28], 32, strides=2, dtype=BF16),
        *grouped("RegNetY-400MF", [128, 104, 28, 28], 8),
        *grouped("RegNetX-1.6GF", [64, 408, 14, 14], 24),
        *grouped("RegNetX-4GF", [64, 240, 28, 28], 40, dtype=BF16),
        *grouped("RegNetY-8GF", [32, 448, 28, 28], 56, dtype=BF16),
        *grouped("ShuffleNet", [128, 240, 28, 28], 80, kernel=1, filters=60),
        *grouped("ShuffleNetV2", [128, 116, 14, 14], 1),
        *grouped("MobileNetV2", [64, 144, 56, 56], 1),
        *grouped("MobileNetV2", [64, 96, 112, 112], 1, strides=2),
        *grouped("MobileNetV2", [64, 960, 7, 7], 1),
        *grouped("MobileNetV2", [1, 192, 28, 28], 1),
        *grouped("MobileNetV2", [64, 192, 28, 28], 1, layout="nchw"),
        *grouped("MobileNetV2", [32, 144, 56, 56], 1, dtype=F32),
        *grouped("MobileNetV2", [32, 144, 56, 56], 1, layout="nchw", dtype=F32),
        *grouped("Xception", [16, 728, 19, 19], 1),
        *grouped("EfficientNet-B0", [64, 672, 14, 14], 1, kernel=5),
        *grouped("EfficientNet-B0", [64, 144, 56, 56], 1, kernel=5, strides=2),
        *grouped("EfficientNet-B4", [16, 336, 48, 48], 1, kernel=5, layout="nchw"),
        *grouped("ConvNeXt-T", [64, 96, 56, 56], 1, kernel=7, dtype=BF16),
        *grouped("ConvNeXt-B", [32, 512, 14, 14], 1, kernel=7, dtype=BF16),
        *grouped("ConvNeXt-T", [32, 192, 28, 28], 1, kernel=7, layout="nchw", dtype=BF16),
        *grouped("Conformer", [32, 512, 500], 1, kernel=31, dtype=BF16),
        *grouped("Conformer", [32, 512, 500], 1, kernel=31, layout="nchw", dtype=BF16),
        *grouped("Mamba", [4, 4096, 2048], 1, kernel=4, dtype=BF16),
        *grouped("Mamba", [4, 4096, 2048], 1, kernel=4, layout="nchw", dtype=BF16),
    ]


def tiny_products(dtype: str, side: int, transpose_b: bool = False) -> Request:
    x = tensor(dtype, [2**24 // side**2, side, side])
    name = f"matmul {dtype} {x['shape']}{' transposed' * transpose_b}"
    return call("matmul", x, x, transpose_b=transpose_b) | {"id": name}


def distances(dtype: str, points: int, centres: int, features: int) -> Request:
    return graph(
        f"distances {dtype} {points} x {centres} x {features}",
        {"a": tensor(dtype, [points, 1, features]), "b": tensor(dtype, [1, centres, features])},
        ("d", "subtract", "a b"),
        ("s", "multiply", "d d"),
        ("y", "sum", "s", {"axes": [2]}),
    )


def upsampled(layout: str, batch: int, channels: int, skipped: int, side: int) -> Request:
    low = tensor(F16, in_layout(layout, batch, channels, side, side))
    skip = tensor(F16, in_layout(layout, batch, skipped, 2 * side, 2 * side))
    return graph(
        f"upsample+concat {layout} {low['shape']} {skip['shape']}",
        {"low": low, "skip": skip},
        ("up", "resize", "low", {"sizes": [2 * side] * 2, "mode": "nearest", "layout": layout}),
        ("y", "concat", "up skip", {"axis": 1 if layout == "nchw" else 3}),
    )


def rotary(shape: list[int], angles: list[int]) -> list[Request]:
    """In both of the usual spellings. `angles` is the shape of a table, less its last axis."""
    x, last = tensor(BF16, shape), {"axis": 3}
    halves = ("x1 x2", "split", "x", last | {"parts": 2})
    half, whole = (tensor(BF16, [*angles, shape[-1] // parts]) for parts in (2, 1))
    return [
        graph(
            f"rotary by halves {shape}",
            {"x": x, "cos": half, "sin": half},
            halves,
            ("c1", "multiply", "x1 cos"),
            ("s2", "multiply", "x2 sin"),
            ("c2", "multiply", "x2 cos"),
            ("s1", "multiply", "x1 sin"),
            ("y1", "subtract", "c1 s2"),
            ("y2", "add", "c2 s1"),
            ("y", "concat", "y1 y2", last),
        ),
        graph(
            f"rotary by rotate_half {shape}",
            {"x": x, "cos": whole, "sin": whole},
            halves,
            ("n", "negative", "x2"),
            ("r", "concat", "n x1", last),
            ("c", "multiply", "x cos"),
            ("s", "multiply", "r sin"),
            ("y", "add", "c s"),
        ),
    ]


def long_norm(norm: str, activation: str, dtype: str, rows: int, length: int) -> Request:
    return graph(
        f"{norm}+{activation} {dtype} {[rows, length]}",
        {"x": tensor(dtype, [rows, length]), "weight": tensor(dtype, [length])},
        ("n", norm, "x weight", {"axis": 1} if norm == "layer_norm" else {}),
        ("y", activation, "n"),
    )


def thin_problems() -> list[Request]:
    return [
        *convolutions(),
        *(tiny_products(F16, side) for side in (3, 4, 7, 8, 12, 16, 25, 32)),
        *(tiny_products(F32, side) for side in (3, 4, 8, 16, 21, 32)),
        tiny_products(BF16, 8, transpose_b=True),
        tiny_products(BF16, 32, transpose_b=True),
        distances(F32, 4096, 4096, 3),
        distances(F32, 16384, 1000, 8),
        distances(F32, 4096, 2048, 16),
        distances(F16, 4096, 4096, 32),
        distances(F32, 2048, 2048, 64),
        distances(F32, 100000, 20, 30),
        upsampled("nchw", 16, 512, 512, 20),
        upsampled("nchw", 8, 128, 64, 128),
        upsampled("nhwc", 16, 256, 256, 40),
        upsampled("nhwc", 8, 640, 320, 32),
        *rotary([4, 32, 2048, 128], [2048]),
        *rotary([8, 1024, 16, 64], [1024, 1]),
        long_norm("layer_norm", "silu", F16, 256, 163840),
        long_norm("layer_norm", "silu", F16, 128, 1048576),
        long_norm("layer_norm", "gelu", F32, 512, 65536),
        long_norm("layer_norm", "gelu", F32, 32, 802816),
        long_norm("rms_norm", "silu", BF16, 64, 262144),
    ]
