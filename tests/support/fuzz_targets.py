"""One target for each parser. It makes sound models, and returns a function that loads one after
damaging it."""

import json
import re
import zlib

import numpy as np

from support.fuzz_mutations import as_ubjson, damaged_bytes, damaged_document, damaged_lines
from support.models.command import customers
from support.paths import FIXTURES
from vecshap import TreeEnsemble
from vecshap._core import read_ubjson


def _as_json(document):
    return json.dumps(document).encode()


def _as_bytes(text):
    return text.encode(errors="surrogatepass")


def _file_loader(path, seeds, damage, **options):
    def load(random):
        path.write_bytes(damage(random, random.choice(seeds)))
        return TreeEnsemble.from_model(path, **options)

    return load


def _xgboost_documents():
    def read(path):
        if path.suffix == ".json":
            return json.loads(path.read_bytes())
        return json.loads(json.dumps(read_ubjson(path.read_bytes()), default=np.ndarray.tolist))

    return [read(path) for path in sorted(FIXTURES.glob("xgboost/*/*")) if path.stem != "expected"]


def xgboost_json(path):
    def damage(random, document):
        return _as_json(damaged_document(random, document))

    return _file_loader(path, _xgboost_documents(), damage)


def xgboost_ubjson(path):
    def damage(random, document):
        if random.random() < 0.4:
            return damaged_bytes(random, as_ubjson(document))
        return as_ubjson(damaged_document(random, document))

    return _file_loader(path, _xgboost_documents(), damage)


def xgboost_dump(path):
    import xgboost

    rows, target = customers()
    rows = xgboost.DMatrix(rows.drop(columns="member"), target > 5, enable_categorical=True)
    settings = {"max_depth": 2, "nthread": 1, "objective": "binary:logistic"}
    booster = xgboost.train(settings, rows, 2)
    texts = booster.get_dump(with_stats=True)
    documents = list(map(json.loads, booster.get_dump(with_stats=True, dump_format="json")))
    sound = {"objective": "binary:logistic", "base_score": "[5E-1]", "n_outputs": 1}
    sound |= {"features": rows.feature_names, "num_parallel_tree": 1, "tree_weights": [1.0, 0.5]}

    def load(random):
        arguments, lot = dict(sound), random.random()
        if lot < 0.3:
            name = random.choice(list(sound))
            arguments[name] = damaged_document(random, sound[name], ARGUMENTS)
            dump = random.choice([texts, texts, []])
            arguments["tree_weights"] = arguments["tree_weights"] if dump else None
        elif lot < 0.5:
            dump = [damaged_lines(random, texts[0]), texts[1]]
        elif lot < 0.7:
            dump = [json.dumps(damaged_document(random, documents[0])), json.dumps(documents[1])]
        else:
            dump, text = path, "".join(f"booster[{i}]:\n{each}" for i, each in enumerate(texts))
            as_text = _as_bytes(damaged_lines(random, text))
            path.write_bytes(
                as_text if lot < 0.85 else _as_json(damaged_document(random, documents))
            )
        return TreeEnsemble.from_xgboost_dump(dump, **arguments)

    return load


def lightgbm_text(path):
    import lightgbm

    rows, target = customers()
    common = {
        "n_estimators": 2,
        "num_leaves": 5,
        "min_data_per_group": 5,
        "verbose": -1,
        "n_jobs": 1,
    }
    forest = {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1, "zero_as_missing": True}
    models = [
        lightgbm.LGBMRegressor(**common).fit(rows, target),
        lightgbm.LGBMClassifier(**common).fit(rows, np.digitize(target, [4, 6])),
        lightgbm.LGBMClassifier(**common, **forest).fit(rows[["ratio", "plan"]], target > 5),
    ]
    # The unread parameters would draw most of the damage, and the sizes would catch the rest.
    unwanted = re.compile(r"^(\[(?!categorical_feature).*\]|tree_sizes=.*)\n", re.MULTILINE)
    seeds = [unwanted.sub("", model.booster_.model_to_string()) for model in models]

    def damage(random, text):
        body, key, labels = text.partition("pandas_categorical:")
        if random.random() < 0.15:
            return _as_bytes(body + key) + _as_json(damaged_document(random, json.loads(labels)))
        return _as_bytes(damaged_lines(random, text))

    return _file_loader(path, seeds, damage)


def _catboost_files(path, file_format):
    from support.models.catboost import fit, fit_classifier, fit_combinations

    small = {"iterations": 3, "depth": 3}
    for model in (
        fit(
            **small,
            simple_ctr=["Buckets", "BinarizedTargetMeanValue"],
            combinations_ctr=["Counter"],
        ),
        fit(**small, grow_policy="Lossguide"),
        fit_classifier(**small, grow_policy="Depthwise"),
        fit_classifier(**small),
        fit_combinations(iterations=4, learning_rate=1),
    ):
        metadata = model.get_metadata()
        loss = json.loads(metadata["params"])["loss_function"]
        # The rest holds the time of training, and would draw most of the damage.
        for key in set(metadata) - {"class_params"}:
            del metadata[key]
        metadata["params"] = json.dumps({"loss_function": loss})
        model.save_model(path, format=file_format)
        yield path.read_bytes()


def catboost_cbm(path):
    seeds = list(_catboost_files(path, "cbm"))
    return _file_loader(path, seeds, damaged_bytes, combinations="share")


def catboost_json(path):
    def damage(random, document):
        return _as_json(damaged_document(random, document))

    seeds = list(map(json.loads, _catboost_files(path, "json")))
    return _file_loader(path, seeds, damage, combinations="share")


def with_metadata(content, metadata):
    """A saved model with other metadata, and the size and checksum to match."""
    start = content.index(b'{"schema"') - 8
    body = content[24:start] + len(metadata).to_bytes(8, "little") + metadata
    body += bytes(-len(body) % 8)
    body = content[:16] + (len(body) + 32).to_bytes(8, "little") + body
    return body + zlib.crc32(body).to_bytes(8, "little")


def metadata_of(content):
    return json.JSONDecoder().raw_decode(content.decode("latin-1"), content.index(b'{"schema"'))[0]


def saved_metadata(path):
    seeds = [each.read_bytes() for each in sorted(FIXTURES.glob("format_1/*.vecshap"))]
    for source in sorted(FIXTURES.glob("xgboost/*/dart_categories.json")):
        TreeEnsemble.from_model(source).save(path)
        seeds.append(path.read_bytes())

    def damage(random, content):
        return with_metadata(content, _as_json(damaged_document(random, metadata_of(content))))

    return _file_loader(path, seeds, damage)


ARGUMENTS = [
    *(np.zeros(shape) for shape in (0, (), 2, 7, (7, 0), (7, 1), (1, 7), (7, 2, 2))),
    *(np.ones(7, dtype) for dtype in ("u8", ">i4", "f2", "c8", "M8[s]", "m8[s]", "O", "V4", "U1")),
    np.ma.masked_all(7),
    b"bytes",
    1j,
    {1, 2},
    range(7),
    object,
    [[0], [1, 2]],
]

TWO_TREES = {
    "n_columns": 3,
    "base_value": [1.0, 2.0],
    "tree_offsets": [0, 1, 8],
    "tree_output": [0, 1],
    "tree_round": [0, 1],
    "left": [-1, 1, 3, 5, -1, -1, -1, -1],
    "right": [-1, 2, 4, 6, -1, -1, -1, -1],
    "column": [0, 0, 1, 2, 0, 0, 0, 0],
    "threshold": [0.0, 0.5, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0],
    "cover": [1.0, 10.0, 3.0, 7.0, 1.0, 2.0, 3.0, 4.0],
    "value": [0.5, 0.0, 0.0, 0.0, 1.0, -2.0, 3.0, 4.0],
    "missing_left": [0, 1, 0, 1, 0, 0, 0, 0],
    "range_is_missing": [0, 1, 0, 0, 0, 0, 0, 0],
    "missing_range": [-0.1, 0.1],
    "category_set": [-1, -1, 1, -1, -1, -1, -1, -1],
    "category_sets": [[0], [1, 40]],
    "category_rounding": "down",
    "averaged": True,
    "precision": "float32",
    "comparison": "<",
    "link": "softmax",
    "link_scale": 1.0,
    "feature_names": ["a", "b", "c"],
}


def flat_arrays(path):
    wide = {"value": [[each, -each] for each in TWO_TREES["value"]], "tree_output": [0, 0]}
    seeds = [TWO_TREES, TWO_TREES | wide | {"link": "logistic", "precision": "float64"}]

    def load(random):
        fields = dict(random.choice(seeds))
        for name in random.choices([*fields, "sets"], k=random.choice([1, 1, 2])):
            fields[name] = damaged_document(random, fields.get(name), ARGUMENTS)
        if random.random() < 0.1:
            del fields[random.choice(list(fields))]
        path.write_text(ascii(fields))
        return TreeEnsemble.from_arrays(**fields)

    return load


TARGETS = {
    target.__name__: target
    for target in (
        xgboost_json,
        xgboost_ubjson,
        xgboost_dump,
        lightgbm_text,
        catboost_cbm,
        catboost_json,
        saved_metadata,
        flat_arrays,
    )
}
