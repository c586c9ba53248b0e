"""A transformer's feed-forward block with its norm and residual, held against PyTorch."""

from typing import Any

import torch
import torch.nn.functional as functional

import kiln


def prepare(*tensors: Any) -> kiln.Plan:
    graph = kiln.Graph()
    x, scale, shift, up, up_bias, down, down_bias = map(graph.input, tensors)

    def linear(x: kiln.Node, weight: kiln.Node, bias: kiln.Node) -> Any:
        return graph.call("add", graph.call("matmul", x, weight, transpose_b=True), bias)

    hidden = graph.call("gelu", linear(graph.call("layer_norm", x, scale, shift), up, up_bias))
    y = graph.call("add", linear(hidden, down, down_bias), x)
    return kiln.runtime_for(tensors[0]).prepare(graph, y)


def in_pytorch(
    x: Any, scale: Any, shift: Any, up: Any, up_bias: Any, down: Any, down_bias: Any
) -> Any:
    normed = functional.layer_norm(x, scale.shape, scale, shift)
    return (
        functional.linear(functional.gelu(functional.linear(normed, up, up_bias)), down, down_bias)
        + x
    )


def main() -> None:
    device, tokens, width = ("cuda", 8192, 768) if torch.cuda.is_available() else ("cpu", 48, 64)
    torch.manual_seed(0)

    def some(*shape: int, scale: float = 1) -> Any:
        return (scale * torch.randn(shape, device=device)).bfloat16()

    tensors = [some(tokens, width), some(width), some(width)]
    for outputs, inputs in [(4 * width, width), (width, 4 * width)]:
        tensors += [some(outputs, inputs, scale=inputs**-0.5), some(outputs)]

    block = prepare(*tensors)
    exact = in_pytorch(*(x.double() for x in tensors))
    ours, theirs = (
        float((y - exact).norm() / exact.norm()) for y in (block(*tensors), in_pytorch(*tensors))
    )
    print(f"On {device}, the relative error in bfloat16 is {ours:.1e}; PyTorch's is {theirs:.1e}")
    if not ours <= 1.1 * theirs:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
