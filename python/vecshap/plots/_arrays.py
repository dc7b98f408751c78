"""shap's two functions that take arrays in place of an Explanation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vecshap._errors import InputError
from vecshap._explanation.explanation import Explanation
from vecshap.plots._bar import bar
from vecshap.plots._beeswarm import beeswarm
from vecshap.plots._interactions import interactions
from vecshap.plots._parts.shown import Shown
from vecshap.plots._scatter import scatter


def summary_plot(
    shap_values: Any,
    features: Any = None,
    feature_names: Any = None,
    max_display: int | None = None,
    plot_type: str | None = None,
    *,
    class_names: Any = None,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """A beeswarm ("dot") or bar plot of the top 20 features. By default, several outputs get the
    bar plot, and interaction values their matrix."""
    e = _explanation(shap_values, features, feature_names, class_names)
    if plot_type is None and e.axes.count("feature") == 2:
        return interactions(e, 7 if max_display is None else max_display, ax=ax, show=show)
    if plot_type not in (None, "dot", "bar"):
        raise InputError(f'plot_type is {plot_type!r}, but must be "dot" or "bar"')
    plot = bar if plot_type == "bar" or (plot_type is None and "output" in e.axes) else beeswarm
    return plot(
        e,
        20 if max_display is None else max_display,
        group_remaining_features=False,
        ax=ax,
        show=show,
    )


def dependence_plot(
    ind: Any,
    shap_values: Any,
    features: Any = None,
    feature_names: Any = None,
    display_features: Any = None,
    interaction_index: Any = "auto",
    *,
    max_display: int | None = 12,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """A scatter plot of the feature `ind`: a name, a position or "rank(0)", or a pair of these for
    interaction values. It is coloured by `interaction_index`, unless that is None."""
    e = _explanation(
        shap_values, features if display_features is None else display_features, feature_names, None
    )
    if "row" not in e.axes:
        raise InputError(f"shap_values has shape {e.shape}, but needs an axis of rows")
    if isinstance(ind, tuple | list):
        if e.axes.count("feature") != 2 or len(ind) != 2:
            raise InputError(f"ind is {ind!r}, but only interaction values take a pair of features")
        pair = e[:, _resolve_rank(e, ind[0]), _resolve_rank(e, ind[1])]
        return scatter(pair, max_display=max_display, ax=ax, show=show)
    color = None if interaction_index is None else e
    if e.axes.count("feature") == 2:
        e = e.sum("feature")._with(quantity="SHAP value")
    if color is not None and interaction_index != "auto":
        color = e[:, _resolve_rank(e, interaction_index)]
    return scatter(e[:, _resolve_rank(e, ind)], color, max_display=max_display, ax=ax, show=show)


def _explanation(values: Any, features: Any, names: Any, outputs: Any) -> Explanation:
    if isinstance(features, list) and features and all(isinstance(each, str) for each in features):
        features, names = None, features
    if isinstance(values, Explanation):
        e = values._with()
        if features is not None:
            e.display_data = features
        if names is not None:
            e.feature_names = names
        if outputs is not None:
            e.output_names = outputs
        return e
    if isinstance(values, list) and values and np.ndim(values[0]) == 2:  # One for each output.
        values = np.stack(values, axis=-1)
        outputs = range(values.shape[-1]) if outputs is None else outputs
    return Explanation(values, data=features, feature_names=names, output_names=outputs)


def _resolve_rank(e: Explanation, key: Any) -> Any:
    by_rank = (
        {
            f"rank({rank})": name
            for rank, name in enumerate(e.feature_names[j] for j in Shown(e).importance)
        }
        if str(key).startswith("rank(")
        else {}
    )
    return by_rank.get(key, key)
