"""Explanations to draw, and ways to read back what was drawn."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.text import Text

from vecshap import Explanation

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def loans(n_rows=200):
    """In order of importance: income, job, debt, age, noise. Income interacts with debt."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=n_rows),
            "age": rng.integers(18, 80, n_rows),
            "income": rng.normal(size=n_rows),
            "job": rng.choice(["clerk", "baker", "actor", None], n_rows, p=[0.4, 0.3, 0.2, 0.1]),
            "debt": rng.normal(size=n_rows),
        },
        index=[f"loan {row}" for row in range(n_rows)],
    )
    X.loc[X.index[5::10], "income"] = np.nan
    values = np.column_stack(
        [
            0.01 * X["noise"],
            (X["age"] - 50) / 200,
            X["income"].fillna(1) * np.where(X["debt"] > 0, 4, 2),
            X["job"].map({"clerk": 1, "baker": -1, "actor": 2}).fillna(-2),
            0.5 * X["debt"],
        ]
    )
    return Explanation(values, 10.0, X, units="euros")


def with_outputs(e, factors):
    """An output named "c0", "c1" and so on for each factor."""
    return Explanation(
        e.values[..., None] * factors,
        np.zeros(len(factors)),
        e.data,
        feature_names=e.feature_names,
        output_names=[f"c{k}" for k in range(len(factors))],
    )


def pairs(n_rows=50):
    """Interactions of a, b and c: b with c is the strongest pair, and a the strongest alone."""
    rng = np.random.default_rng(1)
    matrix = np.array([[9, 0.1, -0.2], [0.1, 3, 1.5], [-0.2, 1.5, 1]])
    values = matrix * rng.choice([-1, 1], n_rows)[:, None, None]
    return Explanation(values, 0.0, rng.normal(size=(n_rows, 3)), feature_names=list("abc"))


def texts(artists):
    return [each.get_text() for each in artists]


def row_labels(ax):
    """From the top down."""
    assert ax.yaxis_inverted()
    return texts(ax.get_yticklabels())


def widths(ax):
    return [patch.get_width() for patch in ax.patches]


def dots(ax):
    return [each for each in ax.collections if isinstance(each, PathCollection)]


def key_labels(ax):
    """The label of each colour bar."""
    return [child.get_ylabel() for child in ax.child_axes]


def drawn_text_boxes(figure):
    """Each text that saving the figure draws, with its box."""
    boxes = []
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes.append((text.get_text(), text.get_window_extent(renderer)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.canvas.draw()
    return boxes


def assert_nothing_clipped(figure):
    boxes = drawn_text_boxes(figure)
    assert boxes
    for text, box in boxes:
        assert figure.bbox.contains(*box.min), text
        assert figure.bbox.contains(*box.max), text
