"""What every plot must cope with, and what it must leave alone."""

import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import vecshap
from support.drawn import (
    assert_nothing_clipped,
    dots,
    drawn_text_boxes,
    loans,
    row_labels,
    widths,
    with_outputs,
)
from support.drawn import closed_figures as closed_figures
from vecshap import Explanation, plots
from vecshap.plots._parts.text import amounts, fitted

pytestmark = pytest.mark.filterwarnings("error")

PLOTS = {
    "waterfall": lambda e, **options: plots.waterfall(e[0], **options),
    "bar": plots.bar,
    "beeswarm": plots.beeswarm,
    "scatter": lambda e, **options: plots.scatter(e[:, 0], color=e[:, 1], **options),
    "heatmap": plots.heatmap,
    "interactions": lambda e, **options: plots.interactions(as_interactions(e), **options),
}
each_plot = pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)


def as_interactions(e):
    values = e.values[:, :, None] * e.values[:, None, :]
    return Explanation(values, e.base_values, e.data, feature_names=e.feature_names)


def awkward(n_rows):
    rng = np.random.default_rng(0)
    labels = [r"$\oops$", "_hidden", "a category with a name that goes on and on and on", None]
    X = pd.DataFrame(
        {
            r"from $1 to $\nope": np.resize(np.array(labels, dtype=object), n_rows),
            "Город_" * 30: np.resize(np.array(labels[::-1], dtype=object), n_rows),
            "number_of_late_payments_in_the_last_twelve_months": rng.normal(size=n_rows) * 1e7,
            "line\nbreak": np.nan,
        }
    )
    return Explanation(rng.normal(size=X.shape) * 1e4, -1e6, X, units="$ per $_")


@each_plot
@pytest.mark.parametrize("n_rows", [1, 40])
def test_awkward_names_are_drawn_as_written_and_inside_the_figure(plot, n_rows):
    figure = plot(awkward(n_rows)).figure
    assert_nothing_clipped(figure)
    assert any(
        r"from $1 to $\nope" in text.get_text() for text in figure.findobj(matplotlib.text.Text)
    )


@each_plot
def test_values_that_are_all_zero_are_drawn(plot):
    assert_nothing_clipped(plot(Explanation(np.zeros((3, 2)), 0, np.ones((3, 2)))).figure)


@each_plot
def test_a_plot_uses_the_given_axes_and_leaves_the_rest_alone(plot, monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(True))
    figure, ax = pyplot.subplots()
    settings, state = dict(matplotlib.rcParams), np.random.get_state()[1].copy()  # noqa: NPY002
    assert plot(awkward(40), ax=ax, show=False) is ax
    assert (pyplot.get_fignums(), figure.axes, shown) == ([figure.number], [ax], [])
    assert dict(matplotlib.rcParams) == settings
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert_nothing_clipped(figure)
    plot(loans(5))
    assert shown == [True]


def test_the_callers_own_margins_are_kept():
    figure, ax = pyplot.subplots()
    figure.subplots_adjust(left=0.4)
    plots.bar(loans(), ax=ax)
    figure.canvas.draw()
    assert ax.get_position().x0 == pytest.approx(0.4)


def test_category_names_and_row_labels_do_not_overlap():
    boxes = drawn_text_boxes(plots.beeswarm(awkward(40)).figure)
    for at, (text, box) in enumerate(boxes):
        assert [other for other, its_box in boxes[:at] if box.overlaps(its_box)] == [], text


def test_characters_come_from_any_font_that_has_them():
    # The default font lacks this kana, and another that matplotlib ships has it.
    ax = plots.bar(Explanation([[1.0]], feature_names=["の"]))
    assert "の" in [text for text, _ in drawn_text_boxes(ax.figure)]


def test_several_outputs_get_a_panel_each():
    e = with_outputs(loans(), [1, 2, 3])
    ax = plots.waterfall(e[0])
    assert ax is ax.figure.axes[0]
    for k, panel in enumerate(ax.figure.axes):
        assert panel.get_title("left").endswith(f"output: c{k}")
        assert sum(widths(panel)) == pytest.approx(e.values[0, :, k].sum())
    assert_nothing_clipped(ax.figure)
    with pytest.raises(vecshap.InputError, match="3 outputs, and `ax` holds one"):
        plots.beeswarm(e, ax=ax)


def test_two_classes_are_shown_by_the_second_and_unused_columns_are_not():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    model = RandomForestClassifier(3, random_state=0).fit(X, np.where(X["b"] > 0, "yes", "no"))
    ax = plots.beeswarm(vecshap.TreeExplainer(model)(X.assign(id=range(60))))
    assert ax.figure.axes == [ax]
    assert ax.get_title("left").endswith("output: yes")
    assert (row_labels(ax), ax.get_xlabel()) == (["b", "a"], "SHAP value (probability)")


def test_sparse_data_is_drawn_as_dense_data_is():
    rng = np.random.default_rng(0)
    data, values = rng.poisson(0.5, (30, 4)).astype(float), rng.normal(size=(30, 4))
    dense, sparse = (Explanation(values, 0, each) for each in (data, scipy.sparse.csr_matrix(data)))
    assert row_labels(plots.waterfall(sparse[:1])) == row_labels(plots.waterfall(dense[0]))
    for plot in PLOTS["beeswarm"], PLOTS["scatter"]:
        first, second = (dots(plot(e))[0] for e in (dense, sparse))
        assert_allclose(first.get_offsets(), second.get_offsets())
        assert_allclose(first.get_facecolors(), second.get_facecolors())


@pytest.mark.parametrize(("name", "axis"), [("beeswarm", 0), ("scatter", 1)])
def test_a_million_rows_lose_only_hidden_dots(name, axis):
    rng = np.random.default_rng(0)
    values = rng.standard_t(5, (1_000_000, 2)) * [1, 0.1]
    ax = PLOTS[name](Explanation(values, 0, rng.normal(size=values.shape)))
    drawn = np.sort(np.asarray(dots(ax)[0].get_offsets())[:, axis])
    assert len(drawn) < 20_000
    assert "1,000,000 rows" in ax.get_title("left")
    after = np.searchsorted(drawn, values[:, 0]).clip(1, len(drawn) - 1)
    nearest = np.minimum(*(np.abs(values[:, 0] - drawn[at]) for at in (after - 1, after)))
    assert nearest.max() < np.ptp(values[:, 0]) / 150


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1234.4, 5, 0], ["1,234", "5", "0"]),
        ([0.01234, 0.001], ["0.0123", "0.0010"]),
        ([18.7, 0.031, -0.004], ["18.7", "0.03", "\N{MINUS SIGN}0.004"]),
        ([2.5e-9], ["2.5e\N{MINUS SIGN}09"]),
    ],
)
def test_amounts_share_their_decimals(values, expected):
    assert amounts(values) == expected


def test_long_names_wrap_and_keep_both_ends():
    assert fitted("late_payments_last_year", 15) == "late_payments_\nlast_year"
    assert fitted("年齢と収入の比率", 8) == "年齢と収\n入の比率"
    assert fitted("start" + "x" * 99 + "end", 10, 1) == "start\N{HORIZONTAL ELLIPSIS}xend"


def test_matplotlib_is_needed_only_on_first_use():
    script = (
        "import sys; sys.modules['matplotlib'] = None; "
        "from vecshap import *; import vecshap; vecshap.report"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in result.stderr.splitlines()[-1]


def test_a_part_of_the_values_is_not_called_the_output():
    e = Explanation([[1.0, 2, -4]], 10)
    for part, end in ((e[0, :2], "3.00"), (e.abs.mean(0), "7.00")):
        ax = plots.waterfall(part, show=False)
        assert (row_labels(ax)[-1], ax.texts[-1].get_text()) == ("Sum", end)
    assert plots.heatmap(e[:, :2], show=False).get_xlabel() == "Rows, from lowest sum to highest"


def test_a_frame_given_with_an_explanation_is_matched_by_name():
    rows = pd.DataFrame({"a": [1.0, 2], "b": [30.0, 40]})
    e = Explanation([[1.0, 2], [3, 4]], data=rows)
    ax = vecshap.dependence_plot("a", e, rows[["b", "a"]], interaction_index=None, show=False)
    assert sorted(ax.collections[0].get_offsets()[:, 0]) == [1, 2]


def test_colours_from_other_rows_are_refused():
    e = loans()
    with pytest.raises(vecshap.InputError, match="other rows"):
        plots.scatter(e[:50, 0], color=e[50:100], show=False)


def test_a_date_names_its_row_without_trailing_zeros():
    rows = pd.DataFrame({"a": [1.0]}, pd.to_datetime(["2024-05-01"]))
    ax = plots.waterfall(Explanation([[1.0]], data=rows)[0], show=False)
    assert ax.get_title("left") == "Row 2024-05-01"
