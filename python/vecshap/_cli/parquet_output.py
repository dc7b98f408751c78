"""Writes Parquet in flat memory, however many columns it has.

Until it closes, a writer holds about a kilobyte for each column of each row group. A batch of many
columns has few rows, so with a row group for each, that would soon outweigh all else. Such batches
are gathered on disk into long row groups.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from vecshap._system.mapped_file import MappedFile, mapped_file

# Gathering copies each value twice, so it starts only after this many column chunks.
_UNGATHERED_CHUNKS = 2**16
_GROUP_ROWS = 2**15
_COLUMNS_IN_MEMORY = 64


class _Sink:
    """A file that reports each write: the only sign of how far Arrow has read a table."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.after_write: Callable[[], None] = lambda: None

    def write(self, content: bytes) -> None:
        self._file.write(content)
        self.after_write()


def write_parquet(batches: Iterator[Any], schema: Any, file: IO[bytes], folder: Path) -> None:
    """`folder` takes the temporary files."""
    sink = _Sink(file)
    # Looking for repeats among SHAP values takes longer than writing them.
    others = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(pa.PythonFile(sink, "w"), schema, use_dictionary=others) as writer:
        for batch in islice(batches, _UNGATHERED_CHUNKS // len(schema)):
            writer.write_batch(batch)
        for batch in batches:
            second = next(batches, None) if 0 < len(batch) < _GROUP_ROWS // 4 else None
            if second is None:
                writer.write_batch(batch)
                continue
            group = chain(iter([batch, second]), islice(batches, _GROUP_ROWS // len(batch) - 2))
            del batch, second  # They would stay in memory beside the rest of the group.
            with mapped_file(folder) as by_column:
                table = _gathered(group, schema, by_column, folder)
                sink.after_write = by_column.release_pages
                writer.write_table(table)
                sink.after_write = lambda: None
                del table


def _gathered(batches: Iterable[Any], schema: Any, by_column: MappedFile, folder: Path) -> Any:
    """The batches as one table, whose columns each lie in one piece in `by_column`."""
    # Columns of one type are stored end to end, since each array costs time and memory.
    columns_of: dict[Any, list[int]] = defaultdict(list)
    for column, kind in enumerate(schema.types):
        columns_of[kind].append(column)
    with mapped_file(folder) as by_batch:
        lengths = []
        for batch in batches:
            lengths.append(len(batch))
            for columns in columns_of.values():
                _store(pa.concat_arrays([batch.column(column) for column in columns]), by_batch)
        stored = list(_stored_arrays(by_batch))
        for position in range(len(columns_of)):
            for array in _by_column(stored[position :: len(columns_of)], lengths, by_batch):
                _store(array, by_column)
    n_rows = sum(lengths)
    slices = (
        array.slice(start, n_rows)
        for array in _stored_arrays(by_column)
        for start in range(0, len(array), n_rows)
    )
    arrays = dict(zip(chain.from_iterable(columns_of.values()), slices, strict=True))
    return pa.table([arrays[column] for column in range(len(schema))], schema=schema)


def _by_column(batches: list[Any], lengths: list[int], file: MappedFile) -> Iterator[Any]:
    """Given each batch's columns end to end, the whole columns end to end, a few at a time."""
    n_columns = len(batches[0]) // lengths[0]
    for first in range(0, n_columns, _COLUMNS_IN_MEMORY):
        count, copies = min(_COLUMNS_IN_MEMORY, n_columns - first), []
        for batch, n in zip(batches, lengths, strict=True):
            copies.append((pa.concat_arrays([batch.slice(first * n, count * n)]), n))
            file.release_pages()
        yield pa.concat_arrays([copy.slice(at * n, n) for at in range(count) for copy, n in copies])


def _store(array: Any, to: MappedFile) -> None:
    batch = pa.record_batch([array], [""])
    with pa.ipc.new_stream(to.file, batch.schema) as stream:
        stream.write_batch(batch)


def _stored_arrays(file: MappedFile) -> Iterator[Any]:
    """Views of the file, not copies."""
    content = pa.BufferReader(pa.py_buffer(file.content()))
    while content.tell() < content.size():
        [batch] = pa.ipc.open_stream(content)
        file.release_pages()
        yield batch.column(0)
