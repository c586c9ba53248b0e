"""Which of PyTorch's decompositions run before the table is applied."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._decomp.decompositions import pw_cast_for_opmath

from kiln._torch.table import ROWS

aten = torch.ops.aten
Rule = Callable[..., Any]

#: Core ATen keeps these, or never meets them, but PyTorch can write them with the table's rows.
MORE = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    _upsample_nearest_exact2d adaptive_max_pool2d addmv batch_norm_backward bucketize cauchy
    dist exponential geometric grid_sampler_2d ldexp linalg_vector_norm log_normal narrow_copy
    native_batch_norm native_group_norm native_layer_norm rrelu_with_noise_backward tril_indices
    triu_indices unbind_copy upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d
"""


def bucketize(rule: Rule, x: torch.Tensor, boundaries: torch.Tensor, **settings: bool) -> Any:
    """PyTorch's rule cannot trace rank 0, and has the wrong dtype if there is no boundary."""
    values = x.to(torch.result_type(x, boundaries)).unsqueeze(0)
    buckets = rule(values, boundaries, **settings).squeeze(0)
    return buckets.to(torch.int32 if settings.get("out_int32") else torch.int64)


def geometric(rule: Rule, x: torch.Tensor, p: float, **settings: Any) -> Any:
    """PyTorch's rule draws a fraction in x's dtype, which may be an integer type."""
    return rule(x.to(torch.promote_types(x.dtype, torch.float32)), p, **settings).to(x.dtype)


def rounded_once(rule: Rule, *arguments: Any, **settings: Any) -> Any:
    """For a loss whose rule would round its terms to 16 bits before it sums them."""
    return pw_cast_for_opmath(rule)(*arguments, **settings)


#: Each is given PyTorch's rule for the operator, and then the operator's arguments.
MENDED: dict[Any, Rule] = {
    aten.binary_cross_entropy_with_logits.default: rounded_once,
    aten.bucketize.Tensor: bucketize,
    aten.geometric.default: geometric,
}


@functools.cache
def decompositions() -> dict[Any, Any]:
    """An operator that has a row is never decomposed."""
    more = get_decompositions([getattr(aten, name) for name in MORE.split()])
    rules = {**core_aten_decompositions(), **more}
    rules |= {op: functools.partial(mend, rules[op]) for op, mend in MENDED.items()}
    # This one gives the weights in place of their log-sum-exp.
    rules.pop(aten._scaled_dot_product_flash_attention_for_cpu.default, None)
    rules.pop(aten.bucketize.Scalar, None)  # It cannot be traced.
    return {op: rule for op, rule in rules.items() if op not in ROWS}
