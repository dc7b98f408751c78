"""What `explain` and `report` share: the model, the background, the class and the output's path."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vecshap._cli.rows import Batch, RowFile, naming
from vecshap._cli.sources import refuse_idle_options
from vecshap._data.encoding import encode
from vecshap._data.table import Table
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import InputError, ModelError
from vecshap._explainers.tree.explainer import TreeExplainer
from vecshap._explainers.tree.model_output import ModelOutput
from vecshap._explanation.explanation import Explanation
from vecshap._support.advice import offer_to_save_memory
from vecshap._support.wording import abridged


class Job:
    def __init__(self, options: Namespace, keep: Sequence[str], *, shows_progress: bool) -> None:
        _refuse_overwriting(options.output, [options.model, options.data, options.background])
        refuse_idle_options(options)
        if options.model_output != "raw" and options.background is None:
            raise InputError(f"--model-output {options.model_output} needs a --background")
        self._ensemble = ensemble = TreeEnsemble.from_model(
            options.model,
            missing=options.missing,
            codes=options.codes or None,
            new_labels=True,  # The command judges the whole file, and not each batch.
            rounds=options.rounds,
            combinations=options.combinations,
        )
        output = _output_position(ensemble, options.class_name)
        offer_to_save_memory(*_ways_to_save_memory(ensemble, options))
        with naming(options.data):
            self.rows = RowFile(options.data, ensemble, options, keep)
        background = None if options.background is None else self._background(options, keep)
        if background is None and not ensemble._trees.has_covers:
            raise ModelError(
                "the model stores no covers, so it needs rows to compare with: pass --background "
                "with a file of them"
            )
        self._explainer = TreeExplainer(
            ensemble,
            background,
            options.model_output,
            outputs=output,
            # The pairs of one batch say nothing of the whole job, whose progress is shown.
            max_pairs=2**62,
            n_threads=options.threads,
            progress="auto" if shows_progress else False,
        )

    def _background(self, options: Namespace, keep: Sequence[str]) -> Any:
        with naming(options.background):
            rows = RowFile(options.background, self._ensemble, options, keep, is_background=True)
            table = pa.Table.from_batches([self.checked(batch) for batch in rows.batches()])
            if not table.num_rows:
                raise InputError("it has no rows")
        names = self.rows.names
        # A model without names must still not read a reordered background by position.
        is_reordered = rows.names != names and sorted(rows.names) == sorted(set(names))
        return table.select(names) if is_reordered else table.rename_columns(names)

    def checked(self, batch: Batch) -> Any:
        """The batch's features. A value that the model refuses is named by its row in the file."""
        encode(self._ensemble._schema, batch.table())
        return batch.features

    def explain(self, features: Table) -> Explanation:
        """The result follows the file's order of columns."""
        return self._explainer(features.select(np.argsort(self.rows.columns)))


def _refuse_overwriting(output: str, inputs: Sequence[str | None]) -> None:
    for path in filter(None, inputs):
        if Path(output).exists() and Path(path).exists() and Path(output).samefile(path):
            raise InputError(f"the output would replace the input {path}: give -o another file")


def _ways_to_save_memory(ensemble: TreeEnsemble, options: Namespace) -> list[str]:
    applies = {
        "choose one output with --class": ensemble.n_outputs > 1 and options.class_name is None,
        "lower --max-rows": "max_rows" in options,
        "give a smaller --background": options.background is not None,
    }
    return [way for way in applies if applies[way]]


def _output_position(ensemble: TreeEnsemble, label: str | None) -> int | None:
    if label is None:
        return None
    output = ModelOutput.of(ensemble, "raw")
    if output.count == 1 and output.classes is None:
        raise InputError(f"--class is {label!r}, but the model has one output and no classes")
    names = list(map(str, output.classes or output.names or range(output.count)))
    if label not in names:
        raise InputError(f"--class is {label!r}, but the model has {abridged(names, 20)}")
    return names.index(label)
