"""Streams a Parquet file, whose columns keep their types."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from vecshap._cli.header import Header
from vecshap._cli.sources.base import Source


class Reader(Source):
    def __init__(self, path: str, header: Header, options: Namespace) -> None:
        # Otherwise a whole row group is held in memory, and a file may be just one.
        self._file = pq.ParquetFile(pa.OSFile(path), buffer_size=2**18, pre_buffer=False)
        self.names = self._file.schema_arrow.names
        self.n_rows = self._file.metadata.num_rows

    def batches(self, columns: list[int], size: int) -> Iterator[list[Any]]:
        names = [self.names[column] for column in columns]
        if not self.n_rows:
            yield [pa.nulls(0, self._file.schema_arrow.field(column).type) for column in columns]
        distinct = list(dict.fromkeys(names))
        for batch in self._file.iter_batches(size, columns=distinct, use_threads=False):
            yield [batch.column(name) for name in names]
