"""Writes the results as Markdown."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from race import Entry, Race
from targets import Measured, Target
from timing import N_COMPARED_ROWS
from tools import LEFT_OUT

RACE_COLUMNS = (
    "Job",
    "Rows",
    "vecshap, µs/row",
    "Usual tool, µs/row",
    "Ratio",
    "Fastest other peer, µs/row",
    "Ratio",
    "Floor",
    "Met",
)
TARGET_COLUMNS = ("Job", "vecshap, ms", "Against, ms", "Outcome", "Floor", "Met")

RACE_LEGEND = (
    "A count of rows in brackets is a sample: that peer's cost is linear in rows, and its time is "
    "extended to the whole batch, with the fixed cost of a call counted once. Every peer that "
    f"finished was compared with vecshap on the rows it explained, up to {N_COMPARED_ROWS:,}; "
    f"† marks one whose numbers are wrong. > marks one that was stopped. {LEFT_OUT}"
)


def preamble(versions: dict[str, str], isa: str, n_threads: int) -> str:
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    return (
        f"- Hardware: {_processor()}, {os.cpu_count()} CPUs, {platform.system()}\n"
        f"- Instruction set: {isa}; threads: {n_threads}\n"
        f"- Versions: Python {platform.python_version()}, {listed}"
    )


def table_head(columns: Sequence[str]) -> str:
    return f"\n{_line(columns)}\n{_line(['---'] * len(columns))}"


def failure_line(name: str, error: Exception, columns: Sequence[str]) -> str:
    return _line([name, f"**FAILED**: {error}", *[""] * (len(columns) - 2)])


def race_line(race: Race) -> str:
    job = race.job
    rivals = [race.usual, *race.others] if job.against_fastest else [race.usual]
    too_close = [rival for rival in _fastest(rivals) if _ratio(rival, race) < job.floor]
    is_unknown = too_close and all(rival.is_lower_bound for rival in too_close)
    return _line(
        [
            job.name,
            f"{job.n_rows:,}",
            _per_row(race.our_seconds, job.n_rows),
            *_peer_cells([race.usual], race),
            *_peer_cells(_fastest(race.others), race),
            f"{job.floor:g}x" + " the fastest" * job.against_fastest,
            "unknown" if is_unknown else _verdict(not too_close),
        ]
    )


def race_details(race: Race) -> str:
    """Accounts for every peer, including those that the table has no room for."""
    accounts = [
        _peer_time(entry, race.job.n_rows) + f" ({entry.remark})" * bool(entry.remark)
        for entry in (race.usual, *race.others)
    ]
    return f"- {race.job.name}: {'; '.join(accounts)}"


def target_line(target: Target, measured: Measured) -> str:
    ours, theirs = measured.seconds, measured.reference_seconds or 0
    if target.most_seconds is None:
        outcome, floor = f"{theirs / ours:.2f}x", f"{target.least_ratio or 0:g}x"
        is_met = theirs / ours >= (target.least_ratio or 0)
    else:
        sign = "+" if theirs else ""
        outcome = f"{(ours - theirs) * 1e3:{sign}.0f} ms"
        floor = f"at most {target.most_seconds * 1e3:{sign},g} ms"
        is_met = ours - theirs <= target.most_seconds
    against = f"{target.reference} {_figure(theirs * 1e3)}" if theirs else ""
    judgement = [floor, _verdict(is_met)] if target.least_ratio or target.most_seconds else ["", ""]
    return _line([target.name, _figure(ours * 1e3), against, outcome, *judgement])


def _processor() -> str:
    path = Path("/proc/cpuinfo")
    found = path.exists() and re.search(r"model name\s*: (.*)", path.read_text())
    return found[1] if found else platform.machine()


def _fastest(entries: list[Entry]) -> list[Entry]:
    """The fastest that finished, and then any that was stopped too early to rule out."""
    fastest: list[Entry] = []
    for entry in sorted(filter(lambda e: e.seconds, entries), key=lambda e: e.seconds or 0):
        fastest.insert(0, entry)
        if not entry.is_lower_bound:
            break
    return fastest


def _ratio(entry: Entry, race: Race) -> float:
    assert entry.seconds is not None
    return entry.seconds / race.our_seconds


def _peer_cells(entries: list[Entry], race: Race) -> list[str]:
    times = [_peer_time(entry, race.job.n_rows) for entry in entries]
    ratios = [f"{'>' * entry.is_lower_bound}{_figure(_ratio(entry, race))}x" for entry in entries]
    return ["; ".join(times) or "none finished", "; ".join(ratios)]


def _peer_time(entry: Entry, n_rows: int) -> str:
    text = entry.tool + "†" * entry.is_wrong
    if entry.seconds is not None:
        text += f" {'>' * entry.is_lower_bound}{_per_row(entry.seconds, n_rows)}"
    if entry.n_timed_rows not in (None, n_rows):
        text += f" [{entry.n_timed_rows:,} rows]"
    return text


def _per_row(seconds: float, n_rows: int) -> str:
    return _figure(seconds / n_rows * 1e6)


def _figure(number: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{number:.3g}'):,.10g}"


def _verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
