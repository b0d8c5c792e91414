"""Model averaging beside R's BMS: ``python -m benchmarks.bma [speed] [twenty] [accuracy]``."""

import sys

import numpy as np

from benchmarks import peers, timing
from benchmarks.suites import LINEAR, autoregressive
from grshrink import GRShrink, datasets

BMS = """
start <- Sys.time()
fit <- BMS::bms(cbind(y, X), mprior = "uniform", g = "UIP", mcmc = "enumerate", user.int = FALSE)
table <- coef(fit, order.by.pip = FALSE)
list(seconds = as.numeric(Sys.time() - start, units = "secs"), mean = unname(table[, 2]))
"""


def simulated(columns, effects):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, columns)) @ np.linalg.cholesky(autoregressive(columns, 0.5)).T
    return X, X[:, :effects].sum(axis=1) + rng.normal(size=200)


def race(name, X, y):
    """Time both from arrays. BMS runs once when it takes seconds, and otherwise thrice."""
    exog = np.column_stack([np.ones(len(y)), X])
    ours = timing.best(lambda: GRShrink(y, exog).fit("bma").params)
    runs = [peers.r(BMS, X=X, y=y) for _ in range(3 if X.shape[1] < 15 else 1)]
    theirs = min(run["seconds"][0] for run in runs)
    gap = np.abs(GRShrink(y, exog).fit("bma").params[1:] / runs[0]["mean"] - 1).max()
    times = map(timing.duration, (ours, theirs))
    return name, X.shape[1], *times, f"{theirs / ours:.0f}", f"{gap:.0e}"


def speed(*cases):
    boston = datasets.load_boston(race_column=True)
    cases = cases or [
        ("Boston", boston.drop(columns="medv").to_numpy(float), boston.medv.to_numpy()),
        ("no effects", *simulated(13, 0)),
    ]
    header = ["Data", "Columns", "bma", "BMS", "Ratio", "Largest relative gap in a mean"]
    timing.show(header, (race(*case) for case in cases))


def twenty():
    """Without effects every model matters, which is our slowest case. BMS takes a minute."""
    speed(("no effects", *simulated(20, 0)))


def accuracy():
    def row(case):
        errors, converged = [], 0
        for draw in case.draws(10):
            results = GRShrink.from_formula(case.formula(), draw.train).fit("bma")
            converged += not results.record.notes.get("Converged", "").startswith("NO")
            predictions = results.predict(draw.test), peers.elastic_net(case, draw)
            errors.append([draw.error(each) for each in predictions])
        ours, theirs = np.mean(errors, axis=0)
        return case.name, f"{ours / theirs:.2f}", f"{converged} of {len(errors)}"

    timing.show(["Case", "Error over ElasticNetCV's", "Converged"], map(row, LINEAR))


if __name__ == "__main__":
    parts = {"speed": speed, "twenty": twenty, "accuracy": accuracy}
    print(timing.hardware())
    for name in sys.argv[1:] or parts:
        parts[name]()
