"""What a new process costs: importing, a short script, the first compilation, and memory."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.timing import duration, show

DATA = """
import numpy as np, pandas as pd
rng = np.random.default_rng(0)
frame = pd.DataFrame({{name: rng.uniform(size={n}) for name in "abcd"}})
frame["y"] = np.sin(6 * frame.a) + frame.b**2 + rng.normal(size={n})
"""
OURS = """
from grshrink import GRShrink
print(GRShrink.from_formula({formula!r}, frame).fit({prior!r}).summary())
"""
STATSMODELS = """
import statsmodels.formula.api as smf
print(smf.ols("y ~ a + b", frame).fit().summary())
"""
MEMORY = """
import tracemalloc
from grshrink import GRShrink
formula = "y ~ s(a) + s(b) + s(c) + s(d)"
GRShrink.from_formula(formula, frame[:5000]).fit()
tracemalloc.start()
str(GRShrink.from_formula(formula, frame).fit().summary())
print((tracemalloc.get_traced_memory()[1] - frame.memory_usage(index=False).sum()) / 1e6)
"""


def run(script: str, **environment: str) -> tuple[float, str]:
    start = time.perf_counter()
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    return time.perf_counter() - start, output


def side_by_side(name: str, *scripts: str) -> list[str]:
    ours, theirs = map(min, zip(*([run(s)[0] for s in scripts] for _ in range(6)), strict=True))
    return [name, duration(ours), duration(theirs), f"{ours / theirs:.2f}"]


def compilation(n: int, formula: str, prior: str) -> list[str]:
    script = DATA.format(n=n) + OURS.format(formula=formula, prior=prior)
    with tempfile.TemporaryDirectory() as cache:
        first, later = (run(script, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    return [f"`{formula}`, {prior}, {n:,} rows", duration(first), duration(later)]


if __name__ == "__main__":
    small = DATA.format(n=200)
    script = small + OURS.format(formula="y ~ s(a) + b", prior="adaptive")
    show(
        ["new process", "grshrink", "statsmodels", "ratio"],
        [
            side_by_side("import", "import grshrink", "import statsmodels.api"),
            side_by_side("import, fit 200 rows, print the summary", script, small + STATSMODELS),
        ],
    )
    cases = (
        (200, "y ~ s(a) + b", "adaptive"),
        (50_000, "y ~ s(a) + b", "adaptive"),
        (200, "y ~ .", "bma"),
        (200, "y ~ .", "dp"),
    )
    show(["script", "first run after installing", "later runs"], (compilation(*c) for c in cases))
    beyond = float(run(DATA.format(n=10_000_000) + MEMORY)[1])
    print(f"\nTen million rows, four smooths: {beyond:.0f} MB beyond the frame and the snapshot.")
