"""Times `vecshap explain`, Parquet to Parquet, beside the Python call on the same rows.

The command's time includes starting Python and reading the model. The exit status is 1 if it takes
over 1.5 times as long as the call, or if its numbers differ.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import timed
from workloads import load

import vecshap

WORKLOAD = "boosted-6"
MOST_RATIO = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    workload = load(WORKLOAD)
    rows = workload.rows(n_rows)
    explainer = vecshap.TreeExplainer(workload.model, progress=False)
    call_seconds, expected = timed(lambda: explainer.shap_values(rows))

    with tempfile.TemporaryDirectory() as folder:
        model, data, out = (Path(folder, name) for name in ("m.ubj", "in.parquet", "out.parquet"))
        workload.model.save_model(model)
        pq.write_table(pa.table({f"f{j}": column for j, column in enumerate(rows.T)}), data)
        command = [sys.executable, "-m", "vecshap", "explain", model, data, "-o", out]
        command_seconds, _ = timed(lambda: subprocess.run(command, check=True))
        written = np.column_stack(pq.read_table(out).drop_columns("base_value").columns)

    ratio = command_seconds / call_seconds
    error = np.abs(written - expected).max() / np.abs(expected).max()
    print(f"{WORKLOAD}, {n_rows:,} rows, {vecshap.build_info()['n_threads']} threads")
    print(f"Python call  {call_seconds:.2f} s")
    print(f"command      {command_seconds:.2f} s, {ratio:.2f} times the call (limit {MOST_RATIO})")
    print(f"difference   {error:.1e} of the largest value")
    return 0 if ratio <= MOST_RATIO and error <= 1e-12 else 1


if __name__ == "__main__":
    sys.exit(main())
