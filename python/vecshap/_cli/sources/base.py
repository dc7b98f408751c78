"""What every kind of file gives: its columns' names, and its rows in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

STORED_POINT = "\ue000"
"""A workbook or JSON may mix stored numbers and typed text in one column, which is read as text.
This private character is the stored numbers' point, so that no decimal mark is guessed for them."""


class Source(ABC):
    names: list[str]
    n_rows: int | None = None
    may_group_with_points = False
    """Whether the file could be from a country where 1.234 is over a thousand."""
    null_may_be_empty_text = False
    """Whether the format has one empty cell for both a missing value and the text ""."""
    has_stored_points = False
    may_have_totals = False
    guessed_encoding: str | None = None
    """The file's encoding, if its bytes would fit others as well."""
    feature_columns: list[int]
    """Set before the rows are read."""

    @abstractmethod
    def batches(self, columns: list[int], size: int) -> Iterator[list[Any]]:
        """These columns as Arrow arrays, `size` rows at a time. There is at least one batch."""


def text_columns(rows: Sequence[Sequence[str | None]], width: int) -> list[Any]:
    return [pa.array(cells, pa.string()) for cells in list(zip(*rows, strict=True)) or [()] * width]


def as_stored_number(number: str) -> str:
    return number.replace(".", STORED_POINT)
