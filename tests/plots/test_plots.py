"""What each plot draws."""

import numpy as np
import pytest
from matplotlib.colors import to_rgba
from numpy.testing import assert_allclose

import vecshap
from support.drawn import closed_figures as closed_figures
from support.drawn import (
    dots,
    key_labels,
    loans,
    pairs,
    row_labels,
    texts,
    widths,
    with_outputs,
)
from vecshap import Explanation, InputError, plots
from vecshap.plots._parts.colors import CATEGORIES, DOWN, FAINT, LOW_TO_HIGH, UP

RANKED = ["income", "job", "debt", "age", "noise"]


@pytest.fixture(scope="module")
def e():
    return loans()


def one_row(**options):
    data = np.array(["x", 2000, np.nan, 0.25], dtype=object)
    return Explanation([0.5, -2, 1, 0.25], 10, data, feature_names=list("abcd"), **options)


def test_waterfall_runs_from_the_base_value_to_the_output():
    ax = plots.waterfall(one_row(units="euros"), max_display=3)
    assert row_labels(ax) == [
        "Base value",
        "b = 2000",
        "c = missing",
        "2 other features",
        "Model output",
    ]
    assert_allclose(widths(ax), [-2, 1, 0.75])
    assert_allclose([patch.get_x() for patch in ax.patches], [10, 8, 9])
    assert [patch.get_facecolor() for patch in ax.patches] == list(map(to_rgba, [DOWN, UP, UP]))
    assert texts(ax.texts) == ["\N{MINUS SIGN}2.00", "+1.00", "+0.75", "10.00", "9.75"]
    assert ax.get_xlabel() == "Model output (euros)"


@pytest.mark.parametrize("max_display", [1, 2, 4, None])
def test_waterfall_adds_up_however_few_bars_it_has(max_display):
    assert sum(widths(plots.waterfall(one_row(), max_display))) == pytest.approx(-0.25)


def test_waterfall_shows_sampling_errors():
    ax = plots.waterfall(one_row(error_std=[0.1, 0.2, 0.3, 0.4]))
    whiskers = ax.containers[-1].lines[2][0].get_segments()
    assert_allclose([np.ptp(each[:, 0]) / 2 for each in whiskers], [0.2, 0.3, 0.1, 0.4])


def test_waterfall_claims_no_output_without_a_base_value():
    ax = plots.waterfall(Explanation([1.0, 2.0]))
    assert row_labels(ax) == ["Start", "Feature 1", "Feature 0", "Sum"]


def test_bar_lengths_are_the_importance(e):
    ax = plots.bar(e, max_display=4)
    importance = list(e.importance().values())
    assert row_labels(ax) == [*RANKED[:3], "Sum of 2 other features"]
    assert_allclose(widths(ax), [*importance[:3], sum(importance[3:])])
    assert ax.get_xlabel() == "Mean |SHAP value| (euros)"


def test_bar_owns_up_to_features_it_leaves_out(e):
    ax = plots.bar(e, max_display=2, group_remaining_features=False)
    assert row_labels(ax) == RANKED[:2]
    assert "top 2 of 5 features" in ax.get_title("left")


def test_bar_splits_the_importance_by_output(e):
    several = with_outputs(e, [1, -2, 3])
    ax = plots.bar(several)
    assert texts(ax.get_legend().get_texts()) == ["c0", "c1", "c2"]
    importance = np.array(list(several.importance().values()))
    assert_allclose(np.reshape(widths(ax), (3, 5)), np.outer([1 / 6, 2 / 6, 3 / 6], importance))


def test_bar_draws_one_row_or_a_summary_as_it_is(e):
    assert_allclose(widths(plots.bar(one_row())), [-2, 1, 0.5, 0.25])
    ax = plots.bar(e.abs.max(0))
    assert_allclose(widths(ax), np.sort(np.abs(e.values).max(axis=0))[::-1])
    assert ax.get_xlabel() == "max(|SHAP value|) (euros)"


def test_beeswarm_has_a_dot_for_each_value(e):
    ax = plots.beeswarm(e, max_display=4)
    assert row_labels(ax) == [*RANKED[:3], "Sum of 2 other features"]
    expected = [e[:, name].values for name in RANKED[:3]] + [e.values[:, :2].sum(axis=1)]
    for row, (swarm, values) in enumerate(zip(dots(ax), expected, strict=True)):
        x, y = swarm.get_offsets().T
        assert_allclose(np.sort(x), np.sort(values))
        assert np.abs(y - row).max() < 0.5


def test_beeswarm_colours_follow_the_rows(e):
    ax = plots.beeswarm(e)
    income, job, debt = dots(ax)[:3]
    x = debt.get_offsets()[:, 0]
    assert_allclose(debt.get_facecolors()[[x.argmin(), x.argmax()]], LOW_TO_HIGH([0.0, 1.0]))
    is_grey = (income.get_facecolors() == to_rgba(FAINT)).all(axis=1)
    assert is_grey.sum() == 20
    assert set(income.get_offsets()[is_grey, 0]) == {2, 4}
    color_at = dict(zip(job.get_offsets()[:, 0], map(tuple, job.get_facecolors()), strict=True))
    assert color_at == {
        1: to_rgba(CATEGORIES[0]),
        -1: to_rgba(CATEGORIES[1]),
        2: to_rgba(CATEGORIES[2]),
        -2: to_rgba(FAINT),
    }
    assert texts(sorted(ax.texts, key=lambda text: text.get_position())) == [
        "baker",
        "clerk",
        "actor",
    ]


def test_scatter_gives_missing_numbers_a_place_of_their_own(e):
    ax = plots.scatter(e[:, "income"])
    x, y = dots(ax)[0].get_offsets().T
    income = e[:, "income"].data.astype(float)
    is_number = x <= np.nanmax(income)
    known = ~np.isnan(income)
    assert set(zip(x[is_number], y[is_number], strict=True)) == set(
        zip(income[known], e[:, "income"].values[known], strict=True)
    )
    assert (~is_number).sum() == 20
    place = dict(zip(texts(ax.get_xticklabels()), ax.get_xticks(), strict=True))["missing"]
    assert np.abs(x[~is_number] - place).max() < place - np.nanmax(income)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("income", "SHAP value (euros)")
    assert sum(patch.get_height() > 0 for patch in ax.patches) > 10


def test_scatter_orders_categories_by_effect_with_missing_last(e):
    ax = plots.scatter(e[:, "job"], color=e)
    assert texts(ax.get_xticklabels()) == ["baker", "clerk", "actor", "missing"]
    x, y = dots(ax)[0].get_offsets().T
    assert_allclose(y, np.array([-1, 1, 2, -2])[np.rint(x).astype(int)])


def test_scatter_merges_the_categories_of_least_effect():
    labels = np.repeat(list("abcde"), [9, 8, 7, 6, 2])
    values = np.repeat([0.1, 2, 0.2, 0.3, -50], [9, 8, 7, 6, 2])
    ax = plots.scatter(Explanation(values[:, None], data=labels[:, None])[:, 0], max_display=3)
    assert texts(ax.get_xticklabels()) == ["e", "3 others", "b"]
    assert len(dots(ax)[0].get_offsets()) == 32


def test_scatter_keeps_infinite_values():
    data = np.array([[-np.inf], [1], [2], [np.inf]])
    ax = plots.scatter(Explanation(np.arange(4.0)[:, None], data=data)[:, 0])
    assert texts(ax.get_xticklabels()) == ["1", "2", "-inf", "inf"]
    assert_allclose(sorted(dots(ax)[0].get_offsets().tolist()), [[1, 1], [2, 2], [3, 0], [4, 3]])


def test_scatter_is_coloured_by_the_interacting_feature(e):
    assert key_labels(plots.scatter(e[:, "income"], color=e)) == ["debt"]
    assert key_labels(plots.scatter(e[:, "job"], color=e)) == []
    legend = plots.scatter(e[:, "age"], color=e[:, "job"]).get_legend()
    assert texts(legend.get_texts()) == ["clerk", "baker", "actor", "missing"]
    assert_allclose(
        dots(plots.scatter(e[:, "age"], "green"))[0].get_facecolors(), [to_rgba("green")]
    )


def test_a_feature_that_only_rises_with_the_plotted_one_is_not_its_partner():
    x, other = np.random.default_rng(0).normal(size=(2, 600))
    values = np.column_stack([x**3 + 0.1 * x * np.sign(other), x, other / 10])
    e = Explanation(values, data=np.column_stack([x, x + other / 1000, other]))
    assert key_labels(plots.scatter(e[:, 0], color=e)) == ["Feature 2"]


def test_interaction_values_name_the_partner():
    e = pairs()
    assert key_labels(plots.scatter(e.sum("feature")[:, "b"], color=e)) == ["c"]
    assert key_labels(plots.scatter(e[:, "b", "a"])) == ["a"]


def test_heatmap_sorts_rows_by_output(e):
    ax = plots.heatmap(e)
    totals = 10 + e.values.sum(axis=1)
    assert row_labels(ax) == RANKED
    assert_allclose(ax.collections[0].get_array(), e[np.argsort(totals), RANKED].values.T)
    assert_allclose(ax.child_axes[0].patches[0].get_data().values, np.sort(totals))


def test_heatmap_says_when_it_averages_rows():
    e = loans(1000)
    ax = plots.heatmap(e, np.arange(1000))
    assert_allclose(
        ax.collections[0].get_array()[0], e[:, "income"].values.reshape(250, 4).mean(axis=1)
    )
    assert "mean of about 4" in ax.get_title("left")


def test_interactions_lead_with_the_strongest_pair():
    ax = plots.interactions(pairs())
    assert row_labels(ax) == texts(ax.get_xticklabels()) == ["b", "c", "a"]
    assert_allclose(ax.collections[0].get_array().compressed(), [1.5, 0.1, 0.2])
    assert ax.collections[0].norm.vmax == 1.5
    assert texts(ax.texts) == ["3.0", "1.5", "1.0", "0.1", "0.2", "9.0"]


def test_interactions_of_one_row_keep_their_signs():
    row = pairs()[0]
    drawn = plots.interactions(row).collections[0].get_array().compressed()
    assert_allclose(drawn, row.values[[2, 0, 0], [1, 1, 2]])


def test_other_plots_sum_interactions():
    assert_allclose(widths(plots.bar(pairs())), [8.9, 4.6, 2.3])


def test_summary_plot_takes_arrays(e):
    ax = vecshap.summary_plot(e.values, e.data, e.feature_names, max_display=3)
    assert row_labels(ax) == RANKED[:3]
    assert len(dots(ax)) == 3
    ax = vecshap.summary_plot(e.values, e.feature_names, plot_type="bar")
    assert row_labels(ax) == RANKED
    assert_allclose(widths(ax), list(e.importance().values()))
    ax = vecshap.summary_plot([e.values] * 3, class_names=list("xyz"))
    assert texts(ax.get_legend().get_texts()) == list("xyz")
    assert row_labels(vecshap.summary_plot(pairs().values, feature_names=list("abc"))) == list(
        "bca"
    )


@pytest.mark.parametrize("key", ["income", 2, "rank(0)"])
@pytest.mark.parametrize(("partner", "labels"), [("auto", ["debt"]), (1, ["age"]), (None, [])])
def test_dependence_plot_takes_arrays(e, key, partner, labels):
    ax = vecshap.dependence_plot(key, e.values, e.data, e.feature_names, interaction_index=partner)
    assert (ax.get_xlabel(), key_labels(ax)) == ("income", labels)


def test_dependence_plot_takes_a_pair():
    e = pairs()
    ax = vecshap.dependence_plot(("b", "c"), e.values, e.data, e.feature_names)
    assert set(dots(ax)[0].get_offsets()[:, 1]) == {-1.5, 1.5}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (plots.waterfall, r"there are 200: choose one, as in e\[0\]"),
        (plots.interactions, "interactions=True"),
        (lambda e: plots.bar(e[:0]), r"shape \(0, 5\)"),
        (lambda e: plots.bar(e, 0), "max_display is 0"),
        (lambda e: plots.bar(Explanation([[1, np.nan]])), r"at \(0, 1\) is nan"),
        (lambda e: plots.heatmap(e, [0] * 200), "each position from 0 to 199 once"),
        (lambda e: plots.scatter(e[:, 0], color=e[:9]), "color has 9 rows"),
        (lambda e: plots.scatter(Explanation(e.values)[:, 0]), "has no `data`"),
        (lambda e: plots.scatter(Explanation(np.ones((2, 13)))), "13 features"),
        (
            lambda e: plots.beeswarm(with_outputs(e, np.ones(13))),
            r"13 outputs.*e\[\.\.\., output\]",
        ),
        (lambda e: vecshap.summary_plot(e.values, plot_type="violin"), "'violin'"),
        (lambda e: vecshap.dependence_plot((0, 1), e.values, e.data), "only interaction values"),
    ],
)
def test_what_cannot_be_drawn_is_refused(e, call, message):
    with pytest.raises(InputError, match=message):
        call(e)


def test_arrays_are_pointed_to_summary_plot(e):
    with pytest.raises(vecshap.InputTypeError, match=r"not a ndarray.*summary_plot"):
        plots.beeswarm(e.values)
