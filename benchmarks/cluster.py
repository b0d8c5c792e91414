"""Four smooths on 100 million rows of Parquet, in two families, on two Dask workers of 1 GB.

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
from scipy import special

from grshrink import GRShrink

from .timing import duration, hardware, show

TERMS = "s(x0) + s(x1) + s(x2) + s(x3)"
PARTITION_ROWS = 1_000_000


def truth(frame):
    bump = 0.2 * frame.x2**11 * (10 * (1 - frame.x2)) ** 6
    return 2 * np.sin(np.pi * frame.x0) + np.exp(2 * frame.x1) + bump


def log_odds(mean):
    return (mean - 6) / 3


def draw(seed, rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{j}": rng.random(rows) for j in range(4)})
    mean = truth(frame)
    event = rng.random(rows) < special.expit(log_odds(mean))
    return frame.assign(gaussian=mean + rng.normal(0, 2, rows), binomial=event.astype(np.int8))


def peak_megabytes():
    """The process's own high-water mark. Linux counts it in kB, and macOS in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def row(folder, family):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster) as client:
        started = time.perf_counter()
        model = GRShrink.from_formula(f"{family} ~ {TERMS}", dd.read_parquet(folder), family=family)
        learnt = time.perf_counter()
        results = model.fit()
        times = learnt - started, time.perf_counter() - learnt
        peak = max(client.run(peak_megabytes).values())
    mean = truth(new := draw(0, 100_000))
    errors = results.predict(new, which="linear") - (
        mean if family == "gaussian" else log_odds(mean)
    )
    figures = f"{peak:.0f} MB", f"{results.edf:.1f}", f"{np.sqrt(np.mean(errors**2)):.4f}"
    return family, f"{results.nobs:,}", *map(duration, times), *figures


def main(rows=100_000_000):
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        for part, start in enumerate(range(0, rows, PARTITION_ROWS)):
            frame = draw(part + 1, min(PARTITION_ROWS, rows - start))
            frame.to_parquet(
                Path(folder, f"{part}.parquet"), compression=None, use_dictionary=False
            )
        header = ["family", "rows", "first pass", "fit", "largest worker", "edf", "error"]
        show(header, (row(folder, family) for family in ("gaussian", "binomial")))


if __name__ == "__main__":
    main(*(int(float(rows)) for rows in sys.argv[1:]))
