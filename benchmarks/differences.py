"""Coverage of the bands for a difference between two levels' curves, and of average effects."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.suites import generator
from benchmarks.timing import show
from grshrink import GRShrink

ROWS, DRAWS = 400, 200
GRID = np.linspace(0.02, 0.98, 25)
GAPS = {
    "none": lambda x: 0 * x,
    "constant": lambda x: 0.5 + 0 * x,
    "widening": lambda x: x**2,
    "wave": lambda x: 0.7 * np.cos(7 * x),
}
#: For each family, the inverse link and a draw about the mean.
FAMILIES = {
    "gaussian": (lambda eta: eta, lambda rng, mean: rng.normal(mean, 0.5)),
    "poisson": (np.exp, lambda rng, mean: rng.poisson(mean)),
    "binomial": (expit, lambda rng, mean: rng.binomial(1, mean)),
}


def coverage(family, name):
    (mean, draw), gap, hits = FAMILIES[family], GAPS[name], []

    def predictor(x, treated):
        return 0.5 + np.sin(5 * x) + treated * gap(x)

    for replicate in range(DRAWS):
        rng = generator(family + name, replicate)
        x, treated = rng.uniform(size=ROWS), np.arange(ROWS) % 2
        y = draw(rng, mean(predictor(x, treated)))
        data = pd.DataFrame({"x": x, "g": np.where(treated, "b", "a"), "y": y})
        results = GRShrink.from_formula("y ~ s(x, by=g)", data, family=family).fit()
        band, truth = results.difference("x", "b", "a", {"x": GRID}), gap(GRID)
        effect = results.marginal_effects("g").iloc[0]
        average = np.mean(mean(predictor(x, 1)) - mean(predictor(x, 0)))
        hits.append(
            [
                np.mean((band.lower < truth) & (truth < band.upper)),
                np.all((band.simultaneous_lower < truth) & (truth < band.simultaneous_upper)),
                effect.lower < average < effect.upper,
            ]
        )
    return [family, name, *(f"{100 * share:.1f}" for share in np.mean(hits, axis=0))]


if __name__ == "__main__":
    header = ["family", "difference", "pointwise", "simultaneous", "average contrast"]
    show(header, (coverage(family, name) for family in FAMILIES for name in GAPS))
