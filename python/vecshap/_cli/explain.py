"""`vecshap explain`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from vecshap import _explanation_tables as tables
from vecshap._cli import writing
from vecshap._cli.job import Job
from vecshap._cli.messages import progress_bar
from vecshap._cli.rows import Batch, naming
from vecshap._errors import InputError
from vecshap._explanation import Explanation

Columns = list[tuple[str, Any]]


def run(options: Namespace) -> None:
    if options.direction and not options.top:
        raise InputError("--direction applies to --top")
    writing.is_parquet(options.output)
    writing.write(
        _results(Job(options, options.keep, shows_progress=False), options), options.output
    )


def _results(job: Job, options: Namespace) -> Iterator[Any]:
    with naming(options.data), progress_bar(job.rows.n_rows) as bar:
        for batch in job.rows.batches():
            e = job.explain(batch.table())
            if options.top:
                results = _reasons(e, batch, options.top, options.direction or "up")
            else:
                names, table = tables.wide_table(e)
                results = list(zip(names, table.T, strict=True))
            names, columns = map(list, zip(*batch.kept.items(), *results, strict=True))
            tables.require_distinct(names, "columns of the output")
            yield pa.record_batch(columns, names)
            bar.update(len(e))


def _reasons(e: Explanation, batch: Batch, k: int, direction: str) -> Columns:
    reasons = tables.rank_reasons(e, k, direction)
    names, rows = pa.array(e.feature_names), np.arange(len(e))
    # The type must not depend on what one batch holds.
    are_numbers = not any(map(pa.types.is_dictionary, batch.features.schema.types))
    suffixes = list(enumerate(tables.output_suffixes(e)))
    columns: Columns = []
    for rank in range(reasons.shap.shape[-1]):
        for output, suffix in suffixes:
            features = reasons.features[:, output, rank]
            is_absent, stem = features < 0, f"reason_{rank + 1}"
            values = tables.feature_values(e, rows, features, as_numbers=are_numbers)
            kind = pa.float64() if are_numbers else pa.string()
            columns += [
                (f"{stem}{suffix}", names.take(pa.array(features, mask=is_absent))),
                (f"{stem}_value{suffix}", _with_gaps(values, is_absent, kind)),
                (f"{stem}_shap{suffix}", pa.array(reasons.shap[:, output, rank], mask=is_absent)),
            ]
    base = tables.base_table(e)
    return columns + [(f"base_value{suffix}", base[:, output]) for output, suffix in suffixes]


def _with_gaps(values: Any, is_absent: Any, kind: Any) -> Any:
    is_nan = np.isnan(values) if values.dtype.kind == "f" else False
    return pa.array(values, kind, mask=is_absent | is_nan)
