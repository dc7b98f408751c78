"""Writes batches of results as CSV or Parquet."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vecshap._cli.parquet_output import write_parquet
from vecshap._cli.sources import PARQUET_SUFFIXES
from vecshap._errors import InputError
from vecshap._system.atomic_write import replacing

# The last four are the full-width forms, which spreadsheets in East Asia also act on.
_FORMULA = r"^([\t\r]|[\s\x{a0}\x{3000}]*[-=+@\x{ff0d}\x{ff1d}\x{ff0b}\x{ff20}])"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def is_parquet(path: str) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", *PARQUET_SUFFIXES):
        raise InputError(f"the output {path} must end in .csv or .parquet")
    return suffix != ".csv"


def write(batches: Iterable[Any], path: str) -> None:
    """There must be at least one batch."""
    as_parquet = is_parquet(path)
    rest = iter(batches if as_parquet else map(_for_csv, batches))
    with replacing(path) as partial, partial.open("wb") as sink:
        first = next(rest)
        schema, rest = first.schema, chain(iter([first]), rest)
        del first  # It would stay in memory beside every later batch.
        if as_parquet:
            write_parquet(rest, schema, sink, partial.parent)
            return
        with pyarrow.csv.CSVWriter(sink, schema) as writer:
            for batch in rest:
                writer.write_batch(batch)


def _for_csv(batch: Any) -> Any:
    columns = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        kind = column.type
        if not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
            try:
                column = _defused(column.cast(pa.string()))
            except pa.ArrowException as error:
                raise InputError(
                    f"column {name!r} is of type {kind}, which CSV cannot hold: write Parquet"
                ) from error
        columns.append(column)
    return pa.record_batch(columns, _defused(pa.array(batch.schema.names)).to_pylist())


def _defused(texts: Any) -> Any:
    """An apostrophe makes a spreadsheet show a cell as text. Plain numbers need none."""
    is_formula = pc.match_substring_regex(texts, _FORMULA)
    if not is_formula.true_count:
        return texts
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
