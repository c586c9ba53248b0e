"""Matrix products and convolutions, and their gradients, in NumPy's float64."""

import dataclasses

import numpy as np

from catalogue import layouts
from catalogue.gradients import backward
from catalogue.reductions import accumulated, array_of
from harness import dtypes
from harness.cases import Case, Expected, Laid

F16, F32, F64, I8 = map(np.dtype, ["float16", "float32", "float64", "int8"])
LAYERS = ["conv", "conv_transpose", "locally_connected"]


def exact(operand):
    """Integers wrap at 64 bits, and so at every narrower width too."""
    x = array_of(operand)
    return x.astype(np.float64 if dtypes.is_float(x.dtype) else np.int64)


def linear(function, operands, dtype, tf32=False):
    """What a sum of products gives. Its error goes with the sum of their sizes."""
    values = function(*map(exact, operands))
    if not dtypes.is_float(dtype):
        return Expected(np.asarray(values).astype(dtype), dtype)
    sizes = function(*(np.abs(exact(each)) for each in operands))
    return accumulated(values, dtype, sizes * (512 if tf32 else 1))


def matmul(a, b, transpose_a=False, transpose_b=False, tf32=False, whole_sums=False):
    """With `whole_sums`, and for float8, the result has the accumulator's 32 bits."""

    def product(a, b):
        return (a.mT if transpose_a and a.ndim > 1 else a) @ (
            b.mT if transpose_b and b.ndim > 1 else b
        )

    dtype = dtypes.promote(array_of(a).dtype, array_of(b).dtype)
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "tf32": tf32}
    if whole_sums or dtype in dtypes.FLOAT8:
        dtype = F32 if dtypes.is_float(dtype) else np.dtype("int32")
        attrs["dtype"] = dtype.name
    return Case("matmul", [a, b], [linear(product, [a, b], dtype, tf32)], attrs)


def matmul_gradient(rng, forward):
    def as_matrices(g, a, b):
        g = g[..., None] if b.ndim == 1 else g
        g = g[..., None, :] if a.ndim == 1 else g
        a = a[None] if a.ndim == 1 else a.mT if turned[0] else a
        return g, a, b[:, None] if b.ndim == 1 else b.mT if turned[1] else b

    def by(which):
        def gradient(*operands):
            g, a, b = as_matrices(*operands)
            whole, x = a.mT @ g if which else g @ b.mT, operands[1 + which]
            whole = whole.mT if turned[which] and x.ndim > 1 else whole
            whole = whole.sum(tuple(range(whole.ndim - max(x.ndim, 2))))
            repeated = tuple(axis for axis in range(x.ndim - 2) if x.shape[axis] == 1)
            return whole.sum(repeated).reshape(x.shape)

        return linear(gradient, [g, *forward.inputs], g.dtype, forward.attrs["tf32"])

    turned = forward.attrs["transpose_a"], forward.attrs["transpose_b"]
    g = dtypes.random(rng, forward.expected[0].dtype, np.shape(forward.expected[0].values))
    return backward(forward, g, [by(0), by(1)])


@dataclasses.dataclass
class Layer:
    """One tap at a time, with the channels first."""

    op: str
    image: tuple
    kernel: tuple
    channels: tuple = (4, 6)  #: In a group: of the image, and of the responses.
    batch: int = 2
    groups: int = 1
    strides: tuple | int = 1
    pads: tuple | int = 0
    dilations: tuple | int = 1
    layout: str = "nchw"

    def __post_init__(self):
        self.rank = len(self.image)
        self.strides, self.dilations = (
            np.resize(self.strides, self.rank),
            np.resize(self.dilations, self.rank),
        )
        self.pads = np.resize(self.pads, (2, self.rank))
        room = self.image + self.pads.sum(0) - (np.array(self.kernel) - 1) * self.dilations - 1
        self.windows, self.spare = divmod(room + self.strides, self.strides)
        self.local = self.op == "locally_connected"
        place = "xyz"[: self.rank]
        self.letters = f"ngc{place}", f"{place * self.local}gmc", f"ngm{place}"
        self.shapes = [
            (self.batch, self.groups * self.channels[0], *self.image),
            (
                *self.windows[: self.rank * self.local],
                self.groups * self.channels[1],
                self.channels[0],
                *self.kernel,
            ),
            (self.batch, self.groups * self.channels[1], *self.windows),
        ]

    def solve(self, *tensors):
        """Of the image, the filter and the responses: the one that is None, from the others."""
        wanted = [each is None for each in tensors].index(True)
        dtype = tensors[wanted - 1].dtype
        image, weight, responses = (
            np.zeros(shape, dtype) if each is None else each
            for each, shape in zip(tensors, self.shapes, strict=True)
        )
        image = np.pad(image, [(0, 0), (0, 0), *self.pads.T])
        grouped = [
            image.reshape(self.batch, self.groups, self.channels[0], *image.shape[2:]),
            weight.reshape(
                *weight.shape[: self.rank * self.local],
                self.groups,
                *self.channels[::-1],
                *self.kernel,
            ),
            responses.reshape(self.batch, self.groups, self.channels[1], *self.windows),
        ]
        for tap in np.ndindex(self.kernel):
            starts = tap * self.dilations
            seen = map(slice, starts, starts + (self.windows - 1) * self.strides + 1, self.strides)
            parts, letters = (
                [grouped[0][..., *seen], grouped[1][..., *tap], grouped[2]],
                [*self.letters],
            )
            total, result = parts.pop(wanted), letters.pop(wanted)
            total += np.einsum(f"{','.join(letters)}->{result}", *parts, optimize=True)
        inside = map(slice, self.pads[0], self.pads[0] + self.image)
        return [image[..., *inside], weight, responses][wanted]

    def laid(self, x):
        return np.moveaxis(x, -self.rank - 1, -1) if self.layout == "nhwc" else x

    def cases(self, rng, dtype, bias=True):
        """The call, and for floats its gradient."""
        transposed = self.op == "conv_transpose"
        x, w, g = (
            dtypes.random(rng, dtype, shape) for shape in self.shapes[:: -1 if transposed else 1]
        )
        b = dtypes.random(rng, dtype, (*self.windows[: self.rank * self.local], g.shape[1]))

        def expect(function, *operands):
            return linear(lambda *wide: self.laid(function(*wide)), operands, dtype)

        def turn(x, w, g):
            return self.solve(g, w, x) if transposed else self.solve(x, w, g)

        def forward(x, w, b):
            return np.moveaxis(np.moveaxis(turn(x, w, None), 1, -1) + b * bias, -1, 1)

        attrs = {
            name: getattr(self, name).ravel().tolist() for name in ("strides", "pads", "dilations")
        }
        attrs |= {"groups": self.groups, "layout": self.layout}
        attrs |= {"output_padding": self.spare.tolist()} if transposed else {}
        case = Case(
            self.op, [self.laid(x), self.laid(w), b][: 2 + bias], [expect(forward, x, w, b)], attrs
        )
        if not dtypes.is_float(dtype):
            return [case]
        gradients = [
            expect(lambda w, g: turn(None, w, g), w, g),
            expect(lambda x, g: turn(x, None, g), x, g),
            linear(lambda g: np.moveaxis(g, 1, -1).sum(tuple(range(g.ndim - b.ndim))), [g], dtype),
        ]
        return [case, backward(case, self.laid(g), gradients[: 2 + bias])]


def cases(dtype):
    rng = np.random.default_rng(6)
    product = matmul(dtypes.random(rng, dtype, (2, 9, 21)), dtypes.random(rng, dtype, (21, 7)))
    layers = [Layer(op, (5, 6), (3, 2), (5, 6), groups=2, pads=(1, 0, 0, 1)) for op in LAYERS]
    return [
        product,
        *([matmul_gradient(rng, product)] if dtypes.is_float(dtype) else []),
        *(case for layer in layers for case in layer.cases(rng, dtype)),
    ]


def some_extent(rng, most):
    """Often a multiple of a pack, or next to a tile's edge."""
    return int(
        min(rng.choice([1, 3, 8, 16, 63, 64, 72, 129, 136, *rng.integers(1, most + 1, 4)]), most)
    )


def at_random_places(rng, case):
    for number, x in enumerate(case.inputs):
        if rng.random() < 0.25:
            case.inputs[number] = Laid(x, layouts.random_layout(rng, x))
    return case


def random_matmul(seed, dtype, most):
    rng = np.random.default_rng(seed)
    m, n, k = (some_extent(rng, most) for _ in range(3))
    batch, turned = rng.integers(1, 4, rng.integers(3)), [bool(rng.integers(2)) for _ in range(2)]
    operands = []
    for matrix, turn in zip([(m, k), (k, n)], turned, strict=True):
        own = np.where(rng.random(batch.size) < 0.3, 1, batch)[rng.integers(batch.size + 1) :]
        shape = (k,) if rng.random() < 0.1 else (*own, *matrix[:: -1 if turn else 1])
        operands.append(dtypes.random(rng, dtype, shape))
    forward = matmul(*operands, *turned, tf32=dtype == F32 and rng.random() < 0.5)
    found = [forward, matmul_gradient(rng, forward)] if dtypes.is_float(dtype) else [forward]
    return [at_random_places(rng, case) for case in found]


def random_layer(seed, dtype, most):
    rng = np.random.default_rng(seed)
    op, rank, groups = LAYERS[seed % 3], int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 3, 16]))
    kernel, dilations = rng.integers(1, 4, rank), rng.choice([1, 1, 2], rank)
    side = round((most if op != "locally_connected" else 8) ** (1 / rank))
    channels = (
        (1, int(rng.integers(1, 3)))
        if groups == 16
        else tuple(some_extent(rng, most // 4) for _ in range(2))
    )
    layer = Layer(
        op,
        tuple((kernel - 1) * dilations + rng.integers(1, side + 2, rank)),
        tuple(kernel),
        channels,
        int(rng.integers(1, 4)),
        groups,
        rng.choice([1, 1, 1, 2, 3], rank),
        rng.integers(0, 3, 2 * rank),
        dilations,
        str(rng.choice(["nchw", "nhwc"])),
    )
    return [at_random_places(rng, case) for case in layer.cases(rng, dtype, bool(rng.integers(2)))]


def tuned(case, **options):
    return dataclasses.replace(
        case, tuning={f"contract.{tunable}": at for tunable, at in options.items()}
    )


def edge_product(dtype, turned=(False, True), tf32=False, m=136, n=264, k=328):
    """Aligned, and with a part of a tile left over along each axis."""
    rng = np.random.default_rng(7)
    a = dtypes.random(rng, dtype, (k, m) if turned[0] else (m, k))
    b = dtypes.random(rng, dtype, (n, k) if turned[1] else (k, n))
    return matmul(a, b, *turned, tf32, whole_sums=a.itemsize == 1)


def path_cases():
    """A target that lacks a tuned tile runs its usual one."""
    rng = np.random.default_rng(8)

    def some(dtype, *shape):
        return dtypes.random(rng, np.dtype(dtype), shape)

    def layer(dtype, *geometry, **more):
        return Layer("conv", *geometry, **more).cases(rng, np.dtype(dtype))

    small = {"m": 40, "n": 72, "k": 136}
    return {
        "TMA, with a batch": [
            tuned(matmul(some(F16, 2, 1, 72, 80), some(F16, 3, 80, 136)), tile="wgmma 128x256")
        ],
        "wgmma on windows": [
            tuned(
                layer("bfloat16", (9, 8), (3, 3), (16, 24), pads=1, layout="nhwc")[0],
                tile="wgmma 128x64",
            )
        ],
        "mma with split-K": [
            tuned(edge_product(F16, (True, True), **small), tile="mma 64x64", shares=2)
        ],
        "mma with a small m": [
            tuned(
                edge_product(dtypes.BFLOAT16, (False, False), m=3, n=40, k=520),
                tile="mma 16x32",
            )
        ],
        "a GEMV": [tuned(edge_product(F16, (False, True), m=3, n=21, k=520), tile="gemv")],
        "TF32": [tuned(edge_product(F32, (False, False), True, **small), tile="mma 64x64")],
        "mma on int8": [
            tuned(edge_product(I8, (True, False), m=48, n=80, k=144), tile="mma 64x64")
        ],
        "mma on float64": [tuned(edge_product(F64, (False, False), **small), tile="mma 64x64")],
        "float32, transposed on its way": [
            tuned(edge_product(F32, (False, False), m=131, n=77, k=139), tile="fma 128x128")
        ],
        "MFMA on float16": [tuned(edge_product(F16, (False, False), **small), tile="mfma 64x64")],
        "MFMA on bfloat16": [
            tuned(edge_product(dtypes.BFLOAT16, (True, True), **small), tile="mfma 32x32")
        ],
        "MFMA's largest tile, on odd extents": [
            tuned(edge_product(F16, (False, False), m=131, n=77, k=139), tile="mfma 128x128")
        ],
        "operands of odd extents, copied first": [matmul(some(F16, 513, 515), some(F16, 515, 517))],
        "a depthwise convolution": layer(
            F16, (24, 24), (3, 3), (1, 1), 1, 16, pads=1, layout="nhwc"
        ),
        "a strided convolution of three channels": layer(
            F32, (17, 20), (5, 5), (3, 8), strides=2, pads=2
        ),
    }


HUGE = [
    {
        "op": "matmul",
        "inputs": [{"dtype": "bf16", "shape": shape} for shape in ([2**20 + 8, 4096], [4096, 64])],
    },
    {
        "op": "conv",
        "inputs": [
            {"dtype": "f32", "shape": shape} for shape in ([2**12, 1, 1025, 1025], [1, 1, 3, 3])
        ],
    },
]
