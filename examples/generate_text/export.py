"""Exports a Llama-style model as one step of generation, for generate.cpp.

    python export.py HuggingFaceTB/SmolLM2-135M smollm

A step takes any number of tokens up to --chunk, adds them to the cache, and samples the next one.
So one plan reads the prompt and then decodes.
"""

import argparse
from typing import Any

import torch
import transformers

import kiln


class Step(torch.nn.Module):  # type: ignore[misc]
    """The buffers that `forward` changes become the model's state."""

    def __init__(self, model: Any, context: int, top: int) -> None:
        super().__init__()
        self.model, self.context, self.top = model, context, top
        config = model.config
        shape = (1, config.num_key_value_heads, context, config.head_dim)
        for layer in range(config.num_hidden_layers):
            self.register_buffer(f"keys{layer}", torch.zeros(shape, dtype=model.dtype))
            self.register_buffer(f"values{layer}", torch.zeros(shape, dtype=model.dtype))
        self.register_buffer("position", torch.tensor(0))

    def forward(self, tokens: torch.Tensor, temperature: torch.Tensor) -> dict[str, torch.Tensor]:
        places = self.position + torch.arange(tokens.shape[0])
        visible = torch.arange(self.context) <= places[:, None]
        logits = self.model(
            tokens[None],
            attention_mask=visible[None, None],
            position_ids=places[None],
            past_key_values=Cache(self, places),
            logits_to_keep=1,
        ).logits[0, 0]
        self.position += tokens.shape[0]

        # With Gumbel noise added, the largest is a sample of their softmax.
        best, candidates = logits.float().topk(self.top)
        noise = -torch.empty_like(best).exponential_().log()
        scores = torch.where(temperature > 0, best + temperature * noise, best)
        return {"next": candidates[scores.argmax(0, keepdim=True)]}


class Cache:
    """As much of transformers' cache as an attention layer calls."""

    def __init__(self, step: Step, places: torch.Tensor) -> None:
        self.step, self.places = step, places

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any
    ) -> Any:
        return (
            self.step.get_buffer(f"keys{layer}").index_copy_(2, self.places, keys),
            self.step.get_buffer(f"values{layer}").index_copy_(2, self.places, values),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("folder")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--context", type=int, default=512, help="the tokens that the cache holds")
    parser.add_argument("--chunk", type=int, default=32, help="the most tokens in one step")
    parser.add_argument("--top", type=int, default=40, help="the k of top-k sampling")
    given = parser.parse_args()

    model = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=given.dtype)
    kiln.export(
        Step(model, given.context, given.top).eval(),
        given.folder,
        (torch.tensor([1, 2]), torch.tensor(0.0)),
        dynamic_shapes=({0: torch.export.Dim("n", min=1, max=given.chunk)}, None),
    )


if __name__ == "__main__":
    main()
