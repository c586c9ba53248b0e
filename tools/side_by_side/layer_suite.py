"""Layers of public language, vision, speech and diffusion models, by their published sizes."""

import functools
import random
from collections.abc import Callable, Iterator

from layer_kinds import Convolution as Conv
from layer_kinds import Layer, batched, linear

Named = Iterator[tuple[str, Callable[[], Layer]]]

# fmt: off
#: The width, that of the queries, keys and values together, the feed-forward layer's, the
#: vocabulary, and whether that layer is gated. Gated models have no biases.
DECODERS = {
    "gpt2": (768, 2304, 3072, 50257, False),
    "gpt2-xl": (1600, 4800, 6400, 50257, False),
    "smollm2-135m": (576, 960, 1536, 49152, True),
    "qwen2.5-0.5b": (896, 1152, 4864, 151936, True),
    "llama3.2-1b": (2048, 3072, 8192, 128256, True),
    "gemma2-2b": (2304, 4096, 9216, 256000, True),
    "phi3-mini": (3072, 9216, 8192, 32064, True),
    "qwen2.5-7b": (3584, 4608, 18944, 152064, True),
    "llama3-8b": (4096, 6144, 14336, 128256, True),
}
DECODER_ROWS = (1, 8, 32, 128, 512, 2048, 8192)

#: The width, the feed-forward layer's, the tokens of one sample, and some batch sizes.
ENCODERS = {
    "bert-base": (768, 3072, 128, (2, 16, 64)),
    "bert-large": (1024, 4096, 384, (1, 8, 32)),
    "minilm": (384, 1536, 128, (1, 16, 128)),
    "vit-b": (768, 3072, 197, (1, 8, 64)),
    "vit-h": (1280, 5120, 257, (1, 8, 32)),
    "swin-t": (96, 384, 3136, (1, 8, 64)),
    "convnext-t": (192, 768, 784, (1, 8, 64)),
    "whisper-small": (768, 3072, 1500, (1, 4, 16)),
    "whisper-tiny": (384, 1536, 1500, (1, 4, 16)),
    "conformer-l": (512, 2048, 250, (1, 8, 32)),
    "sd1.5": (320, 1280, 4096, (1, 2, 8)),
    "sdxl": (1280, 5120, 1024, (1, 2, 8)),
    "dit-xl": (1152, 4608, 256, (1, 8, 32)),
    "flux": (3072, 12288, 4608, (1,)),
}

#: Attention's products, where a model spells them out: batch, m, n, k.
BATCHES = {
    "llama3.2-1b decode scores": (8, 4, 2304, 64, True),
    "llama3.2-1b decode values": (8, 4, 64, 2304, False),
    "llama3-8b decode scores": (128, 4, 1024, 128, True),
    "bert-base scores": (384, 128, 128, 64, True),
    "bert-large values": (128, 384, 64, 384, False),
    "sd1.5 values": (16, 1024, 80, 1024, False),
    "mixtral experts": (8, 64, 14336, 4096, True),
    "olmoe experts": (64, 128, 1024, 2048, True),
}

#: Some batch sizes, and the convolutions.
NETWORKS = {
    "resnet50": ((1, 16, 128), [
        Conv((224, 224), 3, 64, 7, 2), Conv((56, 56), 64, 64, 3), Conv((56, 56), 64, 256, 1),
        Conv((56, 56), 128, 128, 3, 2), Conv((56, 56), 256, 512, 1, 2),
        Conv((28, 28), 128, 128, 3), Conv((28, 28), 512, 128, 1), Conv((14, 14), 256, 256, 3),
        Conv((14, 14), 256, 1024, 1), Conv((14, 14), 512, 512, 3, 2), Conv((7, 7), 512, 512, 3),
        Conv((7, 7), 2048, 512, 1)]),
    "vgg16": ((1, 32), [
        Conv((224, 224), 3, 64, 3), Conv((112, 112), 64, 128, 3), Conv((28, 28), 512, 512, 3)]),
    "resnext50": ((8, 64), [
        Conv((56, 56), 128, 128, 3, 1, 32), Conv((28, 28), 512, 512, 3, 2, 32)]),
    "regnet-y-4gf": ((8, 64), [Conv((14, 14), 512, 512, 3, 1, 8)]),
    "mobilenet-v2": ((8, 128), [
        Conv((224, 224), 3, 32, 3, 2), Conv((112, 112), 16, 96, 1), Conv((56, 56), 144, 24, 1),
        Conv((112, 112), 96, 96, 3, 2, 96), Conv((14, 14), 384, 384, 3, 1, 384),
        Conv((7, 7), 960, 320, 1)]),
    "efficientnet-v2-s": ((8, 64), [Conv((150, 150), 24, 24, 3), Conv((75, 75), 48, 192, 3)]),
    "convnext-t": ((8, 64), [
        Conv((224, 224), 3, 96, 4, 4), Conv((28, 28), 192, 192, 7, 1, 192),
        Conv((28, 28), 192, 384, 2, 2)]),
    "vit-b": ((8, 64), [Conv((224, 224), 3, 768, 16, 16)]),
    "yolov8-m": ((1, 16), [
        Conv((320, 320), 48, 96, 3, 2), Conv((80, 80), 96, 96, 3), Conv((20, 20), 288, 288, 3)]),
    "deeplab-v3": ((1, 8), [Conv((65, 65), 2048, 256, 3, dilation=12)]),
    "unet": ((1, 8), [
        Conv((256, 256), 128, 64, 3), Conv((64, 64), 512, 256, 2, 2, transposed=True)]),
    "r3d-18": ((1, 8), [
        Conv((16, 56, 56), 64, 64, 3), Conv((8, 28, 28), 128, 256, 3, 2),
        Conv((2, 7, 7), 512, 512, 3)]),
    "whisper-small": ((1, 16), [Conv((3000,), 80, 768, 3), Conv((3000,), 768, 768, 3, 2)]),
    "wav2vec2": ((1, 8), [
        Conv((160000,), 1, 512, 10, 5), Conv((15999,), 512, 512, 3, 2),
        Conv((499,), 768, 768, 128, 1, 16)]),
    "conformer-l": ((1, 32), [Conv((250,), 512, 512, 31, 1, 512)]),
    "hifi-gan": ((1, 8), [
        Conv((6400,), 256, 256, 7, dilation=3), Conv((204800,), 32, 32, 11),
        Conv((800,), 512, 256, 16, 8, transposed=True)]),
    "sd1.5": ((2, 8), [
        Conv((64, 64), 4, 320, 3), Conv((64, 64), 320, 320, 3), Conv((64, 64), 320, 320, 3, 2),
        Conv((32, 32), 960, 640, 3), Conv((16, 16), 1280, 1280, 3), Conv((8, 8), 2560, 1280, 3),
        Conv((64, 64), 320, 4, 3)]),
    "sd-vae": ((1, 2), [
        Conv((64, 64), 512, 512, 3), Conv((256, 256), 256, 256, 3), Conv((512, 512), 128, 128, 3)]),
}
# fmt: on

#: Smaller batches are not trained on, and larger products only take longer.
LEAST_TRAINING_ROWS = 2048
MOST_PRODUCTS = 2**39


def block(model: str, rows: int, parts: dict[str, tuple[int, int, str]]) -> Named:
    for part, (width, out, forward) in parts.items():
        for then in (forward, "backward")[: 1 + (rows >= LEAST_TRAINING_ROWS)]:
            if rows * width * out <= MOST_PRODUCTS:
                name = f"{model} {part} {rows}x{out}x{width} {then}".strip()
                yield name, functools.partial(linear, rows, width, out, then)


def decoders() -> Named:
    for model, (width, joined, hidden, vocabulary, gated) in DECODERS.items():
        parts = {
            "qkv": (width, joined, "" if gated else "bias"),
            "out": (width, width, "residual"),
            "up": (width, hidden, "gated" if gated else "gelu"),
            "down": (hidden, width, "" if gated else "bias"),
            "head": (width, vocabulary, ""),
        }
        for rows in DECODER_ROWS:
            yield from block(model, rows, parts)


def encoders() -> Named:
    for model, (width, hidden, tokens, batches) in ENCODERS.items():
        parts = {
            "qkv": (width, 3 * width, "bias"),
            "out": (width, width, "bias"),
            "up": (width, hidden, "gelu"),
            "down": (hidden, width, "residual"),
        }
        for batch in batches:
            yield from block(model, batch * tokens, parts)


def batches() -> Named:
    for name, sizes in BATCHES.items():
        yield name, functools.partial(batched, *sizes)


def convolutions() -> Named:
    for model, (sizes, convs) in NETWORKS.items():
        for conv in convs:
            image, taps = ("x".join(map(str, each)) for each in (conv.extents, conv.taps))
            what = f"{conv.channels}>{conv.filters} k{taps} s{conv.stride} g{conv.groups}"
            ways = [*((batch, then) for batch in sizes for then in ("", "relu"))]
            for batch, then in [*ways, *((batch, "backward") for batch in sizes[1:] * 2)]:
                name = f"{model} {batch}x{image} {what}{' transposed' * conv.transposed} {then}"
                yield name.strip(), functools.partial(conv.layer, batch, then)


def suite() -> dict[str, dict[str, Layer]]:
    """A seeded draw from each source, dealt in turn to the two halves."""
    rng = random.Random(0)
    halves: dict[str, dict[str, Layer]] = {"fitted": {}, "unseen": {}}
    for source, count in (decoders, 56), (encoders, 52), (batches, 8), (convolutions, 104):
        drawn = list(source())
        rng.shuffle(drawn)
        for place, (name, make) in enumerate(list(dict(drawn).items())[:count]):
            halves["unseen" if place % 2 else "fitted"][name] = make()
    return halves
