"""Dates and durations as numbers on a scale, and those numbers as text."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

import numpy as np
from matplotlib import dates
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNIT_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


@dataclass(frozen=True)
class Calendar:
    """Reads seconds since 1970 as dates."""

    zone: tzinfo | None

    def ticks(self, low: float, high: float) -> Floats:
        """Round dates from `low` to `high`."""
        if high - low < 10:  # Seconds: the locator has no digits left for shorter spans.
            return np.array([low, high])
        untyped: Any = dates
        locator = untyped.AutoDateLocator(self.zone or UTC, minticks=3, maxticks=7)
        moments = untyped.num2date(locator.tick_values(self._moment(low), self._moment(high)))
        seconds = np.array(list(map(_since_epoch, moments))).round()
        return np.asarray(seconds[(seconds >= low) & (seconds <= high)])

    def texts(self, seconds: Floats) -> list[str]:
        """All alike, with no more of each date than some of them need."""
        moments = [self._moment(each) for each in seconds.tolist()]
        full = [each.replace(tzinfo=None).isoformat("\n", "microseconds") for each in moments]
        for ending in (".000000", ":00", "\n00:00", *["-01", "-01"] * (len(full) > 1)):
            if not all(text.endswith(ending) for text in full):
                break
            full = [text.removesuffix(ending) for text in full]
        return full

    def _moment(self, seconds: float) -> datetime:
        # Rounding or a time zone could carry the placeholder 9999-12-31 past the last valid date.
        seconds = np.clip(seconds, _since_epoch(date(1, 1, 2)), _since_epoch(date.max))
        return (_EPOCH + timedelta(seconds=float(seconds))).astimezone(self.zone or UTC)


def as_python_time(cell: Any) -> Any:
    """numpy's and pandas' own kinds of time as the standard library's. Others as they are."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    return cell.start_time if type(cell).__name__ == "Period" else cell


def read_times(cells: list[Any]) -> tuple[Floats, Calendar | None, str] | None:
    """Cells that are all dates or all durations as numbers, their calendar if they are dates, and
    their time zone or unit. None for any other cells."""
    if not cells or not isinstance(as_python_time(cells[0]), date | timedelta | time):
        return None
    cells = list(map(as_python_time, cells))
    if all(isinstance(cell, date) for cell in cells):
        zone = getattr(cells[0], "tzinfo", None)
        return np.array(list(map(_since_epoch, cells))), Calendar(zone), str(zone or "")
    if all(isinstance(cell, time) for cell in cells):
        seconds = [_since_epoch(datetime.combine(_EPOCH, cell, UTC)) for cell in cells]
        return np.array(seconds) / _UNIT_SECONDS["hours"], None, "hour of the day"
    if not all(isinstance(cell, timedelta) for cell in cells):
        return None
    lengths = np.array([cell.total_seconds() for cell in cells])
    longest = np.abs(lengths).max()
    unit = next((name for name, size in _UNIT_SECONDS.items() if longest >= 3 * size), "seconds")
    return lengths / _UNIT_SECONDS[unit], None, unit


def _since_epoch(day: date) -> float:
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    epoch = _EPOCH if moment.tzinfo else _EPOCH.replace(tzinfo=None)
    return datetime.__sub__(moment, epoch).total_seconds()
