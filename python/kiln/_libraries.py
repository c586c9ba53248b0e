"""How to use each library's stream and allocator, beyond any DLPack exchange table that it has."""

import functools
import importlib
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
    #: One of its arrays over memory that Kiln allocated.
    adopt: Callable[[Any, Any], Any] = by_namespace
    #: The caller's result, from an array of `empty` and how many of its rows count, if not all.
    #: Without it, those rows are the result.
    deliver: Callable[[Any, int | None], Any] | None = None
    #: Whether its arrays may be written once they have been made.
    mutable: bool = False
    #: Whether it computes on the host, even in managed memory.
    on_host: bool = False


#: The dtypes that NumPy and CuPy have only from the package ml_dtypes.
NARROW_FLOATS = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


def numpy_dtype(name: str) -> Any:
    if name not in NARROW_FLOATS:
        return name
    try:
        return getattr(importlib.import_module("ml_dtypes"), name)
    except ImportError:
        raise Error(
            f"NumPy has no {name} for the result; install ml_dtypes", "invalid_argument"
        ) from None


def as_integers(array: Any) -> tuple[Any, str] | None:
    """Where a library's DLPack refuses a narrow float: a view of its bits, and its dtype's name."""
    name = getattr(getattr(array, "dtype", None), "name", None)
    if name not in NARROW_FLOATS or not library_of(array).mutable:
        return None
    return array.view(f"u{array.itemsize}"), name


def numpy_empty(_like: Any, shape: list[int], dtype: str) -> Any:
    return sys.modules["numpy"].empty(shape, numpy_dtype(dtype))


def cupy_empty(like: Any, shape: list[int], dtype: str) -> Any:
    try:
        with like.device:
            return sys.modules["cupy"].empty(shape, numpy_dtype(dtype))
    except ValueError:
        if dtype not in NARROW_FLOATS:
            raise
        raise Error(f"this CuPy has no {dtype} for the result", "invalid_argument") from None


def jax_in_64_bits() -> Any:
    jax = sys.modules["jax"]
    home = jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")
    return home.enable_x64(True)


@functools.cache
def jax_allocator() -> Any:
    """Compiled, since only a computation's result is sure to share its buffer with no other."""
    jax = sys.modules["jax"]
    return jax.jit(jax.numpy.empty, static_argnums=(0, 1))


def jax_empty(like: Any, shape: list[int], dtype: str) -> Any:
    """XLA lets go of another's memory once its last use is queued, so only its own is safe."""
    jax = sys.modules["jax"]
    (device,) = like.devices()
    with jax_in_64_bits(), jax.default_device(device), jax.ensure_compile_time_eval():
        return jax.device_put(jax_allocator()(tuple(shape), dtype), device)


def jax_deliver(array: Any, rows: int | None) -> Any:
    """Unless x64 is on, JAX would narrow a 64-bit result at its next use, and say nothing."""
    jax = sys.modules["jax"]
    narrow = jax.dtypes.canonicalize_dtype(array.dtype)
    with jax_in_64_bits(), jax.ensure_compile_time_eval():
        whole = array if rows is None else array[:rows]
        result = whole.astype(narrow)
        if narrow == whole.dtype or jax.numpy.array_equal(result, whole, equal_nan=True):
            return result
    raise Error(
        f"the result is {array.dtype}, and JAX would change its values to fit {narrow}; "
        "call jax.config.update('jax_enable_x64', True) first",
        "invalid_argument",
    )


JAX = Library(empty=jax_empty, deliver=jax_deliver)
LIBRARIES = {
    "numpy": Library(empty=numpy_empty, mutable=True, on_host=True),
    "cupy": Library(
        lambda like: sys.modules["cupy"].cuda.get_current_stream(like.device.id).ptr,
        cupy_empty,
        mutable=True,
    ),
    "torch": Library(
        lambda like: sys.modules["torch"].cuda.current_stream(like.device).cuda_stream,
        lambda like, shape, dtype: like.new_empty(
            shape, dtype=getattr(sys.modules["torch"], dtype)
        ),
        mutable=True,
    ),
    "jax": JAX,
    "jaxlib": JAX,
}
OTHER = Library()


def library_of(array: Any) -> Library:
    packages = (kind.__module__.partition(".")[0] for kind in type(array).__mro__)
    return next((LIBRARIES[name] for name in packages if name in LIBRARIES), OTHER)
