"""What the exact, kernel and permutation explainers share."""

import pickle
import runpy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import vecshap
from support.checks import assert_close
from support.functions import (
    FUNCTION_EXPLAINERS,
    Recorded,
    marginal_game,
    network,
    normal,
    true_values,
)
from support.paths import ROOT

each_explainer = pytest.mark.parametrize("kind", FUNCTION_EXPLAINERS)


def product(X):
    return X.prod(axis=1)


@each_explainer
@pytest.mark.parametrize("n_outputs", [None, 3])
def test_small_games_match_the_definition(kind, n_outputs):
    function, X, background = network(5, n_outputs), normal(3, 5), normal(4, 5, 1)
    X[0, :2], X[1] = background[0, :2], background[2]
    weights = [1, 0, 3, 0.5]
    explainer = kind(function, background, weights=weights)
    result = explainer(X)
    assert_close(result.values, true_values(function, X, background, weights), 1)
    assert_close(result.base_values + result.values.sum(axis=1), function(X), 1)
    assert_close(explainer.shap_values(X[0]), result.values[0], 1)
    assert explainer(X[:0]).values.shape == (0, *result.values.shape[1:])
    if kind is vecshap.ExactExplainer:
        assert result.error_std is None
    else:
        assert_close(result.error_std, np.zeros(result.shape), 0)
        assert explainer(X[0]).error_std.shape == result.shape[1:]


def test_interactions_and_banzhaf_values_are_those_of_the_game():
    function, X, background = network(5, 2), normal(2, 5), normal(3, 5, 1)
    X[0, 1:3] = background[1, 1:3]
    explainer = vecshap.ExactExplainer(function, background)
    games = [marginal_game(function, row, background) for row in X]
    interactions = np.array([vecshap.shapley_interactions(game, 5) for game in games])
    assert_close(explainer.shap_interaction_values(X), interactions, 1)
    assert_close(explainer(X, interactions=True).values, interactions, 1)
    banzhaf = np.array([vecshap.banzhaf_values(game, 5) for game in games])
    assert_close(explainer.banzhaf_values(X), banzhaf, 1)
    assert_close(explainer.banzhaf_interaction_values(X).sum(axis=2), banzhaf, 1)


def test_a_forests_function_gives_what_its_trees_give():
    X = normal(100, 7).round(1)
    forest = RandomForestRegressor(3, max_depth=5, random_state=0).fit(X, network(7)(X))
    options = {"groups": {"ends": [0, 6]}, "weights": np.arange(1, 9)}
    called = vecshap.ExactExplainer(forest.predict, X[:8], **options)
    read = vecshap.TreeExplainer(forest, X[:8], **options)
    assert called(X[:12]).feature_names == read(X[:12]).feature_names
    assert_close(called.shap_interaction_values(X[:12]), read.shap_interaction_values(X[:12]), 1)


@each_explainer
def test_equal_players_cost_nothing(kind):
    background = np.tile(normal(1, 40), (2, 1))
    background[:, 7] = np.nan
    row = background[0].copy()
    row[:3] += 1
    background[1, 0] = row[0]
    function = Recorded(lambda X: X[:, :6].prod(axis=1))
    explainer = kind(function, background)
    function.calls.clear()
    values = explainer.shap_values(row)
    assert function.n_rows == 1 + (2**3 - 2) + (2**2 - 2)
    assert not values[3:].any()
    assert_close(values[:6], true_values(product, row[None, :6], background[:, :6])[0], 1)


@each_explainer
def test_every_background_row_is_used(kind):
    background, row = normal(3000, 3), np.ones(3)
    values = kind(lambda X: X**2 @ [1, 2, 3], background).shap_values(row)
    assert_close(values, (1 - (background**2).mean(axis=0)) * [1, 2, 3], 1)


@each_explainer
def test_a_row_does_not_depend_on_the_others_or_on_the_batch_size(kind):
    function, X, background = network(14), normal(5, 14).round(), normal(3, 14, 1).round()
    X[:2] += 0.5
    together = kind(function, background)(X)
    backwards = kind(function, background, batch_size=300)(X[::-1])
    assert_close(backwards.values[::-1], together.values, 1)
    for i, alone in enumerate(kind(function, background).iter_explain(list(X))):
        assert_close(alone.values, together.values[i], 1)
        if together.error_std is not None:
            assert_close(alone.error_std, together.error_std[i], 1)


@each_explainer
@pytest.mark.parametrize("batch_size", [1, 7, 100])
def test_calls_are_batched(kind, batch_size):
    function, X, background = Recorded(product), normal(9, 4), normal(8, 4, 1)
    values = kind(function, background, batch_size=batch_size).shap_values(X)
    assert batch_size * 0.9 < max(map(len, function.calls)) <= batch_size
    assert_close(values, true_values(product, X, background), 1)


def test_memory_is_far_below_that_of_all_the_mixed_rows():
    explainer = vecshap.ExactExplainer(product, normal(4, 19, 1))
    tracemalloc.start()
    explainer.shap_values(normal(1, 19))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 19 * 2**19 / 3


@each_explainer
def test_a_huge_job_is_refused_before_any_call(kind):
    function = Recorded(product)
    explainer = kind(function, normal(20_000, 12))
    function.calls.clear()
    message = r"50,000 rows against 20,000 .* 1,000,000,000 pairs.*vecshap\.sample.*max_pairs"
    with pytest.raises(vecshap.TooLargeError, match=message):
        explainer(normal(50_000, 12, 1))
    assert not function.calls


@each_explainer
def test_max_pairs_sets_the_limit(kind):
    explainer = kind(product, normal(5, 3), max_pairs=10)
    assert explainer(normal(2, 3, 1)).shape == (2, 3)
    with pytest.raises(vecshap.TooLargeError, match=r"15 pairs.*limit is 10 pairs"):
        explainer(normal(3, 3, 1))


def test_too_many_players_are_refused_before_any_call():
    function, X = Recorded(product), np.zeros((3, 30))
    explainer = vecshap.ExactExplainer(function, X[:1])
    function.calls.clear()
    X[2, :26] = 1
    with pytest.raises(vecshap.TooLargeError, match=r"row 2 .* 26 players.*groups.*Kernel"):
        explainer(X)
    assert not function.calls


@each_explainer
def test_a_function_that_writes_to_its_input_harms_nothing(kind):
    def careless(X):
        X *= 2
        return product(X)

    X, background = normal(2, 3), normal(4, 3, 1)
    expected = true_values(careless, X, background)
    explainer = kind(careless, background)
    assert_close(background, normal(4, 3, 1), 0)
    background[:] = 0
    assert_close(explainer.shap_values(X), expected, 10)
    assert_close(X, normal(2, 3), 0)


@each_explainer
def test_explainers_pickle(kind):
    X = pd.DataFrame(normal(3, 12)).add_prefix("c")
    explainer = kind(product, X[:2])
    values = explainer.shap_values(X)
    assert_close(pickle.loads(pickle.dumps(explainer)).shap_values(X), values, 0)


@each_explainer
def test_the_functions_own_exception_is_the_cause(kind):
    def fragile(X):
        return {1.0: X.sum(axis=1)}[X.max()]

    with pytest.raises(vecshap.ModelError, match="fragile raised KeyError") as caught:
        kind(fragile, np.ones((2, 2)))([2.0, 1.0])
    assert isinstance(caught.value.__cause__, KeyError)


def test_an_interrupt_passes_through():
    def interrupted(X):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vecshap.KernelExplainer(interrupted, np.ones((2, 2)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: np.where(X[:, 0] == 1, np.nan, 0), "nan for background row 1"),
        (lambda X: np.where(X[:, 0] == 6, np.inf, 0), "inf for row 1"),
        (lambda X: np.where(X.sum(1) == 8, np.nan, 0), "a mix of row 1 and background row 2"),
        (lambda X: X.sum(), r"shape \(\) for 2 rows"),
        (lambda X: X.sum(axis=0), r"shape \(2,\) for 3 rows"),
        (lambda X: X[..., None], r"shape \(2, 2, 1\)"),
        (lambda X: X[:, :0], r"shape \(2, 0\)"),
        (lambda X: X @ X.T, r"shape \(3, 3\) for 3 rows, but must return as before, 2"),
        (lambda X: ["yes"] * len(X), r"returned \['yes'.*predict_proba"),
        (lambda X: None, "returned None"),
        (lambda X: X[:, 0] * 1j, "real numbers"),
        (lambda X: [[0] * i for i in range(len(X))], "no array of numbers"),
    ],
)
def test_a_wrong_answer_is_named(function, message):
    with pytest.raises(vecshap.ModelError, match=message):
        vecshap.ExactExplainer(function, [[0, 0], [1, 1], [2, 2]])([[3, 3], [6, 6]])


@pytest.mark.parametrize(
    "form", [list, np.float32, lambda y: y[:, None].squeeze(), lambda y: y[:, None], pd.Series]
)
def test_an_answer_may_be_any_column_of_numbers(form):
    explainer = vecshap.ExactExplainer(lambda X: form(product(X)), [[0, 0]])
    assert explainer.shap_values([2, 3]).tolist() == [3, 3]


def test_a_frame_of_outputs_names_them():
    explainer = vecshap.ExactExplainer(lambda X: pd.DataFrame(X, columns=["a", "b"]), [[0, 0]])
    assert explainer([[1, 2]]).output_names == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (None, {}, "needs background rows"),
        (np.empty((0, 2)), {}, "no rows"),
        (np.empty((2, 0)), {}, "no columns"),
        ([[1, 2]], {"weights": [-1]}, "negative"),
        ([[1, 2]], {"batch_size": 0}, "batch_size is 0"),
        ([[1, 2]], {"max_pairs": 1.5}, "max_pairs is 1.5"),
        ([[1, 2]], {"model_output": "probability"}, "explained as it is"),
        ([[1, 2]], {"tree_limit": 2}, "for trees"),
        ([[1, 2, 3]], {}, "2 values, but the model has 3"),
    ],
)
def test_bad_arguments_are_named(data, options, message):
    with pytest.raises(vecshap.InputError, match=message):
        vecshap.ExactExplainer(product, data, **options)([1, 2])


def test_the_coins_example_shows_all_four_axioms(capsys):
    runpy.run_path(ROOT / "examples/coins.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count(": True") == 4
    assert "captain 25.0 30.0 55.0" in " ".join(printed.split())
