"""Drives the core's fast explainer or its enumerator over a table."""

import copy
import os
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._data.encoding import Matrix, encode
from vecshap._data.inputs import as_table
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import InputError, TooLargeError, UnsupportedModelError
from vecshap._explainers.base import Floats, Query, Solver, background_weights
from vecshap._explainers.layout import Layout
from vecshap._explainers.players import Groups, Players
from vecshap._explainers.tree.model_output import ModelOutput, loss_targets
from vecshap._explainers.tree.rounding import TreeRounding
from vecshap._explanation.indexing import pick
from vecshap._explanation.rounding import Rounding
from vecshap._support.advice import memory_advice
from vecshap._support.allocation import FLOAT64, require_memory
from vecshap._support.arguments import require_count
from vecshap._support.running import Run, RunSettings


def read_trees(model: Any, tree_limit: int | None, combinations: str | None) -> TreeEnsemble:
    """A `tree_limit` says which rounds of a file are meant, so the file need not."""
    is_chosen = isinstance(model, str | os.PathLike) and tree_limit not in (None, -1)
    return TreeEnsemble.from_model(
        model, rounds="all" if is_chosen else None, combinations=combinations
    )


class TreeSolver(Solver):
    def __init__(
        self,
        kind: type[_core.TreeExplainer | _core.TreeEnumerator],
        ensemble: TreeEnsemble,
        data: Any,
        *,
        model_output: str,
        feature_perturbation: str,
        feature_names: Any,
        weights: Any,
        groups: Groups | None,
        tree_limit: int | None,
        outputs: Any,
        settings: RunSettings,
        dtype: np.dtype[Any] = FLOAT64,
    ) -> None:
        self.dtype = dtype
        self._kind = kind
        self.settings = settings
        self.output = ModelOutput.of(ensemble, model_output)
        is_interventional = _is_interventional(feature_perturbation, data is not None)
        if self.is_linked and not is_interventional:
            raise InputError(
                f"model_output={model_output!r} lies behind a link, so it needs background `data` "
                'and feature_perturbation="interventional"'
            )
        table = None if data is None else as_table(data)
        self._weights = background_weights(weights, table)
        self.players = Players(ensemble._schema, groups, feature_names, table)
        self._player_of_column, self._shared = _credit_columns(self.players)

        trees = ensemble._trees
        if tree_limit is not None and tree_limit != -1:
            trees = trees.first_rounds(min(require_count("tree_limit", tree_limit), 2**63))
        self._background: Matrix | None = None
        self.n_background = table.n_rows if table and is_interventional else 0
        if table is not None:
            rows = encode(ensemble._schema, Layout(self.players, table).features)
            if is_interventional:
                require_memory(
                    f"a background of {table.n_rows:,} rows, which is kept dense,",
                    table.n_rows * trees.bytes_per_background_row,
                    memory_advice("Take a smaller one with vecshap.sample."),
                )
                self._background = copy.deepcopy(rows)  # Pickling needs it as it is now.
            else:
                trees = trees.with_covers_from(rows, self._weights, settings.quiet)
        self.ensemble = ensemble._with_trees(trees)

        self._chosen: NDArray[np.int32] | None = None
        self.n_outputs = self.output.count
        self.output_names = self.output.names
        self._name_class()
        if outputs is not None:
            self._choose(outputs)
        self._start_core()
        self.units = self.output.units
        self.method = "interventional" if is_interventional else "tree_path_dependent"
        if kind is _core.TreeEnumerator:
            self.method = f"exact enumeration, {self.method}"
        elif self.is_linked:
            self.method += ", rescaled through the link (not Shapley values of this output)"

    def with_outputs(self, outputs: Any) -> Self:
        """A solver that computes only these of this one's outputs."""
        solver = object.__new__(type(self))
        vars(solver).update(self.__getstate__())
        solver._choose(outputs)
        solver._start_core()
        return solver

    def _choose(self, outputs: Any) -> None:
        if self.explained_class is not None:
            self.output = self.output.for_both_classes()
            self._chosen, self.n_outputs, self.output_names = None, 2, self.output.names
        if self.n_outputs == 1:
            raise InputError(
                f"`outputs` is {outputs!r}, but there is only one to explain: leave it out"
            )
        labels = self.output_names or range(self.n_outputs)
        picked = pick(outputs, "output", self.n_outputs, labels)
        positions = np.atleast_1d(np.arange(self.n_outputs, dtype=np.int32)[picked])
        if len(positions) == 0:
            raise InputError("`outputs` names no output")
        for repeated in np.flatnonzero(np.bincount(positions) > 1)[:1]:
            raise InputError(f"`outputs` names the output {labels[repeated]!r} twice")
        self._chosen = positions if self._chosen is None else self._chosen[positions]
        self.n_outputs = len(positions)
        self.output_names = [labels[position] for position in positions.tolist()]
        self._name_class()

    def _name_class(self) -> None:
        classes = self.output.classes and (self.output_names or self.output.classes)
        self.explained_class = classes[-1] if classes and self.n_outputs == 1 else None

    def of_chosen(self, by_output: Floats, total: int = 0) -> Floats:
        """The chosen outputs' part of an array whose last axis has all of the model's. A binary
        model's first class gets `total` less the second's."""
        if self.output.adds_first_class:
            by_output = np.concatenate([total - by_output, by_output], axis=-1)
        return by_output if self._chosen is None else by_output.take(self._chosen, axis=-1)

    def from_core(self, result: Floats, total: int = 0) -> Floats:
        """The core computes only the chosen outputs, but never a binary model's first class."""
        return self.of_chosen(result, total) if self.output.adds_first_class else result

    @cached_property
    def is_linked(self) -> bool:
        return self.output.quantity != _core.Output.raw

    def expected_value(self) -> Floats:
        if self._is_loss:
            raise InputError(
                "the expected loss depends on each row's label: read explainer(X, y).base_values"
            )
        return self.from_core(self._expected, self.output.total)

    def base_values(self, n_rows: int, y: Any) -> Floats:
        if not self._is_loss:
            return super().base_values(n_rows, y)
        return self._expected_losses(self._targets(y, n_rows))

    def rounding(self, values: Floats, base_values: Floats) -> Rounding:
        if not self.is_linked:
            return self.raw_rounding.bound
        if self.output.adds_first_class:  # Both classes have the error of the second.
            values, base_values = values[..., -1:], base_values[:, -1:]
            if self._chosen is not None and self._chosen[-1] == 0:
                values, base_values = -values, 1 - base_values
        return self.raw_rounding.behind_link(values, base_values)

    @cached_property
    def raw_rounding(self) -> TreeRounding:
        # With a background, float32 values are computed in double precision and then rounded.
        is_single = self.dtype != FLOAT64 and not self.n_background
        chosen = slice(None) if self._core_outputs is None else self._core_outputs
        scales = self.core.leaf_scales(self.settings.quiet)
        return TreeRounding(
            self.ensemble._trees, scales, chosen, self._expected if is_single else None
        )

    def solve(self, layout: Layout, query: Query) -> Floats:
        n_rows = layout.table.n_rows
        if query.interactions:
            self.check_interactions()
        # shap's TreeExplainer ignores `y` too, and code written for it often passes one.
        if not self._is_loss and self._kind is not _core.TreeExplainer:
            query.refuse_labels()
        targets = self._targets(query.y, n_rows) if self._is_loss else None
        result = self.empty_result(n_rows, layout.size, query.interactions)
        size = layout.size + len(self._shared)
        positions = None
        if not layout.is_identity:
            positions = np.append(layout.positions, np.arange(layout.size, size, dtype=np.int32))
        is_direct = not (self._shared or self.output.adds_first_class)
        fill = self.core.interactions if query.interactions else self.core.values
        cell_shape = (*[size] * (1 + query.interactions), self.core.n_outputs)

        checks = query.check_additivity and not query.banzhaf
        expected = None if self._is_loss else self._expected

        with Run(self.settings, n_rows) as run:
            for rows, matrix in self.slices(layout, run, 0 if is_direct else prod(cell_shape)):
                n_sliced = rows.stop - rows.start
                out = result[rows] if is_direct else np.empty((n_sliced, *cell_shape), self.dtype)
                labels = None if targets is None else targets[rows]
                request = (query.banzhaf, positions, size, labels, run.for_core)
                fill(matrix, out, request, (expected, rows.start) if checks else None)
                if not is_direct:
                    result[rows] = self.from_core(self._share_out(out, layout))
        return result

    def slices(self, layout: Layout, run: Run, n_cells: int) -> Iterator[tuple[slice, Matrix]]:
        """Encoded runs of rows, short enough to hold `n_cells` more for each row."""
        return self.ensemble._encoded_slices(layout.features, run, n_cells)

    def require_few_pairs(self, n_rows: int, max_pairs: int) -> None:
        n_background = self.n_background
        if n_rows * n_background > max_pairs:
            raise TooLargeError(
                f"{n_rows:,} rows against {n_background:,} background rows cost "
                f"{n_rows * n_background:,} pairs, and the limit is {max_pairs:,}. Take a "
                "smaller background with vecshap.sample, or raise max_pairs."
            )

    def check_interactions(self) -> None:
        derivation = self.players.schema.derivation
        if derivation is not None and max(map(len, derivation.sources), default=1) > 1:
            raise UnsupportedModelError(
                'combinations="share" defines values but no interactions: train with '
                "max_ctr_complexity=1 for those"
            )

    def __getstate__(self) -> dict[str, Any]:
        of_core = ("core", "_expected", "raw_rounding")
        return {name: part for name, part in vars(self).items() if name not in of_core}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_core()

    def _start_core(self) -> None:
        self.core = self._kind(
            self.ensemble._trees,
            self._player_of_column,
            self._background,
            self._weights,
            self.output.quantity,
            self._core_outputs,
            self.settings.quiet,
        )

    @property
    def _core_outputs(self) -> NDArray[np.int32] | None:
        return None if self.output.adds_first_class else self._chosen

    @cached_property
    def _is_loss(self) -> bool:
        return self.output.quantity == _core.Output.loss

    @cached_property
    def _expected(self) -> Floats:
        return np.array(self.core.expected_value(None))

    def _targets(self, y: Any, n_rows: int) -> Floats:
        return self.of_chosen(loss_targets(self.ensemble, y, n_rows))

    def _expected_losses(self, targets: Floats) -> Floats:
        distinct, index = np.unique(targets, axis=0, return_inverse=True)
        losses = np.array([self.core.expected_value(target) for target in distinct])
        return losses.reshape(-1, self.core.n_outputs)[index.ravel()]

    def _share_out(self, values: Floats, layout: Layout) -> Floats:
        for i, members in enumerate(self._shared):
            for player, part in members:
                values[:, layout.positions[player]] += part * values[:, layout.size + i]
        return values[:, : layout.size]


def _is_interventional(feature_perturbation: str, has_data: bool) -> bool:
    choices = ("auto", "tree_path_dependent", "interventional")
    if feature_perturbation not in choices:
        raise InputError(
            f"feature_perturbation is {feature_perturbation!r}, but must be one of {choices}"
        )
    if feature_perturbation == "interventional" and not has_data:
        raise InputError('feature_perturbation="interventional" needs background `data`')
    return has_data and feature_perturbation != "tree_path_dependent"


def _credit_columns(players: Players) -> tuple[NDArray[np.int32], list[list[tuple[int, float]]]]:
    """The player of each column that the trees read, and for each player beyond the usual ones
    (a combination of features), the parts of its value that go to them."""
    if players.schema.derivation is None:
        return players.of_feature, []
    of_feature = players.of_feature.tolist()
    player_of: dict[tuple[int, ...], int] = {}
    shared: list[list[tuple[int, float]]] = []
    sources = players.schema.derivation.sources
    for features in dict.fromkeys(sources):
        counts = Counter(of_feature[feature] for feature in features)
        if len(counts) == 1:
            player_of[features] = next(iter(counts))
        else:
            player_of[features] = players.count + len(shared)
            shared.append([(player, n / len(features)) for player, n in counts.items()])
    return np.array([player_of[features] for features in sources], dtype=np.int32), shared
