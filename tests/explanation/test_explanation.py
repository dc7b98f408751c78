import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.ensemble import RandomForestClassifier

import vecshap
from vecshap import Explanation, InputError

FEATURES = ["age", "town", "debt"]
CLASSES = ["no", "yes"]
IDS = ["a", "b", "c", "d", "e"]


@pytest.fixture
def frame():
    columns = [[31, 45, 27, 60, 52], ["Oslo", None, "Rome", "Oslo", "Lima"], [0.5, 2, np.nan, 1, 3]]
    return pd.DataFrame(dict(zip(FEATURES, columns, strict=True)), index=IDS)


@pytest.fixture
def e(frame):
    rng = np.random.default_rng(0)
    values, base, errors = rng.normal(size=(5, 3, 2)), rng.random((5, 2)), rng.random((5, 3, 2))
    return Explanation(values, base, frame, output_names=CLASSES, error_std=errors, units="euros")


@pytest.fixture
def pairs(frame):
    halves = np.random.default_rng(1).normal(size=(5, 3, 3))
    return Explanation(halves + halves.swapaxes(1, 2), 0.5, frame)


def through_parquet(frame, tmp_path):
    frame.to_parquet(tmp_path / "frame.parquet")
    return pd.read_parquet(tmp_path / "frame.parquet")


@pytest.mark.parametrize(
    ("key", "rows"),
    [
        (slice(1, 3), [1, 2]),
        (slice(None, None, -2), [4, 2, 0]),
        ([3, -1, 3], [3, 4, 3]),
        (np.array([-5, 2]), [0, 2]),
        (np.array([1], dtype=np.uint8), [1]),
        ([True, False, False, True, False], [0, 3]),
        (pd.Series([1, 0, 0, 1, 0]) > 0, [0, 3]),
        (["e", "a"], [4, 0]),
        (pd.Index(["b"]), [1]),
        ([], []),
    ],
)
def test_rows_keep_everything_that_belongs_to_them(e, key, rows):
    chosen = e[key]
    assert chosen.axes == e.axes
    assert chosen.instance_names.tolist() == [IDS[row] for row in rows]
    for name in ("values", "base_values", "error_std"):
        np.testing.assert_array_equal(getattr(chosen, name), getattr(e, name)[rows])
    assert chosen.data[:, 0].tolist() == e.data[rows, 0].tolist()
    assert (chosen.feature_names, chosen.output_names, chosen.units) == (FEATURES, CLASSES, "euros")


def test_one_name_or_position_drops_its_axis_and_keeps_the_name(e):
    row, feature, output, cell = e["c"], e[:, "town"], e[..., "yes"], e[-1, "town", 0]
    assert (row.axes, row.instance_names.tolist()) == (("feature", "output"), ["c"])
    assert row.data[:2].tolist() == [27, "Rome"]
    assert (feature.axes, feature.feature_names) == (("row", "output"), ["town"])
    assert feature.data[2] == "Rome"
    assert (output.axes, output.output_names) == (("row", "feature"), ["yes"])
    np.testing.assert_array_equal(output.base_values, e.base_values[:, 1])
    assert (cell.axes, cell.data, cell.values) == ((), "Lima", e.values[4, 1, 0])
    assert e[-1]["town"][0].values == cell.values


def test_lists_apply_to_their_own_axes(e):
    chosen = e[[0, 4], ["debt", "age"], 1]
    np.testing.assert_array_equal(chosen.values, e.values[[0, 4]][:, [2, 0], 1])
    assert chosen.data.tolist() == [[0.5, 31], [3, 52]]


def test_integers_are_positions_and_text_reaches_integer_labels():
    values = np.arange(12.0).reshape(2, 2, 3)
    e = Explanation(values, instance_names=[70, 0], output_names=[1, 2, 3])
    assert e[0].instance_names.tolist() == e["70"].instance_names.tolist() == [70]
    assert (e[..., 1].output_names, e[..., "1"].output_names) == ([2], [1])
    with pytest.raises(IndexError, match='labelled 3 is "3"'):
        e[..., 3]
    assert Explanation(values[..., :2], output_names=[True, False])[..., True].values[0, 0] == 0


def test_rows_are_found_by_date():
    days = pd.date_range("2024-01-01", periods=3)
    e = Explanation(np.eye(3), data=pd.DataFrame(np.eye(3), index=days))
    assert e[days[1]].values.tolist() == [0, 1, 0]


def test_rows_without_ids_remember_their_positions():
    e = Explanation(np.ones((6, 2)))
    assert e[:, 0].instance_names is None
    assert e[2:][[False, True, False, True]].instance_names.tolist() == [3, 5]
    assert [row.instance_names[0] for row in e] == list(range(6))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (5, "no row at position 5"),
        (np.array([0, -6]), "no row at position -6"),
        ("age", r"e\[:, 'age'\]"),
        (np.s_[:, "Age"], "did you mean 'age'"),
        (np.s_[..., "maybe"], "'no', 'yes'"),
        ([True, False], "mask has 2 entries, but there are 5 rows"),
        (np.s_[0, 0, 0, 0], "4 indices"),
        (np.s_[:, "age":"debt"], "takes positions"),
        (np.ones((5, 3), dtype=bool), "1-D"),
        (None, "no row named None"),
    ],
)
def test_a_bad_key_is_named(e, key, message):
    with pytest.raises(InputError, match=message):
        e[key]


def test_interactions_keep_the_names_and_data_of_both_features(pairs):
    assert pairs.axes == ("row", "feature", "feature")
    cell = pairs[:, "town", "age"]
    assert (cell.feature_names, cell.partner_names) == (["town"], ["age"])
    assert (cell.data[0], cell.partner_data[0]) == ("Oslo", 31)
    for with_age in (pairs[:, "age"], pairs[:, :, "age"], pairs[:, ["debt", "age"]][:, 1]):
        assert (with_age.feature_names, with_age.partner_names) == (FEATURES, ["age"])
        assert with_age.data[0].tolist() == [31, "Oslo", 0.5]
        np.testing.assert_array_equal(with_age.values, pairs.values[:, 0])
    summed = pairs.sum("feature")
    assert (summed.feature_names, summed.partner_names) == (FEATURES, None)
    assert summed.importance() == pytest.approx(pairs.importance())


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_sparse_data_stays_sparse_while_it_has_two_axes(kind):
    data = np.array([[0, 2.0, 0], [3, 0, 0], [0, 0, 4]])
    e = Explanation(data + 1, 0, kind(data))
    assert e[[2, 0], 1:].data.toarray().tolist() == [[0, 4], [2, 0]]
    assert (e[1].data.tolist(), e[:, 1].data.tolist(), e[2, 2].data) == ([3, 0, 0], [2, 0, 0], 4)
    assert e.top_reasons(1)["value"].tolist() == [2, 3, 4]
    assert e.to_frame(long=True)["value"].tolist() == data.ravel().tolist()
    assert e.to_frame(keep="Feature 0").iloc[:, 0].tolist() == [0, 3, 0]


@pytest.mark.parametrize("name", ["mean", "sum", "min", "max"])
@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_reductions_match_numpy(e, name, axis):
    reduced = getattr(e.abs, name)(axis)
    np.testing.assert_array_equal(reduced.values, getattr(np, name)(abs(e.values), axis))
    assert len(reduced.axes) == len(reduced.shape)
    assert reduced.quantity == f"{name}(|SHAP value|)"


def test_a_reduction_drops_what_no_longer_applies(e):
    mean = e.mean("row")
    assert (mean.data, mean.instance_names, mean.error_std) == (None, None, None)
    np.testing.assert_allclose(mean.base_values, e.base_values.mean(axis=0))
    assert mean["debt", "no"].values == pytest.approx(e.values[:, 2, 0].mean())
    assert (e.sum(2).output_names, e.sum(2).data.shape) == (None, (5, 3))
    np.testing.assert_array_equal(e.sum(1).base_values, e.base_values)
    np.testing.assert_array_equal(e.percentile(50, 0).values, np.median(e.values, axis=0))
    with pytest.raises(InputError, match="axis is 3"):
        e.mean(3)
    with pytest.raises(InputError, match="no rows"):
        e[:0].mean(0)


def test_importance_is_ranked_with_ties_by_name():
    e = Explanation([[1, -4, 1], [-1, 0, 1]], feature_names=["z", "m", "a"])
    assert list(e.importance().items()) == [("m", 2), ("a", 1), ("z", 1)]
    assert e[:, e.abs.mean(0).argsort[-1]].feature_names == ["m"]


def test_importance_averages_outputs(e):
    expected = dict(zip(FEATURES, abs(e.values).mean(axis=(0, 2)), strict=True))
    assert e.importance() == pytest.approx(expected)


def test_reasons_push_the_stated_way_and_do_not_depend_on_column_order():
    values, data = [[2, -3, 2, 0], [-1, -1, 0, 5]], [[1, 2, 3, 4], [5, 6, 7, 8]]
    e = Explanation(values, 0, data, instance_names=["p", "q"], feature_names=list("dcba"))
    expected = {
        "up": [["p", 1, "b", 3, 2], ["p", 2, "d", 1, 2], ["q", 1, "a", 8, 5]],
        "down": [["p", 1, "c", 2, -3], ["q", 1, "c", 6, -1], ["q", 2, "d", 5, -1]],
        "both": [
            ["p", 1, "c", 2, -3],
            ["p", 2, "b", 3, 2],
            ["q", 1, "a", 8, 5],
            ["q", 2, "c", 6, -1],
        ],
    }
    for direction, lines in expected.items():
        assert e.top_reasons(2, direction).to_numpy().tolist() == lines
        assert e[:, ::-1].top_reasons(2, direction).to_numpy().tolist() == lines
    assert list(e[1].top_reasons(99)) == ["row", "rank", "feature", "value", "shap"]
    with pytest.raises(InputError, match="direction is 'left'"):
        e.top_reasons(direction="left")
    with pytest.raises(InputError, match="k is 0"):
        e.top_reasons(0)


def test_reasons_are_given_for_each_output(e, tmp_path):
    reasons = through_parquet(e.top_reasons(2), tmp_path)
    yes = reasons[reasons["output"] == "yes"].drop(columns="output").reset_index(drop=True)
    pd.testing.assert_frame_equal(yes, e[..., "yes"].top_reasons(2), check_categorical=False)


def test_the_wide_layout(e, pairs, tmp_path):
    frame = through_parquet(e.to_frame(keep=["town", "age"]), tmp_path)
    stems = ["shap_age", "shap_town", "shap_debt", "base_value"]
    assert list(frame) == ["town", "age", *(f"{s}_{label}" for s in stems for label in CLASSES)]
    assert (frame.index.tolist(), frame["age"].dtype) == (IDS, np.int64)
    np.testing.assert_array_equal(frame["shap_debt_no"], e.values[:, 2, 0])
    np.testing.assert_array_equal(frame["base_value_yes"], e.base_values[:, 1])
    assert list(e["b", :, "no"].to_frame()) == stems
    np.testing.assert_array_equal(pairs.to_frame()["shap_age:debt"], pairs.values[:, 0, 2])


def test_the_long_layout(e, pairs, tmp_path):
    frame = through_parquet(e.to_frame(long=True), tmp_path)
    assert list(frame) == ["row", "feature", "output", "value", "shap", "error_std", "base_value"]
    np.testing.assert_array_equal(frame["shap"], e.values.ravel())
    np.testing.assert_array_equal(frame["base_value"], np.tile(e.base_values, 3).ravel())
    assert frame.iloc[3, :4].tolist() == ["a", "town", "yes", "Oslo"]
    assert frame["value"].isna().sum() == 4
    line = pairs.to_frame(long=True).iloc[11]
    assert line.tolist() == ["b", "age", "debt", "45", pairs.values[1, 0, 2], 0.5]


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]),
        pd.Index(["a", 2]),
        pd.date_range("2024-01-01", periods=2, tz="UTC"),
    ],
)
def test_any_index_saves_as_parquet(index, tmp_path):
    e = Explanation([[1.0], [2.0]], 0, pd.DataFrame({"x": [1, "two"]}, index))
    for frame in (e.to_frame(keep="x"), e.to_frame(long=True), e.top_reasons()):
        assert len(through_parquet(frame, tmp_path)) == 2


def test_no_rows_give_empty_tables(e):
    assert [len(f) for f in (e[:0].to_frame(), e[:0].to_frame(True), e[:0].top_reasons())] == [
        0
    ] * 3
    assert "0 rows" in repr(e[:0])


def test_clashing_column_names_are_refused():
    with pytest.raises(InputError, match="'shap_a'"):
        Explanation([[1, 2]], feature_names=["a", "a"]).to_frame()


@pytest.mark.parametrize(
    ("shape", "arguments", "axes"),
    [
        ((3,), {"base_values": 1.0}, "feature"),
        ((4, 3), {"base_values": np.ones((4, 1))}, "row feature"),
        ((3, 2), {"data": pd.Series([1, 2, 3])}, "feature output"),
        ((4, 3, 3), {"base_values": np.ones(3)}, "row feature output"),
        ((4, 3, 3, 2), {}, "row feature feature output"),
        ((3, 2), {"axes": ("feature", "output")}, "feature output"),
    ],
)
def test_axes_are_inferred_from_plain_arrays(shape, arguments, axes):
    e = Explanation(np.random.default_rng(0).normal(size=shape), **arguments)
    assert e.axes == tuple(axes.split())
    assert len(e.feature_names) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": np.ones((4, 2))}, r"`data` has shape \(4, 2\), but `values` calls for \(4, 3\)"),
        ({"base_values": [1, 2]}, "`base_values` has shape"),
        ({"feature_names": ["a"]}, "1 feature_names"),
        ({"instance_names": ["a"]}, "1 instance_names"),
        ({"axes": ("feature", "row")}, "in that order"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Explanation(np.ones((4, 3)), **arguments)


def test_repr_is_short_and_says_what_it_is(e):
    assert repr(e).startswith("Explanation of 5 rows x 3 features x 2 outputs")
    assert all(part in repr(e["c"]) for part in ("euros", "'town'", "'yes'", "row      c"))
    assert len(repr(Explanation(np.zeros((1000, 1000))))) < 1000


def test_pickling_keeps_everything(e):
    assert repr(pickle.loads(pickle.dumps(e))) == repr(e)


def test_many_rows_are_ranked_in_blocks():
    values = np.random.default_rng(0).normal(size=(1_000_000, 3))
    e = Explanation(values, 0)
    np.testing.assert_array_equal(e.top_reasons(1, "both")["shap"].abs(), abs(values).max(axis=1))
    assert sorted(e.importance().values()) == pytest.approx(sorted(abs(values).mean(axis=0)))
    assert np.shares_memory(e[10:, 1].values, values)


@pytest.fixture(scope="module")
def explained():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=FEATURES)
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    forest.fit(rows, np.where(rows["age"] > rows["debt"], "yes", "no"))
    return vecshap.TreeExplainer(forest), rows


def test_columns_that_the_model_lacks_get_no_shap_column(explained):
    explainer, rows = explained
    frame = explainer(rows.assign(id=range(40)))[..., "yes"].to_frame(keep=["id"])
    assert list(frame) == ["id", "shap_age", "shap_town", "shap_debt", "base_value"]


def test_to_shap_feeds_shaps_plots(explained):
    shap = pytest.importorskip("shap")
    explainer, rows = explained
    e = explainer(rows)
    theirs = e.to_shap()
    np.testing.assert_array_equal(theirs[:, "debt", "yes"].values, e.values[:, 2, 1])
    drawn = shap.plots.force(e[0, :, "yes"].to_shap()).data
    assert drawn["featureNames"] == FEATURES
    assert drawn["outValue"] == pytest.approx(e.values[0, :, 1].sum() + e.base_values[0, 1])
    for part in (e[0], e[:, "age"], e[:3], e.abs.mean(0), explainer(rows, interactions=True)):
        assert part.to_shap().shape == part.shape


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_kept_ids_stay_exact_beside_float_features(library):
    ids = [2**60 + 1, 2**60 + 2, 7]
    columns = {"id": ids, "x": [0.5, 1.5, 2.5]}
    module = pytest.importorskip(library)
    rows = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    e = vecshap.LinearExplainer(([2.0], 0), pd.DataFrame({"x": [0.0]}))(rows)
    assert e.to_frame(keep="id")["id"].tolist() == ids
    assert e[[2, 1]].to_frame(long=True, keep="id")["id"].tolist() == [7, ids[1]]
    assert e[1].to_frame(keep="id")["id"].tolist() == [ids[1]]


def test_adds_up_tells_whether_the_sum_is_the_output(e):
    assert all(each.adds_up for each in (e[1:], e[:, ::-1], e[..., 0], e.mean(0), e.sum(1)))
    assert not any(each.adds_up for each in (e[:, :2], e[:, 0][0], e.abs, e.max(0), e.mean(1)))


def test_float32_values_are_held_as_they_are_and_summed_in_float64():
    values = np.ones((1025, 2), np.float32)
    values[0] = 2**24  # In float32, adding one to this changes nothing.
    e, total = Explanation(values, 0.1), 2**24 + 1024
    assert np.shares_memory(e.values, values)
    assert e[:3].abs.values.dtype == np.float32
    assert e.sum("row").values.tolist() == [total] * 2
    assert e.mean("row").values.tolist() == list(e.importance().values()) == [total / 1025] * 2
    assert set(e.to_frame().dtypes) == {np.dtype(np.float64)}
    assert e.to_frame(long=True)["shap"].dtype == e.top_reasons()["shap"].dtype == np.float64
    assert e.to_frame()["base_value"][0] == 0.1


def test_a_list_of_labels_is_found_in_one_pass():
    n_comparisons = 0

    class Label(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            nonlocal n_comparisons
            n_comparisons += 1
            return str.__eq__(self, other)

    names = [f"row {row}" for row in range(1000)]
    e = Explanation(np.arange(1000.0)[:, None], instance_names=list(map(Label, names)))
    assert e[names[::-1]].values.ravel().tolist() == list(range(1000))[::-1]
    assert n_comparisons < 10_000


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_list_of_dates_finds_rows_however_they_are_written(unit):
    days = pd.date_range("2024-01-01", periods=3, unit=unit)
    e = Explanation(np.eye(3), data=pd.DataFrame(np.eye(3), index=days))
    for keys in (days[::-1], list(days[::-1]), ["2024-01-03", days[1].date(), days.values[0]]):
        assert e[keys].values.tolist() == np.eye(3)[::-1].tolist()
    with pytest.raises(InputError, match="no row named"):
        e["2024-01-01T00:00:00.5"]


def test_pandas_keys_never_choose_other_rows_than_they_label():
    X = pd.DataFrame({"age": [30, 40, 50]}, index=[2, 0, 1])
    e = Explanation([[1], [2], [3]], 0, X)
    assert e[X.index[X["age"] < 45]].data.ravel().tolist() == [30, 40]
    mask = X.sort_index()["age"] < 45
    with pytest.raises(InputError, match=r"another order: add \.loc\[e.instance_names\]"):
        e[mask]
    assert e[mask.loc[e.instance_names]].data.ravel().tolist() == [30, 40]
    assert e[mask.to_numpy()].data.ravel().tolist() == [30, 50]
    with pytest.raises(InputError, match="`data` has the rows' labels in another order"):
        e.data = X.sort_index()
