"""Names and numbers as a reader should see them."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from numpy.typing import ArrayLike

from vecshap._data.columns import is_absent
from vecshap._support.wording import rounded
from vecshap.plots._parts.times import as_python_time

MISSING = "missing"
_MINUS = "\N{MINUS SIGN}"
_CHARACTER_EMS = 0.6


def literal(*texts: str) -> dict[str, Any]:
    """Text properties under which `texts` are drawn as written: no TeX, and in a font that has
    their characters."""
    families = list(rcParams["font.family"])
    lacking = _lacking("".join(texts))
    for font in _upright_fonts() if lacking else ():
        if found := lacking & _characters(font.fname):
            families.append(font.name)
            lacking -= found
        if not lacking:
            break
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def with_known_glyphs(text: str) -> str:
    """Replaces each character that the main font lacks with digits of about its width."""
    return text.translate({code: "0" * _columns(chr(code)) for code in _lacking(text)})


def _lacking(text: str) -> set[int]:
    main_font = str(font_manager.findfont(font_manager.FontProperties()))
    return {ord(char) for char in text if not char.isascii()} - _characters(main_font)


def _upright_fonts() -> list[font_manager.FontEntry]:
    # The "Last Resort" font claims every character, and draws a box for each.
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and not font.name.startswith("Last Resort")
    ]
    return sorted(fonts, key=lambda font: (font.weight != 400, "Sans" not in font.name, font.name))


@cache
def _characters(font_path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(font_path).get_charmap())
    except OSError:  # matplotlib's list of fonts outlives their files.
        return frozenset()


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def inches(texts: Iterable[str], relative_size: float = 1.0) -> float:
    """About how wide the widest line is."""
    widest = max((_columns(line) for text in texts for line in text.split("\n")), default=0)
    return float(widest * _CHARACTER_EMS * rcParams["font.size"] * relative_size / 72)


def fitted(text: str, width: int = 34, max_lines: int = 3) -> str:
    """Wrapped to `width` columns. What is still too long loses its middle, since long names
    tend to differ at their ends."""
    text = "".join(" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
    if _columns(text) <= width:
        return text
    width = width * len(text) // _columns(text)
    lines = [
        line.replace("\t", "")
        for line in textwrap.wrap(
            text.replace("_", "_\t"), width, expand_tabs=False, replace_whitespace=False
        )
    ]
    if len(lines) > max_lines:
        kept = width * max_lines - 1
        if len(text) > kept + 1:
            text = f"{text[: kept - kept // 2]}\N{HORIZONTAL ELLIPSIS}{text[-(kept // 2) :]}"
        lines = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(lines)


def amounts(values: ArrayLike, *, signed: bool = False, like: ArrayLike | None = None) -> list[str]:
    """Formats all alike, with three significant digits in the largest of `like` (or `values`).
    Without `like`, a number that would read as zero gets one significant digit."""
    numbers = np.ravel(values)
    largest = float(np.abs(numbers if like is None else np.ravel(like)).max(initial=0))
    digits = math.floor(math.log10(largest)) + 1 if largest else 1
    spec = f",.{max(3 - digits, 0)}f" if -4 <= digits <= 12 else ".3g"

    def text(number: float) -> str:
        is_lost = like is None and not format(abs(number), spec).strip("0.")
        return format(number, "+" * signed + (".1g" if is_lost else spec)).replace("-", _MINUS)

    return [text(number) if number else "0" for number in numbers.tolist()]


def cell(value: Any) -> str:
    """Formats a feature's value."""
    if is_absent(value):
        return MISSING
    if isinstance(value, float | np.floating):
        return rounded(float(value))
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = as_python_time(value)
    if isinstance(value, datetime):
        if value.time() == time():
            return value.date().isoformat()
        return value.isoformat(" ", "seconds" if value.second else "minutes")
    if isinstance(value, timedelta):
        return str(value).removesuffix(" 00:00:00").removesuffix(", 0:00:00")
    return str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
