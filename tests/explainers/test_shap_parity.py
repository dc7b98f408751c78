"""One script, written for shap, gives the same numbers with vecshap imported in its place."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression

import vecshap

shap = pytest.importorskip("shap")
xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")

# shap keeps thresholds, covers or leaves in float32, depending on the model.
TOLERANCE = 1e-5


@pytest.fixture(scope="module")
def given():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=["age", "debt", "income", "rooms"])
    target = X["age"] * X["debt"] + X["income"] + rng.normal(size=len(X)) / 4
    y = (target > 0).to_numpy().astype(int)
    forest = RandomForestClassifier(4, max_depth=4, random_state=0)
    return SimpleNamespace(
        X=X[:12],
        y=y[:12],
        background=X[-20:],
        booster=xgboost.XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1).fit(X, target),
        logistic=xgboost.XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1).fit(X, y),
        leafwise=lightgbm.LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1).fit(X, target),
        classifier=GradientBoostingClassifier(n_estimators=8, random_state=0).fit(X, y),
        forest=forest.fit(X, np.digitize(target, [-0.5, 0.5])),
        linear=LinearRegression().fit(X.to_numpy(), target),
    )


def parts(e):
    return e.values, e.base_values, e.data


def trees(shap, g):
    for model in (g.booster, g.leafwise, g.classifier, g.forest):
        explainer = shap.TreeExplainer(model)
        yield explainer.shap_values(g.X)
        yield explainer.shap_values(g.X.to_numpy(), check_additivity=False)
        yield np.squeeze(explainer.expected_value)
        yield explainer.shap_interaction_values(g.X)
        yield from parts(explainer(g.X))
        yield explainer(g.X, interactions=True).values
        yield shap.Explainer(model)(g.X).values
    yield shap.TreeExplainer(g.forest).shap_values(g.X.to_numpy()[0])
    yield shap.TreeExplainer(g.forest, feature_perturbation="tree_path_dependent").shap_values(g.X)


def trees_with_a_background(shap, g):
    for model in (g.booster, g.leafwise, g.classifier, g.forest):
        explainer = shap.TreeExplainer(model, g.background, feature_perturbation="interventional")
        yield from parts(explainer(g.X))
        yield explainer.expected_value
    explainer = shap.TreeExplainer(g.classifier, data=g.background, model_output="probability")
    yield from parts(explainer(g.X))
    explainer = shap.TreeExplainer(g.logistic, g.background, model_output="log_loss")
    yield explainer.shap_values(g.X, g.y)


def other_explainers(shap, g):
    X, background = g.X.to_numpy()[:3], g.background.to_numpy()
    for model in (g.linear, (g.linear.coef_, g.linear.intercept_)):
        explainer = shap.LinearExplainer(model, background)
        yield explainer.shap_values(X)
        yield explainer.expected_value
    yield from parts(shap.Explainer(g.linear, background)(X))

    def function(rows):
        return rows[:, 0] * rows[:, 1] + np.tanh(rows[:, 2])

    yield from parts(shap.ExactExplainer(function, background)(X))
    kernel = shap.KernelExplainer(function, background)
    yield kernel.shap_values(X, nsamples="auto")
    yield kernel.expected_value
    chance = shap.KernelExplainer(lambda x: 1 / (1 + np.exp(-x[:, 0])), background, link="logit")
    yield chance.shap_values(X)
    # An order and its reverse are exact where features act at most in pairs.
    yield from parts(shap.PermutationExplainer(function, background, seed=0)(X, max_evals=100))
    yield shap.sample(background, 5, random_state=0).shape


def results(shap, g):
    e = shap.TreeExplainer(g.forest, feature_names=list(g.X))(g.X)
    one = e[:, :, 1]
    for part in (e[0], e[:5], one, one[3], one[g.y == 1], one[:, "age"], one[:, ["debt", "age"]]):
        yield part.values
        yield part.data
    for summary in (e.abs.mean(0), one.abs.max(0), one.min(0), one.sum(1)):
        yield summary.values
    yield e.shape
    yield shap.Explanation(one.values, one.base_values, g.X, feature_names=list(g.X))[2].values


def plots(shap, g):
    """Yields the features' order on each plot, or its points."""
    e = shap.TreeExplainer(g.booster)(g.X)
    for draw in (
        lambda: shap.plots.waterfall(e[0], max_display=5, show=False),
        lambda: shap.plots.bar(e, max_display=5, show=False),
        lambda: shap.plots.beeswarm(e, max_display=5, show=False),
        lambda: shap.plots.heatmap(e, max_display=5, show=False),
        lambda: shap.summary_plot(e.values, g.X, show=False),
        lambda: shap.summary_plot(e.values, g.X, plot_type="bar", show=False),
    ):
        draw()
        yield features_from_the_top(list(g.X))
        plt.close("all")
    for draw in (
        lambda: shap.plots.scatter(e[:, "age"], color=e, show=False),
        lambda: shap.dependence_plot("age", e.values, g.X, show=False),
    ):
        draw()
        dots = [each.get_offsets() for axes in plt.gcf().axes for each in axes.collections]
        yield np.sort(np.concatenate([each for each in dots if len(each) > 1])[:, 1])
        plt.close("all")


def features_from_the_top(names):
    heights = {
        name: axes.transData.transform((0, label.get_position()[1]))[1]
        for axes in plt.gcf().axes
        for label in axes.get_yticklabels()
        for name in names
        if name in label.get_text()
    }
    return [names.index(name) for name in sorted(names, key=heights.__getitem__, reverse=True)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "script", [trees, trees_with_a_background, other_explainers, results, plots]
)
def test_the_numbers_are_shaps(script, given):
    plt.switch_backend("agg")
    ours, theirs = list(script(vecshap, given)), list(script(shap, given))
    assert len(ours) == len(theirs) > 0
    for step, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        assert np.shape(our) == np.shape(their), f"step {step}"
        np.testing.assert_allclose(our, their, rtol=0, atol=TOLERANCE, err_msg=f"step {step}")
