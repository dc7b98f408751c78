"""Explains any function, by calling it on rows mixed with the background.

Values are linear in the game, so each pair of a row and a background row is solved as a game of
its own, among the players at which the two differ, and the results are averaged.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from vecshap._data.inputs import as_table
from vecshap._data.table import Table
from vecshap._errors import InputError, TooLargeError
from vecshap._explainers.base import Floats, Query, Solver, output_sizes
from vecshap._explainers.function.coalition_plans import Plan
from vecshap._explainers.function.designs import Design
from vecshap._explainers.function.mixing import Mixer, make_mixer
from vecshap._explainers.function.payoffs import Evaluator, Games
from vecshap._explainers.function.prediction import Prediction
from vecshap._explainers.layout import Layout
from vecshap._explainers.players import Groups, Players
from vecshap._explanation.rounding import DOUBLE_ERROR, Rounding
from vecshap._support.arguments import require_count
from vecshap._support.running import Run, RunSettings

BATCH_SIZE = 2**14
_MAX_EVALUATIONS = 2 * 10**9
"""In one call, unless `max_pairs` is given."""

_WORK_PER_DIFFERENCE = 8


class FunctionSolver(Solver):
    def __init__(
        self,
        prediction: Prediction,
        data: Any,
        plan: Plan,
        *,
        link: str = "identity",
        feature_names: Any,
        weights: Any,
        groups: Groups | None,
        max_pairs: int | None,
        batch_size: int,
        settings: RunSettings,
    ) -> None:
        if link not in ("identity", "logit"):
            raise InputError(f'link is {link!r}, but must be "identity" or "logit"')
        prediction = prediction.for_background(data)
        self._prediction, self._plan, self._is_linked = prediction, plan, link == "logit"
        self._max_pairs = None if max_pairs is None else require_count("max_pairs", max_pairs)
        self._batch_size = require_count("batch_size", batch_size)
        self.settings = settings
        self.method = f"{plan.name} of {prediction.name}"
        self.units = "log-odds" if self._is_linked else prediction.units

        table, self._weights = prediction.background(data, weights)
        self._n_effective = 1 if self._is_linked else 1 / float(self._weights @ self._weights)
        self.players = Players(prediction.schema(table), groups, feature_names, table)
        self._background = as_table(Layout(self.players, table).features.native_copy())

        mixer = self._mixer(self._background.rows(0, 1))
        first_rows = np.arange(min(2, self._batch_size))
        answer = prediction.call(mixer.unmixed(first_rows))
        first_outputs = prediction.read(answer, len(first_rows), None)
        self.n_outputs = first_outputs.shape[1]
        dtype = first_outputs.dtype if first_outputs.dtype.kind == "f" else np.dtype(np.float64)
        self._function_error = float(np.finfo(dtype).eps) / 2
        self.output_names = prediction.output_names(answer, self.n_outputs)
        self.explained_class = prediction.explained_class(self.n_outputs)
        self._outputs = self._evaluator(mixer, 0).outputs(0, table.n_rows)
        self._expected = self._link(self._weights @ self._outputs)

    def as_table(self, rows: Any) -> Table:
        return self._prediction.as_table(rows)

    def expected_value(self) -> Floats:
        return self._expected

    def rounding(self, values: Floats, base_values: Floats) -> Rounding:
        """Values are differences of outputs, which the function has rounded to its own dtype. The
        error of solving a game grows with its players."""
        error = self._function_error + 2 * DOUBLE_ERROR * self.players.count
        background = 1.0 if self._is_linked else self._weights @ np.abs(self._outputs)
        return Rounding(error * (background + output_sizes(values, base_values)), DOUBLE_ERROR)

    def solve(self, layout: Layout, query: Query) -> Floats:
        return self._average(layout, query, with_errors=False)[0]

    def estimate(self, layout: Layout, query: Query) -> tuple[Floats, Floats | None]:
        return self._average(layout, query, with_errors=self._plan.is_sampled)

    def _average(
        self, layout: Layout, query: Query, *, with_errors: bool
    ) -> tuple[Floats, Floats | None]:
        query.refuse_labels()
        self._plan.check(query)
        self._check_cost(layout.features, query)
        values = self.empty_result(layout.table.n_rows, layout.size, query.interactions)
        values.fill(0)
        variances = np.zeros_like(values) if with_errors else None
        n_background = self._background.n_rows
        with Run(self.settings, layout.table.n_rows) as run:
            for rows, mixer in self._slices(layout.features, run):
                for games, estimates, sampling_var in self._solve_slice(mixer, rows, query, run):
                    weights = np.ones(len(games)) if self._is_linked else self._weights[games.other]
                    row = (games.own + (rows.start - n_background))[:, None]
                    at = layout.positions[games.players]
                    cells: Any = (row, at)
                    if query.interactions:
                        cells = (row[..., None], at[..., None], at[:, None])
                    np.add.at(values, cells, (estimates.T * weights).T)
                    if variances is not None and sampling_var is not None:
                        np.add.at(variances, cells, (sampling_var.T * weights**2).T)
        return values, None if variances is None else np.sqrt(variances, out=variances)

    def _mixer(self, rows: Table) -> Mixer:
        return make_mixer(self._background, rows, self.players.of_feature)

    def _evaluator(self, mixer: Mixer, first_row: int) -> Evaluator:
        return Evaluator(self._prediction, self.n_outputs, mixer, self._batch_size, first_row)

    def _slices(self, features: Table, run: Run) -> Iterator[tuple[slice, Mixer]]:
        width = features.n_columns
        if self._background.is_sparse and features.is_sparse:
            width = sum(-(-t.native.nnz // max(t.n_rows, 1)) for t in (features, self._background))
        for rows in run.slices(_WORK_PER_DIFFERENCE * self._background.n_rows * width, 1):
            yield rows, self._mixer(features.rows(rows.start, rows.stop))

    def _games(self, mixer: Mixer) -> Iterator[Games]:
        """Every game that has players, by size."""
        pairs, players = mixer.differences()
        n_background, n_players = mixer.n_background, self.players.count
        if not self._weights.all():
            has_weight = self._weights[pairs % n_background] > 0
            pairs, players = pairs[has_weight], players[has_weight]
        if self._is_linked:  # The link is applied to the mean, so a row has only one game.
            cells = np.unique((pairs - pairs % n_background) * n_players + players)
            pairs, players = cells // n_players, cells % n_players
        sizes = np.bincount(pairs)
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes[sizes > 0]).tolist():
            chosen = np.flatnonzero(sizes == size)
            row, other = np.divmod(chosen, n_background)
            yield Games(row + n_background, other, players[starts[chosen, None] + np.arange(size)])

    def _check_cost(self, features: Table, query: Query) -> None:
        """Refuses too much work up front. Players are counted only if the worst case is too big."""
        n_background = int(np.count_nonzero(self._weights))
        n_pairs = features.n_rows * n_background
        each = self._plan.cost(self.players.count, query, self._n_effective)
        is_possible = self._plan.size_error(self.players.count, query) is None
        if is_possible and n_pairs <= self._pair_limit(each):
            return
        n_evaluations = 0
        with Run(RunSettings(progress=False), features.n_rows) as run:
            for rows, mixer in self._slices(features, run):
                for games in self._games(mixer):
                    size = games.size
                    if (size_error := self._plan.size_error(size, query)) is not None:
                        row = rows.start + games.own[0] - mixer.n_background
                        raise type(size_error)(
                            f"row {row} differs from the background in {size} players: {size_error}"
                        )
                    n_games = len(games) * (n_background if self._is_linked else 1)
                    n_evaluations += n_games * self._plan.cost(size, query, self._n_effective)
                each = n_evaluations // (rows.stop * n_background)
                if n_pairs > self._pair_limit(each):
                    raise TooLargeError(
                        f"{features.n_rows:,} rows against {n_background:,} background rows cost "
                        f"{n_pairs:,} pairs, or about {n_pairs * each:,} model evaluations, and "
                        f"the limit is {self._pair_limit(each):,} pairs. Take a smaller background "
                        "with vecshap.sample, or raise max_pairs."
                    )

    def _pair_limit(self, evaluations_per_pair: int) -> int:
        return self._max_pairs or _MAX_EVALUATIONS // max(evaluations_per_pair, 1)

    def _solve_slice(
        self, mixer: Mixer, rows: slice, query: Query, run: Run
    ) -> Iterator[tuple[Games, Floats, Floats | None]]:
        n_background, n_rows = mixer.n_background, rows.stop - rows.start
        evaluator = self._evaluator(mixer, rows.start)
        own = evaluator.outputs(n_background, n_background + n_rows)
        endpoints = np.concatenate([self._outputs, own])
        tabulate = (
            partial(self._linked_payoffs, evaluator) if self._is_linked else evaluator.payoffs
        )
        n_games, n_done = n_rows * (1 if self._is_linked else n_background), 0
        quiet = self.settings.quiet
        for games in self._games(mixer):
            for assigned, design in self._plan.assign(games, query, self._n_effective, quiet):
                for part, payoffs in tabulate(assigned, design, endpoints):
                    yield part, *design.solve(payoffs)
                    n_done += len(part)
                    run.report(n_done / n_games)

    def _linked_payoffs(
        self, evaluator: Evaluator, games: Games, design: Design, endpoints: Floats
    ) -> Iterator[tuple[Games, Floats]]:
        others = np.flatnonzero(self._weights)
        for i in range(len(games)):
            game = games[i : i + 1]
            pairs = Games(game.own.repeat(len(others)), others, game.players.repeat(len(others), 0))
            mean = np.zeros((design.n_coalitions + 2, self.n_outputs))
            for part, payoffs in evaluator.payoffs(pairs, design, endpoints):
                mean += np.tensordot(self._weights[part.other], payoffs, 1)
            mean[-1] = endpoints[game.own[0]]  # Averaging could round an output of 1 to below 1.
            yield game, self._link(mean)[None]

    def _link(self, means: Floats) -> Floats:
        if not self._is_linked:
            return means
        for mean in means[(means <= 0) | (means >= 1)][:1]:
            raise InputError(
                f'link="logit" needs outputs strictly between 0 and 1, but the mean of '
                f"{self._prediction.name} over the background reaches {mean}"
            )
        return np.log(means) - np.log1p(-means)
