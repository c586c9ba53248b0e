"""Tells the user what runs in PyTorch."""

import warnings
from collections.abc import Mapping

import torch
from torch import fx

from kiln._errors import Error

#: The operators that this process has warned of.
REPORTED: set[str] = set()


def report(lacking: Mapping[fx.Node, str], fallback: bool) -> None:
    if lacking and not fallback:
        raise Error(f"the fallback is off, and Kiln cannot run {listed(lacking)}", "unavailable")
    causes = causes_of(lacking)
    for name in sorted(causes.keys() - REPORTED):
        REPORTED.add(name)
        warnings.warn(f"Kiln leaves {name} to PyTorch, since {causes[name]}", stacklevel=1)


def causes_of(lacking: Mapping[fx.Node, str]) -> dict[str, str]:
    """One for each operator."""
    return {name_of_operator(node): cause for node, cause in lacking.items()}


def listed(lacking: Mapping[fx.Node, str]) -> str:
    return "; ".join(f"{name}, since {cause}" for name, cause in causes_of(lacking).items())


def name_of_operator(node: fx.Node) -> str:
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target)
    return str(getattr(node.target, "__name__", node.target))
