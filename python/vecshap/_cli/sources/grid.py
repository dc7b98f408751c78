"""What CSV files and workbooks share: cells of text below a header, and rows left empty."""

from abc import abstractmethod
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.header import Header
from vecshap._cli.sources.base import STORED_POINT, Source, text_columns
from vecshap._errors import InputError

HEAD_ROWS = 100
"""The header is looked for among this many."""


class Grid(Source):
    null_may_be_empty_text = True
    may_have_totals = True

    def __init__(self, head: Sequence[Sequence[str]], header: Header, options: Namespace) -> None:
        self._empty_rows = options.empty_rows
        self._is_below_empty_row = False
        head = [[cell.strip().replace(STORED_POINT, ".") for cell in row] for row in head]
        if not any(map(any, head)):
            raise InputError("it is empty")
        if options.no_header:
            self.names = header.names_in_place_of(len(next(filter(any, head))))
            self._n_above_data = 0
        else:
            at = header.row_among(head)
            self.names, self._n_above_data = head[at], at + 1
            header.refuse_data(self.names, head[:at])
        self._width = width = len(self.names)
        self._positions = list(map(str, range(width)))
        if not options.no_header:  # A delimiter at the end of each line adds no column.
            below = [row for row in head[at:] if len(row) == width]
            while not any(row[len(self.names) - 1] for row in below):
                self.names = self.names[:-1]

    @abstractmethod
    def _tables(self) -> Iterator[Any]:
        """The rows below the header, in tables of any length. An empty cell is null."""

    def _table(self, rows: Sequence[Sequence[str]]) -> Any:
        columns = text_columns(rows, self._width)
        with_nulls = [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
        return pa.table(with_nulls, self._positions)

    def batches(self, columns: list[int], size: int) -> Iterator[list[Any]]:
        def as_arrays(table: Any) -> list[Any]:
            return [pa.concat_arrays(column.chunks or [nothing]) for column in table.columns]

        nothing = pa.array([], pa.string())
        held, n_rows = pa.table([nothing] * self._width, self._positions).select(columns), 0
        for table in self._tables():
            table = self._without_empty_rows(table, n_rows)
            held, n_rows = pa.concat_tables([held, table.select(columns)]), n_rows + len(table)
            while len(held) > size:
                yield as_arrays(held.slice(0, size))
                held = held.slice(size)
        yield as_arrays(held)

    def _without_empty_rows(self, table: Any, n_before: int) -> Any:
        """An empty row, and the rows without features right below it, such as a footnote."""
        if self._empty_rows == "explain" or not len(table):
            return table
        is_empty, rows = _are_empty(table), np.arange(len(table))
        has_features = ~_are_empty(table.select(self.feature_columns))
        last_empty = np.where(is_empty, rows, -1 if self._is_below_empty_row else -2)
        last_data = np.where(has_features, rows, -2)
        is_aside = np.maximum.accumulate(last_empty) > np.maximum.accumulate(last_data)
        self._is_below_empty_row = is_aside[-1]
        # Only another column, such as an id, tells an empty row from one of missing values.
        has_other_columns = sum(map(bool, self.names)) > len(self.feature_columns)
        is_doubtful = is_aside & ~(is_empty & has_other_columns)
        if self._empty_rows is None and is_doubtful.any():
            at = int(is_doubtful.argmax())
            text = "".join(column[at].as_py() or "" for column in table.columns).strip()
            doubt = (
                f"a row below an empty one holds only {text[:100]!r}, which may be a note"
                if text
                else f"row {n_before + at + 1} is empty, which may be a spacer"
            )
            raise InputError(
                f"{doubt} or a row whose features are all missing: pass --empty-rows skip or "
                "--empty-rows explain"
            )
        return table.filter(~is_aside) if is_aside.any() else table


def _are_empty(table: Any) -> Any:
    """A mask of the rows that hold nothing but spaces."""
    is_empty = np.ones(len(table), bool)
    for column in table.itercolumns():
        is_empty &= pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True).to_numpy()
        if not is_empty.any():
            break
    return is_empty
