"""One operator, on the shared runtime."""

from typing import Any

from kiln import _native


# A function of Python's, since torch.compile cannot be taught a native one.
def call(op: str, /, *inputs: Any, **keywords: Any) -> Any:
    """Runtime.call, on the runtime_for() its first array.

    The keywords are `out`, `like`, and the operator's attributes."""
    return _native.call(op, *inputs, **keywords)
