"""examples/generate_text, from transformers to a C++ program in a root that has nothing else."""

import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from harness.command import BIN, ROOT, Kiln, require_compiler, require_device
from harness.frameworks import require_frameworks

pytest.importorskip("kiln._native")

PRETRAINED = "HuggingFaceTB/SmolLM2-135M"
#: "Once upon a time, there was". It is longer than a chunk, and no multiple of one.
PROMPT = [6403, 1980, 253, 655, 28, 665, 436]
COUNT = 12


@dataclass
class Exported:
    folder: Path
    prompt: list[int]
    #: What transformers generates greedily.
    greedy: list[int]


def export(model, folder, *options):
    import torch
    import transformers

    script = ROOT / "examples/generate_text/export.py"
    with mock.patch.object(sys, "argv", ["export.py", str(model), str(folder), *options]):
        runpy.run_path(str(script), run_name="__main__")
    reference = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    prompt = [token % reference.config.vocab_size for token in PROMPT]
    tokens = reference.generate(
        torch.tensor([prompt]), max_new_tokens=COUNT, do_sample=False, eos_token_id=None
    )
    return Exported(folder, prompt, tokens[0, len(prompt) :].tolist())


@pytest.fixture(scope="module")
def transformers(request):
    require_frameworks(request.config)
    if not (BIN / "generate_text").exists():
        pytest.skip("this needs the whole build")
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def tiny(transformers, tmp_path_factory):
    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 97, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(**sizes, **heads, initializer_range=0.3)
    folder = tmp_path_factory.mktemp("tiny")
    transformers.LlamaForCausalLM(config).save_pretrained(folder / "saved")
    exported = export(folder / "saved", folder / "model", "--context=20", "--chunk=3", "--top=4")
    assert len(set(exported.greedy)) > COUNT // 2
    return exported


def generate(kiln, model, temperature=0, seed=0, count=COUNT):
    arguments = model.folder, count, temperature, seed, *model.prompt
    outcome = kiln(*arguments, program="generate_text")
    assert outcome.status == 0, outcome.stderr
    return list(map(int, outcome.stdout.split()))


def generate_in_a_fresh_root(kiln, model):
    """It has the program, the libraries that this links to, the model, a bundle and /proc."""
    root = kiln.folder / "root"
    enter = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", f"--root={root}"]
    if subprocess.run([*enter[:-1], "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot change the root")
    shutil.copytree(model.folder, root / "model")
    (root / "proc").mkdir()
    assert kiln("warm", model.folder, "--bundle", root / "kernels.bundle").status == 0
    program = BIN / "generate_text"
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", program], text=True))
    for file in map(Path, [program, *libraries]):
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
    arguments = map(str, [program, "/model", COUNT, 0, 0, *model.prompt])
    settings = {"KILN_BUNDLE": "/kernels.bundle", "KILN_DEVICE": "host", "PATH": kiln.env["PATH"]}
    return list(map(int, subprocess.check_output([*enter, *arguments], env=settings).split()))


def test_greedy_tokens_with_no_python_and_no_compiler(kiln, tiny):
    assert generate_in_a_fresh_root(kiln, tiny) == tiny.greedy


def test_the_pretrained_model(kiln, transformers, full):
    if not full:
        pytest.skip("it takes minutes on the host, and is left to --full")
    try:
        transformers.AutoConfig.from_pretrained(PRETRAINED)
    except OSError:
        pytest.skip(f"{PRETRAINED} cannot be downloaded")
    model = export(PRETRAINED, kiln.folder / "model", "--context=32", "--chunk=4")
    assert generate_in_a_fresh_root(kiln, model) == model.greedy


def test_each_device_is_greedy_or_samples_among_the_likeliest(
    device, tiny, transformers, tmp_path, shared_cache
):
    import torch

    if device == "host64":
        pytest.skip("the interpreter has waves of 64")
    kiln = Kiln(tmp_path, shared_cache, device)
    assert generate(kiln, tiny) == tiny.greedy
    first, again, other = (generate(kiln, tiny, 5, seed) for seed in (1, 1, 2))
    assert first == again
    assert tiny.greedy != first != other
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny.folder.parent / "saved")
    logits = reference(torch.tensor([tiny.prompt + first])).logits[0, len(tiny.prompt) - 1 : -1]
    assert all(token in top for token, top in zip(first, logits.topk(4).indices, strict=True))


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_it_warms_for_gpus(kiln, tiny, thorough, target):
    if not thorough:
        pytest.skip("this is left to --thorough")
    require_compiler(target)
    assert kiln("warm", tiny.folder, "--target", target, "--bundle", "b").json["failed"] == 0


@pytest.mark.interpreted
def test_steps_in_the_amd_interpreter(tiny, tmp_path, shared_cache):
    require_device("gfx942")
    assert generate(Kiln(tmp_path, shared_cache, "gfx942"), tiny, count=3) == tiny.greedy[:3]
