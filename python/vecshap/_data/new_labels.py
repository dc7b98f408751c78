"""Refuses a column in which the model knows no label, where that looks like a mistake.

The libraries silently take every such cell for a new category. A few new labels are normal, though,
and a call on one row may hold nothing else.
"""

from typing import Any

import numpy as np

from vecshap._data.columns import Labels, is_missing
from vecshap._data.schema import Categories
from vecshap._data.spelling import known_labels
from vecshap._errors import InputError

# So many rows of several labels, all new, are no accident of a small batch.
_MANY_ROWS = 30
_LABELS_TRIED = 8


def refuse_if_mistaken(column: Labels, categories: Categories, subject: str) -> None:
    """For a column without a known label. `subject` names it."""
    used = [
        (code, label) for code, label in zip(*column.used(), strict=True) if not is_missing(label)
    ]
    for _, label in used[:_LABELS_TRIED]:
        if near := [x for x in known_labels(_other_spellings(label), categories) if x is not None]:
            raise _refusal(subject, f"but it has {label!r} where the model knows {near[0]!r}")
    if len(used) > 1 and np.isin(column.codes, [code for code, _ in used]).sum() >= _MANY_ROWS:
        raise _refusal(subject, f"only others such as {used[0][1]!r}")


def _other_spellings(label: Any) -> list[str]:
    text = str(label).strip()
    padded = [text.zfill(width) for width in range(2, 11)] if text.isdigit() else []
    return list(dict.fromkeys([text, text.lower(), text.upper(), text.title(), *padded]))


def _refusal(subject: str, evidence: str) -> InputError:
    return InputError(
        f"{subject} has no label that the model was trained on, {evidence}. Give the labels their "
        "type and spelling from training, or if they are all new, use "
        "TreeEnsemble.from_model(model, new_labels=True)"
    )
