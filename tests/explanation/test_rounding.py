import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import vecshap
from vecshap import Explanation, TreeExplainer
from vecshap._explanation.arrow_columns import result_columns

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 5))
Y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + X[:, 3] + 0.3 * RNG.normal(size=len(X))


def reasons(e):
    found = e.top_reasons(99, "both")
    return set(zip(found["row"], found["feature"], strict=True))


@pytest.fixture(scope="module")
def booster():
    return lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(X, Y)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_row_has_the_same_reasons_at_any_batch_size(booster, dtype):
    explainer = TreeExplainer(booster, X[:1], dtype=dtype)
    e = explainer(X)
    assert not any(row == 0 for row, _ in reasons(e))
    alone = {(row, name) for row in range(200) for _, name in reasons(explainer(X[row]))}
    assert reasons(e[:200]) == alone
    first = dict(result_columns(e, 1, "both", are_numbers=True))["reason_1"]
    assert first.is_null().to_pylist()[:2] == [True, False]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("factor", [100, -1e-9, np.linspace(1e6, 1, 50)[:, None]])
def test_rescaled_values_keep_their_reasons(booster, factor, dtype):
    e = TreeExplainer(booster, X[:1], dtype=dtype)(X)[:50]
    e.explained_class = "good"
    expected = reasons(e)
    assert e.values[0].any()
    assert not reasons(e[0])
    e.values = factor * e.values
    assert reasons(e) == expected
    assert e.explained_class == ("good" if np.min(factor) > 0 else None)
    e.values = np.ones(e.shape)
    assert len(reasons(e)) == e.values.size


def test_the_bound_survives_selecting_and_summing_where_all_is_noise(booster):
    trees = TreeExplainer(booster, X[:1])
    e = trees(X, base_margin=np.full(len(X), -trees.expected_value))
    assert abs(e.base_values).max() < 1e-12
    for part in (e[0], e[:1], e[[0, 0]], e[0, 1:], e[:1, 2], e[:1].abs.mean(0), e[[0] * 99].sum(0)):
        assert not reasons(part)
        assert not any(part.importance().values())
    assert list(e[0, ::-1].importance()) == e.feature_names


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1, 1e7), (1e20, 0)])
def test_no_real_value_is_hidden_at_any_scale(dtype, scale, offset):
    forest = RandomForestRegressor(3, max_depth=5, random_state=0).fit(X[:500], Y[:500])
    expected = reasons(TreeExplainer(forest)(X[:40]))
    for tree in forest.estimators_:
        tree.tree_.value[:] = tree.tree_.value * scale + offset
    assert reasons(TreeExplainer(forest, dtype=dtype)(X[:40])) == expected


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("huge", [1e12, 1e30])
def test_a_huge_leaf_hides_no_reason_of_rows_that_do_not_reach_it(huge, dtype):
    is_far = X[:, 4] > 1
    tree = DecisionTreeRegressor(max_depth=8, random_state=0).fit(X, np.where(is_far, 99, Y))
    rows = X[~is_far]
    expected = reasons(TreeExplainer(tree, rows[:1])(rows))
    tree.tree_.value[tree.tree_.value == 99] = huge
    assert reasons(TreeExplainer(tree, rows[:1], dtype=dtype)(rows)) == expected
    assert not any(row == 0 for row, _ in expected)


def test_each_output_has_its_own_scale():
    tree = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, np.column_stack([Y, Y]))
    tree.tree_.value[:, 1] *= 1e-20
    e = TreeExplainer(tree, X[:1])(X)
    assert reasons(e[..., 1]) == reasons(e[..., 0]) != set()


def test_a_tiny_probability_keeps_its_reasons():
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, Y > 0)
    text = model.booster_.model_to_string()
    line = next(each for each in text.splitlines() if each.startswith("leaf_value="))
    lowered = " ".join(str(float(leaf) - 50) for leaf in line.partition("=")[2].split())
    text = text.replace(line, f"leaf_value={lowered}", 1).replace("tree_sizes=", "sizes=")
    rare = lightgbm.Booster(model_str=text)
    raw = TreeExplainer(rare, X[:1])(X[:20])
    e = TreeExplainer(rare, X[:1], "predict_proba")(X[:20])
    assert abs(e.values).max() < 1e-20
    assert reasons(e[..., 0]) == reasons(e[..., 1]) == reasons(raw) != set()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_pairs_that_only_share_paths_are_not_ranked(dtype):
    grid = np.stack(np.meshgrid(*[np.arange(4.0)] * 3), axis=-1).reshape(-1, 3)
    target = 0.1 * grid[:, 0] * grid[:, 1] + np.sqrt(grid[:, 2])
    explainer = TreeExplainer(
        DecisionTreeRegressor(random_state=0).fit(grid, target), grid, dtype=dtype
    )
    assert [pair[:2] for pair in explainer.top_interactions(grid)] == [("Feature 0", "Feature 1")]


@pytest.mark.parametrize("seed", range(20))
def test_float32_noise_is_no_reason(seed):
    grid = np.stack(np.meshgrid(*[np.arange(3.0)] * 3), axis=-1).reshape(-1, 3)
    model = GradientBoostingRegressor(
        n_estimators=1, max_depth=None, learning_rate=1, random_state=seed
    )
    model.fit(grid, (grid - 1) @ [9.1, 0.7, 0.03])
    e = TreeExplainer(model, dtype="float32")(grid)
    assert reasons(e) == {(row, f"Feature {j}") for row, j in np.argwhere(grid != 1).tolist()}


@pytest.mark.parametrize("scale", [1, 1e-30])
def test_a_linear_model_gives_no_reason_for_a_constant_column(scale):
    background = np.column_stack([np.full(50_001, 0.7), RNG.normal(size=50_001)])
    e = vecshap.LinearExplainer(([3 * scale, scale], 0), background)(background[:3])
    assert reasons(e) == {(row, "Feature 1") for row in range(3)}


@pytest.mark.parametrize("scale", [1, 1e-30])
@pytest.mark.parametrize("kind", [vecshap.ExactExplainer, vecshap.KernelExplainer])
def test_a_function_gives_no_reason_for_a_column_that_it_ignores(kind, scale):
    e = kind(lambda rows: scale * (5 + rows[:, 0] + np.sin(rows[:, 1])), X[:3])(X[3:9])
    assert reasons(e) == {(row, f"Feature {j}") for row in range(6) for j in (0, 1)}


def test_plain_arrays_are_judged_by_their_own_row():
    e = Explanation([[1, 1e-17], [1e-20, 1e-21]])
    assert reasons(e) == {(0, "Feature 0"), (1, "Feature 0"), (1, "Feature 1")}
    assert reasons(e[:, 1]) == {(1, "Feature 1")}
