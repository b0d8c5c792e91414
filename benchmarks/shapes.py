"""Curves of a known shape, beside the free curve, scam and mgcv's ``scasm`` on the same draws.

``python -m benchmarks.shapes [curves | others | notes]``. The peers need scam and mgcv 1.9-4 or
later, in the R that the environment variable RSCRIPT names, or else in ``Rscript``.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.suites import generator
from benchmarks.timing import show
from grshrink import GRShrink

REPLICATES = 40
SCAM = {"increasing": "mpi", "decreasing": "mpd", "convex": "cx", "concave": "cv"}


class Case(NamedTuple):
    name: str
    shape: str
    curve: object
    rows: int = 150
    sigma: float = 0.3
    family: str = "gaussian"
    beside: bool = False  #: whether a free curve of z is added
    doses: int = 0  #: the number of distinct x, if they are few

    def draw(self, replicate):
        rng = generator(self.name, replicate)
        x, z = rng.uniform(size=(2, self.rows))
        x = np.arange(self.rows) % self.doses / (self.doses - 1) if self.doses else x
        truth = self.curve(x) + self.beside * np.sin(2 * np.pi * z) / 2
        if self.family == "gaussian":
            y = truth + rng.normal(0, self.sigma, self.rows)
        elif self.family == "poisson":
            y = rng.poisson(np.exp(truth))
        else:
            y = rng.binomial(1, special.expit(truth))
        columns = {"draw": replicate, "x": x, "y": y, "truth": truth}
        return pd.DataFrame(columns | ({"z": z} if self.beside else {}))

    def fit(self, data, shaped=True):
        formula = f"y ~ s(x, shape='{self.shape}')" if shaped else "y ~ s(x)"
        return GRShrink.from_formula(
            formula + " + s(z)" * self.beside, data, family=self.family
        ).fit()


def sigmoid(x, centre=0.5, steepness=15):
    return special.expit(steepness * (x - centre))


CURVES = [
    Case("sigmoid", "increasing", sigmoid),
    Case("saturating", "increasing", lambda x: x / (x + 0.1)),
    Case("threshold", "increasing", lambda x: 2.5 * np.maximum(x - 0.6, 0)),
    Case("two steps", "increasing", lambda x: sigmoid(x, 0.25, 40) + sigmoid(x, 0.7, 40)),
    Case("decay", "decreasing", lambda x: 1.5 * np.exp(-5 * x)),
    Case("faint line", "increasing", lambda x: 0.2 * x),
    Case("parabola", "convex", lambda x: 4 * (x - 0.5) ** 2),
    Case("bathtub", "convex", lambda x: (2 * x - 1) ** 6),
    Case("vee", "convex", lambda x: 2 * np.abs(x - 0.4)),
    Case("plateau", "concave", lambda x: np.minimum(3 * x, 1)),
]
#: These had no part in choosing the method.
OTHERS = [
    Case("cube", "increasing", lambda x: (2 * x - 1) ** 3, rows=60),
    Case("cliff", "decreasing", lambda x: -sigmoid(x, 0.3, 60), rows=500),
    Case("root", "concave", np.sqrt, rows=100, sigma=0.15),
    Case("eight doses", "increasing", lambda x: x**3 / (x**3 + 0.03), rows=48, doses=8),
    Case("beside a curve", "convex", lambda x: np.exp(4 * x - 3.5), rows=200, beside=True),
    Case("binary", "increasing", lambda x: 3 * sigmoid(x) - 2, rows=400, family="binomial"),
    Case("counts", "decreasing", lambda x: 2 * np.exp(-6 * x), rows=200, family="poisson"),
]


def peers(case, draws):
    """Give scam's and scasm's linear predictors and processor times, row by row."""
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "draws.csv"), Path(folder, "fits.csv")
        draws.to_csv(given, index=False)
        script = Path(__file__).with_suffix(".R")
        command = [os.environ.get("RSCRIPT", "Rscript"), script, given, found]
        subprocess.run([*command, SCAM[case.shape], case.family], check=True)
        return pd.read_csv(found)


def measures(case):
    """Give our error over each rival's, coverage, and the faster peer's time over ours."""
    draws, rows = [case.draw(replicate) for replicate in range(REPLICATES)], []
    case.fit(draws[0])
    for data in draws:
        start = time.process_time()
        results = case.fit(data)
        seconds = time.process_time() - start
        prediction = results.get_prediction(data, which="linear")
        lower, upper = np.asarray(prediction.conf_int()).T
        rows.append(
            data.assign(
                ours=prediction.predicted_mean,
                free=case.fit(data, shaped=False).predict(data, which="linear"),
                covered=(lower <= data.truth) & (data.truth <= upper),
                seconds=seconds,
            )
        )
    table = pd.concat(rows, ignore_index=True).join(peers(case, pd.concat(draws)))
    errors = table[["ours", "free", "scam", "scasm"]].sub(table.truth, axis=0) ** 2
    ratios = [errors.ours[errors[name].notna()].mean() / errors[name].mean() for name in errors]
    speed = min(table.scam_seconds.mean(), table.scasm_seconds.mean()) / table.seconds.mean()
    return [*ratios[1:], table.covered.mean(), speed]


def compared(cases):
    found = []
    for case in cases:
        found.append(measures(case))
        yield case.name, case.shape, *np.round(found[-1], 2)
    yield "geometric mean", "", *np.exp(np.log(found).mean(axis=0)).round(2)


def notes():
    """Count the summaries that say that the data contradict the shape."""
    for case in (
        Case("flat", "increasing", np.zeros_like),
        Case("line", "convex", lambda x: x),
        *(CURVES[at] for at in (2, 3, 9)),
        Case("falling", "increasing", lambda x: -0.3 * x),
        Case("downturn", "increasing", lambda x: np.sin(2.6 * x)),
        Case("sigmoid", "convex", sigmoid),
    ):
        said = ["Shape" in case.fit(case.draw(replicate)).record.notes for replicate in range(200)]
        yield case.name, case.shape, f"{np.mean(said):.1%}"


if __name__ == "__main__":
    for name in sys.argv[1:] or ["curves", "others", "notes"]:
        if name == "notes":
            show(["truth", "shape asked for", "contradicted"], notes())
        else:
            header = ["truth", "shape", "over free", "over scam", "over scasm", "covered", "speed"]
            show(header, compared(CURVES if name == "curves" else OTHERS))
