"""Requests for products by quantised weights, spelled as a user would."""

from dataclasses import dataclass
from typing import Any

Request = dict[str, Any]


@dataclass(frozen=True)
class Quantised:
    """m x k rows by `(code - zero) * scale + offset`, in groups along k."""

    m: int
    n: int
    k: int
    code: str = "uint4"  #: Or int4, int8, float8_e4m3fn.
    group: int = 128  #: 0 stands for all of k.
    #: None; a number; "packed" in 4 bits; "int8"; or "float", which is subtracted after the cast.
    zero: int | str | None = None
    offset: bool = False
    dtype: str = "bfloat16"
    n_first: bool = True  #: Whether the weights are [n, k], or [k, n].

    def __str__(self) -> str:
        words = [self.code, f"groups of {self.group}" if self.group else "row scales"]
        words += [f"zero {self.zero}"] * (self.zero is not None) + ["offset"] * self.offset
        words += [self.dtype] * (self.dtype != "bfloat16") + ["[k, n]"] * (not self.n_first)
        return f"{', '.join(words)} {self.m}x{self.n}x{self.k}"

    def weights_shape(self, *along_k: int) -> list[int]:
        return [self.n, *along_k] if self.n_first else [*along_k, self.n]

    def request(self) -> Request:
        group = self.group or self.k
        whole, per_group = self.weights_shape(self.k), self.weights_shape(self.k // group, 1)
        inputs: Request = {}
        ops: list[Request] = []

        def given(name: str, dtype: str, shape: list[int]) -> str:
            inputs[name] = {"dtype": dtype, "shape": shape}
            return name

        def call(op: str, *operands: Any, **attrs: Any) -> str:
            name = f"t{len(ops)}"
            ops.append({"op": op, "inputs": list(operands), "attrs": attrs, "outputs": [name]})
            return name

        def codes(name: str, shape: list[int]) -> str:
            if not self.code.endswith("int4"):
                return given(name, self.code, shape)
            packed = given(name, "uint8", [shape[0], shape[1] // 2])
            return call("unpack_int4", packed, signed=self.code == "int4")

        x = given("x", self.dtype, [self.m, self.k])
        w = call("reshape", codes("codes", whole), shape=self.weights_shape(self.k // group, group))
        if self.zero == "packed":
            zeros = codes("zeros", self.weights_shape(self.k // group))
            w = call("subtract", w, call("reshape", zeros, shape=per_group))
        elif self.zero == "int8":
            w = call("subtract", w, given("zeros", "int8", per_group))
        elif isinstance(self.zero, int):
            w = call("subtract", w, self.zero)
        w = call("cast", w, dtype=self.dtype)
        if self.zero == "float":
            w = call("subtract", w, given("zeros", self.dtype, per_group))
        w = call("multiply", w, given("scales", self.dtype, per_group))
        if self.offset:
            w = call("add", w, given("offsets", self.dtype, per_group))
        call("matmul", x, call("reshape", w, shape=whole), transpose_b=self.n_first)
        return {"inputs": inputs, "ops": ops}
