"""The translation: for each ATen operator, a row that writes it with Kiln's operators."""

from kiln._torch.table import (  # noqa: F401
    fills,
    indexing,
    layers,
    pointwise,
    reductions,
    strided,
    views,
)
from kiln._torch.table.rows import ROWS

__all__ = ["ROWS"]
