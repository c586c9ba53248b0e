"""The translation: for each ATen operator, a row that writes it with Kiln's operators."""

from kiln._torch.table import fills, indexing, layers, pointwise, reductions, views  # noqa: F401
from kiln._torch.table.rows import ROWS

__all__ = ["ROWS"]
