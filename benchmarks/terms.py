"""The error of each further term, and of ``mix``, beside its counterpart in mgcv."""

import sys

import numpy as np
import pandas as pd

from benchmarks.suites import generator, kink, peak, two_humps
from benchmarks.timing import r, show
from grshrink import GRShrink

REPLICATES = 20
GAM = """
data$g <- factor(data$g)
fit <- mgcv::gam(as.formula(formula), data = data, method = "REML", knots = knots)
as.vector(fitted(fit))
"""

#: Our term, then mgcv's at its default size and at a generous one.
BY_FACTOR = "s(x, by=g)", "g + s(x, by = g)", "g + s(x, by = g, k = 25)"
BY_NUMBER = "s(x, by=z)", "s(x, by = z)", "s(x, by = z, k = 30)"
PERIODIC = "s(x, period=1)", "s(x, bs = 'cc')", "s(x, bs = 'cc', k = 30)"
TENSOR = "s(x, z)", "te(x, z)", "te(x, z, k = 9)"
ISOTROPIC = "thin_plate(x, z)", "s(x, z)", "s(x, z, k = 80)"
RANDOM = "s(x) + random(g)", "s(x) + s(g, bs = 're')", "s(x, k = 20) + s(g, bs = 're')"


def two_hills(x, z, _):
    first = 1.2 * np.exp(-((x - 0.2) ** 2) / 0.09 - (z - 0.3) ** 2 / 0.16)
    return first + 0.8 * np.exp(-((x - 0.7) ** 2) / 0.09 - (z - 0.8) ** 2 / 0.16)


def three_shapes(x, _, g):
    return np.choose(g, [2 * np.sin(np.pi * x), np.exp(2 * x), two_humps(x)])


def levels(sd):
    return lambda x, _, g: np.sin(3 * x) + sd * generator("levels", 0).normal(size=100)[g]


SURFACES = {
    "two hills": (two_hills, 400, 0.2),
    "plane": (lambda x, z, _: x - z, 200, 0.5),
    "ripple": (lambda x, z, _: np.sin(7 * x) * np.cos(5 * z), 600, 0.4),
    "diagonal ridge": (lambda x, z, _: np.exp(-30 * (x - z) ** 2), 800, 0.3),
    "saddle": (lambda x, z, _: 4 * (x - 0.5) * (z - 0.5) + x**2, 150, 0.3),
}
#: Name, formulas, mean, rows, σ, levels of g.
CASES = [
    ("three shapes", BY_FACTOR, three_shapes, 600, 1.5, 3),
    ("shifted sines", BY_FACTOR, lambda x, _, g: np.sin(6 * x + g), 300, 0.5, 4),
    ("lines", BY_FACTOR, lambda x, _, g: x * g, 200, 0.5, 3),
    ("sine slope", BY_NUMBER, lambda x, z, _: 3 * z * np.sin(6 * x), 300, 0.5, 2),
    ("kinked slope", BY_NUMBER, lambda x, z, _: z * (1 + kink(x)), 300, 0.3, 2),
    ("sine", PERIODIC, lambda x, *_: np.sin(2 * np.pi * x + 1), 150, 0.5, 2),
    ("season", PERIODIC, lambda x, *_: np.exp(1.5 * np.cos(2 * np.pi * x - 2)), 300, 0.5, 2),
    ("rush hour", PERIODIC, lambda x, *_: 2 * peak(x) + np.cos(4 * np.pi * x), 400, 0.4, 2),
    *((name, f, *case, 2) for f in (TENSOR, ISOTROPIC) for name, case in SURFACES.items()),
    ("40 levels", RANDOM, levels(0.7), 300, 1, 40),
    ("100 faint levels", RANDOM, levels(0.25), 600, 1, 100),
    ("6 levels", RANDOM, levels(1), 90, 1, 6),
]


def draw(case, replicate):
    name, _, mean, n, sigma, count = case
    rng = generator(name, replicate)
    x, z, g = rng.uniform(size=n), rng.uniform(size=n), rng.integers(count, size=n)
    truth = mean(x, z, g)
    frame = pd.DataFrame({"x": x, "z": z, "g": [f"level {j}" for j in g]})
    return frame.assign(y=truth + sigma * rng.normal(size=n)), truth


def our_error(case) -> float:
    draws = (draw(case, replicate) for replicate in range(REPLICATES))
    formula = f"y ~ {case[1][0]}"
    errors = [GRShrink.from_formula(formula, d).fit().fittedvalues - truth for d, truth in draws]
    return float(np.mean(np.square(errors)))


def mgcv_error(case, terms: str) -> float:
    code = ("knots <- list(x = 0:1)" if case[1] is PERIODIC else "knots <- NULL") + GAM
    draws = (draw(case, replicate) for replicate in range(REPLICATES))
    errors = [r(code, formula=f"y ~ {terms}", data=frame) - truth for frame, truth in draws]
    return float(np.mean(np.square(errors)))


def compare(case) -> list[str]:
    name, (term, *theirs), ours = case[0], case[1], our_error(case)
    return [f"`{term}`", name, *(f"{ours / mgcv_error(case, terms):.2f}" for terms in theirs)]


def mix_errors(name: str, spread, count: int) -> list[str]:
    """Denison & George's sum of squared errors, for their second function."""
    sums = []
    for replicate in range(count):
        rng = generator(name, replicate)
        x, grid = spread(rng.uniform(size=200)), spread(np.arange(201) / 200)
        y = np.sin(6 * x) + 2 * peak(x) + 0.3 * rng.normal(size=200)
        predicted = GRShrink.from_formula("y ~ mix(x)", {"x": x, "y": y}).fit().predict({"x": grid})
        sums.append(((predicted - np.sin(6 * grid) - 2 * peak(grid)) ** 2).sum())
    return [name, str(count), *(f"{q:.2f}" for q in np.quantile(sums, [0.5, 0.95, 1]))]


SPREADS = {
    "uniform": (lambda u: u, 200),
    "skewed": (lambda u: u**3, 50),
    "with a gap": (lambda u: np.where(u < 0.7, u * 0.85, 0.5 + u / 2), 50),
}

if __name__ == "__main__":
    if "mix" not in sys.argv:
        header = ["term", "case", "over mgcv's default", "over mgcv with a larger basis"]
        show(header, map(compare, CASES))
    header = ["x under `mix`", "data sets", "median SSE", "95th percentile", "worst"]
    show(header, (mix_errors(name, *spread) for name, spread in SPREADS.items()))
