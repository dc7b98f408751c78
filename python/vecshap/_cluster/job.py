"""A job that is checked on the driver and run on each partition."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from vecshap._cluster.columns import (
    FrameColumn,
    check_types,
    find_features,
    named_columns,
    require_unambiguous,
)
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError, TooLargeError
from vecshap._explainers.base import BaseExplainer
from vecshap._explainers.tree.solver import TreeSolver
from vecshap._explanation.arrow_columns import batch_rows, result_columns
from vecshap._explanation.tables import require_distinct
from vecshap._explanation.validation import require_class
from vecshap._support.arguments import require_count

# The arguments of an explainer's call that hold something for each row.
_PER_ROW = ("y", "base_margin")


@dataclass(frozen=True)
class Job:
    keep: list[str]
    inputs: list[str]
    """The columns that `results` reads: the features in the frame's order, then the others."""
    n_features: int
    categories: list[str]
    """Features that are to be given a category type first."""
    per_row: dict[str, list[str]]
    options: dict[str, Any]
    top: int | None
    direction: str
    output: str | None
    are_numbers: bool
    batch_rows: int

    def results(self, explainer: BaseExplainer, inputs: Table) -> Any:
        """An Arrow table of the result's columns, without the kept ones."""
        inputs.is_part, inputs.has_one_null = True, True
        step = self.batch_rows
        starts = range(0, max(inputs.n_rows, 1), step)
        return pa.concat_tables(
            self._in_parts(explainer, inputs.rows(at, at + step)) for at in starts
        )

    def _in_parts(self, explainer: BaseExplainer, inputs: Table) -> Any:
        """Halves a batch that is too large, so that success does not depend on the partitions."""
        try:
            return self._batch(explainer, inputs)
        except TooLargeError:
            if inputs.n_rows <= 1:
                raise
        middle = inputs.n_rows // 2
        halves = inputs.rows(0, middle), inputs.rows(middle, inputs.n_rows)
        return pa.concat_tables(self._in_parts(explainer, half) for half in halves)

    def _batch(self, explainer: BaseExplainer, inputs: Table) -> Any:
        per_row = {
            argument: inputs.select(list(map(self.inputs.index, names))).to_numpy()
            for argument, names in self.per_row.items()
        }
        e = explainer(inputs.select(list(range(self.n_features))), **per_row, **self.options)
        if self.output is not None:
            e = e[..., self.output]
        columns = result_columns(e, self.top, self.direction, are_numbers=self.are_numbers)
        names, arrays = map(list, zip(*columns, strict=True))
        require_distinct([*self.keep, *names], "columns of the result")
        return pa.table(arrays, names)


def wrong_frame(frame: Any, library: str) -> InputTypeError:
    kind = f"{type(frame).__module__}.{type(frame).__name__}"
    return InputTypeError(f"the frame is a {kind}, but must be a {library} DataFrame")


def narrowed(explainer: Any, output: Any) -> tuple[Any, Any]:
    """An explainer of trees that computes only `output`, which then needs no picking out. Any
    other explainer is left as it is."""
    if output is None or not isinstance(explainer, BaseExplainer):
        return explainer, output
    solver = explainer._solver
    has_several = solver.n_outputs > 1
    if isinstance(solver, TreeSolver) and (has_several or solver.explained_class is not None):
        explainer = copy.copy(explainer)
        explainer._solver = solver.with_outputs(str(output))
    elif has_several:
        return explainer, output
    else:
        require_class(output, solver.explained_class, "explainer")
    return explainer, None


def plan(
    explainer: Any,
    columns: Sequence[FrameColumn],
    keep: Any,
    *,
    top: int | None,
    direction: str,
    output: Any,
    categories: Any,
    options: Mapping[str, Any],
) -> Job:
    if not isinstance(explainer, BaseExplainer):
        raise InputTypeError(
            f"the explainer is a {type(explainer).__name__}: pass one of vecshap's, such as "
            "vecshap.TreeExplainer(model)"
        )
    if top is None and direction != "up":
        raise InputError("`direction` applies to `top`")

    keep = named_columns("keep", keep, columns)
    categories = named_columns("categories", categories, columns)
    per_row = {
        argument: named_columns(argument, options[argument], columns)
        for argument in _PER_ROW
        if options.get(argument) is not None
    }
    others = [name for names in per_row.values() for name in names]
    positions = find_features(explainer._solver.players, columns, [*keep, *others])
    features = [
        each._replace(holds="unlisted categories") if each.name in categories else each
        for each in map(columns.__getitem__, positions)
    ]
    inputs = list(dict.fromkeys([columns[j].name for j in sorted(positions)] + others))
    require_unambiguous([*keep, *inputs], columns)
    check_types(explainer._solver, features)
    for name in set(categories).difference(each.name for each in features):
        raise InputError(f"`categories` names {name!r}, which is not one of the model's features")
    n_cells = len(features) ** (2 if options.get("interactions") else 1)
    return Job(
        keep=keep,
        inputs=inputs,
        n_features=len(features),
        categories=categories,
        per_row=per_row,
        options={name: value for name, value in options.items() if name not in _PER_ROW},
        top=None if top is None else require_count("top", top),
        direction=direction,
        output=None if output is None else str(output),
        are_numbers=all(each.holds == "numbers" for each in features),
        batch_rows=batch_rows(n_cells * explainer._solver.n_outputs),
    )
