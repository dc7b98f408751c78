"""Parquet output of many columns."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vecshap._cli import parquet_output, writing


def batch(first, n):
    numbers = np.arange(first, first + n)
    texts = pa.array(numbers.astype(str), mask=numbers % 3 == 0)
    columns = {
        "list": pa.array([[number] * (number % 3) for number in numbers.tolist()]),
        "a": numbers / 2,
        "text": texts,
        "b": pa.array(numbers / 3, mask=numbers % 5 == 0),
        "labels": texts.dictionary_encode(),
        "other text": texts[::-1],
        "c": numbers * 1.5,
        "truth": numbers % 2 == 0,
        "nothing": pa.nulls(n),
    }
    return pa.record_batch(columns)


def test_short_batches_are_gathered_into_long_row_groups(monkeypatch):
    monkeypatch.setattr(parquet_output, "_UNGATHERED_CHUNKS", 18)
    monkeypatch.setattr(parquet_output, "_GROUP_ROWS", 70)
    monkeypatch.setattr(parquet_output, "_COLUMNS_IN_MEMORY", 2)
    batches = [batch(first, 7) for first in range(0, 98, 7)] + [batch(98, 3)]
    writing.write(batches, "out.parquet")
    written = pq.ParquetFile("out.parquet")
    lengths = [written.metadata.row_group(at).num_rows for at in range(written.num_row_groups)]
    assert lengths == [7, 7, 70, 17]
    assert written.read().to_pylist() == pa.Table.from_batches(batches).to_pylist()
    assert [path.name for path in Path().iterdir()] == ["out.parquet"]
