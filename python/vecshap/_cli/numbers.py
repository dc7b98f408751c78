"""Reads text as numbers, and refuses what could mean two different ones."""

import re
import shlex
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.messages import RefusedCell
from vecshap._cli.sources.base import STORED_POINT
from vecshap._errors import InputError

FOR_BOOLEANS = "If it holds words for yes and no, name them with --true and --false"
USUAL_MISSING = ("", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n", "?")
_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
_OTHER_MARK = {".": ",", ",": "."}
# Between thousands, these mean the same in every country.
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SPACED = rf"[1-9]\d{{0,2}}([{_SPACERS}]\d{{3}})+"


def _grouped(mark: str) -> str:
    """A number with this mark between its thousands."""
    return rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{_OTHER_MARK[mark]}\d*)?"


def _with_decimal(mark: str) -> str:
    """A number that has either mark, and is well formed if this one is the decimal mark."""
    sign = "[-+\N{MINUS SIGN}]?"
    digits = rf"(\d+|{_SPACED})\{mark}\d*|\{mark}\d+"
    return rf"{sign}({digits})([eE][+-]?\d+)?|{_grouped(_OTHER_MARK[mark])}"


def _matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, rf"^\s*({pattern})\s*$")


def _may_hold(texts: Any, characters: bytes) -> bool:
    """Whether any of these bytes is in the array's buffer: far quicker than searching cells."""
    content = bytes(texts.buffers()[2] or b"")
    return any(character in content for character in characters)


def lowered(texts: Any) -> Any:
    return pc.utf8_lower(pc.utf8_trim_whitespace(texts))


def with_plain_points(texts: Any) -> Any:
    is_needed = _may_hold(texts, STORED_POINT.encode())
    return pc.replace_substring(texts, STORED_POINT, ".") if is_needed else texts


class NumberReader:
    def __init__(self, options: Namespace, may_group_with_points: bool) -> None:
        self._decimal: str | None = options.decimal
        self._may_group_with_points = may_group_with_points
        self._evidence = ""
        self.missing = frozenset([*USUAL_MISSING, *(each.strip().lower() for each in options.na)])
        self._missing_numbers = [float(each) for each in self.missing if re.fullmatch(_PLAIN, each)]
        if bool(options.true) != bool(options.false):
            raise InputError("--true and --false go together: name a word for each")
        self.booleans = {"true": True, "false": False}
        for truth, words in (True, options.true), (False, options.false):
            for word in lowered(pa.array(words, pa.string())).to_pylist():
                if word in self.missing or self.booleans.setdefault(word, truth) != truth:
                    raise InputError(f"{word!r} can be only one of true, false and missing")

    def settle_decimal_mark(self, columns: Mapping[int, Any]) -> None:
        """Take the mark from the first cell that only one mark fits, such as 0.5 or 3108,29. Until
        there is one, a cell that both fit, such as 1.234, is refused."""
        if self._decimal is not None:
            return
        ambiguous = None
        for feature, texts in columns.items():
            if not _may_hold(texts, b".,"):
                continue
            fits = {mark: _matches(texts, _with_decimal(mark)) for mark in ".,"}
            if not self._may_group_with_points:
                fits[","] = pc.and_(fits[","], pc.match_substring(texts, ","))
            for mark, other in _OTHER_MARK.items():
                row = pc.index(pc.and_not(fits[mark], fits[other]), True).as_py()
                if row >= 0:
                    self._decimal, self._evidence = mark, f" of its cell {texts[row].as_py()!r}"
                    return
            if ambiguous is None and fits["."].true_count:
                ambiguous = feature, pc.index(fits["."], True).as_py()
        if ambiguous:
            reason = "whose mark may be for decimals or thousands: pass --decimal . or --decimal ,"
            raise RefusedCell(*ambiguous, reason)

    def read(self, feature: int, texts: Any) -> Any:
        """Text as float64, with null for what is missing."""
        with suppress(pa.ArrowInvalid):  # Most columns need nothing more than a cast.
            if self._decimal != ",":
                return texts.cast(pa.float64())
            if not _may_hold(texts, b"."):
                return pc.replace_substring(texts, ",", ".").cast(pa.float64())
        cells = self.in_plain_form(texts)
        is_plain = pc.match_substring_regex(cells, f"^{_PLAIN}$")
        if (row := pc.index(is_plain, False).as_py()) >= 0:
            reason = self._why_refused(texts[row].as_py().strip(), is_plain.true_count > 0)
            raise RefusedCell(feature, row, reason)
        return cells.cast(pa.float64())

    def with_nulls(self, numbers: Any) -> Any:
        """A number that stands for missing does so however it is written or stored."""
        if not self._missing_numbers:
            return numbers
        kind = pa.float32() if numbers.type == pa.float32() else pa.float64()
        is_missing = pc.is_in(numbers.cast(kind, safe=False), pa.array(self._missing_numbers, kind))
        return pc.if_else(is_missing, None, numbers)

    def in_plain_form(self, texts: Any) -> Any:
        """Numbers as Python writes them, and null for what is missing."""
        cells = lowered(texts)
        cells = pc.if_else(pc.is_in(cells, pa.array(sorted(self.missing))), None, cells)
        for word, truth in self.booleans.items():
            cells = pc.if_else(pc.equal(cells, word), f"{truth:d}", cells)
        if _may_hold(cells, "\N{MINUS SIGN}".encode()):
            cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        if _may_hold(cells, _SPACERS.encode()):
            is_spaced = _matches(cells, rf"[+-]?{_SPACED}([.,]\d*)?")
            joined = pc.replace_substring_regex(cells, f"[{_SPACERS}]", "")
            cells = pc.if_else(is_spaced, joined, cells)
        if self._decimal is not None:
            cells = self._with_points(cells, _OTHER_MARK[self._decimal])
        return with_plain_points(cells)

    def _with_points(self, cells: Any, mark: str) -> Any:
        """`mark` is the one that may group thousands."""
        if _may_hold(cells, mark.encode()):
            # Anywhere but between thousands, that mark must make the cell unparsable.
            spoilt = pc.replace_substring(cells, mark, "_")
            is_grouped = _matches(cells, _grouped(mark))
            cells = pc.if_else(is_grouped, pc.replace_substring(cells, mark, ""), spoilt)
        return cells if self._decimal == "." else pc.replace_substring(cells, ",", ".")

    def _why_refused(self, text: str, is_among_numbers: bool) -> str:
        if self._decimal and re.fullmatch(r"[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?", text.lower()):
            return f"which is no number with the decimal mark {self._decimal!r}{self._evidence}"
        way_on = "Write the number that the model was trained on, or leave a missing value empty"
        # A date or 5% is a value, whereas a spreadsheet's #DIV/0! is none.
        if is_among_numbers and (text.startswith("#") or not re.search(r"\d", text)):
            way_on = f"If it stands for a missing value, pass --na={shlex.quote(text[:100])}"
        elif text.isalpha():
            way_on += f". {FOR_BOOLEANS}"
        return f"which is not a plain number, though the model reads this column as one. {way_on}"
