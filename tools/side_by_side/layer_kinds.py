"""The kinds of layer in the suite: each as a Kiln request, and as PyTorch's best spellings."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as functional

from problems import Request, step, tensor

Function = Callable[..., Any]


@dataclasses.dataclass
class Layer:
    request: Request
    #: The plain spelling, which is also compiled, and in float32 is the oracle.
    formula: Function
    #: The library's call with an epilogue, if it has one.
    fused: Function | None = None
    #: Whether rows have whole 16-byte packs, as the libraries' fast kernels need.
    aligned: bool = True


def graph(dtype: str, shapes: dict[str, list[int]], *steps: Request, wanted: str = "") -> Request:
    inputs = {name: tensor(dtype, shape) for name, shape in shapes.items()}
    return {"inputs": inputs, "ops": list(steps), "outputs": wanted.split() or steps[-1]["outputs"]}


def linear(rows: int, width: int, out: int, then: str = "", dtype: str = "bfloat16") -> Layer:
    """`then` is bias, gelu (after a bias), residual, gated (two products), backward or nothing."""
    shapes = {"x": [rows, width], "w": [out, width]}
    product = step("matmul", "x w", "p", transpose_b=True)
    bias = step("add", "p b", "s")

    def layer(
        more: dict[str, list[int]],
        steps: list[Request],
        formula: Function,
        fused: Function | None = None,
    ) -> Layer:
        request = graph(dtype, shapes | more, *steps)
        return Layer(request, formula, fused, width % 8 == out % 8 == 0)

    if then == "bias":
        return layer({"b": [out]}, [product, bias], functional.linear)
    if then == "gelu":
        return layer(
            {"b": [out]},
            [product, bias, step("gelu", "s", "y", approximate="tanh")],
            lambda x, w, b: functional.gelu(functional.linear(x, w, b), approximate="tanh"),
            lambda x, w, b: torch._addmm_activation(b, x, w.T, use_gelu=True),
        )
    if then == "residual":
        return layer(
            {"b": [rows, out]},
            [product, bias],
            lambda x, w, b: x @ w.T + b,
            lambda x, w, b: torch.addmm(b, x, w.T),
        )
    if then == "gated":
        gate = [step("matmul", "x v", "q", transpose_b=True), step("silu", "p", "s")]
        return layer(
            {"v": [out, width]},
            [product, *gate, step("multiply", "s q", "y")],
            lambda x, w, v: functional.silu(x @ w.T) * (x @ v.T),
        )
    if then == "backward":
        gradients = step("matmul_backward", "g x w", "dx dw", transpose_b=True)
        return layer({"g": [rows, out]}, [gradients], lambda x, w, g: (g @ w, g.T @ x))
    return layer({}, [product], functional.linear)


def batched(batch: int, m: int, n: int, k: int, transpose_b: bool = True) -> Layer:
    shapes = {"a": [batch, m, k], "b": [batch, n, k] if transpose_b else [batch, k, n]}
    request = graph("bfloat16", shapes, step("matmul", "a b", "y", transpose_b=transpose_b))
    return Layer(request, lambda a, b: a @ (b.mT if transpose_b else b), None, n % 8 == k % 8 == 0)


@dataclasses.dataclass
class Convolution:
    """In float16 and channels last, where cuDNN is at its best."""

    extents: tuple[int, ...]
    channels: int
    filters: int
    kernel: int | tuple[int, ...]
    stride: int | tuple[int, ...] = 1
    groups: int = 1
    dilation: int = 1
    transposed: bool = False

    def __post_init__(self) -> None:
        def each(value: int | tuple[int, ...]) -> list[int]:
            return list(value) if isinstance(value, tuple) else [value] * len(self.extents)

        self.taps, self.steps = each(self.kernel), each(self.stride)
        # The image keeps its size, or changes it by the stride.
        spans = [(taps - 1) * self.dilation + 1 for taps in self.taps]
        self.pads = [
            max(span - steps + 1, 0) // 2 for span, steps in zip(spans, self.steps, strict=True)
        ]
        self.results = [
            (extent - 1) * steps + span - 2 * pad
            if self.transposed
            else (extent + 2 * pad - span) // steps + 1
            for extent, span, steps, pad in zip(
                self.extents, spans, self.steps, self.pads, strict=True
            )
        ]

    def layer(self, batch: int, then: str = "") -> Layer:
        """`then` is relu (after a bias), backward or nothing."""
        op = "conv_transpose" if self.transposed else "conv"
        outer, inner = (self.channels, self.filters)[:: 1 if self.transposed else -1]
        shapes = {
            "x": [batch, *self.extents, self.channels],
            "w": [outer, *self.taps, inner // self.groups],
        }
        attrs: dict[str, Any] = {
            "strides": self.steps,
            "pads": self.pads * 2,
            "dilations": self.dilation,
            "groups": self.groups,
            "layout": "nhwc",
        }
        aligned = self.channels % 8 == self.filters % 8 == 0
        if then == "backward":
            # A network's first layer, which has a few channels, needs no gradient of its image.
            wanted = "dx dw" if self.channels > 4 else "dw"
            shapes["g"] = [batch, *self.results, self.filters]
            steps = [step(op + "_backward", "g x w", "dx dw", **attrs)]
            return Layer(
                graph("float16", shapes, *steps, wanted=wanted), self.backward, None, aligned
            )
        if then == "relu":
            steps = [step(op, "x w b", "p", **attrs), step("relu", "p", "y")]
            return Layer(
                graph("float16", shapes | {"b": [self.filters]}, *steps),
                lambda x, w, b: self.forward(x, w, b).relu(),
                None if self.transposed else self.forward_with_relu,
                aligned,
            )
        return Layer(
            graph("float16", shapes, step(op, "x w", "y", **attrs)), self.forward, None, aligned
        )

    # PyTorch keeps channels last only from two spatial axes on, so one axis becomes two.

    def theirs(self, x: Any) -> Any:
        return (x.unsqueeze(1) if len(self.extents) == 1 else x).movedim(-1, 1)

    def ours(self, x: Any) -> Any:
        return (x.squeeze(2) if len(self.extents) == 1 else x).movedim(1, -1).contiguous()

    def window(self) -> tuple[list[int], list[int], list[int]]:
        more = len(self.extents) == 1
        dilations = [self.dilation] * len(self.extents)
        return [1] * more + self.steps, [0] * more + self.pads, [1] * more + dilations

    def forward(self, x: Any, w: Any, b: Any = None) -> Any:
        x, w, window = self.theirs(x), self.theirs(w), self.window()
        extra = [0] * len(window[0])
        return self.ours(torch.convolution(x, w, b, *window, self.transposed, extra, self.groups))

    def forward_with_relu(self, x: Any, w: Any, b: Any) -> Any:
        x, w = self.theirs(x), self.theirs(w)
        return self.ours(torch.cudnn_convolution_relu(x, w, b, *self.window(), self.groups))

    def backward(self, x: Any, w: Any, g: Any) -> Any:
        tensors, window = [self.theirs(each) for each in (g, x, w)], self.window()
        extra, wanted = [0] * len(window[0]), [self.channels > 4, True, False]
        gradients = torch.ops.aten.convolution_backward(
            *tensors, None, *window, self.transposed, extra, self.groups, wanted
        )
        return tuple(self.ours(each) for each in gradients if each is not None)
