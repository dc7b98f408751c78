"""Finds the converter for a live model or a model file. Each is imported on first use."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

from vecshap._converters.dropped_columns import without_dropped_columns
from vecshap._converters.library import Library, Reader
from vecshap._errors import InputError, ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion, with_code_counts
from vecshap._support.advice import SAVE_IN_PYTHON, advice, option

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


def _package_of(model: Any) -> str | None:
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((package for package in PACKAGES if package in packages), None)


def library_of(model: Any) -> Library | None:
    """The library that the model's class, or one of its bases, is from."""
    if (package := _package_of(model)) is None:
        return None
    library, name = _library(package), type(model).__name__
    if advice := library.not_models.get(name):
        raise UnsupportedModelError(f"{library.name}'s {name} is not a model: pass {advice}")
    return library


def _require_release(library: Library, installed: str) -> None:
    if tuple(map(int, re.findall(r"[0-9]+", installed))) < library.oldest:
        raise UnsupportedModelError(
            f"{library.name} {installed} is installed, and vecshap reads the trees of "
            f"{'.'.join(map(str, library.oldest))} and later: upgrade it, or use "
            "vecshap.Explainer(model, data), which explains any model."
        )


def convert(model: Any, **options: Any) -> Conversion:
    """Convert a live model. `options` are those of `TreeEnsemble.from_model`."""
    library = _require_library(model)
    conversion = _Request(options).read(library, library.convert, model)
    return replace(conversion, schema=without_dropped_columns(conversion.schema, model))


def _require_library(model: Any) -> Library:
    if library := library_of(model):
        _require_release(library, import_module(str(_package_of(model))).__version__)
        return library
    *others, last = (library.name for library in _libraries())
    raise UnsupportedModelError(
        f"{type(model).__name__} is not a tree model of {', '.join(others)} or {last}. Use "
        "vecshap.Explainer(model, data), which explains any model, or hand over its trees with "
        "TreeEnsemble.from_arrays."
    )


def convert_file(content: bytes, **options: Any) -> Conversion:
    if found := find_file_reader(content):
        return _Request(options).read(*found, content)
    import json

    document = json.loads(content)
    for library in _libraries():
        for key, reader in library.documents.items():
            if key in document:
                return _Request(options).read(library, _unless_refused(reader), document)
    raise _not_a_model_file()


def find_file_reader(start: bytes) -> tuple[Library, Reader] | None:
    """The reader of a file that starts so, or None for JSON, which must be parsed to tell."""
    text = start[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    for library in _libraries():
        for pattern, reader in library.files.items():
            if any(re.match(pattern, each, re.DOTALL) for each in (start, text)):
                return library, _unless_refused(reader)
    if text.startswith(b"{"):
        return None
    if start.startswith(_PICKLE_STARTS):
        raise ModelError(
            "it looks like a pickle or a compressed file, and vecshap never unpickles: "
            + advice("load it yourself and pass the model", command=SAVE_IN_PYTHON)
        )
    raise _not_a_model_file() if start else ModelError("it is empty")


def _unless_refused(reader: Reader | str) -> Reader:
    if isinstance(reader, str):
        raise ModelError(reader)
    return reader


def _not_a_model_file() -> ModelError:
    names = ", ".join(library.name for library in _libraries() if library.files)
    return ModelError(f"it is not a model file of {names} or vecshap")


class _Request:
    """One call's options. Each goes to the models that take it, also inside a Pipeline or a
    committee, and one that none of them takes is refused."""

    def __init__(self, options: dict[str, Any]) -> None:
        if (combinations := options.get("combinations")) not in (None, "share"):
            raise InputError(f'combinations is {combinations!r}, but must be None or "share"')
        self._options: dict[str, Any] = options | {"convert_member": self._convert_member}
        # Any model satisfies combinations="share" and rounds="all".
        self._untaken = {"missing"} if options.get("missing") is not None else set()
        self._untaken |= {"rounds"} if options.get("rounds") == "best" else set()

    def read(self, library: Library, reader: Reader, source: Any) -> Conversion:
        conversion = self._read(library, reader, source)
        for name in sorted(self._untaken):
            takers = " and ".join(each.name for each in _libraries() if name in each.options)
            raise InputError(
                f"{option(name, self._options[name])} is for {takers} models, but this one is "
                f"from {library.name}"
            )
        return conversion

    def _read(self, library: Library, reader: Reader, source: Any) -> Conversion:
        taken = {name: self._options.get(name) for name in library.options}
        self._untaken -= taken.keys()
        conversion = reader(source, **taken)
        schema = conversion.schema.as_told(
            self._options.get("codes"), self._options.get("new_labels")
        )
        conversion = replace(conversion, schema=schema)
        if taken.get("missing") is None and taken.get("rounds") is None:
            return conversion
        return replace(conversion, is_as_fitted=False)

    def _convert_member(self, model: Any) -> Conversion:
        library = _require_library(model)
        member = self._read(library, library.convert, model)
        return replace(member, schema=with_code_counts(member.schema, member.arrays.validated))
