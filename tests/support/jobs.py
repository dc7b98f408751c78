"""Calls of every kind, for the tests of threads and for the children that they start."""

import numpy as np

import vecshap
from support.models.random_trees import as_ensemble, random_rows, random_tree
from vecshap import ExactExplainer, TreeExplainer

RANDOM = np.random.default_rng(3)
MODEL = as_ensemble([random_tree(RANDOM, 16, 10, stop=0.1) for _ in range(30)], 16, link="logistic")
ROWS = random_rows(RANDOM, 3000, 16)
MANY_ROWS = np.broadcast_to(ROWS[0], (3_000_000, 16))

JOBS = {
    "one row": lambda **run: TreeExplainer(MODEL, **run).shap_values(ROWS[0]),
    "few rows": lambda **run: TreeExplainer(MODEL, **run).shap_values(ROWS[:50]),
    "many rows": lambda **run: TreeExplainer(MODEL, **run).shap_values(ROWS),
    "interactions": lambda **run: TreeExplainer(MODEL, **run).shap_interaction_values(ROWS[:300]),
    "background": lambda **run: TreeExplainer(MODEL, ROWS[:600], **run).shap_values(ROWS),
    "link": lambda **run: TreeExplainer(MODEL, ROWS[:20], "probability", **run).shap_values(
        ROWS[:200]
    ),
    "recount": lambda **run: TreeExplainer(
        MODEL, ROWS, "raw", "tree_path_dependent", weights=np.arange(3000) / 7, **run
    ).shap_values(ROWS[:9]),
    "exact": lambda **run: ExactExplainer(MODEL, **run).shap_interaction_values(ROWS[:1]),
}


def large_forest(n_trees=60, depth=14, n_columns=100):
    random, nodes = np.random.default_rng(0), np.arange(2 ** (depth + 1) - 1)
    left = np.tile(np.where(nodes < 2**depth - 1, 2 * nodes + 1, -1), n_trees)
    return vecshap.TreeEnsemble.from_arrays(
        n_columns=n_columns,
        base_value=[0],
        tree_offsets=np.arange(n_trees + 1) * len(nodes),
        left=left,
        right=left + 1,
        column=random.integers(n_columns, size=len(left)),
        **{name: random.random(len(left)) for name in ("threshold", "cover", "value")},
    )
