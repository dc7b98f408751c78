"""`outputs=` gives what indexing the whole result gives, from less work."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from support import checks
from support.models.random_trees import as_ensemble, random_rows, random_tree
from vecshap import ExactExplainer, InputError, TreeExplainer

assert_close = partial(checks.assert_close, scale=1)

ROWS = random_rows(np.random.default_rng(0), 70, 4)


def model_of(width, link, n_outputs=5):
    random = np.random.default_rng(width)
    trees = [random_tree(random, 4, 4, width=width) for _ in range(12)]
    return as_ensemble(
        trees,
        4,
        base_value=random.normal(size=n_outputs),
        tree_output=np.arange(12) % (n_outputs + 1 - width),
        tree_round=np.arange(12) // 4,
        link=link,
    )


def assert_same(chosen, whole):
    assert (chosen.axes, chosen.output_names) == (whole.axes, whole.output_names)
    assert_close(chosen.values, whole.values)
    np.testing.assert_allclose(chosen.rounding_error, whole.rounding_error, rtol=1e-9)
    assert_close(chosen.base_values, whole.base_values)


@pytest.mark.parametrize("kind", [TreeExplainer, ExactExplainer])
@pytest.mark.parametrize("outputs", [3, "0", [4, 1], [4, 3, 2, 1, 0]], ids=str)
@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize(
    ("link", "options"),
    [
        ("softmax", {}),
        ("softmax", {"data": ROWS[:9], "tree_limit": 2}),
        ("softmax", {"data": ROWS[:9], "model_output": "probability"}),
        ("logistic", {"data": ROWS[:9], "model_output": "probability"}),
        ("logistic", {"data": ROWS[:9], "model_output": "log_loss"}),
    ],
)
def test_chosen_outputs_are_those_of_the_whole(kind, outputs, width, link, options):
    model = model_of(width, link)
    whole, chosen = kind(model, **options), kind(model, outputs=outputs, **options)
    is_loss = options.get("model_output") == "log_loss"
    y = np.random.default_rng(0).random((len(ROWS), 5)) if is_loss else None
    expected = whole(ROWS, y)[..., outputs]
    assert_same(chosen(ROWS, y), expected)
    assert_same(pickle.loads(pickle.dumps(chosen))(ROWS, y), expected)
    assert_close(chosen.shap_values(ROWS[0], y[0] if is_loss else None), expected.values[0])
    if not is_loss:
        assert_close(chosen.expected_value, expected.base_values[0])
    if "model_output" not in options:
        assert_same(chosen(ROWS, None, True), whole(ROWS, None, True)[..., outputs])


def test_a_list_of_one_output_gives_no_axis():
    model = model_of(1, "softmax")
    assert_same(TreeExplainer(model, outputs=[1])(ROWS), TreeExplainer(model)(ROWS)[..., 1])


def test_chosen_outputs_in_single_precision():
    model = model_of(1, "identity")
    whole, chosen = (TreeExplainer(model, outputs=k, dtype="float32")(ROWS) for k in (None, [3, 1]))
    assert_close(chosen.values, whole.values[..., [3, 1]], tolerance=1e-5)
    np.testing.assert_allclose(chosen.rounding_error, whole.rounding_error[:, [3, 1]], rtol=1e-5)


def test_the_model_and_base_margin_stay_whole():
    model, margins = model_of(1, "softmax"), np.random.default_rng(0).normal(size=(len(ROWS), 5))
    chosen = TreeExplainer(model, outputs=[2, 0])
    assert_close(chosen.model.predict(ROWS), model.predict(ROWS))
    whole = TreeExplainer(model)(ROWS, base_margin=margins)
    assert_same(chosen(ROWS, base_margin=margins), whole[..., [2, 0]])


@pytest.mark.parametrize("outputs", [0, 1, [1, 0]], ids=str)
def test_either_class_of_a_binary_booster(outputs):
    arguments = model_of(1, "logistic", 1), ROWS[:9], "predict_proba"
    whole = TreeExplainer(*arguments)(ROWS)
    assert_same(TreeExplainer(*arguments, outputs=outputs)(ROWS), whole[..., outputs])


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_forests_classes_are_chosen_by_label(classes):
    X = np.random.default_rng(0).normal(size=(60, 3))
    forest = RandomForestClassifier(5, random_state=0).fit(X, np.resize(list(classes), 60))
    for outputs in ("b", ["b", "a"]):
        whole = TreeExplainer(forest)(X)
        assert_same(TreeExplainer(forest, outputs=outputs)(X), whole[..., outputs])


def test_only_the_chosen_outputs_trees_count():
    """All outputs together have too many players to enumerate."""
    random = np.random.default_rng(0)
    trees = [random_tree(random, 200, 2, stop=0) for _ in range(40)]
    model = as_ensemble(trees, 200, base_value=np.zeros(40), tree_output=np.arange(40))
    rows = random_rows(random, 5, 200)
    whole = TreeExplainer(model).shap_values(rows)
    assert_close(ExactExplainer(model, outputs=7).shap_values(rows), whole[..., 7])


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (5, "no output at position 5"),
        ("x", "no output named 'x'"),
        ([], "no output"),
        ([1, "1"], "twice"),
    ],
)
def test_bad_choices_are_refused(outputs, cause):
    with pytest.raises(InputError, match=cause):
        TreeExplainer(model_of(1, "softmax"), outputs=outputs)


def test_a_choice_needs_several_outputs():
    with pytest.raises(InputError, match="only one"):
        TreeExplainer(model_of(1, "logistic", 1), ROWS, "log_loss", outputs=0)
    with pytest.raises(InputError, match="only one"):
        TreeExplainer(model_of(1, "identity", 1), outputs=0)
    with pytest.raises(InputError, match="only one"):
        TreeExplainer(model_of(1, "softmax"), ROWS, "log_loss", outputs=0)
    with pytest.raises(InputError, match="for trees"):
        ExactExplainer(np.negative, ROWS, outputs=0)


@pytest.mark.parametrize("outputs", [None, list(range(59, 0, -1))], ids=["all", "chosen"])
def test_top_interactions_of_many_outputs_take_little_memory(outputs):
    random = np.random.default_rng(0)
    trees = [random_tree(random, 300, 6, stop=0) for _ in range(120)]
    model = as_ensemble(trees, 300, base_value=np.zeros(60), tree_output=np.arange(120) % 60)
    explainer, rows = TreeExplainer(model, outputs=outputs), random_rows(random, 32, 300)
    tracemalloc.start()
    top = explainer.top_interactions(rows, 10**6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26 < 8 * len(rows) * 59 * len(top) / 4
    cells = explainer.shap_interaction_values(rows, pairs=[each[:2] for each in top[::50]])
    assert_close([each[2] for each in top[::50]], np.abs(cells).mean(axis=(0, 2)))
