"""`vecshap explain`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from vecshap._cli import writing
from vecshap._cli.job import Job
from vecshap._cli.messages import progress_bar
from vecshap._cli.rows import naming
from vecshap._errors import InputError
from vecshap._explanation import tables
from vecshap._explanation.arrow_columns import result_columns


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
            are_numbers = not any(map(pa.types.is_dictionary, batch.features.schema.types))
            results = result_columns(
                e, options.top, options.direction or "up", are_numbers=are_numbers
            )
            names, columns = map(list, zip(*batch.kept.items(), *results, strict=True))
            tables.require_distinct(names, "columns of the output")
            yield pa.record_batch(columns, names)
            bar.update(len(e))
