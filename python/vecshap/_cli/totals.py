"""Recognises a last row of totals, which would distort a background or a report."""

import math
from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from vecshap._errors import InputError

# With fewer rows or columns, such sums happen by chance.
_MIN_ROWS, _MIN_COLUMNS, _MAX_COLUMNS = 6, 2, 16


class Totals:
    def __init__(self) -> None:
        self._sums = [0.0] * _MAX_COLUMNS
        self._last_row: list[float | None] = []

    def add(self, numbers: Sequence[Any]) -> None:
        """A batch's columns of numbers."""
        if numbers and len(numbers[0]):
            self._last_row = [column[-1].as_py() for column in numbers[:_MAX_COLUMNS]]
            for at, column in enumerate(numbers[:_MAX_COLUMNS]):
                self._sums[at] += pc.sum(column, min_count=0).as_py()

    def refuse(self, n_rows: int) -> None:
        pairs = zip(self._last_row, self._sums, strict=False)
        filled = [(last, total - last) for last, total in pairs if last is not None]
        # Small counts, as of rare indicators, also match by chance.
        n_telling = sum(last not in (0, 1, 2) for last, _ in filled)
        are_sums = all(math.isclose(last, above, rel_tol=1e-4) for last, above in filled)
        if are_sums and n_rows >= _MIN_ROWS and n_telling >= _MIN_COLUMNS:
            raise InputError(
                f"its last row, {n_rows}, holds the totals of the rows above: remove it, or if it "
                "is data, move it up"
            )
