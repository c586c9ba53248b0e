"""Which tensors a forward pass saves for its backward pass."""

from typing import Any

import torch
from functorch.compile import min_cut_rematerialization_partition
from torch import fx
from torch.utils.checkpoint import CheckpointPolicy

CASTS = {torch.ops.aten._to_copy.default, torch.ops.prims.convert_element_type.default}


def split_joint_graph(joint: fx.GraphModule, *arguments: Any, **keywords: Any) -> Any:
    """PyTorch's choice, except that a widened tensor is saved narrow. PyTorch would keep the wide
    one for a call of Kiln's, not knowing that a cast fuses into it."""
    for node in joint.graph.nodes:
        if node.target in CASTS and widens(node.args[0].meta["val"], node.meta["val"]):
            node.meta.setdefault("recompute", CheckpointPolicy.PREFER_RECOMPUTE)
    return min_cut_rematerialization_partition(joint, *arguments, **keywords)


def widens(before: torch.Tensor, after: torch.Tensor) -> bool:
    return bool(before.device == after.device and before.element_size() < after.element_size())
