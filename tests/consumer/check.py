"""Builds the C and C++ programs here against vecshap, and compares their numbers with Python's.

check.py SCRATCH PREFIX   uses the package installed under PREFIX
check.py SCRATCH          uses add_subdirectory
"""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import vecshap
from vecshap._data.cityhash import catboost_hashes

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "fixtures" / "format_1"
STRICT = "-Wall -Wextra -Wpedantic -Wconversion -Werror"


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def build(source, folder, *options):
    output_of("cmake", "-S", HERE / source, "-B", folder, *options)
    output_of("cmake", "--build", folder)
    return folder / "explain"


def encoded(schema, row):
    """Follows docs/embedding.md, "Rows for a model saved from Python"."""
    for column, name in enumerate(schema["names"]):
        cell, categories = row[name], schema["categories"].get(str(column))
        if cell is None or categories is None:
            yield math.nan if cell is None else cell
            continue
        if categories["lookup"] == "catboost_hash":
            cell = int(catboost_hashes([cell])[0])
        known = categories["values"]
        if cell in known:
            yield known.index(cell)
        else:
            yield {"missing": math.nan, "other": len(known)}[categories["unknown"]]


def check_numbers(in_c, in_cpp, scratch):
    path = scratch / "model.vecshap"
    known_rows = json.loads((FIXTURES / "expected.json").read_text())["rows"]
    for library in ["xgboost", "lightgbm", "catboost", "sklearn"]:
        vecshap.TreeEnsemble.load(FIXTURES / f"{library}.vecshap").save(path)
        explainer = vecshap.TreeExplainer(path)
        schema = json.loads(output_of(in_c, path))["schema"]
        unseen = [] if library == "xgboost" else [{**known_rows[0], "colour": "mauve"}]
        for row in known_rows + unseen:
            cells = np.array([[row[name] for name in schema["names"]]], dtype=object)
            expected = np.append(explainer.expected_value, explainer.shap_values(cells))
            for program in in_c, in_cpp:
                found = np.array(output_of(program, path, *encoded(schema, row)).split(), float)
                np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13)

    path.write_bytes(path.read_bytes()[:-1])
    for program in in_c, in_cpp:
        refusal = subprocess.run([program, path], capture_output=True, text=True)
        assert refusal.returncode == 1, "the error did not arrive with its type"
        assert "truncated" in refusal.stderr


def check_exports(library, headers):
    """The library exports each C function, and nothing that the headers do not mark public."""
    functions = set(re.findall(r"(vecshap_\w+)\(", (headers / "vecshap.h").read_text()))
    text = "".join(header.read_text() for header in headers.glob("*.hpp"))
    classes = "|".join(re.findall(r"(?:class|struct) VECSHAP_API (\w+)", text))
    free = "|".join(re.findall(r"^VECSHAP_API [^(]*?(\w+)\(", text, re.M))
    public = re.compile(
        rf"(typeinfo|typeinfo name|vtable) for vecshap::({classes})$"
        rf"|vecshap::(({classes})::~?\w+|{free})(\[abi:\w+\])?\("
    )
    listing = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
    symbols = {line.split(maxsplit=2)[2] for line in listing.splitlines()}
    assert functions <= symbols, functions - symbols
    assert "typeinfo for vecshap::InvalidModel" in symbols
    private = [symbol for symbol in symbols - functions if not public.match(symbol)]
    assert not private, private


def check_installed(scratch, prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_NO_SYSTEM_FROM_IMPORTED=ON"]
    in_c = build("c", scratch / "c", *options, f"-DCMAKE_C_FLAGS=-std=c99 {STRICT}")
    in_cpp = build("cpp", scratch / "cpp", *options, f"-DCMAKE_CXX_FLAGS={STRICT}")
    check_numbers(in_c, in_cpp, scratch)
    (version_file,) = prefix.glob("lib*/cmake/vecshap/*-version.cmake")
    assert f'PACKAGE_VERSION "{vecshap.__version__}"' in version_file.read_text()
    libraries = list(prefix.glob("lib*/libvecshap.*"))
    assert libraries
    for library in libraries:
        if library.suffix == ".so":
            check_exports(library, prefix / "include" / "vecshap")


def build_within_parent(folder, language):
    # SKBUILD is what a parent that pip builds would have.
    options = [f"-DLANGUAGE={language}", "-DSKBUILD=2", "-DVECSHAP_WERROR=ON"]
    program = build("parent", folder, *options, "-DCMAKE_BUILD_TYPE=Release")
    commands = json.loads((folder / "compile_commands.json").read_text())
    (own,) = [each["command"] for each in commands if Path(each["file"]).stem == "explain"]
    leaked = re.findall(r" -(?:W|m|fopenmp|fvisibility|fPI|ffp)\S*", own)
    assert not leaked, leaked
    output_of("cmake", "--install", folder, "--prefix", folder / "prefix")
    installed = [path.name for path in (folder / "prefix").rglob("*") if path.is_file()]
    assert installed == ["explain"], installed
    return program


def main(scratch, prefix=None):
    if prefix:
        check_installed(scratch, prefix)
    else:
        programs = [build_within_parent(scratch / language, language) for language in ("C", "CXX")]
        check_numbers(*programs, scratch)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
