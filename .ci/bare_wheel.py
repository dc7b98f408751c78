"""Run where the repaired wheel is installed without extras."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import vecshap

installed = {each.name for each in metadata.distributions()} - {"pip", "setuptools"}
assert installed == {"vecshap", "numpy", "narwhals", "tqdm"}, installed
assert metadata.version("vecshap") == vecshap.__version__

files = metadata.files("vecshap")
assert {"LICENSE", "LICENSE-libgomp.txt", "py.typed", "_core.pyi"} <= {each.name for each in files}
assert not [each for each in files if each.suffix in (".a", ".h", ".hpp", ".cmake")]

mapped = Path("/proc/self/maps").read_text().split()
runtimes = {Path(word) for word in mapped if "libgomp" in word}
assert [each.parent.name for each in runtimes] == ["vecshap.libs"], runtimes

stump = vecshap.TreeEnsemble.from_arrays(
    n_columns=2,
    base_value=[0],
    tree_offsets=[0, 3],
    left=[1, -1, -1],
    right=[2, -1, -1],
    column=[1, 0, 0],
    threshold=[0.5, 0, 0],
    cover=[4, 3, 1],
    value=[0, 0, 8],
)
values = vecshap.TreeExplainer(stump)([[9, 0], [9, 1]]).values
assert abs(values - [[0, -2], [0, 6]]).max() < 1e-12, values

for extra, arguments in {
    "plot": ["-c", "import vecshap.plots"],
    "spark": ["-c", "import vecshap.spark"],
    "dask": ["-c", "import vecshap.dask"],
    "cli": ["-m", "vecshap", "explain", "model.json", "rows.csv", "-o", "values.csv"],
}.items():
    errors = subprocess.run([sys.executable, *arguments], capture_output=True, text=True).stderr
    assert f'pip install ".[{extra}]"' in errors, errors
