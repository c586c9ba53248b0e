"""What torch.compile calls."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from functorch.compile import make_boxed_func
from torch import fx
from torch._dynamo.backends.common import aot_autograd

from kiln._errors import Error
from kiln._torch import calls, whole
from kiln._torch.decompositions import decompositions
from kiln._torch.fallback import report
from kiln._torch.freezing import find_weights
from kiln._torch.lengths import declared_ranges
from kiln._torch.saving import split_joint_graph
from kiln._torch.segments import with_segments
from kiln._torch.translation import Translation

DEFAULTS = {"fallback": True, "freezing": False}

calls.teach_dynamo()


def backend(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """`mode` chooses among Inductor's settings, and means nothing here."""
    for name in (options or {}).keys() - DEFAULTS.keys():
        known = ", ".join(DEFAULTS)
        raise Error(f"the back end has no option {name!r}; it has {known}", "invalid_argument")
    settings = {**DEFAULTS, **(options or {})}
    fakes = [node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder")]
    ranges = declared_ranges(fakes, examples)

    def compile_graph(traced: fx.GraphModule, _: Sequence[Any], freezes: bool = False) -> Any:
        translation = Translation(traced)
        report(translation.lacking, settings["fallback"])
        weights = find_weights(traced) if freezes else set()
        return make_boxed_func(with_segments(traced, translation, ranges, weights).forward)

    with whole.operators():
        return aot_autograd(
            fw_compiler=compile_graph,
            inference_compiler=functools.partial(compile_graph, freezes=settings["freezing"]),
            decompositions=decompositions(),
            partition_fn=split_joint_graph,
            keep_inference_input_mutations=True,
        )(module, examples)
