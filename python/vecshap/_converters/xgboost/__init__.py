"""XGBoost: live models, model files and tree dumps."""

import sys
from functools import partial
from typing import Any

from vecshap._converters.library import Calling, Library, trained_columns
from vecshap._converters.xgboost.booster import convert, convert_document, convert_ubjson
from vecshap._data.schema import Schema


def _is_booster(model: Any) -> bool:
    return isinstance(model, sys.modules["xgboost"].Booster)


def _predict_on_dmatrix(booster: Any, rows: Any, **options: Any) -> Any:
    return booster.predict(sys.modules["xgboost"].DMatrix(rows, enable_categorical=True), **options)


def _method(model: Any, name: str) -> Any:
    return partial(_predict_on_dmatrix, model) if _is_booster(model) else getattr(model, name, None)


def _trained_columns(model: Any) -> Schema | None:
    return Schema.of_names(model.feature_names) if _is_booster(model) else trained_columns(model)


LIBRARY = Library(
    name="XGBoost",
    oldest=(1, 6),
    convert=convert,
    options=("missing", "rounds"),
    files={
        # Its oldest files have no signature: 136 bytes of sizes precede the objective's name.
        rb"binf|.{137}\0{7}[a-z]+:[a-z]+": (
            "it is in XGBoost's old binary format: load it with a release from 1.7 to 3.0, and "
            "save it as .ubj or .json"
        ),
        rb"\{L": convert_ubjson,
        rb"booster\[|0:|\[": (
            "it looks like an XGBoost tree dump: pass the file from save_model(), or read it in "
            "Python with TreeEnsemble.from_xgboost_dump"
        ),
    },
    documents={"learner": convert_document},
    calling=Calling(
        margin_arguments={"output_margin": True},
        method=_method,
        trained_columns=_trained_columns,
    ),
)
