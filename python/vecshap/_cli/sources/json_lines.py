"""Streams a JSON Lines file as text, so that no type is guessed and long numbers stay exact."""

import json
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from typing import Any

from vecshap._cli.header import Header
from vecshap._cli.sources.base import Source, as_stored_number, text_columns
from vecshap._cli.sources.text_file import open_text
from vecshap._errors import InputError


class Reader(Source):
    has_stored_points = True

    def __init__(self, path: str, header: Header, options: Namespace) -> None:
        self._path, self._encoding = path, options.encoding or "utf-8"
        self._decoder = json.JSONDecoder(
            parse_float=as_stored_number,
            parse_int=str,
            parse_constant=str,
        )
        # A record may leave out its missing values, so only the whole file tells its columns.
        every_key: dict[str, Any] = {}
        fullest: dict[str, Any] = {}
        self.n_rows = 0
        for record in self._records():
            every_key |= record
            fullest = max(fullest, record, key=len)
            self.n_rows += 1
        if not self.n_rows:
            raise InputError("it is empty")
        self._keys = list(fullest | every_key)
        self.names = [key.strip() for key in self._keys]

    def _records(self) -> Iterator[dict[str, Any]]:
        with open_text(self._path, self._encoding) as file:
            for number, line in enumerate(file, 1):
                if not (text := line.removeprefix("\N{BYTE ORDER MARK}").strip()):
                    continue
                try:
                    record = self._decoder.decode(text)
                except (ValueError, RecursionError) as error:
                    cause = getattr(error, "msg", error)
                    raise InputError(f"line {number} is not a JSON object: {cause}") from error
                if not isinstance(record, dict):
                    raise InputError(f"line {number} is not a JSON object, which each row must be")
                yield record

    def batches(self, columns: list[int], size: int) -> Iterator[list[Any]]:
        keys = [self._keys[column] for column in columns]
        rows = ([_as_text(record.get(key)) for key in keys] for record in self._records())
        while batch := list(islice(rows, size)):
            yield text_columns(batch, len(keys))


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return str(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
