"""Draws every race's ratio to its fastest peer."""

from pathlib import Path

from experiments.race import Race
from workloads.jobs import FLOOR_AGAINST_FASTEST, GOAL_AGAINST_FASTEST

# For batches up to each size: a label, a marker, and a colour that survives colour blindness.
_STYLES = {
    1: ("1 row", "o", "#d55e00"),
    100: ("10 or 100 rows", "s", "#e69f00"),
    10_000: ("1,000 or 10,000 rows", "D", "#56b4e9"),
    1_000_000: ("100,000 rows or more", "^", "#003f6b"),
}
_LINES = {1: "equal", FLOOR_AGAINST_FASTEST: "floor", GOAL_AGAINST_FASTEST: "goal"}


def draw(cells: list[Race], path: Path) -> None:
    """`cells` are ranked, so the job with the weakest one comes out on top."""
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(race.job.name for race in cells))
    figure = Figure(figsize=(9.5, 1.4 + 0.2 * len(names)), layout="constrained")
    ax = figure.subplots()
    for most_rows, (label, marker, colour) in _STYLES.items():
        shown = [race for race in cells if min(n for n in _STYLES if n >= race.size) == most_rows]
        ratios = [race.ratio(race.fastest) for race in shown]
        lines = [names.index(race.job.name) for race in shown]
        ax.scatter(ratios, lines, s=26, marker=marker, color=colour, label=label, zorder=3)
    for ratio, label in _LINES.items():
        ax.axvline(ratio, color="#444444", linewidth=1, linestyle="-" if ratio == 1 else "--")
        ax.text(ratio, 1.004, label, transform=ax.get_xaxis_transform(), ha="center", va="bottom")
    ax.set(xscale="log", ylim=(len(names) - 0.3, -0.7))
    ax.set_xlabel("Times as fast as the fastest peer for that batch")
    ax.set_yticks(range(len(names)), names, fontsize=8.5)
    ax.xaxis.set_major_formatter("{x:,g}x")
    ax.xaxis.set_minor_formatter("")
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=len(_STYLES), frameon=False)
    figure.savefig(path, dpi=100)
