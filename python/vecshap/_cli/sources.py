"""Streams a CSV or Parquet file as Arrow batches. Every cell of a CSV file stays text."""

import glob
import re
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vecshap._cli.header import TITLE_HINT, Header
from vecshap._errors import InputError
from vecshap._support.extras import require

PARQUET_SUFFIXES = (".parquet", ".pq")
_CSV_SUFFIXES = (".csv", ".tsv", ".txt")

_HEADER_WITHIN_ROWS = 50

# DuckDB is to download nothing, write nothing and keep nothing it has read.
_DUCKDB_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
    "threads": 1,
}


class Source(ABC):
    names: list[str]
    n_rows: int | None = None
    may_group_with_points = False
    """Whether the file could be from a country where 1.234 is over a thousand."""
    holds_only_features = False
    """Then no other column, such as an id, tells an empty row from one of missing values."""

    @abstractmethod
    def batches(self, columns: list[int]) -> Iterator[list[Any]]:
        """These columns, for one run of rows after another. There is at least one run."""


def open_source(path: str, header: Header, options: Namespace, batch_rows: int) -> Source:
    name = Path(path).name.lower()
    if not Path(path).is_file():
        raise InputError("it is not a file" if Path(path).exists() else "there is no such file")
    if name.endswith(PARQUET_SUFFIXES):
        return ParquetSource(path, batch_rows)
    if name.removesuffix(".gz").endswith(_CSV_SUFFIXES):
        return CsvSource(path, header, options, batch_rows)
    suffixes = ", ".join(_CSV_SUFFIXES + PARQUET_SUFFIXES)
    raise InputError(f"its suffix must say what it holds, and be one of {suffixes}")


class ParquetSource(Source):
    def __init__(self, path: str, batch_rows: int) -> None:
        # Otherwise a whole row group is held in memory, and a file may be just one.
        self._file = pq.ParquetFile(pa.OSFile(path), buffer_size=2**18, pre_buffer=False)
        self._batch_rows = batch_rows
        self.names = self._file.schema_arrow.names
        self.n_rows = self._file.metadata.num_rows

    def batches(self, columns: list[int]) -> Iterator[list[Any]]:
        names = [self.names[column] for column in columns]
        if not self.n_rows:
            yield [pa.nulls(0, self._file.schema_arrow.field(column).type) for column in columns]
        distinct = list(dict.fromkeys(names))
        for batch in self._file.iter_batches(self._batch_rows, columns=distinct, use_threads=False):
            yield [batch.column(name) for name in names]


class CsvSource(Source):
    def __init__(self, path: str, header: Header, options: Namespace, batch_rows: int) -> None:
        self._empty_rows = options.empty_rows
        self._rest = self._read(path, options, batch_rows)
        self._first: Any = next((batch for batch in self._rest if batch.num_rows), None)
        if self._first is None:
            raise InputError("it is empty")
        if options.no_header:
            self.names = header.names_in_place_of(self._first.num_columns)
            return
        top = [
            [(cell or "").strip() for cell in row.values()]
            for row in self._first.slice(0, _HEADER_WITHIN_ROWS).to_pylist()
        ]
        at = header.row_among(top)
        self.names, self._first = top[at], self._first.slice(at + 1)
        header.refuse_data(self.names, top[:at])

    def _read(self, path: str, options: Namespace, batch_rows: int) -> Iterator[Any]:
        """DuckDB finds the delimiter, and then reads strictly. Its other guesses, at types,
        comments, quotes and lines to skip, can change or drop values without a word."""
        duckdb = require("duckdb", "cli")
        literal = duckdb.ConstantExpression
        file = (
            f"{literal(glob.escape(str(Path(path).absolute())))}, header = false, "
            f"""all_varchar = true, quote = '"', escape = '"', comment = '', """
            f"skip = {options.skip}, encoding = {literal(options.encoding)}, "
            f"hive_partitioning = false, buffer_size = {2**23}"
        )
        given = f", delim = {literal(options.delimiter)}" if options.delimiter else ""
        try:
            connection = duckdb.connect(config=_DUCKDB_SETTINGS)
            connection.execute("SET enable_progress_bar = false")
            sniffed = connection.sql(f"FROM sniff_csv({file}{given}, ignore_errors = true)")
            [(delimiter, n_columns)] = sniffed.select("Delimiter, len(Columns)").fetchall()
            self.may_group_with_points = delimiter != ","
            columns = {f"column {position}": "VARCHAR" for position in range(n_columns)}
            dialect = f"auto_detect = false, delim = {literal(delimiter)}, columns = {columns}"
            yield from connection.sql(f"FROM read_csv({file}, {dialect})").to_arrow_reader(
                batch_rows
            )
        except (duckdb.Error, OSError) as error:
            raise InputError(_in_our_terms(str(error), options)) from error

    def batches(self, columns: list[int]) -> Iterator[list[Any]]:
        n_rows = 0
        for batch in chain([self._first], self._rest):
            is_empty = None if self._empty_rows == "explain" else _empty_rows(batch)
            if is_empty is not None:
                if self._empty_rows is None and self.holds_only_features:
                    raise InputError(
                        f"row {n_rows + pc.index(is_empty, True).as_py() + 1} is empty, which may "
                        "be a gap or a row whose features are all missing: pass --empty-rows skip "
                        "or --empty-rows explain"
                    )
                batch = batch.filter(pc.invert(is_empty))
            n_rows += batch.num_rows
            yield [batch.column(column) for column in columns]


def _empty_rows(batch: Any) -> Any:
    """A mask of the rows that hold nothing but spaces, or None if there are none."""
    is_empty = pa.scalar(True)
    for column in batch.columns:
        is_blank = pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True)
        is_empty = pc.and_(is_empty, is_blank)
        if not is_empty.true_count:
            return None
    return is_empty


def _in_our_terms(message: str, options: Namespace) -> str:
    """DuckDB's errors run to many lines, and advise options that the command does not have."""
    numbered = re.search(r"CSV Error on Line: (\d+)", message)
    place = f"line {numbered[1]}" if numbered else "it"
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
    if numbered and counts:
        above, is_longer = int(numbered[1]) - 1, int(counts[2]) > int(counts[1])
        hint = (
            f"If it is the header, below a title, pass --skip {above}" if is_longer else TITLE_HINT
        )
        how = "more" if is_longer else "fewer"
        cause = f"{place} has {how} fields than the {counts[1]} of the first line"
        return f"{cause}. {hint}" if above - options.skip < _HEADER_WITHIN_ROWS else cause
    if "unterminated quote" in message:
        return f"{place} has an unclosed quote, or one inside a field that is not doubled"
    if re.search(r"is not \S+ encoded", message):
        return f"{place} is not {options.encoding}: save the file as UTF-8, or give its --encoding"
    if "Error when sniffing" in message or "invalid state" in message:
        return (
            "it is not regular CSV: look for line endings of mixed kinds, an unclosed or stray "
            "quote, a title to --skip, or another --encoding or --delimiter"
        )
    return message.partition("\nPossible")[0][:300]
