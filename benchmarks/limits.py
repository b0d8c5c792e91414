"""A default fit and its summary just below each stated limit, each in a process of its own.

Name cases on the command line to run only those.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.cluster import peak_megabytes
from benchmarks.timing import duration, show
from grshrink import GRShrink

rng = np.random.default_rng(0)


def grouped(formula, rows, **levels):
    """A sine in x, an effect of each factor, and noise."""
    frame = pd.DataFrame({"x": rng.uniform(size=rows), "t": np.arange(rows) // 20})
    frame["y"] = np.sin(6 * frame.x) + rng.normal(size=rows)
    for name, count in levels.items():
        frame[name] = rng.permutation(rows) % count
        frame["y"] += rng.normal(size=count)[frame[name]]
    return GRShrink.from_formula(formula, frame)


def plain(rows, columns, scale=1.0):
    X = rng.normal(size=(rows, columns))
    return GRShrink(scale * (X[:, :10].sum(axis=1) + rng.normal(size=rows)), scale * X)


EIGHT = dict.fromkeys("abcdefgh", 2)
CASES = {
    "factor": ("A factor of 10,000 levels", lambda: grouped("y ~ s(x) + C(g)", 19_000, g=10_000)),
    "product": (
        "A product of 5,476 columns",
        lambda: grouped("y ~ C(g):C(h)", 5400, g=74, h=74),
    ),
    "contrasts": (
        "2,000 levels under `Sum`",
        lambda: grouped("y ~ s(x) + C(g, Sum)", 40_000, g=2000),
    ),
    "spline": ("A spline of 5,000 columns", lambda: grouped("y ~ s(x, k=5000)", 20_000)),
    "factors": (
        "Eight factors in a product",
        lambda: grouped("y ~ " + ":".join(f"C({each})" for each in EIGHT), 5000, **EIGHT),
    ),
    "wide": ("50,000 columns on 599 rows", lambda: plain(599, 50_000)),
    "square": ("5,470 columns on as many rows", lambda: plain(5470, 5470)),
    "computed": (
        "A computed matrix of 250 million",
        lambda: grouped("y ~ bs(x, df=25)", 9_990_000),
    ),
    "large": ("Values near 1e100", lambda: plain(100_000, 10, 1e98)),
    "effects": ("3 million random effects", lambda: grouped("y ~ (x|g)", 4_500_000, g=1_500_000)),
    "each": ("40 effects a level", lambda: grouped("y ~ (C(h)||g)", 24_000, g=200, h=40)),
    "correlated": ("20 that are correlated", lambda: grouped("y ~ (C(h)|g)", 12_000, g=200, h=20)),
    "crossed": (
        "6,000 crossed effects",
        lambda: grouped("y ~ s(x) + (1|g) + (1|h)", 100_000, g=10_000, h=6000),
    ),
    "linked": (
        "1,000 effects beside a series",
        lambda: grouped("y ~ s(t) + (1|g)", 20_000, g=1000),
    ),
}


def row(case):
    name, model = CASES[case]
    start = time.perf_counter()
    str(model().fit(ar1=0.5 if case == "linked" else "auto").summary())
    return name, duration(time.perf_counter() - start), f"{peak_megabytes() / 1000:.1f} GB"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        show(["model", "time", "peak memory"], pool.map(row, sys.argv[1:] or CASES))
