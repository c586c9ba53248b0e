"""Kiln's operators, graphs and compiler, on the arrays of PyTorch, CuPy, JAX and NumPy."""

from kiln import _command, _lifetime, _native
from kiln._call import call
from kiln._define import define
from kiln._errors import CompileError, Error
from kiln._export import export
from kiln._native import (
    Function,
    Graph,
    Length,
    Model,
    Module,
    Node,
    Plan,
    Runtime,
    Variable,
    assembly,
    runtime_for,
)

__version__ = _native.version
__all__ = [
    "CompileError",
    "Error",
    "Function",
    "Graph",
    "Length",
    "Model",
    "Module",
    "Node",
    "Plan",
    "Runtime",
    "Variable",
    "assembly",
    "call",
    "define",
    "export",
    "runtime_for",
]

_command.find()
_lifetime.watch()
