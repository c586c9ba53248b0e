"""Includes run one way: a folder uses only those below it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = "runtime/include"

# From the bottom up.
LAYERS = [
    "cache",
    PUBLIC,
    "runtime/core",
    "runtime/user",
    "runtime/targets",
    "runtime/ir",
    "runtime/ops/formula",
    "runtime/ops",
    "runtime/families",
    "runtime/passes",
    "runtime/backends",
    "runtime/jit",
    "runtime/request",
    "runtime/engine",
    "runtime/api",
]
# The library's own clients, which see what any other does.
CLIENTS = ["examples", "python", "tools"]

COMPILER = {
    "runtime/ir",
    "runtime/ops/formula",
    "runtime/ops",
    "runtime/families",
    "runtime/passes",
}
# What a folder may not use, although it lies below.
BANS = {
    PUBLIC: {"cache"},
    # A program means the same on every target.
    "runtime/ir": {"runtime/targets"},
    "runtime/ops/formula": {"runtime/targets"},
    "runtime/ops": {"runtime/targets"},
    # Kernels are made from nodes, whichever operator those came from.
    "runtime/families": {"runtime/ops", "runtime/ops/formula"},
    "runtime/passes": {"runtime/ops"},
    # These take any source, a user's as well as Kiln's.
    "runtime/backends": COMPILER,
    "runtime/jit": COMPILER,
    # A request is read with no plan and no device.
    "runtime/request": {"runtime/families", "runtime/passes", "runtime/backends", "runtime/jit"},
}


def sources(folder):
    return sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp"))


def layer_of(path):
    return next((layer for layer in LAYERS if path.is_relative_to(ROOT / layer)), None)


def includes(path):
    """The files of the project that a source includes."""
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE):
        for folder in (path.parent, ROOT, ROOT / PUBLIC):
            if (folder / name).is_file():
                yield (folder / name).resolve()
                break


def breaches(folder, allowed):
    assert sources(folder), f"{folder} has no sources"
    return [
        f"{path.relative_to(ROOT)} includes {included.relative_to(ROOT)}"
        for path in sources(folder)
        for included in includes(path)
        if layer_of(included) not in {*allowed, None}
    ]


def test_every_source_of_the_library_is_in_a_layer():
    assert [path for path in sources("runtime") if layer_of(path) is None] == []


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_below_it(layer):
    below = set(LAYERS[: LAYERS.index(layer) + 1])
    assert breaches(layer, below - BANS.get(layer, set())) == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_includes_only_the_public_headers(client):
    assert breaches(client, {PUBLIC}) == []
