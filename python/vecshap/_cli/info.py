"""`vecshap info`."""

import platform
from argparse import Namespace
from importlib.metadata import distributions
from typing import Any

from vecshap import __version__, build_info
from vecshap._ensemble import TreeEnsemble
from vecshap._explainers.tree.model_output import ModelOutput
from vecshap._support.wording import abridged


def run(options: Namespace) -> None:
    facts = {"vecshap": __version__, "python": platform.python_version(), **build_info()}
    for name in ("numpy", "pyarrow", "chardet", "python-calamine", "matplotlib"):
        facts[name] = next((each.version for each in distributions(name=name)), "not installed")
    if options.model is not None:
        ensemble = TreeEnsemble.from_model(
            options.model, rounds=options.rounds, combinations=options.combinations
        )
        facts |= {"model": options.model, **_summary(ensemble)}
    width = max(map(len, facts))
    for name, value in facts.items():
        shown = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
        print(f"{name:<{width}}  {shown}")


def _summary(ensemble: TreeEnsemble) -> dict[str, Any]:
    schema, labels = ensemble._schema, ensemble._labels
    names = schema.names or range(schema.n_features)
    categorical = [names[j] for j in sorted({*schema.categories, *schema.uses_frame_codes})]
    outputs = _counted(ensemble.n_outputs, labels.output_names)
    if classes := ModelOutput.of(ensemble, "raw").classes:
        outputs += f", for class {classes[1]!r} against {classes[0]!r}"
    return {
        "trees": ensemble.n_trees,
        "leaves": ensemble._trees.n_leaves,
        "features": _counted(schema.n_features, schema.names),
        "categorical": _counted(len(categorical), categorical),
        "outputs": outputs,
        "link": ensemble._trees.link.name,
        "units": labels.units,
    }


def _counted(count: int, names: Any) -> str:
    return f"{count}: {abridged(names, most=100)}" if names else str(count)
