"""Kiln's operators, graphs and compiler, on the arrays of PyTorch, CuPy, JAX and NumPy."""

import atexit
import os

from kiln import _native
from kiln._errors import CompileError, Error
from kiln._native import Function, Graph, Module, Node, Plan, Runtime, call, runtime_for

__version__ = _native.version
__all__ = [
    "CompileError",
    "Error",
    "Function",
    "Graph",
    "Module",
    "Node",
    "Plan",
    "Runtime",
    "call",
    "runtime_for",
]

atexit.register(_native.forget_runtimes)
os.register_at_fork(after_in_child=_native.forget_runtimes)
