"""Finds the labels behind text that has lost its type, as in a CSV file."""

import re
from collections.abc import Sequence
from typing import Any

from vecshap._data.cityhash import catboost_hashes
from vecshap._data.schema import Categories

_BOOLEANS = {"true": True, "false": False}
# Longer digit strings are no numbers to pandas, and Python refuses to parse very long ones.
_INTEGER = re.compile(r"([+-]?[0-9]{1,40})(\.0*)?")
_FLOAT = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)", re.IGNORECASE)


def parsed(text: str) -> bool | int | float | str:
    """The boolean or number that pandas reads a cell as, or else the text."""
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    return float(text) if _FLOAT.fullmatch(text) else _BOOLEANS.get(text.lower(), text)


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
