"""Which rounds of a model that stopped early are explained."""

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from support.models.xgboost import SMALL, assert_close, margin, numeric_data, total, train
from vecshap import ExactExplainer, Explainer, InputError, ModelError, TreeEnsemble, TreeExplainer

X, Y = numeric_data()
NOISY = Y + np.random.default_rng(1).normal(size=len(Y)) * 4


@pytest.fixture(scope="module")
def stopped():
    evals = [(xgb.DMatrix(X[200:], NOISY[200:]), "held_out")]
    rows = xgb.DMatrix(X[:200], NOISY[:200])
    booster = xgb.train(
        {"nthread": 1}, rows, 50, evals=evals, early_stopping_rounds=5, verbose_eval=False
    )
    assert booster.num_boosted_rounds() == booster.best_iteration + 6
    return booster


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_a_file_that_no_wrapper_saved_needs_a_choice(stopped, name, tmp_path):
    stopped.save_model(path := tmp_path / name)
    best = stopped.best_iteration + 1
    for read in (TreeEnsemble.from_model, TreeExplainer, ExactExplainer, Explainer):
        with pytest.raises(ModelError, match=f'best {best} of its {best + 5} .*rounds="best"'):
            read(path)
    for rounds, count in {"best": best, "all": best + 5, best + 2: best + 2}.items():
        expected = margin(stopped, X, iteration_range=(0, count))
        for model in (path, stopped):
            assert_close(TreeEnsemble.from_model(model, rounds=rounds).predict(X), expected)
        for kind in (TreeExplainer, ExactExplainer):
            assert_close(total(kind(path, tree_limit=count)(X)), expected)


def test_a_best_round_that_is_the_last_needs_no_choice(tmp_path):
    booster = train(X, Y)
    booster.set_attr(best_iteration="3")
    booster.save_model(tmp_path / "model.json")
    assert TreeEnsemble.from_model(tmp_path / "model.json").n_rounds == 4


def test_lightgbm():
    booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(X, Y), 6)
    booster.best_iteration = 2
    for rounds, count in {None: 2, "best": 2, "all": 6, 4: 4}.items():
        ensemble = TreeEnsemble.from_model(booster, rounds=rounds)
        assert_close(ensemble.predict(X), booster.predict(X, num_iteration=count))


def test_options_reach_the_models_inside_others():
    pipeline = make_pipeline(StandardScaler(), xgb.XGBRegressor(**SMALL))
    voting = VotingRegressor([("a", pipeline), ("b", xgb.XGBRegressor(**SMALL))]).fit(X, Y)
    expected = voting.predict(X)
    for member in (voting.estimators_[0][-1], voting.estimators_[1]):
        member.get_booster().set_attr(best_iteration="1")
    assert_close(TreeEnsemble.from_model(voting).predict(X), voting.predict(X))
    assert_close(TreeEnsemble.from_model(voting, rounds="all").predict(X), expected)


@pytest.mark.parametrize(
    ("rounds", "cause"),
    [
        ("best", "no best round"),
        (5, "has 4 rounds"),
        *[(each, "must be") for each in (0, -1, True, 2.0, "last")],
    ],
)
def test_rounds_that_the_model_lacks(rounds, cause):
    booster = train(X, Y)
    for model in (booster, TreeEnsemble.from_model(booster)):
        with pytest.raises(InputError, match=cause):
            TreeEnsemble.from_model(model, rounds=rounds)


def test_a_library_that_records_no_best_round():
    model = GradientBoostingRegressor(n_estimators=3).fit(np.nan_to_num(X), Y)
    assert TreeEnsemble.from_model(model, rounds="all").n_rounds == 3
    with pytest.raises(InputError, match="for XGBoost and LightGBM models"):
        TreeEnsemble.from_model(model, rounds="best")
