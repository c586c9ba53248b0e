"""Real models, each as one graph with no fallback, against eager PyTorch."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest


def tokens(torch, name="input_ids", length=12):
    return {name: torch.randint(5, 20000, (2, length))}


def padded(torch):
    mask = torch.ones(2, 12, dtype=torch.long)
    mask[1, 7:] = 0
    return tokens(torch) | {"attention_mask": mask}


def translated(torch):
    return padded(torch) | tokens(torch, "decoder_input_ids", 5)


def image(side):
    return lambda torch: {"pixel_values": torch.randn(1, 3, side, side)}


def spectrogram(torch):
    return {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": torch.arange(4)[None]}


def sound(torch):
    return {"input_values": torch.randn(1, 8000)}


@dataclass
class Model:
    source: str
    kind: str
    inputs: Callable
    #: What its configuration needs, beyond the class's defaults, when it has no weights to load.
    settings: dict = field(default_factory=dict)


SMALL = {"num_hidden_layers": 2}
LLAMA = SMALL | {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9}
MODELS = {
    "distilgpt2": Model("distilbert/distilgpt2", "GPT2LMHeadModel", tokens, {"n_layer": 6}),
    "gpt2": Model("openai-community/gpt2", "GPT2LMHeadModel", padded),
    "bert": Model("google-bert/bert-base-uncased", "BertForMaskedLM", padded),
    "t5": Model("google-t5/t5-small", "T5ForConditionalGeneration", translated),
    "vit": Model("google/vit-base-patch16-224", "ViTForImageClassification", image(224)),
    "resnet50": Model("microsoft/resnet-50", "ResNetForImageClassification", image(128)),
    "whisper": Model("openai/whisper-tiny", "WhisperForConditionalGeneration", spectrogram),
    "wav2vec2": Model("facebook/wav2vec2-base-960h", "Wav2Vec2ForCTC", sound),
    "detr": Model("facebook/detr-resnet-50", "DetrForObjectDetection", image(128)),
    "smollm2": Model(
        "HuggingFaceTB/SmolLM2-135M", "LlamaForCausalLM", padded, LLAMA | {"num_key_value_heads": 3}
    ),
}


def without_cache(network):
    """PyTorch 2.11 cannot trace the making of an encoder-decoder's."""
    if network.config.is_encoder_decoder:
        for module in network.modules():
            if hasattr(module, "config"):
                module.config.use_cache = False
    return network


def relative_error(found, wanted):
    return ((found.double() - wanted.double()).norm() / wanted.double().norm()).item()


@pytest.fixture
def transformers(torch):
    with torch.no_grad():
        yield pytest.importorskip("transformers")


@pytest.mark.parametrize("name", MODELS)
def test_a_pretrained_model(torch, transformers, compiled, place, full, name, record_property):
    if not full and name != "distilgpt2":
        pytest.skip("the larger models are left to --full")
    model = MODELS[name]
    network = getattr(transformers, model.kind).from_pretrained(model.source, dtype=torch.float32)
    inputs = {key: x.to(place) for key, x in model.inputs(torch).items()}
    error = relative_error(
        compiled(without_cache(network).to(place))(**inputs).logits, network(**inputs).logits
    )
    record_property("error", error)
    assert error < 1e-4


def test_a_pretrained_resnet18(torch, compiled, place):
    timm = pytest.importorskip("timm")
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().to(place)
    images = torch.randn(1, 3, 64, 64, device=place)
    with torch.no_grad():
        assert relative_error(compiled(network)(images), network(images)) < 1e-4


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", list(MODELS)[1:])
def test_an_architecture_in_16_bits(
    torch, transformers, compiled, place, full, name, dtype, record_property
):
    """With random weights. It may be twice as far from float32's result as PyTorch is."""
    if place == "cpu" and not full:
        pytest.skip("on the host this is slow, and is left to --full")
    model, dtype = MODELS[name], getattr(torch, dtype)
    kind = getattr(transformers, model.kind)
    settings = kind.config_class(**model.settings, num_labels=1000)
    narrow = without_cache(kind(settings)).eval().to(place, dtype)
    inputs = model.inputs(torch)

    def logits(network, dtype):
        given = {
            k: x.to(place, dtype if x.is_floating_point() else None) for k, x in inputs.items()
        }
        return network(**given).logits

    exact = logits(copy.deepcopy(narrow).float(), torch.float32)
    ours, theirs = (relative_error(logits(f, dtype), exact) for f in (compiled(narrow), narrow))
    record_property("errors", (ours, theirs))
    assert ours <= 2 * theirs
