"""Which of PyTorch's decompositions run before the table is applied."""

import functools
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from kiln._torch.table import ROWS

#: Core ATen keeps these, or never meets them, but PyTorch can write them with the table's rows.
MORE = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    _upsample_nearest_exact2d adaptive_max_pool2d addmv batch_norm_backward bucketize cauchy
    dist exponential geometric grid_sampler_2d ldexp linalg_vector_norm log_normal narrow_copy
    native_batch_norm native_group_norm native_layer_norm rrelu_with_noise_backward tril_indices
    triu_indices unbind_copy upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d
"""


@functools.cache
def decompositions() -> dict[Any, Any]:
    """An operator that has a row is never decomposed."""
    more = get_decompositions([getattr(torch.ops.aten, name) for name in MORE.split()])
    rules = {**core_aten_decompositions(), **more}
    # This one gives the weights in place of their log-sum-exp.
    rules.pop(torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default, None)
    return {op: rule for op, rule in rules.items() if op not in ROWS}
