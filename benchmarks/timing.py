"""Timing calls in Python and in R, and printing the tables."""

import os
import platform
import time

import numpy as np

from grshrink.r.session import call as r

#: A call is repeated until this many seconds have passed, and at least thrice unless it is slow.
BUDGET = 1.0

R_TIMER = """
run <- function() {{ {code} }}
times <- numeric()
while (sum(times) < budget || (length(times) < 3 && sum(times) < 5 * budget)) {{
    start <- Sys.time()
    run()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
min(times)
"""


def best(call) -> float:
    """The least of several wall-clock times, in seconds, after one call to warm up."""
    call()
    times = []
    while sum(times) < BUDGET or (len(times) < 3 and sum(times) < 5 * BUDGET):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def best_in_r(code: str, setup: str = "", **values) -> float:
    """The same for R code, timed inside R, after `setup` and after the data have crossed over."""
    return float(r(setup + R_TIMER.format(code=code), budget=BUDGET, **values)[0])


def duration(seconds: float) -> str:
    if np.isnan(seconds):
        return ""
    if seconds >= 999.5:
        return f"{seconds:,.0f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def show(header, rows) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def hardware() -> str:
    versions = r("c(as.character(getRversion()), as.character(packageVersion('mgcv')))")
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"numpy {np.__version__}, R {versions[0]}, mgcv {versions[1]}"
    )
