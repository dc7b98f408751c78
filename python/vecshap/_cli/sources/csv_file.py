"""Streams a CSV file as text.

Python's csv module defines how it is read. Arrow is several times faster, but takes an unclosed
quote for a cell of many lines, so it reads only the blocks whose quotes have been checked.
"""

import csv
import io
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vecshap._cli.header import Header
from vecshap._cli.sources.grid import HEAD_ROWS, Grid
from vecshap._cli.sources.text_file import CODE_PAGE, detected_encoding, open_text
from vecshap._errors import InputError

# Where two fit as well, the comma loses, since it may be a decimal mark.
_DELIMITERS = ("\t", ";", "|", ",")
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# Both parsers take one ASCII character, so this one stands in for any other delimiter.
_STAND_IN = "\x1f"
_QUOTED = r'"(?:[^"]|"")*"'

_HEAD_CHARS, _BLOCK_CHARS, _MAX_CELL_CHARS = 2**16, 2**22, 2**21


class Reader(Grid):
    def __init__(self, path: str, header: Header, options: Namespace) -> None:
        csv.field_size_limit(_MAX_CELL_CHARS)
        self._path, self._n_skipped = path, options.skip
        self._encoding = options.encoding or detected_encoding(path)
        if not options.encoding and self._encoding == CODE_PAGE:
            self.guessed_encoding = CODE_PAGE
        with self._open() as file:
            lines = (file.readlines(_HEAD_CHARS) + list(islice(file, 10)))[:HEAD_ROWS]
        given = options.delimiter
        if stated := lines and _STATED_DELIMITER.fullmatch(lines[0]):
            given, lines, self._n_skipped = given or stated[1], lines[1:], self._n_skipped + 1
        self._delimiter = given or max(_DELIMITERS, key=lambda each: _fit(lines, each, header))
        self.may_group_with_points = self._delimiter != ","
        super().__init__(_head_rows(lines, self._delimiter), header, options)
        above_data = _records(lines, self._delimiter)
        if list(islice(above_data, self._n_above_data)):
            self._n_skipped += above_data.line_num

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        with open_text(self._path, self._encoding) as file:
            if file.read(1) != "\N{BYTE ORDER MARK}":
                file.seek(0)
            for _ in islice(file, self._n_skipped):
                pass
            yield file

    def _tables(self) -> Iterator[Any]:
        n_lines = self._n_skipped
        with self._open() as file:
            while block := _next_block(file):
                table, n_read = self._by_arrow(block) or self._by_python(block, file, n_lines)
                n_lines += n_read
                if _as_one_character(self._delimiter) != self._delimiter:
                    restored = (pc.replace_substring(c, _STAND_IN, self._delimiter) for c in table)
                    table = pa.table(list(restored), self._positions)
                yield table

    def _by_arrow(self, block: str) -> tuple[Any, int] | None:
        """The block's rows and its number of lines, or None if anything in it is irregular."""
        delimiter = _as_one_character(self._delimiter)
        content = block.replace(self._delimiter, delimiter).encode()
        if b'"' in content and not _has_regular_quotes(content, delimiter):
            return None
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(content) + 1, column_names=self._positions
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=self._width > 1,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(self._positions, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            return table, _count_lines(content)
        return None

    def _by_python(self, block: str, rest: IO[str], n_before: int) -> tuple[Any, int]:
        """It reads on into `rest` if the block ends inside a quoted cell."""
        lines = io.StringIO(block, newline="").readlines()
        records = _records(chain(lines, rest), self._delimiter, strict=True)
        rows, width = [], self._width
        while records.line_num < len(lines):
            line = n_before + records.line_num + 1
            try:
                row = next(records)
            except csv.Error as error:
                raise InputError(
                    f"line {line} has an unclosed quote, or one inside a field that is not doubled "
                    f"({error})"
                ) from error
            if len(row) == width:
                rows.append(row)
            elif any(map(str.strip, row)):
                raise InputError(
                    f"line {line} has {'more' if len(row) > width else 'fewer'} fields than the "
                    f"{width} of the {'header' if self._n_above_data else 'first line'}"
                )
            elif len(row) > 1 or width == 1:  # An empty row, which is more than a blank line.
                rows.append([""] * width)
        return self._table(rows), records.line_num


def _as_one_character(delimiter: str) -> str:
    return delimiter if len(delimiter) == 1 and delimiter.isascii() else _STAND_IN


def _records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    """A `csv.reader` that allows spaces around quotes, and keeps all other spaces."""
    mark = _as_one_character(delimiter)
    spaces, other = "" if mark == " " else " *", f"[^{re.escape(mark)}\r\n]"
    padded = re.compile(f"(?<!{other}){spaces}({_QUOTED}){spaces}(?!{other})")
    lines = (line.replace(delimiter, mark) for line in lines)
    lines = (padded.sub(r"\1", line) if ' "' in line or '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=mark, strict=strict)


def _head_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return list(_records(lines, delimiter))
    except csv.Error as error:
        raise InputError(f"its first lines are not CSV: {error}") from error


def _fit(lines: list[str], delimiter: str, header: Header) -> tuple[int, bool, int]:
    """How many features a delimiter finds named, and failing that, how well it makes a table."""
    rows = _head_rows(lines, delimiter)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    [(width, n_rows)] = widths.most_common(1) or [(1, 0)]
    return max(map(header.n_named, rows), default=0), width >= header.n_features, n_rows


def _next_block(file: IO[str]) -> str:
    """Whole lines, which where possible do not end inside a quoted cell."""
    parts = [file.read(_BLOCK_CHARS), file.readline()]
    n_quotes = sum(part.count('"') for part in parts if '"' in part)
    while n_quotes % 2 and len(parts) < 100:
        parts.append(file.readline())
        n_quotes += parts[-1].count('"')
    return "".join(parts)


def _has_regular_quotes(content: bytes, delimiter: str) -> bool:
    """Whether each quote that starts a cell is closed at that cell's end."""
    ends = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:{_QUOTED}| *(?:[^ "{ends}][^{ends}]*)?)'
    matches = pc.match_substring_regex(pa.array([content]), f"^{cell}(?:[{ends}]{cell})*$")
    return bool(matches[0].as_py())


def _count_lines(content: bytes) -> int:
    n_lone_returns = content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0
    return content.count(b"\n") + n_lone_returns
