"""The kernel and permutation explainers' estimates and standard errors."""

from math import comb

import numpy as np
import pytest
import shap
from scipy.special import expit, logit
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.neural_network import MLPRegressor

import vecshap
from support.checks import assert_close
from support.functions import SAMPLERS, Recorded, by_definition, marginal_game, network, normal

each_sampler = pytest.mark.parametrize("kind", SAMPLERS)


def boosted_trees(X, y):
    return GradientBoostingRegressor(n_estimators=20, max_depth=5, random_state=0).fit(X, y)


def small_mlp(X, y):
    return MLPRegressor(hidden_layer_sizes=8, solver="lbfgs", tol=0.01, random_state=0).fit(X, y)


@each_sampler
@pytest.mark.parametrize("fit", [small_mlp, boosted_trees])
@pytest.mark.parametrize(("n_background", "budget"), [(1, "auto"), (12, 200)])
def test_about_95_percent_lie_within_two_standard_errors(kind, fit, n_background, budget):
    X = normal(200, 12)
    function = fit(X, network(12)(X)).predict
    X, background, weights = X[:3], X[-n_background:], 1 + np.arange(n_background) % 3
    truth = vecshap.ExactExplainer(function, background, weights=weights).shap_values(X)
    results = [
        kind(function, background, weights=weights, seed=seed)(X, max_evals=budget)
        for seed in range(30)
    ]
    errors = np.array([result.values - truth for result in results])
    stated = np.array([result.error_std for result in results])
    assert 0.92 < np.mean((abs(errors) <= 2 * stated)[abs(errors) > 1e-12]) < 0.98
    assert 0.85 < np.sqrt(np.mean(errors**2) / np.mean(stated**2)) < 1.15


@each_sampler
def test_errors_are_stated_truly_for_a_small_budget_and_uneven_weights(kind):
    function, row, background = network(8), normal(1, 8), normal(8, 8, 1)
    options = {"data": background, "weights": [20, *[1] * 7]}
    truth = vecshap.ExactExplainer(function, **options).shap_values(row)
    results = [kind(function, seed=seed, **options)(row, max_evals=56) for seed in range(150)]
    errors = np.array([result.values - truth for result in results])
    stated = np.array([result.error_std for result in results])
    assert 0.9 < np.sqrt(np.mean(errors**2) / np.mean(stated**2)) < 1.1


def test_each_slice_of_rows_gets_its_own_values(monkeypatch):
    explainer, X = vecshap.KernelExplainer(network(4), normal(3, 4, 1)), normal(5, 4)
    expected = explainer.shap_values(X)
    monkeypatch.setattr("vecshap._support.running._SLICE_CELLS", 1)
    assert_close(explainer.shap_values(X), expected, 1)


@each_sampler
@pytest.mark.parametrize("n_features", [7, 8])
def test_no_bias_is_left_when_the_background_averages_the_noise_away(kind, n_features):
    function, row, other = network(n_features), normal(1, n_features), normal(1, n_features, 1)
    truth = vecshap.ExactExplainer(function, other).shap_values(row)
    result = kind(function, other.repeat(40_000, axis=0))(row, max_evals=6 * n_features)
    assert (abs(result.values - truth) < 4 * result.error_std).all()
    assert result.error_std.max() < 2e-3


@each_sampler
@pytest.mark.parametrize("budget", [58, 59, 120, 180, 1001])
def test_games_of_pairs_are_exact_on_any_budget(kind, budget):
    w, pairs, X, background = (
        normal(1, 30, 2)[0],
        normal(30, 30, 3),
        normal(2, 30),
        normal(3, 30, 1),
    )
    function = Recorded(lambda X: X @ w + ((X @ pairs) * X).sum(axis=1))
    explainer = kind(function, background)
    function.calls.clear()
    result = explainer(X, max_evals=budget)
    x, b = X[:, None], background
    truth = ((x - b) * (w + (x + b) @ (pairs + pairs.T) / 2)).mean(axis=1)
    assert_close(result.values, truth, abs(truth).max())
    assert function.n_rows <= 2 + 2 * 3 * budget
    assert np.isnan(result.error_std).all() if budget < 116 else result.error_std.max() < 1e-10


@each_sampler
def test_values_add_up_and_errors_shrink_to_nothing(kind):
    function, X, background = network(10, 2), normal(4, 10), normal(5, 10, 1)
    truth = vecshap.ExactExplainer(function, background).shap_values(X)
    errors = []
    for budget in (40, 200, 1021, 1022):
        result = kind(function, background)(X, max_evals=budget)
        assert_close(result.base_values + result.values.sum(axis=1), function(X), 1)
        errors.append(np.linalg.norm(result.values - truth))
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-12
    assert not result.error_std.any()


def test_the_kernel_enumerates_small_sizes_and_repeats_nothing():
    function = Recorded(network(12))
    explainer = vecshap.KernelExplainer(function, np.zeros(12))
    function.calls.clear()
    explainer.shap_values(np.ones(12), 1000)
    coalitions = {tuple(row) for row in function.calls[-1]}
    assert len(coalitions) == 1000
    assert coalitions == {tuple(1 - row) for row in function.calls[-1]}
    counts = np.bincount([int(sum(coalition)) for coalition in coalitions])
    assert counts[1:3].tolist() == [comb(12, 1), comb(12, 2)]


@each_sampler
def test_many_features_get_finite_errors_by_default(kind):
    function, row, background = network(600), normal(1, 600), normal(32, 600, 1)
    result = kind(function, background)(row)
    assert_close(result.base_values + result.values.sum(axis=1), function(row), 1)
    assert (result.error_std > 0).all()


@each_sampler
def test_the_seed_fixes_the_sample(kind):
    function, X, background = network(13), normal(2, 13), normal(2, 13, 1)
    first, again, other = (kind(function, background, seed=s).shap_values(X) for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_we_are_at_least_as_accurate_as_shap():
    function, X, background = network(12), normal(4, 12), normal(10, 12, 1)
    truth = vecshap.ExactExplainer(function, background).shap_values(X)
    np.random.seed(0)  # noqa: NPY002
    for budget in (100, 1000):
        theirs = shap.KernelExplainer(function, background).shap_values(
            X, nsamples=budget, l1_reg=False, silent=True
        )
        ours = vecshap.KernelExplainer(function, background).shap_values(X, nsamples=budget)
        assert np.linalg.norm(ours - truth) < np.linalg.norm(theirs - truth)


def test_the_logit_link_applies_to_the_mean_over_the_background():
    def probability(X):
        return expit(network(9, 2)(X))

    X, background, weights = normal(2, 9), normal(5, 9, 1), [2, 1, 0, 1, 3]
    X[0, :2], background[:, 8] = background[0, :2], X[1, 8]
    games = [marginal_game(probability, row, background, weights) for row in X]
    truth = np.array([by_definition(lambda s, game=game: logit(game(s)), 9) for game in games])
    explainer = vecshap.KernelExplainer(
        probability, background, link="logit", weights=weights, batch_size=400
    )
    assert_close(explainer.shap_values(X), truth, 1)
    sampled = explainer(X, nsamples=150)
    assert sampled.units == "log-odds"
    assert_close(sampled.base_values + sampled.values.sum(axis=1), logit(probability(X)), 1)
    assert (abs(sampled.values - truth) <= 4 * sampled.error_std + 1e-12).all()


def test_the_logit_of_a_certainty_is_refused():
    explainer = vecshap.KernelExplainer(lambda X: X[:, 0], np.full((10, 1), 0.5), link="logit")
    with pytest.raises(vecshap.InputError, match=r"strictly between 0 and 1.* 1\.0"):
        explainer([1.0])


@each_sampler
def test_bad_arguments_are_named(kind):
    function, X = network(20), normal(2, 20)
    explainer = kind(function, X[:1])
    with pytest.raises(vecshap.InputError, match=r"row 1 .* 20 players.* is 37, .* at least 38"):
        explainer(X, max_evals=37)
    with pytest.raises(vecshap.InputError, match="max_evals is 'many'"):
        explainer(X, max_evals="many")
    with pytest.raises(vecshap.InputError, match="no interactions: use ExactExplainer"):
        explainer(X, interactions=True)
    with pytest.raises(vecshap.InputError, match="seed is -1"):
        kind(function, X, seed=-1)


@each_sampler
def test_a_budget_past_enumeration_is_refused_only_where_it_would_be_spent(kind):
    explainer, row = kind(network(28), np.zeros(28)), np.ones(28)
    assert not explainer(row * (np.arange(28) < 5), max_evals=10**12).error_std.any()
    with pytest.raises(vecshap.TooLargeError, match="at most 33,554,432"):
        explainer(row, max_evals=10**12)


def test_bad_kernel_arguments_are_named():
    with pytest.raises(vecshap.InputError, match="link is 'probit'"):
        vecshap.KernelExplainer(network(2), [[0, 0]], link="probit")
    with pytest.raises(vecshap.InputError, match="only one"):
        vecshap.KernelExplainer(network(2), [[0, 0]])([1, 1], nsamples=9, max_evals=9)
