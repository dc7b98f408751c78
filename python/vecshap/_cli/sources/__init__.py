"""Opens a file of rows by its suffix. Each kind's libraries are imported on first use."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path

from vecshap._cli.header import Header
from vecshap._cli.sources.base import Source
from vecshap._errors import InputError
from vecshap._support.advice import option

PARQUET_SUFFIXES = (".parquet", ".pq")

_SUFFIXES = {
    "csv_file": (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"),
    "parquet": PARQUET_SUFFIXES,
    "workbook": (".xlsx", ".xlsm"),
    "json_lines": (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz"),
}
_TAKEN_BY = {
    "delimiter": ["csv_file"],
    "encoding": ["csv_file", "json_lines"],
    "sheet": ["workbook"],
    "skip": ["csv_file", "workbook"],
    "no_header": ["csv_file", "workbook"],
    "empty_rows": ["csv_file", "workbook"],
}


def kind_of_file(path: str) -> str | None:
    return next((kind for kind, ends in _SUFFIXES.items() if path.lower().endswith(ends)), None)


def refuse_idle_options(options: Namespace) -> None:
    """The rows and the background share their options, so one of them must use each."""
    paths = list(filter(None, [options.data, options.background]))
    kinds = set(map(kind_of_file, paths))
    for name, takers in _TAKEN_BY.items():
        if getattr(options, name) and kinds.isdisjoint([*takers, None]):
            raise InputError(f"{option(name)} does nothing for {' or '.join(paths)}: leave it out")


def open_source(path: str, header: Header, options: Namespace) -> Source:
    if not Path(path).is_file():
        raise InputError("it is not a file" if Path(path).exists() else "there is no such file")
    if kind := kind_of_file(path):
        source: Source = import_module(f"{__name__}.{kind}").Reader(path, header, options)
        return source
    known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
    raise InputError(f"its suffix must say what it holds, and be one of {known}")
