"""CatBoost: live models, and .cbm and JSON files."""

from vecshap._converters.catboost.booster import convert, convert_cbm, convert_document
from vecshap._converters.library import Calling, Library
from vecshap._data.schema import Schema

LIBRARY = Library(
    name="CatBoost",
    oldest=(1, 2),
    convert=convert,
    options=("combinations",),
    files={b"CBM1": convert_cbm},
    documents={"features_info": convert_document},
    calling=Calling(
        margin_arguments={"prediction_type": "RawFormulaVal"},
        trained_columns=lambda model: Schema.of_names(model.feature_names_),
    ),
)
