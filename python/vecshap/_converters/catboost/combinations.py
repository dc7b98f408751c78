"""CatBoost's splits on combinations of columns, which belong to no single feature."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.catboost.ctr import Ctr, CtrTable, table_keys
from vecshap._converters.catboost.model import StoredModel
from vecshap._data.categories import column_hashes
from vecshap._data.encoding import SparseRows, encode
from vecshap._data.schema import Schema
from vecshap._data.table import Table
from vecshap._errors import UnsupportedModelError
from vecshap._support.advice import advice, option


def refusal(model: StoredModel, ctr: Ctr) -> UnsupportedModelError:
    projection = ctr.table.projection
    members = [model.categorical[index] for index in projection.categorical]
    members += [model.categorical[index] for index, _ in projection.matches]
    members += [model.numeric[index] for index, _ in projection.borders]
    names = dict.fromkeys(
        repr(member.name) if model.names else f"column {member.position}" for member in members
    )
    return UnsupportedModelError(
        f"this CatBoost model splits on combinations of columns, such as {' with '.join(names)}, "
        "so its trees do not give Shapley values of the single columns. "
        f"Pass {option('combinations', 'share')} for CatBoost's own convention, which shares a "
        "combination's value among its categorical columns and gives its numeric ones nothing; or "
        "train with max_ctr_complexity=1"
        + advice("; or use vecshap.Explainer(model, data), which explains any model.", command=".")
    )


class CombinationColumns:
    """A Derivation: the encoded features, followed by the value of each CTR over a combination."""

    description = 'a CatBoost model with combinations="share"'
    inner_schemas = ()

    def __init__(self, model: StoredModel, schema: Schema, ctrs: Sequence[Ctr]) -> None:
        self._schema = schema
        self._n_ctrs = len(ctrs)
        self._ctrs_of: dict[CtrTable, dict[int, Ctr]] = defaultdict(dict)
        for position, ctr in enumerate(ctrs):
            self._ctrs_of[ctr.table][position] = ctr
        projections = [table.projection for table in self._ctrs_of]
        self._categorical = {
            index: model.column(model.categorical[index])
            for each in projections
            for index in (*each.categorical, *(index for index, _ in each.matches))
        }
        numeric = {index: model.numeric[index] for each in projections for index, _ in each.borders}
        self._numeric = {
            index: (model.column(feature), np.inf if feature.nan_is_high else -np.inf)
            for index, feature in numeric.items()
        }
        self._members = [
            tuple(self._categorical[index] for index in ctr.table.projection.categorical)
            for ctr in ctrs
        ]

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        features = [(feature,) for feature in range(self._schema.n_features)]
        # A lone categorical member is listed twice, which marks the column as a combination.
        return [*features, *(each * 2 if len(each) == 1 else each for each in self._members)]

    def __call__(self, table: Table) -> Any:
        features = encode(self._schema, table)
        needed = [column for column, _ in self._numeric.values()]
        if isinstance(features, SparseRows):
            from scipy import sparse

            rows = sparse.csr_matrix(features[:3], shape=(table.n_rows, table.n_columns))
            values = np.empty((self._n_ctrs, table.n_rows), dtype=np.float32)
            self._fill(values, table, rows[:, needed].toarray())
            return sparse.hstack([rows, sparse.csr_matrix(values.T)], format="csr")
        columns = np.empty((len(self.sources), table.n_rows), dtype=np.float32)
        columns[: table.n_columns] = features.T
        self._fill(columns[table.n_columns :], table, columns[needed].T)
        return columns.T

    def _fill(self, out: NDArray[np.float32], table: Table, numeric: NDArray[Any]) -> None:
        known = self._schema.categories
        hashes = {
            index: column_hashes(table, j, known.get(j)) for index, j in self._categorical.items()
        }
        numbers = {
            index: np.where(np.isnan(column), nan, column).astype(np.float32)
            for (index, (_, nan)), column in zip(self._numeric.items(), numeric.T, strict=True)
        }
        for ctr_table, ctrs in self._ctrs_of.items():
            categorical, borders, matches = ctr_table.projection
            keys = table_keys(
                [
                    *(hashes[index] for index in categorical),
                    *(numbers[index] > np.float32(border) for index, border in borders),
                    *(hashes[index] == value for index, value in matches),
                ]
            )
            counts = ctr_table.padded_counts[ctr_table.rows_of(keys)]
            for position, ctr in ctrs.items():
                out[position] = ctr.values(counts)
