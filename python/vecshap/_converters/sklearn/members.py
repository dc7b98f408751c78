"""Joins the converted members of a committee, which may each read the rows in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.estimators import require_own_prediction
from vecshap._converters.sklearn import inputs
from vecshap._converters.sklearn.merge import Term, has_sets, merge
from vecshap._data.encoding import SparseRows, encode
from vecshap._data.inputs import as_table
from vecshap._data.schema import Categories, Schema
from vecshap._data.table import Table
from vecshap._model.conversion import Conversion
from vecshap._model.tree_arrays import Link
from vecshap._model.verify import check_conversion


@dataclass(frozen=True)
class Member:
    conversion: Conversion
    weight: float
    outputs: NDArray[np.intp]
    """The committee's output that each of the member's adds to."""
    features: NDArray[np.intp] | None = None
    """The columns that the member is given, as an array. By default, the rows as they came."""

    @property
    def own_features(self) -> NDArray[np.intp]:
        n_features = self.conversion.schema.n_features
        return np.arange(n_features) if self.features is None else self.features


def join(
    model: Any, members: Sequence[Member], link: Link, raw_output: inputs.RawOutput
) -> Conversion:
    """The members' weighted sum. `raw_output(model, rows)` is the committee's own."""
    naming = _naming(model, members)
    n_outputs = 1 + max(int(member.outputs.max()) for member in members)
    schema = _shared_schema(naming, members)
    if schema is None or not all(member.conversion.is_as_fitted for member in members):
        conversion = _side_by_side(model, naming, members, n_outputs)
    else:
        terms = [Term(m.conversion.arrays, m.weight, m.own_features, m.outputs) for m in members]
        known = {j: np.array(each.values, object) for j, each in schema.categories.items()}
        conversion = Conversion(
            arrays=merge(terms, schema.n_features, n_outputs),
            schema=schema,
            probe=inputs.make_probe(model, known, raw_output),
            probe_tolerance=max(member.conversion.probe_tolerance for member in members),
        )
    return replace(conversion, arrays=replace(conversion.arrays, link=link))


def _naming(model: Any, members: Sequence[Member]) -> Schema:
    """A schema with the committee's features and their names, and nothing else."""
    if members[0].features is not None:
        return inputs.read_schema(model, {})
    # The committee's own names are those of any one member, which may have altered them.
    schemas = [member.conversion.schema for member in members]
    return min(schemas, key=lambda each: (each.names is None, not each.keeps_names)).names_only()


def _shared_categories(members: Sequence[Member]) -> dict[int, Categories] | None:
    shared = {
        int(member.own_features[position]): categories
        for member in members
        for position, categories in member.conversion.schema.categories.items()
    }
    is_agreed = not shared or all(
        member.conversion.schema.categories.get(position) == shared.get(feature)
        for member in members
        for position, feature in enumerate(member.own_features.tolist())
    )
    # Only scikit-learn's way of looking categories up can be probed with a plain array.
    return shared if is_agreed and all(each.lookup == "all" for each in shared.values()) else None


def _shared_schema(naming: Schema, members: Sequence[Member]) -> Schema | None:
    """One encoding of the rows that serves every member, if there is one."""
    schemas = [member.conversion.schema for member in members]
    trees = [member.conversion.arrays for member in members]
    absent = {schema.absent for schema in schemas}
    precisions = {schema.precision for schema in schemas}
    categories = _shared_categories(members)
    if (
        categories is None
        or any(s.derivation or s.unplaced_categories or s.uses_frame_codes for s in schemas)
        or absent == {"zero", "missing"}
        or (len(precisions) > 1 and "float32_for_arrays" in precisions)
        or len({arrays.category_rounding for arrays in trees if has_sets(arrays)}) > 1
    ):
        return None
    dummies = {int(m.own_features[j]) for m in members for j in m.conversion.schema.sparse_dummies}
    return replace(
        naming,
        categories=categories,
        sparse_dummies=tuple(sorted(dummies)),
        absent="error" if "error" in absent else absent.pop(),
        precision=precisions.pop() if len(precisions) == 1 else "float64",
        allows_new_labels=schemas[0].allows_new_labels,
        allows_nan=all(schema.allows_nan for schema in schemas),
        allows_infinity=all(schema.allows_infinity for schema in schemas),
        allows_category_as_number=all(schema.allows_category_as_number for schema in schemas),
    )


@dataclass(frozen=True)
class _Block:
    """The columns that one member's trees split on, encoded as that member encodes them."""

    schema: Schema
    features: NDArray[np.intp] | None
    used: NDArray[np.intp]
    truncated: NDArray[np.bool_]
    """Which of them hold codes that the member rounds toward zero."""

    def read(self, table: Table) -> NDArray[np.floating]:
        if self.features is not None:
            table = as_table(table.to_numpy()[:, self.features])
        matrix = encode(self.schema, table)
        columns = self._fill(matrix) if isinstance(matrix, SparseRows) else matrix[:, self.used]
        return np.trunc(columns, out=columns, where=self.truncated)

    def _fill(self, matrix: SparseRows) -> NDArray[np.float64]:
        n_entries = np.diff(matrix.row_offsets)
        columns = np.full((len(n_entries), len(self.used)), matrix.absent)
        kept = np.isin(matrix.columns, self.used)
        rows = np.repeat(np.arange(len(n_entries)), n_entries)[kept]
        columns[rows, np.searchsorted(self.used, matrix.columns[kept])] = matrix.values[kept]
        return columns


@dataclass(frozen=True)
class _SideBySide:
    blocks: tuple[_Block, ...]
    sources: tuple[tuple[int, ...], ...]
    description: str

    @property
    def inner_schemas(self) -> list[Schema]:
        return [block.schema for block in self.blocks]

    def __call__(self, table: Table) -> NDArray[np.float64]:
        return np.hstack([block.read(table) for block in self.blocks], dtype=np.float64)


def _block(member: Member) -> _Block:
    arrays = member.conversion.arrays
    is_split = np.asarray(arrays.left) >= 0
    column = np.asarray(arrays.column)[is_split]
    # Column 0 keeps the block of a member without splits from being empty.
    used = np.union1d(column, [0]).astype(np.intp)
    truncated = np.zeros(len(used), np.bool_)
    if has_sets(arrays) and arrays.category_rounding == "toward_zero":
        truncated = np.isin(used, column[np.asarray(arrays.category_set)[is_split] >= 0])
    return _Block(member.conversion.schema, member.features, used, truncated)


def _side_by_side(
    model: Any, naming: Schema, members: Sequence[Member], n_outputs: int
) -> Conversion:
    """Give each member columns of its own. Each is then probed by itself."""
    require_own_prediction(model)
    blocks = tuple(map(_block, members))
    terms = []
    sources: list[tuple[int, ...]] = []
    for member, block in zip(members, blocks, strict=True):
        check_conversion(member.conversion)
        arrays = replace(member.conversion.arrays, category_rounding="down")
        columns = len(sources) + np.searchsorted(block.used, np.arange(arrays.n_columns))
        terms.append(Term(arrays, member.weight, columns, member.outputs))
        own = inputs.column_sources(block.schema, member.own_features.tolist())
        sources += [own[column] for column in block.used]
    description = f"a {type(model).__name__} whose members encode the rows in different ways"
    schema = replace(naming, derivation=_SideBySide(blocks, tuple(sources), description))
    return Conversion(arrays=merge(terms, len(sources), n_outputs), schema=schema)
