"""Writes the results as the generated parts of a Markdown page."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from experiments.growth import GROWTHS, MOST_BYTES_FOR_ROWS, MOST_SLOWDOWN, Cost, Growth
from experiments.race import Entry, Race
from experiments.targets import TARGETS, Measured, Target
from workloads.jobs import (
    FLOOR_AGAINST_FASTEST,
    FLOOR_SCALE,
    GOAL_AGAINST_FASTEST,
    JOBS,
    SHORT_CALL_SECONDS,
    Aim,
)

from reporting.pages import figure, table, verdict

_N_WEAKEST = 15


@dataclass
class Results:
    setting: str
    """The hardware, versions and command, as a Markdown list."""
    isa: str
    found: dict[str, Any] = field(default_factory=dict)
    """By the name of a job, target or growth check."""
    seconds: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def races(self) -> list[list[Race]]:
        return [self.found[job.name] for job in JOBS if self.found.get(job.name)]

    @property
    def cells(self) -> list[Race]:
        """Every race, from the least ratio to the fastest peer up to the greatest."""
        cells = [race for races in self.races for race in races]
        return sorted(cells, key=lambda race: race.ratio(race.fastest))


def parts(results: Results) -> dict[str, str]:
    found, cells = results.found, results.cells
    made = {"setting": _setting(results), "weakest": _weakest(cells), "rule": _rule(cells)}
    aims = [
        (race, aim)
        for races in results.races
        for aim in races[0].job.aims
        for race in races
        if race.size == aim.n_rows
    ]
    made["usual"] = table(
        ("Job", "Rows", "vecshap, µs/row", "Usual tool, µs/row", "Ratio"),
        (_comparison(race, race.entries[0]) for race, _ in aims),
    )
    made["aims"] = table(
        ("Job", "Rows", "Floor", "Goal", "Met"),
        (_aim_line(race, aim, FLOOR_SCALE[results.isa]) for race, aim in aims),
    )
    for section in dict.fromkeys(job.section for job in JOBS):
        made[section] = _grid([each for each in results.races if each[0].job.section == section])
    sections = {"building": (), "floors": ("Floor", "Met"), "prediction": ("Goal", "Met")}
    for section, columns in sections.items():
        targets = [each for each in TARGETS if each.section == section and each.name in found]
        made[section] = table(
            ("Job", "vecshap, ms", "Against, ms", "Outcome", *columns),
            (_target_line(target, found[target.name]) for target in targets),
        )
    made["growth"] = table(
        ("Job", "Time, ms", "Ratio", "Memory, MB", "Most allowed, MB", "Met"),
        (_growth_line(each, *found[each.name]) for each in GROWTHS if each.name in found),
    )
    return made | {"peers": _peers(cells)}


def log_line(race: Race) -> str:
    """With every peer's time. The tables show only the usual tool and the fastest."""
    entries = (
        _peer_time(entry, race.n_rows) + f" ({entry.remark})" * bool(entry.remark)
        for entry in race.entries
    )
    ours = _per_row(race.our_seconds, race.n_rows)
    times = "; ".join([f"vecshap {ours}", *entries])
    return f"  {race.n_rows:,} rows, {_ratio(race, race.fastest)}; µs/row: {times}"


def _setting(results: Results) -> str:
    failures = [f"- **No result** for {name}: {why}" for name, why in results.failures.items()]
    duration = f"- Duration: {sum(results.seconds.values()) / 60:.0f} minutes"
    return "\n".join([results.setting, duration, *failures])


def _weakest(cells: list[Race]) -> str:
    columns = ("Job", "Rows", "vecshap, µs/row", "Fastest peer, µs/row", "Ratio")
    return table(columns, (_comparison(race, race.fastest) for race in cells[:_N_WEAKEST]))


def _rule(cells: list[Race]) -> str:
    long = [race for race in cells if race.our_seconds > SHORT_CALL_SECONDS]
    missed = [race for race in long if race.ratio(race.fastest) < FLOOR_AGAINST_FASTEST]
    n_at_goal = sum(race.ratio(race.fastest) >= GOAL_AGAINST_FASTEST for race in long)
    names = "; ".join(f"{race.job.name}, at {_rows(race.n_rows)}" for race in missed)
    return (
        f"Of {len(cells)} cells, {len(long)} take over a millisecond, and {n_at_goal} of those "
        f"reach the goal. Under the floor: {names or 'none'}."
    )


def _rows(n: int) -> str:
    return f"{n:,} row{'s' * (n > 1)}"


def _comparison(race: Race, entry: Entry) -> list[str]:
    times = _per_row(race.our_seconds, race.n_rows), _peer_time(entry, race.n_rows)
    return [race.job.name, f"{race.n_rows:,}", *times, _ratio(race, entry)]


def _aim_line(race: Race, aim: Aim, scale: float) -> list[str]:
    floor, goal, ratio = aim.floor * scale, aim.goal * scale, race.ratio(race.entries[0])
    verdict = "both" if ratio >= goal else "floor" if ratio >= floor else "**neither**"
    return [race.job.name, f"{race.n_rows:,}", f"{floor:,g}x", f"{goal:,g}x", verdict]


def _grid(jobs: list[list[Race]]) -> str:
    """A line for each job and a column for each batch size, which the jobs share."""
    sizes = [race.size for races in jobs[:1] for race in races]
    lines = [[races[0].job.name, *map(_grid_cell, races)] for races in jobs]
    return table(["Job", *map(_rows, sizes)], lines)


def _grid_cell(race: Race) -> str:
    peer = race.fastest
    ratio = _ratio(race, peer)
    if race.ratio(peer) < FLOOR_AGAINST_FASTEST:
        ratio = f"**{ratio}**"
    text = f"{ratio} {_name(peer)}; {_per_row(race.our_seconds, race.n_rows)} µs"
    if race.n_rows != race.size:
        text += f"; {race.n_rows:,} rows"
    return text if race.rounding is None else f"{text}; error {race.rounding:.0e}"


def _target_line(target: Target, measured: Measured) -> list[str]:
    ours, theirs = measured.seconds, measured.reference_seconds
    if target.most_seconds:
        sign = "+" if theirs else ""
        outcome = f"{(ours - theirs) * 1e3:{sign}.0f} ms"
        aim = f"at most {target.most_seconds * 1e3:{sign},g} ms"
        is_met = ours - theirs <= target.most_seconds
    elif target.most_ratio:
        outcome, aim = f"{figure(ours / theirs)} times as long", f"at most {target.most_ratio:g}"
        is_met = ours / theirs <= target.most_ratio
    else:
        least = target.least_ratio
        outcome, aim = f"{figure(theirs / ours)}x", f"{least:g}x" * bool(least)
        is_met = theirs / ours >= least
    against = f"{target.reference} {figure(theirs * 1e3)}" if theirs else ""
    outcome += f"; {measured.note}" * bool(measured.note)
    return [
        target.name,
        figure(ours * 1e3),
        against,
        outcome,
        *([aim, verdict(is_met)] if aim else []),
    ]


def _growth_line(growth: Growth, small: Cost, large: Cost) -> list[str]:
    slowdown = large.seconds / small.seconds
    is_flat = growth.axis != "rows" or large.n_bytes - small.n_bytes <= MOST_BYTES_FOR_ROWS
    fits = all(cost.n_bytes <= cost.most_bytes for cost in (small, large))
    return [
        growth.name,
        f"{figure(small.seconds * 1e3)} to {figure(large.seconds * 1e3)}",
        figure(slowdown),
        f"{small.n_bytes / 1e6:.0f} to {large.n_bytes / 1e6:.0f}",
        f"{large.most_bytes / 1e6:.0f}",
        verdict(slowdown <= MOST_SLOWDOWN and is_flat and fits),
    ]


def _peers(cells: list[Race]) -> str:
    faults: dict[str, dict[bool, set[str]]] = defaultdict(lambda: {True: set(), False: set()})
    for race in cells:
        for entry in race.entries:
            if entry.remark:
                faults[entry.tool][entry.is_wrong].add(race.job.workload)
    lines = ([t, *(", ".join(sorted(on)) for on in faults[t].values())] for t in sorted(faults))
    return table(("Peer", "Wrong in some job on", "No result in some job on"), lines)


def _name(entry: Entry) -> str:
    return entry.tool + "†" * entry.is_wrong + "‡" * bool(entry.seconds and not entry.is_compared)


def _ratio(race: Race, entry: Entry) -> str:
    return f"{'>' * entry.is_lower_bound}{figure(race.ratio(entry))}x"


def _peer_time(entry: Entry, n_rows: int) -> str:
    if entry.seconds is None:
        return entry.tool
    time = f"{'>' * entry.is_lower_bound}{_per_row(entry.seconds, n_rows)}"
    return f"{_name(entry)} {time}" + f" [{entry.sample}]" * bool(entry.sample)


def _per_row(seconds: float, n_rows: int) -> str:
    return figure(seconds / n_rows * 1e6)
