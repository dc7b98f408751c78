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
