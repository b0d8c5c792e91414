"""The time from a data frame to a fit with four smooths, for each family, beside the peers'.

Run it on an idle machine: ``python -m benchmarks.families_speed``. The peers have 30 basis
functions to a smooth, and grshrink chooses its own.
"""

import numpy as np
import pandas as pd

from benchmarks.families import RESPONSES, bump
from benchmarks.timing import best, best_in_r, duration, hardware, show
from grshrink import GRShrink

NAMES = "x0", "x1", "x2", "x3"
FORMULA = "y ~ " + " + ".join(f"s({name})" for name in NAMES)
BAM = "bam(y ~ {}, {{}}, d, discrete = TRUE, nthreads = 1 + (nrow(d) >= 1e5))".format(
    " + ".join(f"s({name}, k = 30, bs = 'cr')" for name in NAMES)
)
SIZES = 500, 10_000, 100_000, 1_000_000
#: gamrs takes many seconds beyond this many rows, where bam is the faster peer.
MOST_FOR_GAMRS = 100_000


def frame(response, n):
    rng = np.random.default_rng(n)
    x = rng.uniform(size=(4, n))
    curve = np.sin(2 * np.pi * x[0]) + (x[1] - 0.5) + 1.5 * bump(x[2], 0.5, 0.08) - 0.3
    y = response.draw(rng, response.mean(0.7 * curve))
    return pd.DataFrame(dict(zip(NAMES, x, strict=True))).assign(y=y.astype(float))


def ours(response, data):
    return best(lambda: GRShrink.from_formula(FORMULA, data, family=response.family).fit())


def bam(response, data):
    setup = "suppressMessages(library(mgcv))\n"
    return best_in_r(f"suppressWarnings({BAM.format(response.in_r)})", setup, d=data)


def gamrs(response, data):
    from gamrs import Gam

    options = {"family": response.family, "k_default": 30, "method": "fREML"}
    return best(lambda: Gam(**options).fit(data[list(NAMES)], data.y))


def against_both():
    for name in "binary", "Poisson":
        for n in SIZES:
            data = frame(response := RESPONSES[name], n)
            own = ours(response, data)
            peers = bam(response, data), gamrs(response, data) if n <= MOST_FOR_GAMRS else np.nan
            yield [name, f"{n:,}", *map(duration, (own, *peers)), f"{np.nanmin(peers) / own:.1f}×"]


def against_bam():
    for name in "negative binomial", "gamma", "Tweedie", "beta", "Student's t":
        for n in 500, 100_000:
            data = frame(response := RESPONSES[name], n)
            own, peer = ours(response, data), bam(response, data)
            yield [name, f"{n:,}", duration(own), duration(peer), f"{peer / own:.1f}×"]


if __name__ == "__main__":
    print(hardware())
    show(["response", "rows", "grshrink", "bam", "gamrs", "speed-up"], against_both())
    show(["response", "rows", "grshrink", "bam", "speed-up"], against_bam())
