"""Refuses dense zeros in dummies for which the model only ever saw a missing value."""

from dataclasses import replace

import numpy as np

from vecshap._data.categories import Place
from vecshap._data.columns import Numbers
from vecshap._data.schema import Schema
from vecshap._data.table import Table
from vecshap._errors import InputError
from vecshap._support.advice import advice


def refuse_dense_zeros(schema: Schema, table: Table) -> Schema:
    """A dummy with both zeros and missing values passes: the caller tells the two apart.

    Returns the schema for encoding slices of `table`, which need no check of their own.
    """
    if not schema.sparse_dummies:
        return schema
    for position in () if table.is_sparse else schema.sparse_dummies:
        if _has_zeros_and_nothing_missing(table, position):
            raise InputError(
                f"{Place(table, position, schema.names)} holds zeros and no missing "
                "value, but XGBoost's splits on it only tell missing from present, as after "
                "training on sparse rows. So 0 would count as 1. "
                + advice(
                    "Pass sparse rows, or convert the XGBoost model with missing=0, as in "
                    "TreeEnsemble.from_model(model, missing=0). If it was trained on these zeros, "
                    'use missing=float("nan").',
                    command="Give XGBoost's file with --missing 0, or with --missing nan if it was "
                    "trained on these zeros.",
                )
            )
    return replace(schema, sparse_dummies=())


def _has_zeros_and_nothing_missing(table: Table, position: int) -> bool:
    column = table.column(position)
    if not isinstance(column, Numbers) or column.values.all():
        return False
    return not (
        np.isnan(column.values).any() or (column.missing is not None and column.missing.any())
    )
