"""A self-contained HTML report of an Explanation."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vecshap._errors import InputError
from vecshap._explanation.explanation import Explanation
from vecshap._explanation.validation import refuse_shaps_explanation, require_class
from vecshap._support.advice import advice
from vecshap._support.arguments import require_count
from vecshap._system.atomic_write import replacing
from vecshap.plots import _bar, _beeswarm, _interactions, _scatter, _waterfall
from vecshap.plots._parts.page import Section, figure, figures, page
from vecshap.plots._parts.shown import Shown, by_output
from vecshap.plots._parts.text import amounts, counted

_MAX_OUTPUTS = 10
_MAX_WATERFALLS = 100
_MAX_INTERACTING = 10


def report(
    explanation: Explanation,
    path: str | os.PathLike[str],
    *,
    title: str = "SHAP report",
    max_display: int = 15,
    n_dependence: int = 6,
    rows: Any = None,
    output: Any = None,
) -> Path:
    """Write the importance, a beeswarm, the dependence of the top `n_dependence` features and a
    waterfall for each of `rows`. The file is written whole or not at all.

    `rows` is anything that `explanation[rows]` takes, and by default the rows with the highest,
    median and lowest output. `output` chooses one output, as `explanation[..., output]` does.
    """
    e = explanation
    refuse_shaps_explanation(e)
    if output is not None and "output" in getattr(e, "axes", ()):
        e = e[..., output]
    elif output is not None:
        require_class(output, getattr(e, "explained_class", None), "Explanation")
    outputs = by_output(e)
    if len(outputs) > _MAX_OUTPUTS:
        raise InputError(
            f"there are {len(outputs):,} outputs, and a report holds at most {_MAX_OUTPUTS}: "
            f"choose with {advice('`output`', command='--class')}"
        )
    if n_dependence != 0:
        require_count("n_dependence", n_dependence)
    chosen = [_chosen_rows(shown, rows) for shown in outputs]
    with replacing(path) as partial:
        sections = [
            Section(
                "Which features matter",
                "How far each feature moves the output, up or down, on average over the rows.",
                figure(
                    _bar.drawing(e, outputs, max_display, with_sum=False),
                    "Importance of each feature",
                ),
            )
        ]
        links = {0: sections[0].heading}
        for shown, its_rows in zip(outputs, chosen, strict=True):
            prefix = f"{shown.output_name}: " * (len(outputs) > 1)
            links[len(sections)] = shown.output_name
            parts = _sections(shown, its_rows, max_display, n_dependence)
            sections += [Section(prefix + heading, *rest) for heading, *rest in parts]
        if len(outputs) == 1:
            links = {at: section.heading for at, section in enumerate(sections)}
        partial.write_text(page(title, _facts(outputs), sections, links), "utf-8", errors="replace")
    return Path(path)


def _facts(outputs: list[Shown]) -> dict[str, str]:
    first, names = outputs[0], [shown.output_name for shown in outputs]
    facts = {
        "Explained": f"{counted(first.n_rows, 'row')}, {counted(len(first.importance), 'feature')}",
        "Outputs" if len(outputs) > 1 else "Output": ", ".join(names),
        "Units": first.units,
    }
    if first.has_base:
        label = "Base value" if np.ptp(first.base_values) == 0 else "Mean base value"
        facts[label] = "; ".join(amounts([shown.base_values.mean() for shown in outputs]))
    facts["Method"] = first.e.method
    return {name: fact for name, fact in facts.items() if fact}


def _chosen_rows(shown: Shown, rows: Any) -> list[tuple[str, Explanation]]:
    """The caption and the Explanation of each row that gets a waterfall."""
    if "row" not in shown.e.axes:
        return [("", shown.e)]
    if rows is None:
        order = np.argsort(shown.totals, kind="stable").tolist()
        ranks = {"Median": len(order) // 2, "Highest": -1, "Lowest": 0}
        total = "output" if shown.has_base else "sum"
        names = {order[rank]: f"{name} {total}" * (len(order) > 1) for name, rank in ranks.items()}
        return [
            (names[row], shown.e[row]) for row in sorted(names, key=lambda row: -shown.totals[row])
        ]
    picked = shown.e[rows]
    if "row" not in picked.axes:
        return [("", picked)]
    if len(picked) > _MAX_WATERFALLS:
        raise InputError(
            f"{advice('`rows`', command='--row')} chooses {len(picked):,} rows, and a report holds "
            f"at most {_MAX_WATERFALLS} waterfalls"
        )
    return [("", row) for row in picked]


def _sections(
    shown: Shown, rows: list[tuple[str, Explanation]], max_display: int, n_dependence: int
) -> Iterator[tuple[str, str, str]]:
    """Each is a heading, a guide to reading it, and its figures."""
    yield (
        "Which way they push",
        "Each dot is a row. Dots right of zero raise the output and dots left of it lower it. "
        "The colour is the feature's value in that row.",
        figure(_beeswarm.drawing(shown, max_display, with_sum=False), "Values of each feature"),
    )
    top = [j for j in shown.importance if not shown.is_group(j)][:n_dependence]
    if top and shown.has_data and shown.n_rows > 1:
        names = shown.e.feature_names
        yield (
            "How the effect depends on the value",
            "Rows with the same value get different effects when the model combines the feature "
            "with others. The colour is the feature that accounts for most of that difference.",
            figures(
                figure(_scatter.drawing(shown, j, shown), f"Dependence on {names[j]}", names[j])
                for j in top
            ),
        )
    if shown.has_pairs:
        yield (
            "Which features act together",
            "The part of the output that two features produce only in combination. A pair has two "
            "equal cells, one for each feature, and one of them is shown.",
            figure(
                _interactions.drawing(shown, min(max_display, _MAX_INTERACTING)), "Interactions"
            ),
        )
    if rows:
        yield (
            "Single rows",
            "Read downwards: the output starts at the base value, and each feature raises it (red) "
            "or lowers it (blue).",
            figures(
                figure(_waterfall.drawing(Shown(row), max_display), "Waterfall of one row", caption)
                for caption, row in rows
            ),
        )
