"""Streams a CSV or Parquet file as Arrow batches. Every cell of a CSV file stays text."""

import glob
import re
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vecshap._cli.header import Header
from vecshap._cli.messages import say
from vecshap._errors import InputError
from vecshap._extras import require

PARQUET_SUFFIXES = (".parquet", ".pq")
_CSV_SUFFIXES = (".csv", ".tsv", ".txt")

_HEADER_WITHIN_ROWS = 50
_ENCODING_ADVICE = "save the file as UTF-8, or give its --encoding"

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

    @abstractmethod
    def batches(self, columns: list[int]) -> Iterator[list[Any]]:
        """These columns, for one run of rows after another. There is at least one run."""

    @property
    def may_group_with_points(self) -> bool:
        """Whether this could be from a country where 1.234 is over a thousand."""
        return False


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
        self._path, self._options = path, options
        self._pattern = glob.escape(str(Path(path).absolute()))
        self._duckdb = require("duckdb", "cli")
        self._connection = self._duckdb.connect(config=_DUCKDB_SETTINGS)
        self._connection.execute("SET enable_progress_bar = false")
        self._rest = self._read(batch_rows)
        self._first: Any = next((batch for batch in self._rest if batch.num_rows), None)
        if self._first is None:
            raise InputError("it is empty")
        top = [
            [(cell or "").strip() for cell in row.values()]
            for row in self._first.slice(0, _HEADER_WITHIN_ROWS).to_pylist()
        ]
        if options.no_header:
            self.names = header.names_in_place_of(len(top[0]))
        else:
            at = header.row_among(top)
            self.names, self._first = top[at], self._first.slice(at + 1)
        if not header.could_be(self.names):
            # The likely cause is a title, and DuckDB tells of uneven lines only at the end.
            for _ in self._rest:
                pass
        if not options.no_header:
            header.refuse_data(self.names)

    def _read(self, batch_rows: int) -> Iterator[Any]:
        """Only the delimiter is left to DuckDB's guess. Its other guesses, at types, comments,
        quotes and lines to skip, can change or drop values without a word."""
        try:
            yield from self._connection.read_csv(
                self._pattern,
                all_varchar=True,
                header=False,
                sep=self._options.delimiter,
                quotechar='"',
                escapechar='"',
                comment="",
                skiprows=self._options.skip,
                encoding=self._options.encoding,
                hive_partitioning=False,
                buffer_size=2**23,
                store_rejects=True,
                rejects_limit=1000,
            ).to_arrow_reader(batch_rows)
            query = (
                "SELECT line, error_type, error_message FROM reject_errors ORDER BY line, 3 DESC"
            )
            rejected = self._connection.execute(query).fetchone()
        except (self._duckdb.Error, OSError) as error:
            raise InputError(_in_short(str(error))) from error
        if rejected:
            raise InputError(self._why_rejected(*rejected))

    def _why_rejected(self, line: int, kind: str, message: str) -> str:
        if kind == "INVALID ENCODING":
            return f"line {line} is not {self._options.encoding}: {_ENCODING_ADVICE}"
        if not kind.endswith("COLUMNS"):
            return f"line {line}: {message}"
        comparison = "more" if kind == "TOO MANY COLUMNS" else "fewer"
        title = ", or if a title stands above the header, pass over its lines with --skip N"
        return (
            f"line {line} has {comparison} fields than line {self._options.skip + 1}: mend it"
            f"{title * (line - self._options.skip <= _HEADER_WITHIN_ROWS)}"
        )

    def batches(self, columns: list[int]) -> Iterator[list[Any]]:
        n_empty = 0
        for batch in chain([self._first], self._rest):
            if all(column.null_count for column in batch.columns):
                is_filled = reduce(pc.or_, map(pc.is_valid, batch.columns))
                n_empty += is_filled.false_count
                batch = batch.filter(is_filled)
            yield [batch.column(column) for column in columns]
        if n_empty:
            say("warning", f"{self._path}: left out {n_empty:,} empty row{'s' * (n_empty > 1)}")

    @cached_property
    def may_group_with_points(self) -> bool:
        query = "SELECT Delimiter FROM sniff_csv(?, skip = ?, encoding = ?, ignore_errors = true)"
        parameters = [self._pattern, self._options.skip, self._options.encoding]
        cursor = self._connection.cursor()
        delimiter: str = self._options.delimiter or cursor.execute(query, parameters).fetchone()[0]
        return delimiter != ","


def _in_short(message: str) -> str:
    """DuckDB's errors go on to list options of its own."""
    if "Error when sniffing" in message:
        return (
            "its first lines are not regular CSV: look for an unclosed or stray quote, lines of "
            "unequal length, line endings of mixed kinds, or another --encoding"
        )
    cause = re.split(r"\n\s*(?:Possible|file =)", message.partition("Error: ")[2] or message)[0]
    lines = [line for line in cause.splitlines() if line and not line.startswith("Original Line")]
    return ": ".join(lines)[:300] + f" ({_ENCODING_ADVICE})" * ("encod" in cause)
