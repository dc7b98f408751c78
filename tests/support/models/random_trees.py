"""Random trees in the oracle's form, and their conversion to an ensemble."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import vecshap
from support.oracle import Leaf, Split

# Few distinct numbers, so that rows often sit exactly on thresholds and conditions repeat.
NUMBERS = [-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 40.0]


def random_tree(random, n_columns, depth, *, width=1, stop=0.2, zeros=0.15, categorical=0.15):
    def grow(depth):
        if depth == 0 or random.random() < stop:
            value = random.normal(size=width) * (random.random(width) > zeros)
            return Leaf(value, 0.0 if random.random() < zeros else 10 ** random.uniform(-2, 2))
        members = None
        if random.random() < categorical:
            members = frozenset(code for code in (0, 1, 2, 3, 40, 600) if random.random() < 0.5)
        return Split(
            column=int(random.integers(n_columns)),
            threshold=random.choice(NUMBERS),
            left=grow(depth - 1),
            right=grow(depth - 1),
            missing_left=random.random() < 0.5,
            members=members,
        )

    return grow(depth)


def random_rows(random, n_rows, n_columns):
    return random.choice([*NUMBERS, *NUMBERS, 600, np.nan, np.inf, -np.inf], (n_rows, n_columns))


def as_arrays(trees, n_columns):
    nodes, offsets, sets = [], [0], []
    for tree in trees:
        order = [tree]
        for node in order:
            if isinstance(node, Leaf):
                nodes.append((-1, -1, 0, 0, node.cover, 0, -1, node.value))
                continue
            if node.members is not None:
                sets.append(node.members)
            index = -1 if node.members is None else len(sets) - 1
            routing = node.column, node.threshold, node.cover, node.missing_left, index
            nodes.append((len(order), len(order) + 1, *routing, None))
            order += [node.left, node.right]
        offsets.append(len(nodes))
    names = "left", "right", "column", "threshold", "cover", "missing_left", "category_set"
    zero = 0 * next(node[-1] for node in nodes if node[-1] is not None)
    return {
        **{name: np.array([node[i] for node in nodes]) for i, name in enumerate(names)},
        "value": np.array([zero if node[-1] is None else node[-1] for node in nodes]),
        "base_value": zero,
        "tree_offsets": offsets,
        "category_sets": sets,
        "n_columns": n_columns,
    }


def as_ensemble(trees, n_columns, **fields):
    return vecshap.TreeEnsemble.from_arrays(**{**as_arrays(trees, n_columns), **fields})


@dataclass(repr=False)
class Case:
    trees: list
    ensemble: vecshap.TreeEnsemble
    rows: np.ndarray
    background: np.ndarray
    weights: np.ndarray
    random: np.random.Generator

    @property
    def n_columns(self):
        return self.rows.shape[1]

    @property
    def scale(self):
        """Leaves are standard normal."""
        return len(self.trees) ** 0.5


@st.composite
def cases(draw, most_columns=5, most_depth=6):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_columns, width = draw(st.integers(1, most_columns)), draw(st.sampled_from([1, 1, 2, 3]))
    depths = draw(st.lists(st.integers(0, most_depth), min_size=1, max_size=3))
    trees = [random_tree(random, n_columns, depth, width=width) for depth in depths]
    precision = draw(st.sampled_from(["float32", "float64"]))
    n_background = draw(st.integers(1, 4))
    return Case(
        trees=trees,
        ensemble=as_ensemble(trees, n_columns, precision=precision),
        rows=random_rows(random, 3, n_columns),
        background=random_rows(random, n_background, n_columns),
        weights=np.append(random.integers(0, 4, n_background - 1), 1.5),
        random=random,
    )
