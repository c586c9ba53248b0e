"""One operator, on the shared runtime."""

import sys
from typing import Any

from kiln import _native


# A function of Python's, since torch.compile cannot be taught a native one.
def call(op: str, /, *inputs: Any, **keywords: Any) -> Any:
    """Runtime.call, on the runtime_for() its first array.

    The keywords are `out`, `like`, and the operator's attributes."""
    try:
        return _native.call(op, inputs, keywords)
    except Exception:
        # A trace's tensors are refused. Asking only then costs an ordinary call nothing.
        if "torch" not in sys.modules or not sys.modules["torch"].compiler.is_exporting():
            raise
    from kiln._torch.calls import call_in_graph

    return call_in_graph(op, *inputs, **keywords)
