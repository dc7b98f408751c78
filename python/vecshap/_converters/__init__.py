"""Finds the converter for a live model or a model file. Converters load on first use."""

import importlib
from typing import Any, Literal

from vecshap._errors import InputError, ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion
from vecshap._model.model_file import as_text

Options = dict[str, Any]

# scikit-learn is last because the other libraries' wrappers derive from its classes.
_OPTIONS_OF = {
    "xgboost": ("missing",),
    "lightgbm": (),
    "catboost": ("combinations",),
    "sklearn": ("combinations",),
}

_NO_MODEL = "it is not a model file of XGBoost, LightGBM, CatBoost or vecshap"
_OTHER_FILES = {
    (b"\x80", b"\x1f\x8b", b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"): (
        "it looks like a pickle or a compressed file, and vecshap never unpickles: "
        "load it yourself and pass the model"
    ),
    (b"booster[", b"0:", b"["): (
        "it looks like an XGBoost tree dump: use TreeEnsemble.from_xgboost_dump"
    ),
    (b"binf",): "it is in XGBoost's old binary format: save it again as .ubj or .json",
}


def _run(library: str, entry: str, source: Any, options: Options) -> Conversion:
    if options["missing"] is not None and library != "xgboost":
        raise InputError(f"`missing` is for XGBoost models, but this one is from {library}")
    converter = importlib.import_module(
        f"{__name__}.{library}.{'dispatch' if library == 'sklearn' else 'booster'}"
    )
    given = {name: options[name] for name in _OPTIONS_OF[library]}
    conversion: Conversion = getattr(converter, entry)(source, **given)
    return conversion


def _options(missing: float | None, combinations: str | None) -> Options:
    if combinations not in (None, "share"):
        raise InputError(f'combinations is {combinations!r}, but must be None or "share"')
    return {"missing": missing, "combinations": combinations}


def library_of(model: Any) -> str | None:
    """Which of the libraries that have a converter the model's class derives from."""
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((library for library in _OPTIONS_OF if library in packages), None)


def convert(
    model: Any, *, missing: float | None = None, combinations: str | None = None
) -> Conversion:
    """Convert a live model."""
    if library := library_of(model):
        return _run(library, "convert", model, _options(missing, combinations))
    raise UnsupportedModelError(
        f"{type(model).__name__} is not a tree model of XGBoost, LightGBM, CatBoost or "
        "scikit-learn. Use vecshap.Explainer(model, data), which explains any model, or hand over "
        "its trees with TreeEnsemble.from_arrays."
    )


def file_format(start: bytes) -> Literal["ubjson", "cbm", "text", "json"]:
    """Tell a model file's format by how it begins, or refuse it."""
    if start.startswith(b"{L"):
        return "ubjson"
    if start.startswith(b"CBM1"):
        return "cbm"
    if as_text(start).startswith(("tree\n", "tree\r")):
        return "text"
    if as_text(start).startswith("{"):
        return "json"
    for starts, advice in _OTHER_FILES.items():
        if start.startswith(starts):
            raise ModelError(advice)
    raise ModelError(_NO_MODEL if start else "it is empty")


def convert_file(
    content: bytes, *, missing: float | None = None, combinations: str | None = None
) -> Conversion:
    """Convert the content of a model file."""
    import json

    options = _options(missing, combinations)
    match file_format(content):
        case "ubjson":
            return _run("xgboost", "convert_ubjson", content, options)
        case "cbm":
            return _run("catboost", "convert_cbm", content, options)
        case "text":
            return _run("lightgbm", "convert_text", content.decode("utf-8-sig"), options)
    document = json.loads(content)
    if "learner" in document:
        return _run("xgboost", "convert_document", document, options)
    if "features_info" in document:
        return _run("catboost", "convert_document", document, options)
    if "tree_info" in document:
        raise ModelError("it is LightGBM's dump_model(): pass the file from save_model()")
    raise ModelError(_NO_MODEL)
