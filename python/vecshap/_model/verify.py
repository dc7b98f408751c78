"""Checks converted trees against the live model's own prediction."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._data.encoding import encode
from vecshap._data.inputs import as_table
from vecshap._data.match_columns import match_columns
from vecshap._data.schema import Schema
from vecshap._errors import UnsupportedModelError
from vecshap._model.conversion import Conversion


class FailedCheckError(UnsupportedModelError):
    """Unless the model has a prediction of the user's own, vecshap has misread it."""


def check_conversion(conversion: Conversion, trees: _core.Ensemble | None = None) -> None:
    """Compare them on rows around the thresholds. Passing `trees` saves validating them again."""
    if conversion.probe is None:
        return
    trees = trees or conversion.arrays.validated()
    rows, answer = conversion.probe(_probe_rows(trees, conversion.schema))
    table = as_table(rows)
    schema = replace(
        conversion.schema, numbers_are_codes=True, allows_new_labels=True, sparse_dummies=()
    )
    table = table.select(match_columns(schema, table))
    ours = trees.predict(encode(schema, table), (1, None))
    theirs = np.asarray(answer, dtype=np.float64)
    if theirs.size == ours.size:
        # A library that sums in float32 errs in proportion to the terms, not to their total.
        scale = max(np.abs(ours).max(initial=0), trees.output_bound / 8)
        error = np.abs(ours - theirs.reshape(ours.shape)).max(initial=0)
        if error <= conversion.probe_tolerance * scale:
            return
        difference = f"differs from the sum of its trees by {error:.3g}"
    else:
        difference = f"has shape {theirs.shape}, where its trees give {ours.shape}"
    raise FailedCheckError(
        f"the model's own prediction {difference}, so values from those trees would be wrong. "
        "It changes its input or output in a way that vecshap does not know. "
        "vecshap.PermutationExplainer(model, data) only calls the model."
    )


def _probe_rows(trees: _core.Ensemble, schema: Schema) -> NDArray[np.float64]:
    # In a large model, fewer rows still exercise thousands of splits.
    is_small = trees.n_trees < 128 and trees.n_leaves <= 2**17
    n_rows = 32 if is_small else 16 if trees.n_trees < 256 else 12
    n_codes = None
    if schema.categories and schema.derivation is None:
        n_codes = np.zeros(trees.n_columns, np.int32)
        n_codes[list(schema.categories)] = [len(each.values) for each in schema.categories.values()]
    return trees.probe_rows(n_rows, n_codes, schema.allows_nan)
