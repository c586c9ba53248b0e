"""Elementwise operators."""

from typing import Any

from kiln._torch.steps import Value, call, ops
from kiln._torch.table.rows import cast, row, rows, widened

#: These have Kiln's names and arguments.
SAME = """
    abs acos acosh asin asinh atan atan2 atanh bitwise_not ceil cos cosh erf erfc exp exp2 expm1
    floor fmax fmin heaviside isinf isnan log log10 log1p log2 logical_and logical_not logical_or
    logical_xor maximum minimum mish reciprocal relu round rsqrt sigmoid silu sin sinh sqrt tan tanh
    trunc
"""
rows({name: getattr(ops, name) for name in SAME.split()})

#: These take a tensor or a number as their second argument.
BINARY = {
    "mul": "multiply",
    "div": "divide",
    "fmod": "fmod",
    "remainder": "remainder",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "bitwise_and": "bitwise_and",
    "bitwise_or": "bitwise_or",
    "bitwise_xor": "bitwise_xor",
}
rows({f"{name}.Tensor {name}.Scalar": getattr(ops, op) for name, op in BINARY.items()})

DIVISIONS = {None: "divide", "floor": "floor_divide", "trunc": "trunc_divide"}


def scaled(x: Any, factor: Any) -> Any:
    return x if factor == 1 else ops.multiply(x, factor)


def from_output(op: str) -> Any:
    return lambda g, y: call(op, g, y, from_output=True)


rows(
    {
        "add.Tensor add.Scalar": lambda a, b, alpha: ops.add(a, scaled(b, alpha)),
        "sub.Tensor sub.Scalar": lambda a, b, alpha: ops.subtract(a, scaled(b, alpha)),
        "div.Tensor_mode div.Scalar_mode": lambda a, b, mode: call(DIVISIONS[mode], a, b),
        "remainder.Scalar_Tensor": ops.remainder,
        "pow.Tensor_Tensor pow.Scalar": ops.pow,
        "neg": ops.negative,
        "where.self": ops.where,
        "sign": lambda x: ops.sign(ops.replace_nan(x)),
        "round.decimals": lambda x, digits: ops.round(widened(x) * 10.0**digits) / 10.0**digits,
        "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar": ops.left_shift,
        "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar": ops.right_shift,
        "__lshift__.Tensor __lshift__.Scalar": ops.left_shift,
        "__rshift__.Tensor __rshift__.Scalar": ops.right_shift,
        "gelu": lambda x, form: ops.gelu(x, approximate=form),
        "hardsigmoid": ops.hard_sigmoid,
        "hardswish": ops.hard_swish,
        "leaky_relu": lambda x, slope: ops.leaky_relu(x, alpha=slope),
        "softplus": lambda x, beta, limit: ops.softplus(x, beta=beta, threshold=limit),
        "gelu_backward": lambda g, x, form: ops.gelu_backward(g, x, approximate=form),
        "silu_backward": ops.silu_backward,
        "sigmoid_backward": from_output("sigmoid_backward"),
        "tanh_backward": from_output("tanh_backward"),
        "clone lift_fresh_copy": lambda x, *_: x,
        "_to_copy prims::convert_element_type": lambda x, dtype, *_: cast(x, dtype),
    }
)


@row("pow.Tensor_Scalar")
def power(x: Value, exponent: Any, result: Value) -> Value:
    x = cast(x, result.dtype)
    quicker = {2: "square", 3: "cube", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
    return call(quicker[exponent], x) if exponent in quicker else ops.pow(x, exponent)


@row("clamp clamp.Tensor hardtanh")
def clamp(x: Value, low: Any, high: Any, result: Value) -> Value:
    if result.dtype == x.dtype and all(
        isinstance(each, int | float | None) for each in (low, high)
    ):
        return ops.clip(x, min=low, max=high)
    above = x if low is None else ops.maximum(x, low)
    return above if high is None else ops.minimum(above, high)


@row("elu")
def elu(x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    if input_scale == 1:
        return ops.selu(x, alpha=alpha, scale=scale)
    return ops.where(ops.greater(x, 0), x, ops.expm1(widened(x) * input_scale) * alpha) * scale


@row("copy copy_")
def copy(target: Value, source: Value, *_: Any) -> Value:
    return ops.broadcast_to(cast(source, target.dtype), shape=target.shape)
