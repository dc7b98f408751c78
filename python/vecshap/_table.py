"""One view over the tables people pass: arrays, lists, data frames and sparse matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Table:
    """Holds the caller's rows without copying them. This version reads arrays only."""

    def __init__(self, rows: Any) -> None:
        array = np.asarray(rows)
        self.is_one_row = array.ndim == 1
        """The caller gave a 1-D row, so results have no row axis."""
        self.native: Any = np.atleast_2d(array)
        """The caller's object (2-D), in its own library."""
        self.n_rows, self.n_columns = self.native.shape
        self.names: tuple[str, ...] | None = None
        """The frame's column labels, as text."""
        self.index: NDArray[Any] | None = None
        """The frame's row labels."""

    def rows(self, start: int, stop: int) -> "Table":
        return Table(self.native[start:stop])

    def select(self, columns: Sequence[int]) -> "Table":
        return Table(self.native[:, list(columns)])

    def to_numpy(self) -> Any:
        """The values as given, labels included (object dtype if need be). Sparse stays sparse."""
        return self.native


def as_table(rows: Any) -> Table:
    return Table(rows)
