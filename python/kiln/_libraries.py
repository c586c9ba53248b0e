"""How to use each library's stream and allocator, beyond any DLPack exchange table that it has."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kiln._errors import Error


def by_namespace(like: Any, exported: Any) -> Any:
    return like.__array_namespace__().from_dlpack(exported)


@dataclass(frozen=True)
class Library:
    #: The address of the stream that it is using on an array's GPU. Without it, a call waits.
    stream: Callable[[Any], int] | None = None
    #: A new array beside another, from a shape and a dtype's name. Without it, Kiln allocates.
    empty: Callable[[Any, list[int], str], Any] | None = None
    #: For a kind of device, any function that is quicker than its table at making an array there
    #: from a shape, strides and a dtype; and its dtypes by name.
    shortcut: Callable[[str], tuple[Any, Any] | None] = lambda _device: None
    #: One of its arrays over memory that Kiln allocated.
    adopt: Callable[[Any, Any], Any] = by_namespace


def numpy_empty(_like: Any, shape: list[int], dtype: str) -> Any:
    if dtype == "bfloat16":
        raise Error("NumPy has no bfloat16 for the result", "invalid_argument")
    return sys.modules["numpy"].empty(shape, dtype)


def cupy_empty(like: Any, shape: list[int], dtype: str) -> Any:
    with like.device:
        return sys.modules["cupy"].empty(shape, dtype)


def torch_shortcut(device: str) -> tuple[Any, Any] | None:
    """What torch.compile's own code allocates with. It is not public, so it may be absent."""
    guards = sys.modules.get("torch._C._dynamo.guards")
    function = getattr(guards, f"_empty_strided_{device}", None)
    return None if function is None else (function, vars(sys.modules["torch"]))


LIBRARIES = {
    "numpy": Library(empty=numpy_empty),
    "cupy": Library(
        lambda like: sys.modules["cupy"].cuda.get_current_stream(like.device.id).ptr, cupy_empty
    ),
    "torch": Library(
        lambda like: sys.modules["torch"].cuda.current_stream(like.device).cuda_stream,
        lambda like, shape, dtype: like.new_empty(
            shape, dtype=getattr(sys.modules["torch"], dtype)
        ),
        torch_shortcut,
    ),
}
OTHER = Library()


def library_of(array: Any) -> Library:
    packages = (kind.__module__.partition(".")[0] for kind in type(array).__mro__)
    return next((LIBRARIES[name] for name in packages if name in LIBRARIES), OTHER)
