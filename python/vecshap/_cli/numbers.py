"""Reads text as numbers, and refuses what could mean two different ones."""

import re
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.messages import RefusedCell

_MISSING = ("", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n", "?")
_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
_ONE_GROUP_OR_DECIMALS = r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$"

TRUTHS = {"true": True, "false": False}


def _grouped(mark: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d*)?$"


class NumberReader:
    def __init__(self, options: Namespace, may_group_with_points: bool) -> None:
        self._decimal: str | None = options.decimal
        self.missing = frozenset([*_MISSING, *(each.strip().lower() for each in options.na)])
        self._missing_numbers = [float(each) for each in self.missing if re.fullmatch(_PLAIN, each)]
        self._is_settled = self._decimal is not None or not may_group_with_points

    def read(self, texts: Any) -> Any:
        """Text as float64, with null for what is missing."""
        if self._decimal != ",":
            with suppress(pa.ArrowInvalid):  # Most columns need none of what follows.
                return texts.cast(pa.float64())
        cells = self._in_plain_form(texts)
        row = pc.index(pc.match_substring_regex(cells, f"^{_PLAIN}$"), False).as_py()
        if row >= 0:
            raise RefusedCell(row, self._why_refused(texts[row].as_py().strip()))
        return cells.cast(pa.float64())

    def with_nulls(self, numbers: Any) -> Any:
        """A number that stands for missing does so however it is written or stored."""
        if not self._missing_numbers:
            return numbers
        kind = pa.float32() if numbers.type == pa.float32() else pa.float64()
        is_missing = pc.is_in(numbers.cast(kind, safe=False), pa.array(self._missing_numbers, kind))
        return pc.if_else(is_missing, None, numbers)

    def read_one(self, text: str) -> float | None:
        cell = self._in_plain_form(pa.array([text]))[0].as_py()
        return float(cell) if cell is not None and re.fullmatch(_PLAIN, cell) else None

    def _in_plain_form(self, texts: Any) -> Any:
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
        cells = pc.if_else(pc.is_in(cells, pa.array(sorted(self.missing))), None, cells)
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        for word, truth in TRUTHS.items():
            cells = pc.if_else(pc.equal(cells, word), str(int(truth)), cells)
        if self._decimal is None:
            return cells
        mark = "." if self._decimal == "," else ","
        is_grouped = pc.match_substring_regex(cells, _grouped(mark))
        # Anywhere but between thousands, that mark must make the cell unparsable.
        spoilt = pc.replace_substring(cells, mark, "_")
        cells = pc.if_else(is_grouped, pc.replace_substring(cells, mark, ""), spoilt)
        return pc.replace_substring(cells, ",", ".")

    def _why_refused(self, text: str) -> str:
        if not re.fullmatch(r"[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?", text, re.IGNORECASE):
            return (
                "which is not a plain number, though the model reads this column as one. If it "
                f"stands for a missing value, pass --na={text[:40]!r}"
            )
        if self._decimal is None:
            return "so the decimal mark must be stated: pass --decimal , or --decimal ."
        return f"which is no number with the decimal mark {self._decimal!r}"

    def ambiguous_cell(self, columns: Sequence[Any]) -> tuple[int, int] | None:
        """The column and row of a cell such as 1.234, while no cell such as 0.5 has shown that
        points are decimal marks."""
        if self._is_settled:
            return None
        found = None
        for position, texts in enumerate(columns):
            is_ambiguous = pc.match_substring_regex(texts, _ONE_GROUP_OR_DECIMALS)
            if pc.match_substring(texts, ".").true_count > is_ambiguous.true_count:
                self._is_settled = True
                return None
            if found is None and is_ambiguous.true_count:
                found = position, pc.index(is_ambiguous, True).as_py()
        return found
