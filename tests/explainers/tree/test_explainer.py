"""The explainer's arguments, shapes and refusals."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import vecshap
from support import oracle
from support.checks import assert_close
from support.models.random_trees import as_arrays, as_ensemble, random_rows, random_tree
from vecshap import ExactExplainer, InputError, InputTypeError, TooLargeError, TreeExplainer

RANDOM = np.random.default_rng(1)
NAMES = list("abcd")
TREES = [random_tree(RANDOM, 4, 5, stop=0.1) for _ in range(4)]
MODEL = as_ensemble(TREES, 4, feature_names=NAMES, tree_round=[0, 0, 1, 2], base_value=[0.5])
UNNAMED = as_ensemble(TREES, 4)
THREE_OUTPUTS = as_ensemble(TREES, 4, base_value=[1, 2, 3], tree_output=[2, 0, 1, 2])
ROWS = random_rows(RANDOM, 40, 4)
FRAME = pd.DataFrame(ROWS, columns=NAMES, index=[f"row {i}" for i in range(40)])
VALUES = TreeExplainer(MODEL).shap_values(ROWS)
MATRICES = TreeExplainer(MODEL).shap_interaction_values(ROWS)

either_explainer = pytest.mark.parametrize("kind", [TreeExplainer, ExactExplainer])


@either_explainer
@pytest.mark.parametrize("data", [None, ROWS[:5]], ids=["covers", "background"])
@pytest.mark.parametrize(("model", "outputs"), [(MODEL, ()), (THREE_OUTPUTS, (3,))])
@pytest.mark.parametrize("rows", [ROWS, ROWS[:1], ROWS[:0], ROWS[0]], ids=lambda x: str(x.shape))
def test_shapes(kind, data, model, outputs, rows):
    explainer = kind(model, data)
    before = np.copy(explainer.expected_value)
    assert before.shape == outputs
    result = explainer(rows, interactions=True)
    assert result.shape == (*rows.shape, 4, *outputs)
    assert result.base_values.shape == (*rows.shape[:-1], *outputs)
    assert explainer.shap_values(rows).shape == (*rows.shape, *outputs)
    assert_close(
        result.base_values + result.values.sum(axis=(rows.ndim - 1, rows.ndim)),
        model.predict(rows),
        1,
    )
    np.testing.assert_array_equal(explainer.expected_value, before)


def test_changing_what_was_passed_or_returned_does_not_change_the_explainer():
    background, weights = ROWS.copy(), np.arange(40.0)
    explainer = TreeExplainer(THREE_OUTPUTS, background, weights=weights)
    first = explainer(ROWS)
    mean = first.base_values.copy()
    background[:] = weights[:] = explainer.expected_value[:] = first.base_values[:] = 7
    for again in (explainer(ROWS), pickle.loads(pickle.dumps(explainer))(ROWS)):
        np.testing.assert_array_equal(again.values, first.values)
        np.testing.assert_array_equal(again.base_values, mean)


@either_explainer
def test_results_follow_the_callers_columns(kind):
    frame = FRAME.assign(note="text")[["c", "note", "a", "d", "b"]]
    result = kind(MODEL)(frame)
    assert result.feature_names == list(frame)
    assert list(result.instance_names) == list(frame.index)
    assert result.data[0, 1] == "text"
    assert_close(result.values, np.insert(VALUES[:, [2, 0, 3, 1]], 1, 0, axis=1), 1)
    expected = MATRICES[:, [2, 0, 3, 1]][:, :, [2, 0, 3, 1]]
    expected = np.insert(np.insert(expected, 1, 0, axis=1), 1, 0, axis=2)
    assert_close(kind(MODEL).shap_interaction_values(frame), expected, 1)


def test_a_model_without_names_learns_them_from_feature_names_or_the_background():
    assert TreeExplainer(UNNAMED)(ROWS).feature_names == [f"Feature {i}" for i in range(4)]
    assert_close(TreeExplainer(UNNAMED).shap_values(FRAME), VALUES, 1)
    for explainer in (TreeExplainer(UNNAMED, feature_names=NAMES), TreeExplainer(UNNAMED, FRAME)):
        assert explainer(ROWS).feature_names == NAMES
        backward = explainer(FRAME.iloc[:, ::-1])
        assert backward.feature_names == NAMES[::-1]
        assert_close(backward.values[:, ::-1], explainer.shap_values(ROWS), 1)


def test_a_group_stands_where_its_first_column_stood():
    explainer = TreeExplainer(MODEL, groups={"ends": ["d", "a"], "alone": [2]})
    result = explainer(FRAME[["b", "d", "c", "a"]])
    assert result.feature_names == ["b", "ends", "alone"]
    expected_data = np.column_stack([ROWS[:, 1], np.full(40, np.nan), ROWS[:, 2]])
    np.testing.assert_array_equal(result.data, expected_data)
    expected, _ = oracle.solve(oracle.path_dependent_game(TREES, ROWS[0]), [[1], [0, 3], [2]])
    assert_close(result.values[0], expected[:, 0], 1)


def test_pairs_by_name():
    pairs = [("a", "b"), ("d", "a"), ("c", "c"), ("a", "extra"), ("a", "b")]
    cells = TreeExplainer(MODEL).shap_interaction_values(
        FRAME.assign(extra=1).iloc[:, ::-1], pairs=pairs
    )
    expected = MATRICES[:, [0, 3, 2, 0, 0], [1, 0, 2, 0, 1]] * [1, 1, 1, 0, 1]
    assert_close(cells, expected, 1)


@pytest.mark.parametrize("data", [None, ROWS[:5]], ids=["covers", "background"])
@pytest.mark.parametrize("model", [MODEL, THREE_OUTPUTS])
def test_top_interactions_rank_the_matrix(model, data):
    explainer = TreeExplainer(model, data, feature_names=NAMES)
    strength = abs(explainer.shap_interaction_values(ROWS)).reshape(40, 4, 4, -1).mean(axis=(0, 3))
    ranked = sorted(((strength[i, j], i, j) for j in range(4) for i in range(j)), reverse=True)[:4]
    top = explainer.top_interactions(ROWS, k=4)
    assert [pair[:2] for pair in top] == [(NAMES[i], NAMES[j]) for _, i, j in ranked]
    assert_close([pair[2] for pair in top], [mean for mean, _, _ in ranked], 1)
    backward = explainer.top_interactions(FRAME.iloc[:, ::-1], k=4)
    assert backward == [(second, first, mean) for first, second, mean in top]


def test_top_interactions_take_no_memory_for_more_rows(monkeypatch):
    monkeypatch.setattr("vecshap._support.running._SLICE_CELLS", 2**18)
    explainer = TreeExplainer(
        as_ensemble([random_tree(np.random.default_rng(0), 60, 7, stop=0)], 60)
    )

    def peak(n_rows):
        tracemalloc.start()
        explainer.top_interactions(np.broadcast_to(np.ones(60), (n_rows, 60)))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(12_000) < 1.3 * peak(3000)


@either_explainer
def test_tree_limit_keeps_the_first_rounds(kind):
    expected = TreeExplainer(as_ensemble(TREES[:3], 4)).shap_values(ROWS)
    assert_close(kind(MODEL, tree_limit=2).shap_values(ROWS), expected, 1)
    mean = as_ensemble(TREES, 4, tree_round=[0, 1, 2, 3], averaged=True)
    assert_close(kind(mean, tree_limit=3).shap_values(ROWS), expected * 4 / 3, 1)
    assert_close(kind(MODEL, tree_limit=-1).shap_values(ROWS), VALUES, 1)


def test_covers_are_recounted_from_data():
    weights = np.arange(40.0)

    def recounted(node, reaches):
        if isinstance(node, oracle.Leaf):
            return oracle.Leaf(node.value, weights[reaches].sum())
        left = np.array([node.child_for(row) is node.left for row in ROWS])
        children = recounted(node.left, reaches & left), recounted(node.right, reaches & ~left)
        return oracle.Split(node.column, node.threshold, *children, node.missing_left, node.members)

    expected = TreeExplainer(as_ensemble([recounted(tree, weights >= 0) for tree in TREES], 4))
    explainer = TreeExplainer(
        UNNAMED, ROWS, feature_perturbation="tree_path_dependent", weights=weights
    )
    assert_close(explainer.shap_values(ROWS), expected.shap_values(ROWS), 1)
    assert_close(explainer.expected_value, np.average(UNNAMED.predict(ROWS), weights=weights), 1)


def test_every_row_and_tree_is_recounted():
    random = np.random.default_rng(0)
    model = as_ensemble(TREES * 5, 4)
    rows, weights = random_rows(random, 700, 4), random.random(700)
    explainer = TreeExplainer(model, rows, "raw", "tree_path_dependent", weights=weights)
    assert_close(explainer.expected_value, np.average(model.predict(rows), weights=weights), 5)


@pytest.mark.parametrize("n_rows", [1, 5, 40_000])
def test_sparse_rows_where_only_some_splits_take_zero_for_missing(n_rows):
    random, arrays = np.random.default_rng(0), as_arrays(TREES, 4)
    flags = random.random(len(arrays["left"])) < 0.5
    explainer = TreeExplainer(vecshap.TreeEnsemble.from_arrays(**arrays, range_is_missing=flags))
    rows = random_rows(random, n_rows, 4)
    assert_close(explainer.shap_values(sparse.csr_array(rows)), explainer.shap_values(rows), 1)


def test_every_row_of_a_large_background_is_used():
    background = random_rows(np.random.default_rng(0), 9000, 4)
    halves = [TreeExplainer(MODEL, half).shap_values(ROWS) for half in np.split(background, 90)]
    explainer = TreeExplainer(MODEL, background)
    first = explainer.shap_values(ROWS)
    assert_close(first, np.mean(halves, axis=0), 1)
    np.testing.assert_array_equal(explainer.shap_values(ROWS), first)  # Now from its cache.


@pytest.mark.parametrize(("model", "base_score"), [(MODEL, 0.5), (THREE_OUTPUTS, [1, 2, 3])])
def test_base_margin_changes_only_the_base_values(model, base_score):
    explainer = TreeExplainer(model)
    margins = np.random.default_rng(0).normal(size=(40, *np.shape(base_score)))
    result = explainer(ROWS, base_margin=margins)
    assert_close(result.values, explainer.shap_values(ROWS), 1)
    assert_close(result.base_values, explainer.expected_value - base_score + margins, 1)


def test_iter_explain_reads_one_batch_at_a_time():
    batches = iter([FRAME[:7], FRAME[7:], None])
    results = TreeExplainer(MODEL).iter_explain(batches)
    assert_close(np.vstack([next(results).values, next(results).values]), VALUES, 1)
    assert list(batches) == [None]


@either_explainer
def test_explainers_pickle(kind):
    explainer = kind(MODEL, sparse.csr_array(ROWS), groups={"g": ["a", "b"]}, tree_limit=2)
    copy = pickle.loads(pickle.dumps(explainer))
    np.testing.assert_array_equal(copy.shap_values(FRAME), explainer.shap_values(FRAME))


@either_explainer
@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"data": ROWS[:0]}, InputError, "background `data` has no rows"),
        ({"data": ROWS[:, :3]}, InputError, "3 columns, but the model has 4"),
        ({"data": ROWS[:2], "weights": [1, -2]}, InputError, "background row 1 is negative"),
        ({"data": ROWS[:2], "weights": [0, 0]}, InputError, "all zero"),
        ({"data": ROWS[:2], "weights": [1, np.nan]}, InputError, "weights is nan for row 1"),
        ({"data": ROWS[:2], "weights": [1]}, InputError, r"weights has shape \(1,\)"),
        ({"data": ROWS[:2], "weights": ["a", "b"]}, InputTypeError, "weights must be numbers"),
        ({"weights": [1]}, InputError, "there is no `data`"),
        (
            {"groups": {"g": ["a", "b"], "h": ["b"]}},
            InputError,
            "'b' is in group 'g' and again in 'h'",
        ),
        ({"groups": {"g": ["a", "z"]}}, InputError, "group 'g' names 'z'"),
        ({"groups": {"g": [4]}}, InputError, "group 'g' names 4"),
        ({"groups": {"g": []}}, InputError, "group 'g' is empty"),
        ({"groups": {"g": "ab"}}, InputTypeError, "must be a list of columns"),
        ({"groups": {"c": ["a", "b"]}}, InputError, "has the name of a column"),
        ({"groups": [["a"]]}, InputTypeError, "groups must map names to columns"),
        ({"tree_limit": 4}, InputError, "tree_limit is 4, but must be from 1 to the 3 rounds"),
        ({"tree_limit": 0}, InputError, "tree_limit is 0"),
        ({"feature_names": ["a"]}, InputError, "1 feature_names, but the model has 4"),
        ({"feature_perturbation": "interventional"}, InputError, "needs background `data`"),
        ({"feature_perturbation": "causal"}, InputError, "feature_perturbation is 'causal'"),
        ({"model_output": "margin"}, InputError, "model_output is 'margin'"),
        ({"n_threads": 0}, InputError, "n_threads is 0"),
        ({"progress": "yes"}, InputError, "progress is 'yes'"),
    ],
)
def test_bad_arguments_are_named(kind, options, error, cause):
    with pytest.raises(error, match=cause):
        kind(MODEL, **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda e: e.shap_values(FRAME[["a", "b", "d"]]), "lack column 'c'"),
        (lambda e: e.shap_values(ROWS.astype(complex)), "reads it as a real number"),
        (lambda e: e.shap_interaction_values(ROWS, pairs=[("a", "z")]), "'z' is not the name"),
        (lambda e: e.shap_interaction_values(ROWS, pairs=("a", "b")), "but holds 'a'"),
        (lambda e: e.top_interactions(ROWS, k=0), "k is 0"),
        (lambda e: e.top_interactions(ROWS[:0]), "at least one row"),
        (lambda e: e(ROWS, base_margin=[1, 2]), r"base_margin has shape \(2,\)"),
        (lambda e: e.iter_explain(FRAME), "an iterable of tables"),
    ],
)
def test_bad_calls_are_named(call, cause):
    with pytest.raises(vecshap.VecshapError, match=cause):
        call(TreeExplainer(MODEL))


def test_a_model_of_90_000_columns():
    arrays = as_arrays(TREES, 90_000)
    explainer = TreeExplainer(
        vecshap.TreeEnsemble.from_arrays(**{**arrays, "column": arrays["column"] * 29_999})
    )
    rows = sparse.lil_array((40, 90_000))
    rows[:, ::29_999] = ROWS
    values = explainer.shap_values(rows)
    assert_close(values[:, ::29_999], VALUES, 1)
    assert np.count_nonzero(values) == np.count_nonzero(values[:, ::29_999])
    assert explainer.top_interactions(rows)[0][2] == pytest.approx(
        TreeExplainer(MODEL).top_interactions(ROWS)[0][2]
    )
    with pytest.raises(TooLargeError, match=r"2,592\.0 GB.*pairs=.*top_interactions") as caught:
        explainer.shap_interaction_values(rows)
    assert isinstance(caught.value, MemoryError)
    with pytest.raises(TooLargeError, match="iter_explain"):
        explainer.shap_values(sparse.csr_array((10**7, 90_000)))


@pytest.mark.parametrize("labels", [None, list("wxyz")])
def test_a_model_without_names_holds_rows_to_its_backgrounds(labels):
    explainer = TreeExplainer(UNNAMED, FRAME, feature_names=labels)
    expected = explainer.shap_values(ROWS)
    np.testing.assert_array_equal(explainer.shap_values(FRAME[NAMES[::-1]]), expected[:, ::-1])
    with pytest.raises(InputError, match="lack column 'a'"):
        explainer(FRAME.set_axis(list("bcde"), axis=1))


def test_labels_are_matched_only_where_a_frame_uses_them():
    explainer = TreeExplainer(UNNAMED, feature_names=["Age", "b", "c", "d"])
    np.testing.assert_array_equal(explainer.shap_values(FRAME), VALUES)
    with pytest.raises(InputError, match="lack column 'Age'"):
        explainer(FRAME.set_axis(list("bcde"), axis=1))


def test_masks_and_repeated_names_choose_no_column():
    with pytest.raises(InputError, match="names True"):
        TreeExplainer(MODEL, groups={"mask": [True, False]})
    with pytest.raises(InputError, match="2 columns are named 'a'"):
        TreeExplainer(UNNAMED, feature_names=list("aacd")).shap_interaction_values(
            ROWS, pairs=[("a", "c")]
        )


def test_every_cell_can_be_chosen_twice():
    first, second = np.tile(np.indices((4, 4)).reshape(2, -1), 2)
    cells = TreeExplainer(MODEL).shap_interaction_values(ROWS, pairs=np.c_[first, second])
    assert_close(cells, MATRICES[:, first, second], 1)


def test_what_a_container_already_uses_is_not_free(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000000000\n")
    (tmp_path / "memory.stat").write_text("anon 900000000\nfile 50000000\n")
    monkeypatch.setattr("vecshap._system.memory._CGROUP", tmp_path)
    n_rows = 5_000_000
    with pytest.raises(TooLargeError, match=r"takes 0.2 GB.*\(0.1 GB of memory is free"):
        TreeExplainer(MODEL).shap_values(np.broadcast_to(ROWS[0], (n_rows, 4)))
    with pytest.raises(TooLargeError, match=r"background of 5,000,000 rows.*vecshap\.sample"):
        TreeExplainer(MODEL, sparse.csr_array((n_rows, 4)))
