"""Explains a Dask DataFrame on its cluster."""

# ruff: noqa: E402
import hashlib
import math
from collections.abc import Iterable
from typing import Any

from vecshap._support.extras import require

require("dask", "dask")
require("pandas", "dask")
require("pyarrow", "dask")

import cloudpickle
import dask.dataframe
import pandas
from dask.dataframe.utils import has_known_categories, make_meta

from vecshap._cluster.columns import FrameColumn, Holds
from vecshap._cluster.job import Job, narrowed, plan, wrong_frame
from vecshap._cluster.parcel import Parcel
from vecshap._data.columns import REAL_KINDS
from vecshap._data.inputs import as_table
from vecshap._data.schema import Label
from vecshap._explainers.base import BaseExplainer

__all__ = ["explain"]


def explain(
    explainer: BaseExplainer,
    frame: dask.dataframe.DataFrame,
    keep: str | Iterable[str] = (),
    *,
    top: int | None = None,
    direction: str = "up",
    output: Label | None = None,
    categories: str | Iterable[str] = (),
    **options: Any,
) -> dask.dataframe.DataFrame:
    """A lazy frame of the `keep` columns, `shap_<feature>` and `base_value`, with the index and
    the partitions of `frame`.

    The explainer enters the graph once, and each task runs it on one thread. The other arguments
    are those of `vecshap.spark.explain`.
    """
    if not isinstance(frame, dask.dataframe.DataFrame):
        raise wrong_frame(frame, "Dask")
    no_rows = make_meta(frame)
    names = as_table(no_rows).names or ()
    explainer, output = narrowed(explainer, output)
    job = plan(
        explainer,
        [_describe(name, no_rows.iloc[:, j]) for j, name in enumerate(names)],
        keep,
        top=top,
        direction=direction,
        output=output,
        categories=categories,
        options=options,
    )
    label_of = dict(zip(names, frame.columns, strict=True))
    # Dask then reads only these columns from a file.
    rows = frame[[label_of[name] for name in dict.fromkeys(job.keep + job.inputs)]]
    meta = _explain(make_meta(rows), explainer, job, label_of)
    parcel = Parcel.of(explainer, cloudpickle)
    key = f"explainer-{hashlib.sha256(parcel.pickled).hexdigest()}"
    return rows.map_partitions(
        _explain_partition,
        dask.delayed(parcel, name=key, traverse=False),
        job,
        label_of,
        meta=meta,
        enforce_metadata=False,
        token="vecshap-explain",
    )


def _describe(name: str, no_rows: Any) -> FrameColumn:
    dtype = no_rows.dtype
    holds: Holds = "other"
    if isinstance(dtype, pandas.CategoricalDtype):
        holds = "categories" if has_known_categories(no_rows) else "unlisted categories"
    elif dtype.kind in REAL_KINDS or pandas.api.types.is_numeric_dtype(dtype):
        holds = "numbers"
    elif str(dtype).startswith("dictionary"):  # Arrow's, whose labels are no part of its type.
        holds = "unlisted categories"
    elif str(dtype) in ("object", "null[pyarrow]"):
        holds = "objects"
    elif pandas.api.types.is_string_dtype(dtype):
        holds = "text"
    return FrameColumn(name, holds, str(dtype))


def _explain_partition(rows: Any, parcel: Parcel, job: Job, label_of: dict[str, Any]) -> Any:
    # Dask runs a task on each of a worker's threads.
    return _explain(rows, parcel.open(n_threads=1), job, label_of)


def _explain(rows: Any, explainer: BaseExplainer, job: Job, label_of: dict[str, Any]) -> Any:
    kept, inputs = (rows[[label_of[name] for name in each]] for each in (job.keep, job.inputs))
    # Dask turns missing text into pandas.NA, which scikit-learn does not read as missing.
    dtypes = dict.fromkeys(inputs.select_dtypes("string"), pandas.StringDtype(na_value=math.nan))
    inputs = inputs.astype(dtypes | {label_of[name]: "category" for name in job.categories})
    table = as_table(inputs)
    table.has_objects_as_text = True
    results = job.results(explainer, table).to_pandas(use_threads=False)
    return pandas.concat([kept.reset_index(drop=True), results], axis=1).set_axis(rows.index)
