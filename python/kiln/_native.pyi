import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, final, overload, type_check_only

@type_check_only
class Array(Protocol):
    """Whatever speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...

_Operand: TypeAlias = Array | bool | int | float
_Path: TypeAlias = str | os.PathLike[str]
_Size: TypeAlias = int | Sequence[int]
_Outputs: TypeAlias = Array | Sequence[Array] | None

@type_check_only
class Layout(TypedDict, total=False):
    """Of an output. The defaults are row-major, 16 bytes, and its node's dtype."""

    strides: Sequence[int | Length]
    align: int
    dtype: Any

@type_check_only
class Stats(TypedDict):
    compiled: int
    cache_hits: int
    promoted: int
    compile_seconds: float

@type_check_only
class Resources(TypedDict):
    """Registers and local bytes are each thread's. The host counts no registers or bytes."""

    registers: int
    static_shared_bytes: int
    local_bytes: int
    max_threads: int

@type_check_only
class Occupancy(TypedDict):
    blocks_per_multiprocessor: int
    blocks: int

version: str

def call(op: str, inputs: tuple[_Operand, ...], keywords: dict[str, Any], /) -> Any:
    """kiln.call, with its arguments collected."""

def runtime_for(array: Array) -> Runtime:
    """The shared runtime of an array's device. It takes its settings from the environment."""

def assembly(
    source: _Path,
    kernels: Sequence[str],
    *,
    target: str,
    headers: Mapping[str, str] = ...,
    options: Sequence[str] = (),
    include_dirs: Sequence[_Path] = (),
) -> str:
    """What Runtime.compile would make for a target such as "sm_90", as text. It needs no GPU."""

def define(definition: str, folder: _Path, /) -> list[str]: ...
def define_file(file: _Path, /) -> list[str]: ...
def hold(array: Array, /) -> Array:
    """For Graph.constant. Graphs that are given the same one share what is folded from it."""

def shared_runtime(device_type: int, device_id: int, /) -> Runtime: ...
def set_installed_command(path: bytes, /) -> None: ...
def forget_parent() -> None: ...
def shut_down() -> None: ...
@final
class Runtime:
    """One device, with the caches that serve it."""

    def __init__(
        self,
        *,
        device: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_size: str | int | None = None,
        pool_size: str | int | None = None,
        bundle: str | os.PathLike[str] | None = None,
        remote: str | None = None,
        no_compile: bool | None = None,
        record: str | os.PathLike[str] | None = None,
        specialize: Literal["auto", "exact", "dynamic"] | None = None,
        jobs: int | None = None,
        command: str | os.PathLike[str] | None = None,
        log: Literal["debug", "info", "warning", "error", "off"] | None = None,
        on_log: Callable[[str, str], None] | None = None,
    ) -> None: ...
    @property
    def device(self) -> str: ...
    def stats(self) -> Stats: ...
    def call(
        self,
        op: str,
        /,
        *inputs: _Operand,
        out: _Outputs = None,
        like: Array | None = None,
        **attributes: Any,
    ) -> Any:
        """Queues an operator. Gives `out`, or else a new array, or a tuple of several."""

    def prepare(
        self,
        graph: Graph,
        /,
        *outputs: Node,
        layouts: Sequence[Array | Layout | None] | None = None,
    ) -> Plan:
        """A plan that takes the graph's inputs, in order, and gives these of its nodes.

        `layouts` has one item for each. An array stands for its dtype, strides and alignment."""

    def compile(
        self,
        source: _Path,
        kernels: Sequence[str],
        *,
        headers: Mapping[str, str] = ...,
        options: Sequence[str] = (),
        include_dirs: Sequence[_Path] = (),
    ) -> Module:
        """Compiles your own kernels, or finds them in the cache.

        A str is the source's text. Give its file as a pathlib.Path."""

    def synchronize(self, like: Array) -> None:
        """Waits for the stream that this array's library is using, and raises any error it met."""

    def check(self, like: Array) -> None:
        """Raises any error that this stream's finished work has met. It does not wait."""

    def release_memory(self) -> None:
        """Waits for the device, and gives the system the freed memory in Kiln's pool."""

@final
class Node:
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]:
        """With each named length at its longest."""

@final
class Length:
    """Stands for an integer in its graph's shapes, strides and attributes."""

    @property
    def name(self) -> str: ...

@final
class Graph:
    """Calls that are described, and not yet made."""

    @overload
    def length(self, name: str, least: int, most: int) -> Length:
        """A length that may have any value from `least` to `most`. One plan serves them all."""

    @overload
    def length(self, expression: str) -> Length:
        """Integer arithmetic on the lengths so far, as in "2 * n + 1"."""

    @overload
    def input(self, like: _Operand) -> Node:
        """The plan's next input: an array of this one's dtype and layout, or such a number."""

    @overload
    def input(
        self,
        *,
        dtype: Any,
        shape: Sequence[int | Length],
        strides: Sequence[int | Length] | None = None,
        align: int | None = None,
    ) -> Node:
        """The same with no array. Strides are in elements, and `align` is 16 bytes by default."""

    def constant(self, array: Array) -> Node:
        """An array that will never change. It is no input: `prepare` computes once what depends
        only on constants, and the plan keeps only the arrays that it then needs."""

    def call(self, op: str, /, *inputs: Node | bool | int | float, **attributes: Any) -> Any:
        """A node, or a tuple of several. A bare number is a constant."""

@final
class Plan:
    def __call__(
        self,
        *inputs: _Operand,
        out: _Outputs = None,
        like: Array | None = None,
        workspace: Array | None = None,
    ) -> Any:
        """Queues the kernels. Any named lengths come from the inputs' shapes and strides."""

    def at(self, /, **lengths: int) -> Plan:
        """The plan for one value of each named length. It compiles nothing."""

    @property
    def workspace_bytes(self) -> int:
        """The scratch memory that a call needs, at any length."""

@final
class Model:
    """A model's folder, with its weights and its state on the runtime's device."""

    def __init__(self, runtime: Runtime, folder: _Path) -> None: ...
    def __call__(self, /, **inputs: _Operand) -> dict[str, Any]:
        """Queues a run, which also updates the state. Gives the outputs by name.

        They are of the first array's library. If no input is an array, pass one as `like`."""

    def at(self, /, **lengths: int) -> Model:
        """The same model and state at one value of each length, for those that no shape gives."""

    @property
    def state(self) -> dict[str, Array]:
        """The very memory that a run updates, for any library's `from_dlpack`."""

    def reset(self, *, like: Array | None = None) -> None:
        """Gives the state its first values, after the work on the stream that `like` is using."""

@final
class Module:
    """A Runtime loads equal sources once, so their Modules share their variables."""

    def function(self, kernel: str) -> Function: ...
    def variable(self, name: str, dtype: Any = "uint8") -> Variable:
        """A `__device__` or `__constant__` variable. DLPack shows it as a vector of `dtype`."""

    def assembly(self) -> str:
        """Compiles the source again, for reading: to PTX, or to the processor's instructions."""

@final
class Variable:
    """Its copies wait for the stream that the library of `like` is using, or the default one."""

    def read(self, *, like: Array | None = None) -> bytes: ...
    def write(self, values: Any, *, like: Array | None = None) -> None:
        """Takes all of its bytes, from the host: a NumPy array or scalar, or a ctypes value."""

    def __dlpack__(self, **keywords: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Function:
    def launch(
        self,
        grid: _Size,
        block: _Size,
        *arguments: Any,
        shared_bytes: int = 0,
        like: Array | None = None,
        cooperative: bool = False,
        cluster: _Size = 1,
    ) -> None:
        """An array stands for its address, and None for a null pointer. An int, float or bool is
        converted to its parameter's type if it fits. Anything else is the bytes of its buffer."""

    def resources(self) -> Resources: ...
    def occupancy(self, block: _Size, shared_bytes: int = 0) -> Occupancy:
        """How many blocks can run at once. `blocks` is the most for a cooperative launch."""
