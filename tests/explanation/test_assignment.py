from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import vecshap
from vecshap import Explanation, InputError

FRAME = pd.DataFrame({"age": [30, 40, 50], "town": [0, 1, 0], "debt": [0.5, 2, 1]})
LABELLED = FRAME.assign(town=["Oslo", "Rome", "Oslo"])


@pytest.fixture
def e():
    """As many rows as features and outputs, so that no shape says which axis is which."""
    rng = np.random.default_rng(0)
    values, base, errors = rng.random((3, 3, 3)), rng.random((3, 3)), rng.random((3, 3, 3))
    return Explanation(values, base, FRAME, output_names=list("abc"), error_std=errors)


STEPS = {
    "values": lambda e: e.values[:, :, 1],
    "base_values": lambda e: e.base_values[:, 1],
    "output_names": lambda e: e.output_names[1],
}


@pytest.mark.parametrize(
    "order", [each for n in (1, 2, 3) for each in permutations(STEPS, n) if "values" in each]
)
def test_an_output_is_chosen_field_by_field_in_any_order(e, order):
    expected = e[..., 1]
    for name in order:
        setattr(e, name, STEPS[name](e))
    assert repr(e) == repr(expected)
    assert repr(e[2]) == repr(expected[2])
    pd.testing.assert_frame_equal(e.to_frame(long=True), expected.to_frame(long=True))


def test_a_copy_of_an_output_is_recognised_and_a_combination_has_no_base(e):
    other, expected = e[:], e[..., 2]
    e.values = e.values[..., 2].tolist()
    assert repr(e) == repr(expected)
    other.values = other.values[..., 1] - other.values[..., 0]
    assert np.isnan(other[0].base_values)
    assert (other[0].output_names, other.error_std) == (None, None)


def test_an_unfinished_choice_names_the_next_step(e):
    e = e[:2]
    e.base_values = e.base_values[:, 1]
    with pytest.raises(InputError, match=r"e\.values = e\.values\[\.\.\., 1\]"):
        e[0]
    e.values = e.values[..., 1]
    assert e[0].shape == (3,)


def test_base_values_may_be_one_for_each_output(e):
    e.base_values = [1, 2, 3]
    assert e[0].base_values.tolist() == [1, 2, 3]


def test_rescaled_values_are_not_taken_for_noise():
    e = vecshap.LinearExplainer(([1, 1, 1], 0), -FRAME - 1)(FRAME)
    e[0].top_reasons()
    e.values *= 1e-20
    e.base_values = 0
    assert len(e.top_reasons()) == 9


def test_display_data_is_shown_and_data_stays(e):
    e.display_data = LABELLED[["town", "debt", "age"]]
    assert e[1, "town", 0].top_reasons()["value"].tolist() == ["Rome"]
    assert (e[1].data.tolist(), e[1].display_data.tolist()) == ([40, 1, 2], [40, "Rome", 2])
    e.display_data = None
    assert e[1, "town", 0].top_reasons()["value"].tolist() == [1]
    wrapped = Explanation(e.values[..., 0], 0, FRAME, LABELLED)
    assert (wrapped.data[1, 1], wrapped.to_frame(keep="town")["town"][1]) == (1, "Rome")


def test_a_frame_as_data_is_matched_by_name_and_reaches_both_axes_of_interactions():
    pairs = Explanation(np.ones((3, 3, 3)), 0, FRAME)
    pairs.data = LABELLED.assign(id=7).iloc[:, ::-1]
    pairs.feature_names = np.array(["Age", "Town", "Debt"])
    cell = pairs[1, "Age", "Town"]
    assert (cell.data, cell.partner_data, cell.partner_names) == (40, "Rome", ["Town"])
    pairs.display_data = LABELLED.to_numpy()[::-1]
    assert pairs[0, "Age"].display_data.tolist() == [50, "Oslo", 1]


def test_renaming_keeps_track_of_unused_columns():
    e = vecshap.LinearExplainer(([1, 1, 1], 0), FRAME)(FRAME.assign(id=2**60 + 1))
    e.feature_names = [name.upper() for name in e.feature_names]
    assert e.unused_features == {"ID"}
    assert e.to_frame(keep="ID")["ID"].tolist() == [2**60 + 1] * 3


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("values", np.ones((2, 3, 3)), r"as in e\[:100\]"),
        ("values", "many", "array of numbers"),
        ("base_values", [1, 2], "`base_values` has shape"),
        ("data", FRAME[:2], r"`data` has shape \(2, 3\)"),
        ("data", FRAME[["town", "age"]].assign(loan=1), "lacks the column 'debt'"),
        ("display_data", FRAME[["age"]], "`display_data` has shape"),
        ("feature_names", ["a"], "1 feature_names"),
        ("output_names", ["a", "b"], "2 output_names"),
        ("instance_names", ["a"], "1 instance_names"),
        ("error_std", [1], "`error_std` has shape"),
        ("axes", ("row",), "cannot be assigned"),
    ],
)
def test_what_does_not_fit_is_refused_at_once_and_changes_nothing(e, name, given, message):
    before = e.to_frame(long=True)
    with pytest.raises(vecshap.VecshapError, match=message):
        setattr(e, name, given)
    pd.testing.assert_frame_equal(e.to_frame(long=True), before)
