"""Runs a ColumnTransformer's branches directly. For a few rows, its own `transform` spends half its
time on finding columns by name and on dispatch."""

import sys
from typing import Any

import numpy as np

from vecshap.converters.sklearn_classes import is_a, is_as_tested

_FEW_ROWS = 1024


def only_stacks_branches(step: Any, rows: Any) -> bool:
    """Whether `stack_branches` gives what the step's own `transform` would."""
    from sklearn import get_config

    pandas = sys.modules.get("pandas")
    return (
        pandas is not None
        and type(rows) is pandas.DataFrame
        and len(rows) <= _FEW_ROWS
        and is_a(step, "ColumnTransformer")
        and is_as_tested(step)
        and not (step.transformer_weights or getattr(step, "_sklearn_output_config", None))
        and get_config()["transform_output"] == "default"
        and not any(np.isscalar(columns) for _, _, columns in step.transformers_)
        and any(place.stop > place.start for place in step.output_indices_.values())
        and rows.columns.tolist() == list(getattr(step, "feature_names_in_", ()))
    )


def stack_branches(step: Any, rows: Any) -> Any:
    """Branches may write to their input, and `take` need not copy it."""
    parts = [
        branch.transform(rows.take(columns, axis=1).copy())
        for name, branch, _ in step.transformers_
        if branch != "drop" and len(columns := step._transformer_to_input_indices[name])
    ]
    step._validate_output(parts)
    return step._hstack(parts, n_samples=len(rows))
