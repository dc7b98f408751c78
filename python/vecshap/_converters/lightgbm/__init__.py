"""LightGBM: live models and text files."""

from typing import Any

from vecshap._converters.library import Calling, Library
from vecshap._converters.lightgbm.booster import convert, convert_file
from vecshap._data.schema import Schema


def _trained_columns(model: Any) -> Schema | None:
    """LightGBM itself reads a reordered frame by position, with no warning."""
    is_booster = hasattr(model, "feature_name")
    names = model.feature_name() if is_booster else getattr(model, "feature_names_in_", None)
    return Schema.of_names(names, spaces_as_underscores=True)


LIBRARY = Library(
    name="LightGBM",
    oldest=(3, 0),
    convert=convert,
    options=("rounds",),
    not_models={"CVBooster": "one of its `boosters`, or a function that averages them"},
    files={rb"tree[\r\n]": convert_file},
    documents={"tree_info": "it is LightGBM's dump_model(): pass the file from save_model()"},
    calling=Calling(
        margin_arguments={"raw_score": True},
        trained_columns=_trained_columns,
    ),
)
