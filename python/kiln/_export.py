"""kiln.export, which imports PyTorch only when it is called."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def export(
    model: Any,
    folder: str | os.PathLike[str],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
) -> None:
    """Writes a torch.nn.Module or an ExportedProgram as a model's folder.

    `args`, `kwargs` and `dynamic_shapes` are those of torch.export.export, and are only for a
    module. Each dynamic size needs a maximum. A failure leaves the folder as it was."""
    from kiln._torch.export import Exporter, program_of
    from kiln._torch.folder import check_replaceable, write_folder

    check_replaceable(Path(folder))
    write_folder(Path(folder), Exporter(program_of(model, args, kwargs, dynamic_shapes)).contents())
