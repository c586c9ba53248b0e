"""A user's kernel templates as operators."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kiln import _native


def as_json(value: Any) -> Any:
    """For what the json module does not take by itself."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays.
        return value.tolist()
    raise TypeError(f"a definition holds JSON's values and paths, not {type(value).__name__}")


def define(
    definition: str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]],
    *,
    folder: str | os.PathLike[str] = "",
) -> list[str]:
    """Adds operators for every Runtime and Graph of this process, and gives their names.

    It takes the path of a JSON file, or one definition, or a list of them. Relative paths start at
    `folder`, and those inside a file start beside it."""
    if isinstance(definition, str | os.PathLike):
        return _native.define_file(Path(folder, definition))
    return _native.define(json.dumps(definition, default=as_json), folder)
