"""Checks a category column for a model that stores no labels, and so takes the column's codes."""

from typing import Any

from vecshap._data.columns import Labels
from vecshap._data.schema import Schema
from vecshap._errors import InputError


def require_training_order(
    declared: Labels | None, schema: Schema, position: int, place: str
) -> None:
    """Refuse a category column whose own codes cannot be those of training. `place` names it."""
    labels = declared.labels.tolist() if declared else []
    if (cut := schema.cut_labels.get(position)) is not None:
        if not (declared and cut.could_be(labels)):
            raise InputError(
                f"{place}: the model stores its category names cut short, so the column must list "
                "the training categories in the training order, or hold codes"
            )
        return
    if not declared or not (declared.codes >= 0).any():
        return
    # Any split needs two categories, even if its set holds only the first.
    n_needed = schema.code_counts.get(position, 0)
    if n_needed and len(labels) < (n_needed := max(n_needed, 2)):
        cause = f"lists only {len(labels)} of the {n_needed} or more categories of training"
    elif not (declared.has_chosen_order or _is_sorted(labels)):
        cause = "is an Arrow dictionary, which may list its labels in order of first appearance"
    else:
        return
    raise InputError(
        f"{place} {cause}, and the model stores no labels to match them by: give it the training "
        "frame's category dtype, marked as ordered if it is not sorted, or pass the training codes"
    )


def _is_sorted(labels: list[Any]) -> bool:
    try:
        return labels == sorted(labels)
    except TypeError:
        return False
