"""Outputs behind a link: rescaled by TreeExplainer, and true Shapley values by ExactExplainer."""

import numpy as np
import pytest
from scipy.integrate import quad_vec
from scipy.special import expit, logsumexp, softmax

import vecshap
from support import oracle
from support.checks import assert_close
from support.models.random_trees import as_arrays, as_ensemble, random_rows, random_tree
from vecshap import ExactExplainer, InputError, TreeExplainer

RANDOM = np.random.default_rng(2)
ROWS, BACKGROUND = random_rows(RANDOM, 3, 3), random_rows(RANDOM, 3, 3)
BACKGROUND[0] = ROWS[0]  # A pair with equal margins, where the plain ratio is 0 / 0.
WEIGHTS = np.array([1, 2, 0.5])
PLAYERS = [[0], [1], [2]]
SCALE = 1.5


def trees_of(width):
    random = np.random.default_rng(width)
    return [random_tree(random, 3, 4, width=width, stop=0.05) for _ in range(3)]


def cross_entropy(x, y):
    return np.logaddexp(0, x) - y * x


# link, model_output, raw outputs, y, and the function of (scaled margins, y)
CASES = [
    ("logistic", "probability", 1, None, lambda x, _: expit(x)),
    ("logistic", "predict_proba", 1, None, lambda x, _: expit(np.append(-x, x))),
    ("logistic", "predict_proba", 2, None, lambda x, _: expit(x)),
    ("softmax", "predict_proba", 3, None, lambda x, _: softmax(x)),
    ("exp", "response", 1, None, lambda x, _: np.exp(x)),
    ("expm1", "response", 1, None, lambda x, _: np.expm1(x)),
    ("softplus", "response", 1, None, lambda x, _: np.logaddexp(0, x)),
    ("signed_square", "response", 1, None, lambda x, _: x * abs(x)),
    ("logistic", "log_loss", 1, [1, 0, 0.25], cross_entropy),
    ("logistic", "log_loss", 2, np.array([[1, 0], [0, 0], [1, 1]]), cross_entropy),
    ("softmax", "log_loss", 3, [2, 0, 2], lambda x, y: logsumexp(x) - x[[y]]),
    ("least_squares", "log_loss", 1, [0.3, -2, 5], lambda x, y: (x - y) ** 2),
]
every_link = pytest.mark.parametrize(("link", "output", "width", "y", "function"), CASES)


def explain(kind, link, output, width, y, **options):
    ensemble = as_ensemble(trees_of(width), 3, link=link, link_scale=SCALE)
    result = kind(ensemble, BACKGROUND, model_output=output, weights=WEIGHTS)(ROWS, y, **options)
    return result.values.reshape(3, -1, result.base_values.size // 3), result.base_values.reshape(
        3, -1
    )


def mean_jacobian(function, start, end):
    """[output, input], by Richardson differences under adaptive quadrature."""

    def slopes(t):
        def central(h):
            x = start + t * (end - start)
            return np.array([function(x + d) - function(x - d) for d in h * np.eye(len(x))]) / (
                2 * h
            )

        return ((4 * central(1e-5) - central(2e-5)) / 3).T

    return quad_vec(slopes, 0, 1, epsabs=1e-9, limit=200)[0]


@every_link
def test_tree_explainer_rescales_each_pair_by_the_mean_derivative(link, output, width, y, function):
    values, bases = explain(TreeExplainer, link, output, width, y)
    trees = trees_of(width)
    for i, row in enumerate(ROWS):

        def linked(raw, i=i):
            return function(SCALE * raw, None if y is None else y[i])

        margin, others = oracle.predict(trees, row), [oracle.predict(trees, b) for b in BACKGROUND]
        per_pair = [
            oracle.solve(oracle.interventional_game(trees, row, [other]), PLAYERS)[0]
            @ mean_jacobian(linked, start, margin).T
            for other, start in zip(BACKGROUND, others, strict=True)
        ]
        scale = max(1, abs(bases).max(), abs(linked(margin)).max())
        assert_close(values[i], np.average(per_pair, axis=0, weights=WEIGHTS), scale, 1e-7)
        assert_close(bases[i], np.average([*map(linked, others)], axis=0, weights=WEIGHTS), scale)
        assert_close(bases[i] + values[i].sum(axis=0), linked(margin), scale)


@every_link
def test_exact_explainer_gives_the_outputs_own_shapley_values(link, output, width, y, function):
    values, bases = explain(ExactExplainer, link, output, width, y)
    matrices, _ = explain(ExactExplainer, link, output, width, y, interactions=True)
    for i, row in enumerate(ROWS):

        def linked(raw, i=i):
            return function(SCALE * raw, None if y is None else y[i])

        game = oracle.interventional_game(trees_of(width), row, BACKGROUND, WEIGHTS, linked)
        expected_values, expected_matrix = oracle.solve(game, PLAYERS)
        scale = max(1, abs(bases).max(), abs(expected_values).max())
        assert_close(values[i], expected_values, scale)
        assert_close(matrices[i], expected_matrix.reshape(9, -1), scale)


@pytest.mark.parametrize("link_scale", [1e-6, 0.02, 1, 60])
@pytest.mark.parametrize(("link", "width"), [("logistic", 1), ("softmax", 3)])
def test_probabilities_add_up_for_many_rows_and_any_spread_of_margins(link, width, link_scale):
    random = np.random.default_rng(0)
    rows, background = random_rows(random, 150, 3), random_rows(random, 300, 3)
    ensemble = as_ensemble(trees_of(width), 3, link=link, link_scale=link_scale)
    result = TreeExplainer(ensemble, background, "probability")(rows)
    margins = link_scale * ensemble.predict(rows)
    expected = expit(margins) if width == 1 else softmax(margins, axis=1)
    assert_close(result.base_values + result.values.sum(axis=1), expected, 1)
    assert "not Shapley values" in result.method
    assert result.units == "probability"


@pytest.mark.parametrize("n_rows", [1, 140])
@pytest.mark.parametrize(
    ("link", "output", "width"),
    [("logistic", "log_loss", 1), ("softmax", "log_loss", 3), ("softmax", "probability", 3)],
)
def test_a_large_background_gives_the_weighted_mean_of_its_parts(link, output, width, n_rows):
    """Rows go in blocks of up to 128, and the background in chunks of 256."""
    random = np.random.default_rng(0)
    rows, y = random_rows(random, n_rows, 3), random.integers(2, size=n_rows)
    background, weights = random_rows(random, 260, 3), random.random(260)
    y = y if output == "log_loss" else None

    def values(part):
        return linked(link, output, background[part], width, weights=weights[part])(rows, y).values

    parts = slice(200), slice(200, None)
    mean = np.average([*map(values, parts)], axis=0, weights=[weights[p].sum() for p in parts])
    assert_close(values(slice(None)), mean, 10)


@pytest.mark.parametrize("kind", [TreeExplainer, ExactExplainer])
@pytest.mark.parametrize("slice_cells", [1, 2**23])
def test_each_of_many_rows_keeps_its_own_label(kind, slice_cells, monkeypatch):
    monkeypatch.setattr("vecshap._support.running._SLICE_CELLS", slice_cells)
    random = np.random.default_rng(0)
    rows, y = random_rows(random, 300, 3), random.integers(2, size=300)
    ensemble = as_ensemble(trees_of(1), 3, link="logistic")
    result = kind(ensemble, BACKGROUND, model_output="log_loss")(rows, y)
    expected = cross_entropy(ensemble.predict(rows), y)
    assert_close(result.base_values + result.values.sum(axis=1), expected, 1)


def linked(link="logistic", output="probability", data=BACKGROUND, width=1, **options):
    return TreeExplainer(as_ensemble(trees_of(width), 3, link=link), data, output, **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: linked(data=None), "needs background `data`"),
        (lambda: linked(feature_perturbation="tree_path_dependent"), "interventional"),
        (lambda: linked("exp"), "needs a model that gives probabilities"),
        (lambda: linked("unknown", "response"), "link is not known"),
        (lambda: linked("exp", "log_loss"), "the loss is defined for"),
        (lambda: linked().shap_interaction_values(ROWS), "interactions are not defined"),
        (lambda: linked()(ROWS, interactions=True), "interactions are not defined"),
        (lambda: linked().top_interactions(ROWS), "interactions are not defined"),
        (lambda: linked().banzhaf_values(ROWS), "Banzhaf values are not defined"),
        (lambda: linked()(ROWS, base_margin=[0, 0, 0]), "base_margin shifts only"),
        (lambda: linked(output="log_loss").expected_value, "depends on each row's label"),
        (lambda: linked(output="log_loss")(ROWS), "needs `y`"),
        (lambda: linked(output="log_loss")(ROWS, [0, 1]), r"y has shape \(2,\)"),
        (lambda: linked(output="log_loss")(ROWS, [0, 1, 2]), "y is 2.0 for row 2"),
        (lambda: linked("softmax", "log_loss", width=3)(ROWS, [0, 1, 3]), "y is 3 for row 2"),
    ],
)
def test_what_a_link_does_not_define_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_too_many_pairs_are_refused_at_once():
    with pytest.raises(vecshap.TooLargeError, match=r"3,000,000,000 pairs.*sample.*max_pairs"):
        linked().shap_values(np.broadcast_to(ROWS[0], (10**9, 3)))
    assert linked(max_pairs=9).shap_values(ROWS).shape == (3, 3)


def test_the_loss_takes_a_classifiers_own_labels():
    from sklearn.ensemble import GradientBoostingClassifier

    rows = np.random.default_rng(0).normal(size=(60, 3))
    for names in (["no", "yes"], ["c", "a", "b"]):
        y = np.array(names)[np.digitize(rows.sum(axis=1), [0, 1][: len(names) - 1])]
        model = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(rows, y)
        result = TreeExplainer(model, rows, "log_loss")(rows, y)
        expected = -model.predict_log_proba(rows)[y[:, None] == model.classes_]
        assert_close(result.base_values + result.values.sum(axis=1), expected, 1)


@pytest.mark.parametrize(("offset", "spread"), [(1e10, 1e3), (1.7e12, 1e4)])
def test_the_loss_of_large_targets_passes_the_additivity_check(offset, spread):
    """The margin's rounding is no fault, though the loss's slope enlarges it."""
    random = np.random.default_rng(0)
    arrays = as_arrays([random_tree(random, 3, 4, stop=0) for _ in range(20)], 3)
    fields = {"value": arrays["value"] * spread / 5, "base_value": offset, "link": "least_squares"}
    ensemble = vecshap.TreeEnsemble.from_arrays(**{**arrays, **fields})
    rows = random_rows(random, 40, 3)
    y = ensemble.predict(rows) + spread * random.normal(size=40)
    result = vecshap.TreeExplainer(ensemble, rows, model_output="log_loss")(rows, y)
    losses = (ensemble.predict(rows) - y) ** 2
    assert_close(result.base_values + result.values.sum(axis=1), losses, spread**2, 1e-6)
