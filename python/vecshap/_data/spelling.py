"""Finds the labels behind text that has lost its type, as in a CSV file."""

from collections.abc import Sequence
from typing import Any

from vecshap._data.cityhash import catboost_hashes
from vecshap._data.columns import parsed
from vecshap._data.schema import Categories


def known_labels(texts: Sequence[str], categories: Categories) -> list[Any]:
    """For each text, the label that the model knows it by, or None. That is the text itself if
    possible, and otherwise its parsed value: "True" is True, and "01" is 1."""
    code_of = categories.code_of
    values = list(map(parsed, texts))
    if any(isinstance(value, bool) for value in values) and not _could_be_booleans(categories):
        values = [t if isinstance(v, bool) else v for t, v in zip(texts, values, strict=True)]
    if categories.lookup != "catboost_hash":
        codes = (
            code_of.get(text, code_of.get(value)) for text, value in zip(texts, values, strict=True)
        )
        return [None if code is None else categories.values[code] for code in codes]
    # CatBoost hashes an integer or a boolean as its digits, and takes no floats.
    digits = [
        f"{value:d}" if isinstance(value, int) else text
        for text, value in zip(texts, values, strict=True)
    ]
    found: list[Any] = [None] * len(texts)
    for spellings in digits, texts:
        for at, hashed in enumerate(catboost_hashes(spellings).tolist()):
            if hashed in code_of:
                found[at] = spellings[at]
    return found


def _could_be_booleans(categories: Categories) -> bool:
    is_hashed = categories.lookup == "catboost_hash"
    return set(categories.values) <= set(catboost_hashes([0, 1]).tolist() if is_hashed else [0, 1])
