"""XGBoost takes an absent entry for missing, so a dense 0 is not what a sparse model saw."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from support.models.xgboost import SMALL, assert_close, margin, total, train
from vecshap import InputError, TreeEnsemble, TreeExplainer

RNG = np.random.default_rng(0)
DENSE = np.column_stack([RNG.normal(size=300), np.eye(4)[RNG.integers(4, size=300)]])
SPARSE = sparse.csr_matrix(DENSE)
Y = DENSE @ [1, 10, -5, 3, 0]
METHODS = pytest.mark.parametrize("method", ["hist", "approx", "exact"])


def refused():
    return pytest.raises(InputError, match=r"holds zeros and no missing.*missing=0")


def wrapper(**parameters):
    return xgb.XGBRegressor(**SMALL | parameters)


@METHODS
def test_dense_zeros_are_refused_and_each_way_round_works(method, tmp_path):
    model = wrapper(tree_method=method).fit(SPARSE, Y)
    expected = model.predict(SPARSE)
    model.save_model(tmp_path / "model.json")
    for source in (model, model.get_booster(), tmp_path / "model.json"):
        explainer = TreeExplainer(source)
        for rows in (DENSE, DENSE[0], DENSE.astype(int), pd.DataFrame(DENSE), DENSE.tolist()):
            with refused():
                explainer.shap_values(rows)
        with refused():
            TreeExplainer(source, DENSE)
        assert_close(total(explainer(SPARSE)), expected)
        assert_close(total(explainer(np.where(DENSE, DENSE, np.nan))), expected)
        assert_close(TreeEnsemble.from_model(source, missing=0).predict(DENSE), expected)
        as_numbers = TreeEnsemble.from_model(source, missing=float("nan"))
        assert_close(as_numbers.predict(DENSE), model.predict(DENSE))


@pytest.mark.parametrize("rows", [DENSE, pd.DataFrame(DENSE)], ids=["array", "frame"])
def test_a_booster_that_has_lost_its_wrappers_missing_zero(rows):
    model = wrapper(missing=0).fit(rows, Y)
    assert_close(TreeEnsemble.from_model(model).predict(rows), model.predict(rows))
    with refused():
        TreeEnsemble.from_model(model.get_booster()).predict(rows)


def test_a_dump():
    booster = train(SPARSE, Y, base_score=0)
    facts = {"objective": "reg:squarederror", "base_score": 0, "n_outputs": 1, "features": 5}
    with refused():
        TreeEnsemble.from_xgboost_dump(booster.get_dump(), **facts).predict(DENSE)
    ensemble = TreeEnsemble.from_xgboost_dump(booster.get_dump(), **facts, missing=0)
    assert_close(ensemble.predict(DENSE), margin(booster, SPARSE))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(MaxAbsScaler(), wrapper()),
        VotingRegressor([("a", wrapper()), ("b", wrapper())]),
    ],
    ids=["pipeline", "committee"],
)
def test_inside_another_model(model):
    model.fit(SPARSE, Y)
    with refused():
        TreeExplainer(model)(DENSE)
    assert_close(TreeEnsemble.from_model(model, missing=0).predict(DENSE), model.predict(SPARSE))


def test_the_check_is_saved_only_where_it_applies(tmp_path):
    TreeEnsemble.from_model(train(SPARSE, Y)).save(tmp_path / "sparse")
    with refused():
        TreeExplainer(tmp_path / "sparse")(DENSE)
    TreeEnsemble.from_model(train(DENSE, Y)).save(tmp_path / "dense")
    assert b"sparse_dummies" not in (tmp_path / "dense").read_bytes()


def flag_that_matters_only_when_missing():
    flag = RNG.choice([0, 1, np.nan], size=len(DENSE))
    return np.column_stack([flag, DENSE]), 20 * np.isnan(flag)


@METHODS
def test_a_model_with_signs_of_dense_training_takes_any_row(method):
    rows, effect = flag_that_matters_only_when_missing()
    frame = pd.DataFrame(rows[:, :2], columns=["flag", "x"])
    for given, target in ((rows, effect + Y), (frame, effect + frame["x"])):
        booster = train(given, target, tree_method=method)
        zeros = given[rows[:, 0] == 0]
        assert_close(TreeEnsemble.from_model(booster).predict(zeros), margin(booster, zeros))


def test_a_missing_value_anywhere_in_a_long_table_settles_it():
    rows, effect = flag_that_matters_only_when_missing()
    booster = train(rows[:, :1], effect)
    ensemble = TreeEnsemble.from_model(booster)
    long = np.zeros((2**23 + 9, 1), np.float16)
    with refused():
        ensemble.predict(long[:9])
    long[-1] = np.nan
    assert_close(ensemble.predict(long)[-2:], margin(booster, np.array([[0], [np.nan]])))
