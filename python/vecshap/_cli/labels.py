"""Reads a column of a file as the category labels that a model was trained on."""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.messages import RefusedCell
from vecshap._cli.numbers import TRUTHS, NumberReader
from vecshap._data.cityhash import catboost_hashes
from vecshap._data.columns import is_missing
from vecshap._data.schema import Categories
from vecshap._support.wording import abridged

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(\.0*)?")


class _Refused(Exception):
    pass


def _tidied(text: str) -> str:
    """With plain spaces, and with accents composed as they are in most files."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _essence(text: str) -> str:
    """What is left of a label after a spreadsheet or a typist has been at it."""
    text = _tidied(unicodedata.normalize("NFKC", text).strip("\0")).casefold()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return str(int(whole[1])) if whole and len(text) < 100 else text


class LabelReader:
    """A text that is one of the model's labels is that label, even if it spells "missing"."""

    def __init__(
        self, categories: Categories, numbers: NumberReader, warn: Callable[[str], None]
    ) -> None:
        self._categories, self._numbers, self._warn = categories, numbers, warn
        self._is_hashed = categories.lookup == "catboost_hash"
        self._labels = [label for label in categories.values if not is_missing(label)]
        self._is_text = self._is_hashed or categories.kinds != {"numbers"}
        self._type = pa.string() if self._is_text else pa.array(self._labels).type
        self._has_warned = False

    def read(self, column: Any) -> Any:
        """A dictionary array, which is what marks numbers as labels and not codes."""
        column = column.dictionary_encode()
        if not pa.types.is_string(column.type.value_type):
            return self._typed(column)
        cells = column.dictionary.to_pylist()
        labels = []
        for code, cell in enumerate(self._as_hashed(cells) if self._is_hashed else cells):
            try:
                labels.append(cell if self._is_hashed else self._label(cell))
            except _Refused as refusal:
                raise RefusedCell(pc.index(column.indices, code).as_py(), str(refusal)) from None
        return pa.array(labels, self._type).take(column.indices).dictionary_encode()

    def _typed(self, column: Any) -> Any:
        if not self._is_text:
            for cell in column.dictionary.to_pylist():
                if not is_missing(cell):
                    self._noted(cell)
        return column

    def _as_hashed(self, texts: list[str]) -> list[str]:
        """CatBoost keeps only hashes, so the forms that a label may have had are tried in turn."""
        known = self._categories.code_of
        forms = [texts, [re.sub(r"^(-?\d+)\.0+$", r"\1", _tidied(text)) for text in texts]]
        is_known = [[each in known for each in catboost_hashes(form).tolist()] for form in forms]
        return [
            plain if is_plain_known and not is_text_known else text
            for text, plain, is_text_known, is_plain_known in zip(*forms, *is_known, strict=True)
        ]

    def _label(self, text: str) -> Any:
        for form in (text, text.strip(), _tidied(text)):
            if form in self._categories.code_of:
                return form
        if text.strip().lower() in self._numbers.missing:
            return None
        return self._noted(self._new_text(text) if self._is_text else self._number(text))

    @cached_property
    def _by_essence(self) -> dict[str, Any]:
        return {_essence(str(label)): label for label in self._labels}

    @cached_property
    def _has_numerals(self) -> bool:
        return any(map(_WHOLE_NUMBER.fullmatch, self._by_essence))

    def _new_text(self, text: str) -> str:
        if (near := self._by_essence.get(_essence(text))) is not None:
            raise _Refused(f"which the model knows as {near!r}: write it that way")
        if _WHOLE_NUMBER.fullmatch(text.strip()) and not self._has_numerals:
            raise _Refused(f"but the model's categories for it are {abridged(self._labels, 3)}")
        return text

    def _number(self, text: str) -> Any:
        whole = _WHOLE_NUMBER.fullmatch(text.strip())
        if pa.types.is_boolean(self._type):
            number: Any = (TRUTHS | {"1": True, "0": False}).get(text.strip().lower())
        elif pa.types.is_floating(self._type):
            number = self._numbers.read_one(text)
        else:  # Not through a float, which would merge long identifiers.
            number = int(whole[1]) if whole and len(text) < 25 else None
            number = number if number is not None and abs(number) < 2**63 else None
        if number is None:
            raise _Refused(f"but the model's categories for it are {abridged(self._labels, 3)}")
        return number

    def _noted(self, label: Any) -> Any:
        is_new = label not in self._categories.code_of
        if is_new and self._categories.unknown == "missing" and not self._has_warned:
            self._has_warned = True
            self._warn(
                f"holds {label!r}, which the model was not trained on. Like its library, vecshap "
                "takes such a category for missing"
            )
        return label
