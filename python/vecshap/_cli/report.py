"""`vecshap report`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

import vecshap
from vecshap._cli.job import Job
from vecshap._cli.messages import progress_bar, say
from vecshap._cli.rows import Batch, naming
from vecshap._data.inputs import as_table
from vecshap._errors import InputError
from vecshap._support.extras import require


def run(options: Namespace) -> None:
    if Path(options.output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the output {options.output} must end in .html")
    require("matplotlib", "plot")
    job = Job(options, [options.id] if options.id else [], shows_progress=True)
    with naming(options.data):
        features, ids, n_rows = _sample(job, options.max_rows, options.row)
        if not n_rows:
            raise InputError("it has no rows")
        chosen = [_position(ids, name) for name in options.row]
    title = options.title or f"{Path(options.model).name} on {Path(options.data).name}"
    if len(ids) < n_rows:
        sample = f"a random {len(ids):,} of {n_rows:,} rows"
        say("warning", f"the report shows {sample}; --max-rows sets how many")
        title += f" ({sample})"
    e = job.explain(as_table(features))
    e.instance_names = ids
    vecshap.report(e, options.output, title=title, rows=chosen or None)


def _sample(job: Job, size: int, wanted: list[str]) -> tuple[Any, NDArray[np.object_], int]:
    """The rows that draw the lowest lots, in the file's order, their ids, and the file's length."""
    rng = np.random.default_rng(0)
    held: list[Any] = []
    ids, lots, n_rows = np.empty(0, object), np.empty(0), 0
    with progress_bar(job.rows.n_rows) as bar:
        for batch in job.rows.batches():
            new_ids = _ids(batch)
            is_wanted = pc.is_in(new_ids, pa.array(wanted, pa.string()))
            lots = np.append(lots, np.where(is_wanted, -1, rng.random(len(new_ids))))
            lowest = np.sort(np.argsort(lots, kind="stable")[: max(size, len(wanted))])
            table = pa.Table.from_batches([*held, job.checked(batch)]).take(lowest)
            held = table.to_batches()
            ids = np.append(ids, new_ids.to_numpy(zero_copy_only=False))[lowest]
            lots, n_rows = lots[lowest], n_rows + len(new_ids)
            bar.update(len(new_ids))
    return table, ids, n_rows


def _ids(batch: Batch) -> Any:
    numbers = pa.array(np.arange(batch.features.num_rows) + batch.first_row)
    return next(iter(batch.kept.values()), numbers).cast(pa.string()).fill_null("")


def _position(ids: NDArray[np.object_], name: str) -> int:
    found = np.flatnonzero(ids == name)
    if len(found) != 1:
        raise InputError(
            f"--row is {name!r}, but {'several rows have' if len(found) else 'no row has'} that id"
        )
    return int(found[0])
