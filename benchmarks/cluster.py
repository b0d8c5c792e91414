"""Four smooths on 100 million rows of Parquet, with two Dask workers of 1 GB each.

Run as ``python -m benchmarks.cluster [rows]``. The full size writes 4 GB to a temporary folder.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from grshrink import GRShrink

from .timing import duration, hardware, show

FORMULA = "y ~ s(x0) + s(x1) + s(x2) + s(x3)"
PARTITION_ROWS = 1_000_000


def truth(frame):
    bump = 0.2 * frame.x2**11 * (10 * (1 - frame.x2)) ** 6
    return 2 * np.sin(np.pi * frame.x0) + np.exp(2 * frame.x1) + bump


def draw(seed, rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{j}": rng.random(rows) for j in range(4)})
    return frame.assign(y=truth(frame) + rng.normal(0, 2, rows))


def peak_megabytes():
    """The process's own high-water mark. Linux counts it in kB, and macOS in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def main(rows=100_000_000):
    with tempfile.TemporaryDirectory() as folder:
        for part, start in enumerate(range(0, rows, PARTITION_ROWS)):
            frame = draw(part + 1, min(PARTITION_ROWS, rows - start))
            frame.to_parquet(
                Path(folder, f"{part}.parquet"), compression=None, use_dictionary=False
            )
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
        )
        with cluster, Client(cluster) as client:
            started = time.perf_counter()
            model = GRShrink.from_formula(FORMULA, dd.read_parquet(folder))
            learnt = time.perf_counter()
            results = model.fit()
            fitted = time.perf_counter()
            peak = max(client.run(peak_megabytes).values())
    new = draw(0, 100_000)
    error = np.sqrt(np.mean((results.predict(new) - truth(new)) ** 2))
    print(f"`{FORMULA}` from Parquet, two workers of 1 GB. {hardware()}\n")
    show(
        ["rows", "first pass", "fit", "largest worker", "edf", "error (σ = 2)"],
        [
            [
                f"{results.nobs:,}",
                duration(learnt - started),
                duration(fitted - learnt),
                f"{peak:.0f} MB",
                f"{results.edf:.1f}",
                f"{error:.4f}",
            ]
        ],
    )


if __name__ == "__main__":
    main(*(int(float(rows)) for rows in sys.argv[1:]))
