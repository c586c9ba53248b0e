"""unpack_int4, and products by weights that elementwise operators make of narrow numbers."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from catalogue.contractions import linear
from catalogue.reductions import array_of
from harness import dtypes
from harness.cases import Case, Expected, Laid

F16, BF16, F32 = np.dtype("float16"), dtypes.BFLOAT16, dtypes.FLOAT32
I8, U8 = np.dtype("int8"), np.dtype("uint8")
E4M3, E5M2 = dtypes.FLOAT8


def nibbles(packed, signed):
    halves = np.stack([packed % 16, packed // 16], -1).astype(I8)
    halves = np.where(signed & (halves > 7), halves - 16, halves)
    return halves.reshape(*packed.shape[:-1], 2 * packed.shape[-1])


def unpack(packed, signed):
    expected = Expected(nibbles(array_of(packed), signed), I8)
    return Case("unpack_int4", [packed], [expected], {"signed": signed})


def cases():
    every_byte = np.arange(256, dtype=U8)
    columns = Laid(every_byte[:255].reshape(3, 5, 17), {"strides": [1, 3, 15]})
    return [unpack(x, signed) for x in (every_byte, columns) for signed in (False, True)]


@dataclass
class Node:
    """An operand, with its values. Those of 16-bit arithmetic are kept in float32, unrounded."""

    operand: object
    values: np.ndarray
    dtype: np.dtype

    def call(self, op, values, dtype, /, *others, **attrs):
        inputs = [getattr(each, "operand", each) for each in (self, *others)]
        return Node((Case(op, inputs, [None], attrs), 0), values, dtype)

    def unpack(self, signed):
        return self.call("unpack_int4", nibbles(self.values, signed), I8, signed=signed)

    def reshape(self, *shape):
        return self.call("reshape", self.values.reshape(shape), self.dtype, shape=shape)

    def transpose(self, *axes):
        return self.call("transpose", self.values.transpose(axes), self.dtype, axes=axes)

    def cast(self, dtype):
        return self.call("cast", dtypes.round_to(self.values, dtype), dtype, dtype=dtype.name)

    def combine(self, op, other):
        is_node = isinstance(other, Node)
        dtype = dtypes.promote(self.dtype, other.dtype) if is_node else self.dtype
        wide = F32 if dtypes.is_float(dtype) else dtype
        operands = (
            np.asarray(getattr(each, "values", each)).astype(wide) for each in (self, other)
        )
        return self.call(op, getattr(np, op)(*operands), dtype, other)

    __add__ = functools.partialmethod(combine, "add")
    __sub__ = functools.partialmethod(combine, "subtract")
    __mul__ = functools.partialmethod(combine, "multiply")

    def rounded(self):
        return dtypes.round_to(self.values, self.dtype)


class Maker:
    def __init__(self, seed=0, misaligned=False):
        self.rng = np.random.default_rng(seed)
        self.misaligned = misaligned

    def given(self, array):
        operand = Laid(array, {"align": array.itemsize}) if self.misaligned else array
        return Node(operand, array, array.dtype)

    def floats(self, dtype, *shape):
        return self.given(dtypes.random(self.rng, dtype, shape))

    def integers(self, dtype, low, high, *shape):
        return self.given(self.rng.integers(low, high, shape).astype(dtype))

    def codes(self, kind, *shape):
        if kind in ("int4", "uint4"):
            return self.integers(U8, 0, 256, *shape[:-1], shape[-1] // 2).unpack(kind == "int4")
        return self.integers(I8, -128, 128, *shape) if kind == "int8" else self.floats(kind, *shape)

    def weights(self, n, k, group, dtype, kind="uint4", zero=None, offset=False, order="nk"):
        """[n, k] or [k, n], with the codes packed along the last axis. The order "packed k, n" is
        [k, n] too, but its bytes hold neighbours along k."""

        def shape(*along_k):
            return (n, *along_k) if order == "nk" else (*along_k, n)

        per_group = shape(k // group, 1)
        if order == "packed k, n":
            w = self.integers(U8, 0, 256, k // 2, n).transpose(1, 0).unpack(kind == "int4")
            w = w.transpose(1, 0)
        else:
            w = self.codes(kind, *shape(k))
        w = w.reshape(*shape(k // group, group))
        if zero == "packed":
            w -= self.codes(kind, *shape(k // group)).reshape(*per_group)
        elif zero in ("int8", "wrapping"):
            w -= self.integers(I8, *((0, 16) if zero == "int8" else (-128, 128)), *per_group)
        elif zero == "uint8":
            w -= self.integers(U8, 0, 256, *per_group)
        elif zero == "number":
            w -= 8
        w = w.cast(dtype)
        if zero == "whole":
            w -= self.integers(dtype, 0, 16, *per_group)
        elif zero == "fraction":
            w -= self.floats(dtype, *per_group)
        w *= self.floats(dtype, *per_group)
        if offset:
            w += self.floats(dtype, *per_group)
        return w.reshape(*shape(k))

    def layer(self, m, n, k, group, dtype, order="nk", **scheme):
        w = self.weights(n, k, group, dtype, order=order, **scheme)
        return product(self.floats(dtype, m, k), w, order == "nk")


def product(a, b, transpose_b=False):
    def function(a, b):
        return a @ (b.mT if transpose_b else b)

    expected = linear(function, [a.rounded(), b.rounded()], dtypes.promote(a.dtype, b.dtype))
    return Case("matmul", [a.operand, b.operand], [expected], {"transpose_b": transpose_b})


def with_bias_and_relu(case, bias):
    (sums,), case.expected = case.expected, [None]
    biased = Case("add", [(case, 0), bias.operand], [None])
    values = np.maximum(sums.values + bias.values.astype(np.float64), 0)
    return Case("relu", [(biased, 0)], [dataclasses.replace(sums, values=values)])


@functools.cache
def schemes():
    """Each is one kernel. The extents leave a part of a tile over, along each of m, n and k."""
    make, misaligned = Maker(), Maker(misaligned=True)
    floats, codes, layer = make.floats, make.codes, make.layer
    blocks = codes(E4M3, 64, 192).reshape(2, 32, 6, 32).cast(F32) * floats(F32, 2, 1, 6, 1)
    interleaved = codes("uint4", 160, 48).reshape(160, 6, 2, 4).transpose(0, 1, 3, 2)
    return {
        "signed": layer(1, 70, 640, 128, BF16, kind="int4"),
        "packed zeros": layer(3, 45, 192, 32, F16, zero="packed"),
        "signed packed zeros": layer(9, 33, 384, 64, BF16, kind="int4", zero="packed"),
        "int8 zeros": layer(8, 40, 384, 128, F16, zero="int8"),
        "zeros that wrap": layer(2, 40, 256, 64, BF16, zero="wrapping"),
        "uint8 zeros": layer(2, 40, 256, 64, F16, zero="uint8"),
        "zeros after the cast": layer(17, 50, 320, 64, BF16, zero="whole"),
        "fractional zeros": layer(4, 40, 256, 128, BF16, zero="fraction"),
        "scale and offset": layer(5, 40, 384, 128, BF16, zero="number", offset=True),
        "float32": layer(11, 37, 288, 32, F32, zero="int8"),
        "short groups": layer(2, 24, 120, 12, F16, kind="int4"),
        "[k, n]": layer(3, 88, 192, 64, F16, order="kn", zero="packed"),
        "[k, n], packed along k": layer(18, 72, 160, 32, BF16, order="packed k, n", zero="int8"),
        "interleaved": product(
            floats(F16, 2, 160), interleaved.reshape(160, 48).cast(F16) * floats(F16, 48)
        ),
        "int8 rows": layer(35, 50, 208, 208, BF16, kind="int8"),
        "int8 with zeros": layer(2, 20, 256, 64, BF16, kind="int8", zero="uint8"),
        "int8 that wraps": layer(2, 20, 256, 64, F16, kind="int8", zero="int8"),
        "int8 columns": layer(2, 52, 100, 100, F16, kind="int8", order="kn"),
        "promoted": product(floats(BF16, 2, 144), codes("int8", 30, 144), True),
        "float8 rows": layer(4, 40, 272, 272, F16, kind=E5M2),
        "float8 blocks": product(floats(BF16, 6, 192), blocks.cast(BF16).reshape(64, 192), True),
        "weights on the left": product(make.weights(70, 256, 64, F16), floats(F16, 256, 3)),
        "batches": product(
            floats(BF16, 2, 3, 4, 128), make.weights(120, 128, 32, BF16).reshape(3, 40, 128), True
        ),
        "misaligned": misaligned.layer(3, 40, 256, 32, BF16, zero="packed"),
        "epilogue": with_bias_and_relu(layer(6, 48, 256, 128, F16), floats(F16, 48)),
    }


def random_layer(seed, longest=600):
    make = Maker(seed, misaligned=seed % 7 == 0)

    def pick(*options):
        return options[make.rng.integers(len(options))]

    group, kind = pick(8, 24, 32, 64, 128), pick("int4", "uint4", "uint4", "int8", E4M3)
    zeros = ["packed", "int8", "wrapping", "number"] * isinstance(kind, str)
    return make.layer(
        pick(1, 2, 3, 7, 8, 13, 16, 24, 33, 70),
        2 * int(make.rng.integers(1, 150)),
        2 * group * int(make.rng.integers(1, longest // (2 * group) + 1)),
        group,
        pick(F16, BF16, BF16, F32),
        pick("nk", "nk", "kn", *["packed k, n"] * (kind in ("int4", "uint4"))),
        kind=kind,
        zero=pick(None, "whole", "fraction", *zeros),
        offset=pick(False, False, True),
    )


def path_cases():
    names = ["packed zeros", "[k, n]", "float32", "float8 blocks", "misaligned"]
    return {f"streamed weights, {name}": [schemes()[name]] for name in names}
