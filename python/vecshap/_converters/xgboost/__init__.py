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
    convert=convert,
    options=("missing", "rounds"),
    files={
        b"{L": convert_ubjson,
        (b"booster[", b"0:", b"["): (
            "it looks like an XGBoost tree dump: pass the file from save_model(), or read it in "
            "Python with TreeEnsemble.from_xgboost_dump"
        ),
        b"binf": "it is in XGBoost's old binary format: save it again as .ubj or .json",
    },
    documents={"learner": convert_document},
    calling=Calling(
        margin_arguments={"output_margin": True},
        method=_method,
        trained_columns=_trained_columns,
    ),
)
