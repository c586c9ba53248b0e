"""Writes a model's folder, so that it holds either the old model or the new one."""

import contextlib
import hashlib
import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file

from kiln._errors import Error

FORMAT = {"format": "kiln model", "version": 1}
#: What shows that a file of each name is Kiln's own.
MARKS = {"model.json": ("format", FORMAT["format"]), "example.json": ("model", ".")}
#: A file of tensors is named for its contents, so a new one never replaces one that is in use.
TENSORS_FILE = re.compile(r'"((?:weights|example)-[0-9a-f]{12}\.safetensors)"')


@dataclass
class Document:
    """A request. Each of its inputs that has the key `tensor` names one of these tensors."""

    request: dict[str, Any]
    tensors: dict[str, torch.Tensor]


@dataclass
class Contents:
    model: Document
    example: Document | None


def check_replaceable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise Error(f"{folder} is not a folder", "invalid_argument")
    for name, (key, value) in MARKS.items():
        mark = rf'"{key}"\s*:\s*"{re.escape(str(value))}"'
        if os.path.lexists(folder / name) and not re.search(mark, text_in(folder / name)):
            raise Error(f"{folder / name} is not Kiln's, and would be lost", "invalid_argument")


def write_folder(folder: Path, contents: Contents) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        before = files_in_use(folder)
        with tempfile.TemporaryDirectory(suffix=".kiln-tmp", dir=folder) as name:
            stage = Path(name)
            write(stage / "model.json", "weights", FORMAT, contents.model)
            if contents.example:
                write(stage / "example.json", "example", {"model": "."}, contents.example)
            # The model changes with the last of these.
            for file in sorted(stage.iterdir(), key=lambda f: (f.name in MARKS, f.name)):
                file.replace(folder / file.name)
        if not contents.example:
            (folder / "example.json").unlink(missing_ok=True)
        for unused in before - files_in_use(folder):
            (folder / unused).unlink(missing_ok=True)
    except (OSError, SafetensorError) as cause:
        raise Error(f"cannot write the model to {folder}: {cause}", "io") from cause


def text_in(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def files_in_use(folder: Path) -> set[str]:
    return {file for name in MARKS for file in TENSORS_FILE.findall(text_in(folder / name))}


def write(path: Path, stem: str, head: Mapping[str, Any], document: Document) -> None:
    path.touch()
    request = {**head, **document.request}
    if document.tensors:
        file = write_tensors(path.with_name(stem), document.tensors)
        shutil.copymode(path, file)  # The library may have kept it from other users.
        request["inputs"] = {
            name: {**each, "file": file.name} if "tensor" in each else each
            for name, each in request["inputs"].items()
        }
    with path.open("w") as opened:
        opened.write(layout(request))
        opened.flush()
        os.fsync(opened.fileno())


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor]) -> Path:
    def alone(tensor: torch.Tensor) -> torch.Tensor:
        """The library refuses tensors that share memory."""
        plain = tensor.detach().cpu().contiguous()
        is_shared = plain.untyped_storage().data_ptr() in storages
        storages.add(plain.untyped_storage().data_ptr())
        return plain.clone() if is_shared else plain

    storages: set[int] = set()
    save_file({name: alone(tensor) for name, tensor in tensors.items()}, path)
    digest = hashlib.sha256()
    with path.open("rb") as opened:
        while piece := opened.read(1 << 24):
            digest.update(piece)
        os.fsync(opened.fileno())
    return path.rename(f"{path}-{digest.hexdigest()[:12]}.safetensors")


def layout(request: Mapping[str, Any]) -> str:
    """JSON with a line for each input, operator and output."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(each) for key, each in value.items()}
        if isinstance(value, list):
            return [strict(each) for each in value]
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    def member(value: Any) -> str:
        if isinstance(value, list):
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "]"
        if isinstance(value, dict):
            lines = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in value.items())
            return "{\n  " + ",\n  ".join(lines) + "}"
        return json.dumps(value)

    members = (f'"{key}": {member(strict(value))}' for key, value in request.items())
    return "{" + ",\n ".join(members) + "}\n"
