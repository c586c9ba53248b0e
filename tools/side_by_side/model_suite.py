"""Whole models in PyTorch, with random weights. Each workload gives a function and its inputs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Workload = tuple[Callable[..., Any], tuple[Any, ...]]

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HEAD = 64


def rotary(x: Any, cos: Any, sin: Any) -> Any:
    return x * cos + torch.cat([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1) * sin


class Layer(nn.Module):  # type: ignore[misc]
    """Llama's, with packed projections, four heads to a key head, and a cache of its own."""

    def __init__(self, width: int, slots: int) -> None:
        super().__init__()
        self.heads = [width // HEAD, width // HEAD // 4, width // HEAD // 4]
        self.first_norm, self.second_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.project = nn.Linear(width, sum(self.heads) * HEAD, bias=False)
        self.join = nn.Linear(width, width, bias=False)
        self.widen = nn.Linear(width, 8 * width, bias=False)
        self.narrow = nn.Linear(4 * width, width, bias=False)
        self.keys, self.values = (
            nn.Buffer(torch.zeros(1, self.heads[1], slots, HEAD)) for _ in range(2)
        )

    def forward(self, x: Any, angles: Any, slots: Any, seen: Any) -> Any:
        """With no mask of the slots that are `seen`, the tokens attend only to each other."""
        heads = self.project(self.first_norm(x)).unflatten(-1, (-1, HEAD)).transpose(1, 2)
        q, k, v = heads.split(self.heads, 1)
        q, k = rotary(q, *angles), rotary(k, *angles)
        if slots is not None:
            self.keys[:, :, slots], self.values[:, :, slots] = k, v
        k, v = (k, v) if seen is None else (self.keys, self.values)
        y = functional.scaled_dot_product_attention(
            q, k, v, seen, is_causal=seen is None, enable_gqa=True
        )
        x = x + self.join(y.transpose(1, 2).flatten(2))
        gate, up = self.widen(self.second_norm(x)).chunk(2, -1)
        return x + self.narrow(functional.silu(gate) * up)


class Decoder(nn.Module):  # type: ignore[misc]
    def __init__(self, layers: int, width: int, words: int, slots: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.randn(words, width) * width**-0.5)
        self.layers = nn.ModuleList(Layer(width, slots) for _ in range(layers))
        self.norm = nn.RMSNorm(width, 1e-5)
        self.slots = nn.Buffer(torch.arange(slots))
        turns = self.slots[:, None] * 500000.0 ** -(torch.arange(HEAD) % (HEAD // 2) / (HEAD // 2))
        self.cos, self.sin = nn.Buffer(turns.cos()), nn.Buffer(turns.sin())

    def forward(self, tokens: Any, at: Any, caches: bool = True, seen: Any = None) -> Any:
        x, angles = functional.embedding(tokens, self.words), (self.cos[at], self.sin[at])
        for layer in self.layers:
            x = layer(x, angles, at if caches else None, seen)
        return x

    def logits(self, x: Any) -> Any:
        return functional.linear(self.norm(x), self.words)


def llama(tiny: bool) -> tuple[Decoder, Any]:
    """Llama 3.2 1B's sizes, and a prompt."""
    *sizes, prompt = (1, 256, 99, 24, 16) if tiny else (16, 2048, 128256, 2304, 2048)
    with torch.device(DEVICE):
        return Decoder(*sizes).bfloat16(), torch.randint(sizes[2], (1, prompt))


def prefill(tiny: bool) -> Workload:
    model, prompt = llama(tiny)
    return lambda x: model.logits(model(x, model.slots[: x.shape[1]])[:, -1]), (prompt,)


def decode(tiny: bool) -> Workload:
    """It samples from the 50 likeliest words, and goes round the slots after the prompt."""
    model, prompt = llama(tiny)
    first = prompt.shape[1]
    model(prompt, model.slots[:first])

    def step(token: Any, at: Any) -> None:
        x = model(token, at, seen=(model.slots <= at)[None, None, None])
        scores, words = model.logits(x[0]).float().topk(50)
        race = scores.softmax(-1) / torch.empty_like(scores).exponential_()
        token.copy_(words.gather(1, race.argmax(1, keepdim=True)))
        at.copy_(first + (at + 1 - first) % (len(model.slots) - first))

    return step, (prompt[:, :1].clone(), model.slots[first : first + 1].clone())


def images(tiny: bool) -> Any:
    x = torch.randn((2, 3, 32, 32) if tiny else (64, 3, 224, 224), device=DEVICE)
    return x.contiguous(memory_format=torch.channels_last)


def resnet() -> Any:
    import torchvision

    return torchvision.models.resnet50().to(DEVICE, memory_format=torch.channels_last)


def resnet50(tiny: bool) -> Workload:
    """Its batch norms are folded beforehand, for every contestant."""
    from torch.fx.experimental.optimization import fuse

    return fuse(resnet().eval()).half(), (images(tiny).half(),)


def bert(tiny: bool) -> Workload:
    import transformers

    settings = transformers.BertConfig(num_hidden_layers=1 if tiny else 12)
    model = transformers.BertModel(settings).eval().to(DEVICE, torch.float16)
    tokens = torch.randint(settings.vocab_size, (1, 8) if tiny else (32, 128), device=DEVICE)
    return lambda x: model.encoder(model.embeddings(x))[0], (tokens,)


class Training:
    """A step is the loss under autocast, its gradients, and PyTorch's fused SGD. Only the first
    two are compiled."""

    def __init__(self, model: Any, loss: Callable[..., Any]) -> None:
        self.loss = loss
        self.optimiser = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, fused=True)

    def step(self, loss: Callable[..., Any], *inputs: Any) -> Any:
        self.optimiser.zero_grad()
        with torch.enable_grad(), torch.autocast(DEVICE, torch.bfloat16, cache_enabled=False):
            value = loss(*inputs)
        value.backward()
        self.optimiser.step()
        return value.detach()


def train_decoder(tiny: bool) -> tuple[Training, tuple[Any, ...]]:
    """GPT-2's sizes in Llama's form, on 8 sequences of 1,024 tokens."""
    sizes, batch = ((1, 256, 99, 8), 2) if tiny else ((12, 768, 50304, 1024), 8)
    with torch.device(DEVICE):
        model, tokens = Decoder(*sizes), torch.randint(sizes[2], (batch, sizes[3]))

    def loss(x: Any, labels: Any) -> Any:
        logits = model.logits(model(x, model.slots, caches=False))
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())

    return Training(model, loss), (tokens, tokens.roll(-1, 1))


def train_resnet50(tiny: bool) -> tuple[Training, tuple[Any, ...]]:
    model, x = resnet(), images(tiny)
    labels = torch.randint(1000, (len(x),), device=DEVICE)
    return Training(model, lambda x, y: functional.cross_entropy(model(x), y)), (x, labels)


WORKLOADS: dict[str, Callable[[bool], Any]] = {
    make.__name__: make for make in (prefill, decode, resnet50, bert, train_decoder, train_resnet50)
}
