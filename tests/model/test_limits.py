"""What docs/limits.md states. The cases run in children, under caps on memory and on time."""

from pathlib import Path

import numpy as np
import pytest

from support.caps import cap_memory, cap_seconds
from support.children import assert_passes_in_a_child
from support.models import written
from support.models.written import chain, from_arrays, load, xgboost_document, xgboost_tree
from vecshap import (
    ExactExplainer,
    InputError,
    ModelError,
    TooLargeError,
    TreeEnsemble,
    TreeExplainer,
)

FILE = Path("model")
NESTED = ("json dump", "catboost json")


def capped(cases):
    """Each case, with an allowance of its own. The last name printed is the one that failed."""
    for name, case in cases.items():
        print(name, flush=True)
        cap_memory(2**30)
        cap_seconds(20)
        yield name, case


def explain_chains():
    for name, read in capped(written.READERS):
        depth = 400 if name in NESTED else 100_000
        ensemble = read(chain(depth), FILE)
        ends = np.array([0, 5, depth // 2, depth - 1, depth])
        rows = np.repeat(ends[:, None], 3, axis=1)
        assert ensemble.predict(rows).tolist() == (ends % 7).tolist()
        for data in (None, rows + np.array([0, 9, -9])):
            values = TreeExplainer(ensemble, data, n_threads=1).shap_values(rows)
            exact = ExactExplainer(from_arrays(chain(depth)), data, n_threads=1).shap_values(rows)
            np.testing.assert_allclose(values, exact, rtol=0, atol=1e-10)


def test_a_deep_chain_is_right_from_every_source(tmp_path):
    assert_passes_in_a_child(explain_chains, folder=tmp_path)


def many_sets(n_sets, code):
    tree = xgboost_tree(
        chain(n_sets),
        split_type=[1] * (2 * n_sets + 1),
        categories=[code] * n_sets,
        categories_nodes=list(range(0, 2 * n_sets, 2)),
        categories_segments=list(range(n_sets)),
        categories_sizes=[1] * n_sets,
    )
    return xgboost_document([tree])


def leaves_that_share_a_row(n_splits, width):
    nodes = chain(n_splits)
    tree = xgboost_tree(nodes | {"right": nodes["right"].clip(0)}, leaf_weights=[0] * width)
    tree["tree_param"]["size_leaf_vector"] = str(width)
    return xgboost_document([tree], num_target=str(width))


def overlapping_sets(n_sets, n_words):
    bounds = [n_words if i % 2 else i for i in range(2 * n_sets)]
    return written.lightgbm_text(
        chain(n_sets),
        decision_type=[1] * n_sets,
        threshold=range(0, 2 * n_sets, 2),
        num_cat=[len(bounds) - 1],
        cat_boundaries=bounds,
        cat_threshold=range(n_words),
    )


def one_long_text_among_numbers(size):
    tree = xgboost_tree(chain(size))
    tree["sum_hessian"][0] = "x" * size
    return xgboost_document([tree])


def stump_document(**changes):
    return xgboost_document([xgboost_tree(chain(1))], **changes)


MODELS = {
    "columns": (lambda: from_arrays(chain(1), 2**24 + 1), "from 0 to 16777216"),
    "xgboost columns": (lambda: load(FILE, stump_document(num_feature=2**40)), "to 16777216"),
    "catboost columns": (
        lambda: load(FILE, written.catboost_json(chain(1), position=2**40)),
        "columns, and the limit is 16,777,216",
    ),
    "outputs": (
        lambda: from_arrays(chain(1), base_value=np.zeros(2**20 + 1)),
        "1048577 outputs, and the limit is 1048576",
    ),
    "xgboost outputs": (
        lambda: load(FILE, xgboost_document([], num_class=2**31)),
        "outputs, and the limit is 1,048,576",
    ),
    "a far output": (lambda: load(FILE, stump_document(tree_info=[2**40])), "tree_output"),
    "rounds that wrap": (
        lambda: load(FILE, stump_document(iteration_indptr=[0, 2**63 - 1, -2, 1])),
        "iteration_indptr",
    ),
    "sets": (
        lambda: from_arrays(chain(1), category_sets=[[2**27 - 1 - i] for i in range(1000)]),
        "category sets, and the limit is 268,435,456",
    ),
    "xgboost sets": (lambda: load(FILE, many_sets(10_000, 2**24 - 1)), "limit is 268,435,456"),
    "shared leaves": (lambda: load(FILE, leaves_that_share_a_row(10**5, 10**5)), "leaf_weights"),
    "overlapping sets": (lambda: load(FILE, overlapping_sets(50_000, 10**5)), "cat_boundaries"),
    "a long text": (lambda: load(FILE, one_long_text_among_numbers(10**5)), "corrupt"),
    "shared records": (
        lambda: load(FILE, written.cbm_of_one_entry_repeated(10**6, 10**7)),
        "the same data over and over",
    ),
    "ubjson nesting": (lambda: load(FILE, b"{L" + bytes(8) + b"[" * 10**6), "more than 64 deep"),
    "json dump nesting": (lambda: written.READERS["json dump"](chain(10**5), FILE), "nests"),
    "catboost nesting": (lambda: written.READERS["catboost json"](chain(10**5), FILE), "nests"),
    "an endless file": (lambda: TreeEnsemble.from_model("/dev/zero"), "not a model file"),
    "an endless saved file": (lambda: TreeEnsemble.load("/dev/zero"), "vecshap"),
    "an endless dump": (
        lambda: TreeEnsemble.from_xgboost_dump("/dev/zero", **written.DUMP_FACTS),
        "not a tree dump",
    ),
}


def refuse_models():
    # Untouched zeros take address space, but no memory.
    huge = dict.fromkeys(("left", "right", "column"), np.zeros(2**28, np.int32))
    huge |= dict.fromkeys(("threshold", "cover", "value"), np.zeros(2**28))
    nodes = (lambda: from_arrays(huge), "268435456 nodes, and the limit is")
    for _, (read, cause) in capped(MODELS | {"nodes": nodes}):
        with pytest.raises(ModelError, match=cause):
            read()


def test_models_past_a_limit_are_refused(tmp_path):
    assert_passes_in_a_child(refuse_models, folder=tmp_path)


@pytest.mark.parametrize("name", ["n_outputs", "num_parallel_tree", "features"])
def test_a_dumps_counts_are_bounded(name):
    with pytest.raises(InputError, match=f"{name}.* at most"):
        written.load_dump(written.text_dump(chain(1)), **{name: 2**40})


def zeros(*shape):
    return np.broadcast_to(0.0, shape)


def wide(n_columns, **options):
    """An explainer with that many players, all on one path."""
    return TreeExplainer(from_arrays(chain(n_columns, n_columns), n_columns), **options)


def many_outputs():
    return from_arrays(chain(1), base_value=np.zeros(2**20))


JOBS = {
    "values": (lambda: wide(128).shap_values(zeros(2**25 + 1, 128)), "iter_explain"),
    "interactions": (
        lambda: TreeExplainer(from_arrays(chain(3), 2**16 + 1))(zeros(2**16 + 1), None, True),
        "pairs=",
    ),
    "pairs": (
        lambda: wide(3).shap_interaction_values(zeros(2**31 + 1, 3), pairs=[(0, 1), (1, 2)]),
        "fewer pairs",
    ),
    "outputs": (lambda: TreeExplainer(many_outputs())(zeros(2**11, 3)), "iter_explain"),
    "predictions": (lambda: many_outputs().predict(zeros(2**12 + 1, 3)), "fewer rows"),
    "background": (lambda: wide(128, data=zeros(2**33, 128)), "vecshap.sample"),
    "players on a path": (lambda: wide(2049).top_interactions(zeros(2049)), "2,?048"),
    "enumeration": (lambda: ExactExplainer(wide(26).model)(zeros(26)), "25 players"),
}


def refuse_jobs():
    for _, (run, advice) in capped(JOBS):
        with pytest.raises(TooLargeError, match=advice):
            run()


def test_results_past_2_32_cells_and_too_many_players_are_refused():
    assert_passes_in_a_child(refuse_jobs)
