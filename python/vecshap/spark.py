"""Explains a Spark DataFrame on its cluster."""

# ruff: noqa: E402
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from vecshap._support.extras import require

require("pyspark", "spark")
require("pandas", "spark")
require("pyarrow", "spark")

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import DataFrame, is_remote, types
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from vecshap._cluster.columns import FrameColumn, Holds
from vecshap._cluster.job import Job, narrowed, plan, wrong_frame
from vecshap._cluster.parcel import Parcel
from vecshap._data.inputs import as_table
from vecshap._data.schema import Label
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError
from vecshap._explainers.base import BaseExplainer

__all__ = ["explain"]

_MAX_HELD_BYTES = 2**26
_MAX_LONG_DIGITS = 18


def explain(
    explainer: BaseExplainer,
    frame: DataFrame,
    keep: str | Iterable[str] = (),
    *,
    top: int | None = None,
    direction: str = "up",
    output: Label | None = None,
    categories: str | Iterable[str] = (),
    **options: Any,
) -> DataFrame:
    """A lazy frame of the `keep` columns, `shap_<feature>` and `base_value`.

    Parameters
    ----------
    explainer
        Any of vecshap's. It is broadcast once, and runs on as many threads as a task has cores.
    keep
        Columns to pass through, such as a row id.
    top, direction
        Gives this many reasons, as `Explanation.top_reasons` ranks them, in place of the values.
    output
        The label of one class or output. Otherwise each column has the suffix `_<output>`.
    categories
        Features whose numbers are the labels of categories.
    options
        Those of the explainer's call. `y` and `base_margin` name columns of the frame.
    """
    if not isinstance(frame, DataFrame):
        raise wrong_frame(frame, "Spark")
    if is_remote():
        raise InputTypeError("Spark Connect cannot broadcast the explainer: use a classic session")
    fields = {field.name: field for field in frame.schema}
    explainer, output = narrowed(explainer, output)
    job = plan(
        explainer,
        list(map(_describe, frame.schema)),
        keep,
        top=top,
        direction=direction,
        output=output,
        categories=categories,
        options=options,
    )
    # Plain names, since Spark reads dots and backticks in a name as syntax.
    plain = [f"c{j}" for j in range(len(frame.columns))]
    plain_of = dict(zip(frame.columns, plain, strict=True))
    sent = [plain_of[name] for name in job.keep]
    sent += [_cast_sql(plain_of[name], fields[name].dataType) for name in job.inputs]
    rows = frame.toDF(*plain).selectExpr(*(f"{sql} as c{j}" for j, sql in enumerate(sent)))

    no_rows = to_arrow_schema(types.StructType(rows.schema.fields[len(job.keep) :])).empty_table()
    results = from_arrow_schema(job.results(explainer, _inputs(job, no_rows)).schema)
    schema = types.StructType([*map(fields.__getitem__, job.keep), *results])
    _require_distinct_ignoring_case(schema.names, frame.sparkSession)
    parcel = frame.sparkSession.sparkContext.broadcast(Parcel.of(explainer, cloudpickle))
    return rows.mapInArrow(partial(_explain_partition, job, parcel), schema)


def _describe(field: Any) -> FrameColumn:
    kind = field.dataType
    holds: Holds = "other"
    if isinstance(kind, types.NumericType | types.BooleanType | types.NullType):
        holds = "numbers"
    elif isinstance(kind, types.StringType):
        holds = "text"
    elif isinstance(
        kind, types.ArrayType | types.MapType | types.StructType | types.UserDefinedType
    ):
        holds = "nested"
    return FrameColumn(field.name, holds, kind.simpleString())


def _cast_sql(column: str, kind: Any) -> str:
    """SQL for decimals as numbers, and for times in the session's zone, as `toPandas` has them."""
    if isinstance(kind, types.DecimalType):
        is_integer = kind.scale == 0 and kind.precision <= _MAX_LONG_DIGITS
        return f"cast({column} as {'long' if is_integer else 'double'})"
    return f"cast({column} as timestamp_ntz)" if isinstance(kind, types.TimestampType) else column


def _require_distinct_ignoring_case(names: list[str], session: Any) -> None:
    if session.conf.get("spark.sql.caseSensitive").lower() == "true":
        return
    counts = Counter(map(str.lower, names))
    if alike := [name for name in names if counts[name.lower()] > 1]:
        raise InputError(
            f"the result would have the columns {alike}, which Spark cannot tell apart unless "
            "spark.sql.caseSensitive is set: rename one"
        )


def _inputs(job: Job, rows: Any) -> Table:
    """The job's inputs, which are the last columns of `rows`."""
    columns = dict(zip(job.inputs, rows.columns[-len(job.inputs) :], strict=True))
    columns |= {name: columns[name].dictionary_encode() for name in job.categories}
    return as_table(pa.table(columns))


def _explain_partition(job: Job, parcel: Any, batches: Iterable[Any]) -> Iterator[Any]:
    n_done = 0
    for group in _group_batches(batches, job.batch_rows):
        explainer = parcel.value.open(TaskContext.get().cpus())
        inputs = _inputs(job, pa.Table.from_batches(group))
        inputs.first_row = n_done
        results = job.results(explainer, inputs)
        n_done += inputs.n_rows
        for batch in group:
            own, results = results.slice(0, len(batch)), results.slice(len(batch))
            columns = batch.columns[: len(job.keep)] + own.columns
            yield from pa.table(columns, job.keep + own.column_names).to_batches()


def _group_batches(batches: Iterable[Any], max_rows: int) -> Iterator[list[Any]]:
    """Groups Spark's batches, since the core is faster on long ones. The first stays alone, so
    that `show` need not wait for more."""
    group: list[Any] = []
    n_rows = n_bytes = 0
    for position, batch in enumerate(batches):
        group.append(batch)
        n_rows, n_bytes = n_rows + len(batch), n_bytes + batch.nbytes
        if position == 0 or n_rows + len(batch) > max_rows or n_bytes > _MAX_HELD_BYTES:
            yield group
            group, n_rows, n_bytes = [], 0, 0
    if group:
        yield group
