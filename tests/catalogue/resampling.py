"""Padding and resizing, and their gradients, in NumPy."""

import numpy as np

from catalogue.movement import moved
from catalogue.reductions import accumulated, array_of, real
from harness import dtypes
from harness.cases import Case, Expected, Laid

PAD_MODES = ("constant", "reflect", "edge")
RESIZE_MODES = ("nearest", "linear", "cubic")
F16, BF16, F32, F64 = dtypes.FLOATS


def padded(x, pads, mode, value=0):
    """As in PyTorch, a negative pad cuts the result, so what it cuts may still be reflected."""
    ends = list(zip(pads[: x.ndim], pads[x.ndim :], strict=True))
    more = {"constant_values": value} if mode == "constant" else {}
    whole = np.pad(x, np.maximum(ends, 0), mode, **more) if x.ndim else x
    cuts = zip(ends, whole.shape, strict=True)
    return whole[tuple(slice(max(-start, 0), n + min(end, 0)) for (start, end), n in cuts)]


def pad(operand, pads, mode="constant", value=0):
    result = np.asarray(padded(array_of(operand), pads, mode, value))
    return moved("pad", [operand], result, pads=pads, mode=mode, value=value)


def stencils(inputs, outputs, mode, align_corners):
    """The indices and the weights of each output's taps, by the formulas of PyTorch's manual."""
    place = np.arange(outputs, dtype=np.longdouble)[:, None]
    if mode == "nearest":
        scaled = place.astype(np.float32) * (np.float32(inputs) / np.float32(outputs))
        return np.minimum(scaled.astype(int), inputs - 1), np.ones_like(place)
    if align_corners:
        at = place * (inputs - 1) / max(outputs - 1, 1)
    else:
        at = (place + 0.5) * inputs / outputs - 0.5
    if mode == "linear":
        at = np.maximum(at, 0)
        taps = np.floor(at) + np.arange(2)
        weights = 1 - np.abs(at - taps)
    else:
        taps = np.floor(at) + np.arange(-1, 3)
        d, a = np.abs(at - taps), -0.75
        weights = np.where(
            d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
        )
    return np.clip(taps, 0, inputs - 1).astype(int), weights


def resized_axes(shape, sizes, mode, align_corners, layout):
    for axis, size in enumerate(sizes, 2 if layout == "nchw" else 1):
        if size != shape[axis]:
            kind = mode if shape[axis] > 1 else "nearest"
            yield axis, *stencils(shape[axis], size, kind, align_corners)


def resize(operand, sizes, mode="nearest", align_corners=False, layout="nchw"):
    x = array_of(operand)
    attrs = {"sizes": sizes, "mode": mode, "align_corners": align_corners, "layout": layout}
    axes = list(resized_axes(x.shape, **attrs))
    if mode == "nearest":
        for axis, taps, _ in axes:
            x = x.take(taps[:, 0], axis)
        return moved("resize", [operand], x, **attrs)

    def total(convert):
        y = convert(real(x))
        for axis, taps, weights in axes:
            terms = np.moveaxis(y, axis, -1)[..., taps] * convert(weights.astype(y.dtype))
            y = np.moveaxis(terms.sum(-1), -1, axis)
        return y

    expected = accumulated(total(lambda x: x), dtypes.floating(x.dtype), total(np.abs))
    return Case("resize", [operand], [expected], attrs)


def gradient(rng, forward):
    """Of a pad or a resize: each output gives its g back to its taps."""
    x, attrs = array_of(forward.inputs[0]), forward.attrs
    g = dtypes.random(rng, x.dtype, forward.expected[0].values.shape)

    def total(convert):
        dx = convert(real(g))
        if forward.op == "pad":
            places = padded(np.arange(x.size).reshape(x.shape), attrs["pads"], attrs["mode"], -1)
            sums = np.zeros(x.size + 1, dx.dtype)
            np.add.at(sums, places, dx)
            return sums[:-1].reshape(x.shape)
        for axis, taps, weights in resized_axes(x.shape, **attrs):
            matrix = np.zeros((len(taps), x.shape[axis]), dx.dtype)
            np.add.at(matrix, (np.arange(len(taps))[:, None], taps), convert(weights))
            dx = np.moveaxis(np.moveaxis(dx, axis, -1) @ matrix, -1, axis)
        return dx

    expected = accumulated(total(lambda x: x), x.dtype, total(np.abs))
    return Case(f"{forward.op}_backward", [g, *forward.inputs], [expected], attrs)


def with_gradients(rng, forwards):
    floats = [each for each in forwards if dtypes.is_float(array_of(each.inputs[0]).dtype)]
    return [*forwards, *(gradient(rng, each) for each in floats)]


def cases(dtype):
    rng = np.random.default_rng(0)
    x = dtypes.random(rng, dtype, (2, 3, 5, 6))
    return with_gradients(
        rng,
        [
            pad(x, [0, 1, -1, 2, 1, 0, 3, -2], value=1),
            pad(x, [0, 0, 4, -2, 0, 1, 1, 5], "reflect"),
            pad(x, [1, 0, 7, -6, 0, -1, 0, 9], "edge"),
            resize(x, [7, 4]),
            resize(x, [9, 4], "linear", layout="nhwc"),
            resize(x, [3, 11], "cubic", align_corners=True),
        ],
    )


def random_case(rng, x, laid):
    """A pad of any tensor, or a resize of one that has the rank of an image."""
    if not 3 <= x.ndim <= 5 or rng.random() < 0.35:
        mode = PAD_MODES[rng.integers(3)]
        ends = [
            rng.choice([0, 0, rng.integers(-(n // 2), n if mode == "reflect" else 9)], 2)
            for n in x.shape
        ]
        return pad(laid, np.transpose(ends).ravel().tolist(), mode, int(rng.integers(2)))
    mode, layout = RESIZE_MODES[rng.integers(3)], str(rng.choice(["nchw", "nhwc"]))
    extents = x.shape[2:] if layout == "nchw" else x.shape[1:-1]
    sizes = [
        int(rng.choice([n, 2 * n, 2 * n, 4 * n, (n + 1) // 2, *rng.integers(1, 3 * n + 1, 2)]))
        for n in extents
    ]
    return resize(laid, sizes, mode, mode != "nearest" and bool(rng.random() < 0.3), layout)


def path_cases():
    rng = np.random.default_rng(7)

    def some(dtype, *shape):
        return dtypes.random(rng, dtype, shape)

    def plus(case):
        """The case, added to another tensor in the same kernel."""
        (inner,), other = case.expected, some(F32, *case.expected[0].values.shape)
        total = inner.values + real(other)
        case.expected = [None]
        return Case("add", [(case, 0), other], [Expected(total, F32, 1, inner.atol)])

    def in_long_swaths(case, lines):
        """Those of so small an image would have one line."""
        case.tuning = {"map.lines": str(lines)}
        return [case]

    image, pixels = some(F16, 1, 3, 12, 16), some(BF16, 2, 5, 7, 8)
    return {
        "padding": [
            pad(some(F16, 3, 9, 11), [0, 1, 2, 0, 3, 1], "reflect"),
            pad(some(F16, 3, 300, 3), [1, 2, 0, 0, 1, 0], value=-1.5),
            pad(pixels, [0, 1, 1, 0, 0, 2, 1, 0]),
            pad(Laid(some(F32, 5, 8), {"align": 4}), [2, 0, 1, 0], "edge"),
        ],
        "resizing in swaths": [
            resize(image, [24, 32], "cubic"),
            resize(some(F32, 1, 2, 9, 60), [13, 131], "linear", align_corners=True),
            resize(pixels, [11, 16], "linear", layout="nhwc"),
            resize(some(F16, 2, 3, 7, 50), [15, 101]),
            plus(resize(some(F32, 2, 1, 3, 6, 16), [5, 3, 8], "linear")),
        ],
        "resizing in long swaths": in_long_swaths(
            resize(some(F16, 1, 2, 45, 20), [71, 48], "cubic"), 16
        ),
        "resizing in long swaths that are staged": in_long_swaths(
            resize(some(F32, 3, 5, 19, 9), [31, 13], "linear"), 32
        ),
        "resizing by packs": [
            resize(pixels, [11, 9], layout="nhwc"),
            resize(image, [5, 8]),
            resize(some(F32, 1, 23, 19, 3), [4, 8], "cubic", layout="nhwc"),
        ],
        "the gradients of padding and resizing": [
            gradient(rng, pad(image, [0, 0, 2, 3, 0, 0, 1, 1], "reflect")),
            gradient(rng, pad(pixels, [0, 2, 1, 0, 0, 3, 0, 0], "edge")),
            gradient(rng, resize(pixels, [10, 14], "linear", layout="nhwc")),
            gradient(rng, resize(image, [50, 7], "cubic")),
            gradient(rng, resize(image, [17, 32])),
        ],
    }


HUGE = [
    {"op": op, "inputs": [{"dtype": "u8", "shape": [1, 2, 65537, 32771]}], "attrs": attrs}
    for op, attrs in [
        ("pad", {"pads": [0, 0, 1, 1] * 2, "mode": "reflect"}),
        ("resize", {"sizes": [65539, 32773], "mode": "linear"}),
    ]
]
