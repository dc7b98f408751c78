"""Opens a file of rows by its suffix. Each kind's libraries are imported on first use."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

from vecshap._cli.header import Header
from vecshap._cli.sources.base import Source
from vecshap._errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")

_SUFFIXES = {
    "csv_file": (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"),
    "parquet": PARQUET_SUFFIXES,
    "workbook": (".xlsx", ".xlsm"),
    "json_lines": (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz"),
}


def open_source(path: str, header: Header, options: Namespace) -> Source:
    if not Path(path).is_file():
        raise InputError("it is not a file" if Path(path).exists() else "there is no such file")
    for module, suffixes in _SUFFIXES.items():
        if path.lower().endswith(suffixes):
            source: Source = import_module(f"{__name__}.{module}").Reader(path, header, options)
            return source
    known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
    raise InputError(f"its suffix must say what it holds, and be one of {known}")
