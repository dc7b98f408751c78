"""Reads a column of a file as the category labels that a model was trained on.

`known_labels` decides how a label is spelt. This adds what is particular to files that people
type: stray spaces, words for missing, decimal marks and near misses.
"""

import shlex
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.messages import RefusedCell
from vecshap._cli.numbers import FOR_BOOLEANS, NumberReader
from vecshap._cli.sources.base import Source
from vecshap._data.columns import is_missing, kind_of, parsed
from vecshap._data.schema import Categories
from vecshap._data.spelling import known_labels
from vecshap._errors import InputError
from vecshap._support.wording import abridged

# CatBoost does not store every label, so a word such as "none" or "?" may be one. These are the
# words that pandas would have made missing before training.
_MISSING_TO_PANDAS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "None"]
)


class _RefusedLabel(Exception):
    pass


def _tidied(text: str) -> str:
    """With plain spaces, and with accents composed as they are in most files."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _loosely(text: str) -> Any:
    """The same for texts that differ only in case, spacing, a full stop or a number's form."""
    return parsed(_tidied(unicodedata.normalize("NFKC", text).rstrip("\0. ")).casefold())


class LabelReader:
    """A text that is one of the model's labels is that label, even if it spells "missing"."""

    def __init__(
        self,
        categories: Categories,
        name: str,
        source: Source,
        numbers: NumberReader,
        warn: Callable[[str], None],
        *,
        accepts_new: bool,
    ) -> None:
        self._categories, self._name, self._source = categories, name, source
        self._numbers, self._warn, self._accepts_new = numbers, warn, accepts_new
        self._is_hashed = categories.lookup == "catboost_hash"
        self._labels = [label for label in categories.values if not is_missing(label)]
        kinds = set(map(kind_of, set(map(type, self._labels))))
        self.holds_numbers = not self._is_hashed and kinds == {"numbers"}
        self._type = pa.array(self._labels).type if self.holds_numbers else pa.string()
        [empty] = known_labels([""], categories)
        self._empty = empty if source.null_may_be_empty_text or self._is_hashed else None
        """What a missing value is read as: the label "", or None. CatBoost has no other."""
        self._has_known = False
        self._unknown: list[Any] = []
        """The first two labels in the file that the model does not know."""

    def read(self, feature: int, column: Any) -> Any:
        """A dictionary array, which is what marks numbers as labels and not codes."""
        column = column.dictionary_encode(null_encoding="encode")
        cells = column.dictionary
        if self.holds_numbers and pa.types.is_string(cells.type):
            cells = self._numbers.in_plain_form(cells)
        texts = [None if is_missing(cell) else str(cell) for cell in cells.to_pylist()]
        labels = self._known(texts)
        self._has_known = self._has_known or any(label is not None for label in labels)
        unknown = [code for code, label in enumerate(labels) if label is None]
        near_misses = self._near_misses([texts[code] or "" for code in unknown])
        for code, near_miss in zip(unknown, near_misses, strict=True):
            try:
                labels[code] = self._missing_or_new(texts[code], near_miss)
            except _RefusedLabel as refusal:
                row = pc.index(column.indices, code).as_py()
                raise RefusedCell(feature, row, str(refusal)) from None
        return self._as_array(texts, labels).take(column.indices).dictionary_encode()

    def refuse_if_none_known(self) -> None:
        """After the last row. Such a column is spelt otherwise than in training, or is another."""
        n_stored = len(self._labels)
        # CatBoost stores only the labels that its one-hot splits name: one, for a column of two.
        n_plausible = 1 if self._is_hashed and n_stored == 1 else 0
        if self._has_known or self._accepts_new or not n_stored:
            return
        if len(self._unknown) > n_plausible:
            known = "" if self._is_hashed else f", which has {abridged(self._labels, 3)}"
            raise InputError(
                f"column {self._name!r} holds labels such as {abridged(self._unknown)}, and none "
                f"is known to the model{known}: write them as in training{self._way_on}"
                f"{self._for_booleans}"
            )

    @property
    def _way_on(self) -> str:
        if self._categories.unknown == "error":
            return ""
        return f", or to read labels as they are, pass --new-labels {shlex.quote(self._name)}"

    @property
    def _for_booleans(self) -> str:
        booleans = known_labels(["True", "False"], self._categories)
        n_booleans = sum(label is not None for label in booleans)
        return f". {FOR_BOOLEANS}" if n_booleans == len(self._labels) else ""

    def _as_boolean(self, text: str) -> str:
        return str(self._numbers.booleans.get(text.lower(), text))

    def _known(self, texts: list[str | None]) -> list[Any]:
        """Each text's label, as typed, or else without stray spaces or as a boolean, or None."""
        labels: list[Any] = [None] * len(texts)
        forms = {code: text for code, text in enumerate(texts) if text is not None}
        for respell in str, str.strip, _tidied, self._as_boolean:
            forms = {code: respell(form) for code, form in forms.items() if labels[code] is None}
            found = known_labels(list(forms.values()), self._categories)
            for code, label in zip(forms, found, strict=True):
                labels[code] = label
        return labels

    def _near_misses(self, texts: list[str]) -> list[Any]:
        """For each unknown text, a known label that differs only in how it is written, or None."""
        if self._accepts_new or not texts:
            return [None] * len(texts)
        if not self._is_hashed:
            return [self._by_loose_form.get(_loosely(text)) for text in texts]
        # A hash cannot be compared loosely, so the likely forms are tried.
        tidy = [_tidied(text).rstrip(".") for text in texts]
        forms = [
            list(map(case, tidy)) for case in (str, str.lower, str.upper, str.title, str.capitalize)
        ]
        found = zip(*(known_labels(form, self._categories) for form in forms), strict=True)
        return [next(filter(None, labels), None) for labels in found]

    @cached_property
    def _by_loose_form(self) -> dict[Any, Any]:
        return {_loosely(str(label)): label for label in self._labels}

    @cached_property
    def _has_numerals(self) -> bool:
        return not all(isinstance(form, str) for form in self._by_loose_form)

    def _missing_or_new(self, text: str | None, near_miss: Any) -> Any:
        if text is None:
            return self._missing()
        if not self._is_hashed and text.strip().lower() in self._numbers.missing:
            return self._empty
        is_filled = self._empty is not None and self._source.null_may_be_empty_text
        if is_filled and text.strip() in _MISSING_TO_PANDAS:
            return self._empty
        if (encoding := self._source.guessed_encoding) and not text.isascii():
            raise _RefusedLabel(
                "which the model does not know, so the file may be in another encoding than "
                f"{encoding}: name it with --encoding, or pass --encoding {encoding} if it is right"
            )
        if near_miss is not None:
            raise _RefusedLabel(
                f"which the model knows as {near_miss!r}: write it that way{self._way_on}"
            )
        return self._noted(self._new_number(text) if self.holds_numbers else self._new_text(text))

    def _missing(self) -> str | None:
        if self._is_hashed and self._empty is None:
            if not self._accepts_new:
                raise _RefusedLabel(
                    "but CatBoost allows no missing category: fill it in as the training data "
                    f"was{self._way_on}"
                )
            return ""
        return self._empty

    def _new_text(self, text: str) -> str:
        could_be_code = not self._is_hashed and type(_loosely(text)) is int
        if could_be_code and not (self._has_numerals or self._accepts_new):
            takes_codes = self._categories.lookup == "labelled"
            for_codes = ", or if the file holds their codes, pass --codes" if takes_codes else ""
            raise _RefusedLabel(f"{self._of_another_kind}: write those{for_codes}{self._way_on}")
        return text

    def _new_number(self, text: str) -> Any:
        number = parsed(text)
        with suppress(pa.ArrowException, OverflowError):
            if (label := pa.scalar(number).cast(self._type).as_py()) == number:
                return label
        raise _RefusedLabel(self._of_another_kind + self._for_booleans)

    @property
    def _of_another_kind(self) -> str:
        return f"but the model's categories for it are {abridged(self._labels, 3)}"

    def _noted(self, label: Any) -> Any:
        if not self._unknown and self._categories.unknown == "missing":
            self._warn(
                f"column {self._name!r} holds {label!r}, which the model was not trained on. Like "
                "its library, vecshap takes such a category for missing"
            )
        if len(self._unknown) < 2 and label not in self._unknown:
            self._unknown.append(label)
        return label

    def _as_array(self, texts: list[str | None], labels: list[Any]) -> Any:
        # CatBoost knows booleans as 0 and 1, but reasons should show them as the file does.
        values = [parsed(text or "") for text in texts] if self._is_hashed else []
        if {"0", "1"}.intersection(labels) and set(map(type, values)) == {bool}:
            return pa.array(values)
        try:
            return pa.array(labels, self._type)
        except pa.ArrowTypeError:
            raise InputError(
                f"the model's categories for column {self._name!r} mix text with other types, "
                "which a file cannot: explain these rows in Python"
            ) from None
