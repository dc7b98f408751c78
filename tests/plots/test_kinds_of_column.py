"""Groups, dates, ids and rounding noise in plots."""

import datetime

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.colors import to_rgba

import vecshap
from support.drawn import (
    assert_nothing_clipped,
    dots,
    drawn_text_boxes,
    key_labels,
    loans,
    row_labels,
    texts,
    widths,
    with_outputs,
)
from support.drawn import closed_figures as closed_figures
from vecshap import Explanation, InputError, InputTypeError, plots
from vecshap.plots._parts.colors import FAINT

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.integers(1, 9, (150, 3)) / 2, columns=["width", "height", "age"])
DAYS = pd.Series(pd.date_range("2019-06-01", periods=150, freq="10D"))


def grouped(rows=FRAME, **options):
    groups = {"size": ["width", "height"]}
    return vecshap.LinearExplainer(([3, 2, 0.1], 0), FRAME, groups=groups)(rows, **options)


def test_a_group_is_labelled_with_its_members_where_they_fit():
    e = grouped(FRAME.assign(width=9, height=4.5))
    label = row_labels(plots.waterfall(e[0], show=False))[1]
    assert label == row_labels(plots.bar(e[0], show=False))[0] == "size (width = 9, height = 4.5)"
    long = FRAME.add_suffix(" of the parcel as it was delivered")
    groups = {"size": long.columns[:2]}
    e = vecshap.LinearExplainer(([3, 2, 0], 0), long, groups=groups)(long)
    assert "size" in row_labels(plots.waterfall(e[0], show=False))


@pytest.mark.parametrize(
    "draw",
    [
        lambda e: plots.waterfall(e[0], show=False),
        lambda e: plots.beeswarm(e, show=False),
        lambda e: plots.scatter(e[:, "size"], show=False),
        lambda e: plots.scatter(e[:, "age"], color=e, show=False),
        lambda _: plots.scatter(grouped(interactions=True)[:, "age", "size"], show=False),
    ],
)
def test_a_group_is_never_drawn_as_missing(draw):
    ax = draw(grouped())
    assert not any("missing" in text for text, _ in drawn_text_boxes(ax.figure))
    assert not any((each.get_facecolors() == to_rgba(FAINT)).all(axis=1).any() for each in dots(ax))


def test_a_group_gives_no_colours():
    with pytest.raises(InputError, match="group 'size'"):
        plots.scatter(grouped()[:, "age"], color=grouped()[:, "size"])


def test_the_report_shows_no_group_as_missing_and_no_id(tmp_path):
    page = vecshap.report(
        grouped(FRAME.assign(ticket=7)), tmp_path / "r.html", rows=[0]
    ).read_text()
    assert "size (width" in page
    assert "missing" not in page
    assert "ticket" not in page


@pytest.mark.parametrize("name", ["bar", "beeswarm", "heatmap", "scatter", "waterfall"])
def test_an_unused_column_is_not_plotted(name):
    e = grouped(FRAME.assign(ticket=range(150)))
    ax = getattr(plots, name)(e[0] if name == "waterfall" else e, show=False)
    assert not any("ticket" in text for text, _ in drawn_text_boxes(ax.figure))


def test_categories_whose_labels_are_numbers_are_not_put_on_a_scale():
    codes = RNG.choice([3, 40, 77], (150, 1))
    target = (codes[:, 0] == 40) + 0.1 * (codes[:, 0] == 3)
    frame = pd.DataFrame({"zip": pd.Categorical(codes[:, 0])})
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(frame, target)
    explainer = vecshap.TreeExplainer(model)
    for e in (
        explainer(frame),
        explainer(frame.assign(id=1).iloc[:, ::-1]),
        Explanation(target[:, None], 0, frame),
        Explanation(target[:, None], 0, codes, feature_names="zip", categorical_features=["zip"]),
    ):
        assert texts(plots.scatter(e[:, "zip"], show=False).get_xticklabels()) == ["77", "3", "40"]


def dated(column, wrap=pd.DataFrame):
    rise = np.arange(len(column), dtype=float)
    frame = wrap({"day": column, "x": rise % 7})
    return Explanation(np.column_stack([rise, rise % 7]), 0, frame)


@pytest.mark.parametrize(
    "e",
    [
        dated(DAYS),
        dated(DAYS.dt.date),
        dated(DAYS.dt.to_period("D")),
        dated(DAYS.dt.tz_localize("Asia/Tokyo")),
        dated(pl.from_pandas(DAYS), pl.DataFrame),
        dated(pl.from_pandas(DAYS).cast(pl.Date), pl.DataFrame),
        dated(pa.array(DAYS.dt.tz_localize("UTC").dt.as_unit("ns")), pa.table),
        Explanation(np.arange(150.0)[:, None], 0, DAYS.to_numpy("datetime64[ns]")[:, None]),
    ],
)
def test_dates_get_a_time_axis(e):
    ax = plots.scatter(e[:, 0], show=False)
    assert texts(ax.get_xticklabels()) == ["2020", "2021", "2022", "2023"]
    x, y = dots(ax)[0].get_offsets().T
    assert np.interp(ax.get_xticks()[0], np.sort(x), np.sort(y)) == pytest.approx(21.4)


def test_dates_get_a_colour_scale_and_a_place_for_missing_ones():
    e = dated(DAYS.mask(DAYS.index % 9 == 0))
    assert "missing" in texts(plots.scatter(e[:, "day"], show=False).get_xticklabels())
    ax = plots.scatter(e[:, "x"], color=e[:, "day"], show=False)
    assert_nothing_clipped(ax.figure)
    assert "2021" in "".join(texts(ax.child_axes[0].get_yticklabels()))
    ax = plots.beeswarm(e[:, "day"], show=False)
    assert key_labels(ax) == ["Feature value"]
    assert len(np.unique(dots(ax)[0].get_facecolors(), axis=0)) > 100
    labels = [row_labels(plots.waterfall(e[row, 0], show=False))[1] for row in (0, 1)]
    assert labels == ["day = missing", "day = 2019-06-11"]
    assert e.to_frame(long=True)["value"].isna()[0]


def test_the_last_valid_date_can_be_drawn():
    e = dated([*DAYS.dt.to_pydatetime(), datetime.datetime.max])
    assert len(dots(plots.scatter(e[:, 0], color=e[:, 0], show=False))[0].get_offsets()) == 151


def test_times_are_read_in_their_zone_and_durations_in_a_fitting_unit():
    hours = pd.Series(pd.date_range("2024-03-01 09:00", periods=3, freq="h", tz="Asia/Tokyo"))
    ax = plots.scatter(dated(hours)[:, 0], show=False)
    assert ax.get_xlabel() == "day (Asia/Tokyo)"
    assert texts(ax.get_xticklabels())[0] == "2024-03-01 09:00"
    waits = [datetime.timedelta(minutes=10 * n) for n in range(150)]
    for wrap in (pd.DataFrame, pl.DataFrame, pa.table):
        ax = plots.scatter(dated(waits, wrap)[:, 0], show=False)
        assert ax.get_xlabel() == "day (hours)"
        assert dots(ax)[0].get_offsets()[:, 0].max() == pytest.approx(149 / 6)


def test_rounding_noise_gets_no_bar():
    background = np.full((1001, 2), 0.7)
    e = vecshap.LinearExplainer(([3, -3], 0), background)(background[:2])
    for ax in (plots.waterfall(e[0], show=False), plots.bar(e, show=False)):
        assert widths(ax) == [0, 0]


def test_assigned_fields_are_drawn():
    e = with_outputs(loans(), [1, 2, 3])
    e.display_data = np.full((200, 5), "text", dtype=object)
    e.values = e.values[:, :, 1]
    ax = plots.waterfall(e[0], show=False)
    assert row_labels(ax)[1].endswith(" = text")
    assert "output: c1" in ax.get_title("left")


def test_too_many_outputs_are_refused_before_any_is_read(monkeypatch):
    e = with_outputs(loans(), np.arange(500))
    one = e[:, 0]
    monkeypatch.setattr(Explanation, "_take", None)
    with pytest.raises(InputError, match="500 outputs"):
        plots.scatter(one, color=e)


def test_shaps_explanation_is_named_with_a_way_on(tmp_path):
    pytest.importorskip("shap")
    theirs = loans().to_shap()
    for call in (
        plots.beeswarm,
        plots.bar,
        vecshap.summary_plot,
        lambda given: plots.scatter(loans()[:, 0], color=given),
        lambda given: vecshap.report(given, tmp_path / "r.html", output=1),
    ):
        with pytest.raises(InputTypeError, match="shap's Explanation") as caught:
            call(theirs)
    advice = str(caught.value).partition("e = ")[2].partition(" before")[0]
    e = eval(advice, {"vecshap": vecshap, "theirs": theirs})
    assert row_labels(plots.waterfall(e[0], show=False)) == row_labels(
        plots.waterfall(loans()[0], show=False)
    )
