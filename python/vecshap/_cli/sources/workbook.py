"""Reads one sheet of an Excel workbook as text."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from vecshap._cli.header import Header
from vecshap._cli.sources import kind_of_file
from vecshap._cli.sources.base import as_stored_number
from vecshap._cli.sources.grid import HEAD_ROWS, Grid
from vecshap._errors import InputError
from vecshap._support.extras import require
from vecshap._support.wording import abridged

_CELLS_AT_ONCE = 2**18


class Reader(Grid):
    has_stored_points = True
    may_group_with_points = True

    def __init__(self, path: str, header: Header, options: Namespace) -> None:
        self._calamine = calamine = require("python_calamine", "cli")
        self._options = options
        try:
            with calamine.CalamineWorkbook.from_path(path) as workbook:
                self._sheet = self._choose_sheet(workbook, header)
        except calamine.CalamineError as error:
            raise InputError(f"it cannot be read as a workbook: {error}") from error
        super().__init__(self._head(self._sheet), header, options)

    def _choose_sheet(self, workbook: Any, header: Header) -> Any:
        """The one that `--sheet` names, or else the only one that names the most features."""
        names, wanted = workbook.sheet_names, self._options.sheet
        load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
        kinds = {
            kind_of_file(path or "") for path in (self._options.data, self._options.background)
        }
        # Of two workbooks, `--sheet` may be meant for the other.
        if len(names) == 1 and (wanted is None or kinds == {"workbook"}):
            return load(names[0])
        if wanted is not None:
            if wanted not in names:
                raise InputError(f"--sheet is {wanted!r}, but it has {abridged(names)}")
            return load(wanted)
        n_named = {
            name: max(map(header.n_named, self._head(load(name))), default=-1) for name in names
        }
        best = [name for name in names if n_named[name] == max(n_named.values())]
        if len(best) != 1:
            raise InputError(f"the rows may be on any of {abridged(best)}: choose with --sheet")
        return load(best[0])

    def _head(self, sheet: Any) -> list[list[str]]:
        return list(islice(self._rows(sheet), HEAD_ROWS))

    def _rows(self, sheet: Any) -> Iterator[list[str]]:
        # Without `preserve_errors`, a cell such as #DIV/0! would be empty, and so missing.
        rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
        return (list(map(self._as_text, row)) for row in islice(rows, self._options.skip, None))

    def _as_text(self, cell: Any) -> str:
        if isinstance(cell, float):  # A workbook stores whole numbers as floats too.
            return as_stored_number(repr(cell).removesuffix(".0"))
        return str(cell.value if isinstance(cell, self._calamine.CellError) else cell)

    def _tables(self) -> Iterator[Any]:
        rows = islice(self._rows(self._sheet), self._n_above_data, None)
        while some := list(islice(rows, _CELLS_AT_ONCE // self._width)):
            yield self._table(some)
