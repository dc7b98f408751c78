"""Finds the converter for a live model or a model file. Each is imported on first use."""

import codecs
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from typing import Any

from vecshap._converters.library import Library, Reader
from vecshap._errors import InputError, ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion

# Each library's import name, which is also that of its package here. scikit-learn is last because
# the other libraries' wrappers derive from its classes.
PACKAGES = ("xgboost", "lightgbm", "catboost", "sklearn")

_PICKLE_STARTS = (b"\x80", b"\x1f\x8b", b"x\x01", b"x\x5e", b"x\x9c", b"x\xda")


@cache
def _library(package: str) -> Library:
    library: Library = import_module(f"{__name__}.{package}").LIBRARY
    return library


def _libraries() -> Iterator[Library]:
    return map(_library, PACKAGES)


def library_of(model: Any) -> Library | None:
    """The library that the model's class, or one of its bases, is from."""
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((_library(package) for package in PACKAGES if package in packages), None)


def convert(model: Any, **options: Any) -> Conversion:
    """Convert a live model. `options` are those of `TreeEnsemble.from_model`."""
    if library := library_of(model):
        return _read(library, library.convert, model, options)
    *others, last = (library.name for library in _libraries())
    raise UnsupportedModelError(
        f"{type(model).__name__} is not a tree model of {', '.join(others)} or {last}. Use "
        "vecshap.Explainer(model, data), which explains any model, or hand over its trees with "
        "TreeEnsemble.from_arrays."
    )


def convert_file(content: bytes, **options: Any) -> Conversion:
    if found := find_file_reader(content):
        return _read(*found, content, options)
    import json

    document = json.loads(content)
    for library in _libraries():
        for key, reader in library.documents.items():
            if key in document:
                return _read(library, _unless_refused(reader), document, options)
    raise _not_a_model_file()


def find_file_reader(start: bytes) -> tuple[Library, Reader] | None:
    """The reader of a file that starts so, or None for JSON, which must be parsed to tell."""
    signature = start[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    for library in _libraries():
        for prefix, reader in library.files.items():
            if signature.startswith(prefix):
                return library, _unless_refused(reader)
    if signature.startswith(b"{"):
        return None
    if start.startswith(_PICKLE_STARTS):
        raise ModelError(
            "it looks like a pickle or a compressed file, and vecshap never unpickles: "
            "load it yourself and pass the model"
        )
    raise _not_a_model_file() if start else ModelError("it is empty")


def _unless_refused(reader: Reader | str) -> Reader:
    if isinstance(reader, str):
        raise ModelError(reader)
    return reader


def _not_a_model_file() -> ModelError:
    names = ", ".join(library.name for library in _libraries() if library.files)
    return ModelError(f"it is not a model file of {names} or vecshap")


def _read(library: Library, reader: Reader, source: Any, options: dict[str, Any]) -> Conversion:
    if (combinations := options.get("combinations")) not in (None, "share"):
        raise InputError(f'combinations is {combinations!r}, but must be None or "share"')
    if options.get("missing") is not None and "missing" not in library.options:
        takers = " and ".join(each.name for each in _libraries() if "missing" in each.options)
        raise InputError(f"`missing` is for {takers} models, but this one is from {library.name}")
    options = options | {"convert_member": partial(convert, **options)}
    return reader(source, **{name: options.get(name) for name in library.options})
