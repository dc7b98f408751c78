"""Takes the arguments of `TreeEnsemble.from_arrays`, which may hold anything."""

from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from vecshap._data.schema import Schema
from vecshap._errors import InputTypeError, ModelError
from vecshap._model.conversion import Conversion
from vecshap._model.tree_arrays import CategorySets, TreeArrays, as_array, as_scalars

_IS_REQUIRED = {
    field.name: field.default is MISSING for field in fields(TreeArrays) if field.name != "sets"
}


def convert_arrays(given: dict[str, Any], feature_names: Any, category_sets: Any) -> Conversion:
    for name in given.keys() - _IS_REQUIRED.keys():
        raise InputTypeError(f"from_arrays has no field {name!r}")
    if absent := [name for name, needed in _IS_REQUIRED.items() if needed and name not in given]:
        raise InputTypeError(f"from_arrays needs {', '.join(absent)}")
    sets = CategorySets()
    category_set = _read_sets(category_sets, given.get("category_set"), sets)
    arrays = TreeArrays(sets=sets, **given | {"category_set": category_set})
    (n_columns,) = as_scalars("n_columns", arrays.n_columns, np.int64, 1)
    names = None
    if feature_names is not None:
        names = tuple(map(str, _listed(feature_names, "feature_names must be a list, but is")))
        if len(names) != n_columns:
            raise ModelError(f"there are {len(names)} feature_names for {n_columns} columns")
    schema = Schema(n_features=n_columns, names=names, precision=arrays.precision)
    return Conversion(arrays=arrays, schema=schema)


def _listed(given: Any, complaint: str) -> list[Any]:
    try:
        return list(given)
    except TypeError:
        raise ModelError(f"{complaint} {given!r:.100}") from None


def _read_sets(category_sets: Any, category_set: Any, sets: CategorySets) -> Any:
    """Fill `sets`, in which equal ones share an index, and return each node's index there."""
    rule = "category_sets must be a list of lists, but"
    indices = [
        sets.add(as_array("a category set", _listed(codes, f"{rule} holds"), np.int64))
        for codes in _listed(category_sets, f"{rule} is")
    ]
    if category_set is None:
        return None
    given = as_array("category_set", category_set, np.int64)
    if ((given < -1) | (given >= len(indices))).any():
        raise ModelError(f"category_set must be -1 or index the {len(indices)} sets")
    return np.array([*indices, -1], dtype=np.int32)[given]
