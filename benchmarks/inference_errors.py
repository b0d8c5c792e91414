"""Fits whose errors are autocorrelated, unequal or clustered, and the price of checking."""

import numpy as np
import pandas as pd
from scipy import signal

from benchmarks.peers import r
from benchmarks.suites import CURVES, generator, sine
from benchmarks.timing import show
from grshrink import GRShrink

REPLICATES, GRID_REPLICATES, PEER_REPLICATES = 200, 40, 50

GAM = """
fit <- mgcv::gam(y ~ s(x, k = 40), data = data, method = "REML")
c(lapply(predict(fit, se.fit = TRUE), as.vector), edf = sum(fit$edf))
"""


def scores(results, mean):
    found = results.get_prediction()
    low, high = found.conf_int().T
    return 100 * np.mean((low <= mean) & (mean <= high)), np.mean((found.predicted - mean) ** 2)


def series_row(name, curve, n, rho):
    x, ours, theirs = np.arange(n) / n, [], []
    for replicate in range(REPLICATES):
        shocks = generator(name, replicate).normal(size=n + 200) * np.sqrt(1 - rho**2)
        data = pd.DataFrame({"x": x, "y": curve(x) + signal.lfilter([1], [1, -rho], shocks)[200:]})
        results = GRShrink.from_formula("y ~ s(x)", data).fit()
        ours.append([results.ar1, results.edf, *scores(results, curve(x))])
        if replicate < PEER_REPLICATES:
            fit = r(GAM, data=data)
            errors = fit["fit"] - curve(x)
            covered = 100 * np.mean(np.abs(errors) < 1.96 * fit["se.fit"])
            theirs.append([fit["edf"][0], covered, np.mean(errors**2)])
    numbers = *np.mean(ours, axis=0), *np.mean(theirs, axis=0)
    return name, n, rho, *(f"{number:.3g}" for number in numbers)


def series_rows():
    for n, rho in (60, 0.7), (100, 0.7), (200, 0.7), (1000, 0.7), (400, 0.3), (400, 0.9):
        yield series_row("line", lambda x: 3 * x, n, rho)
    yield series_row("two cycles", sine(2, 2), 400, 0.7)
    yield series_row("eight cycles", sine(8, 1.5), 300, 0.5)
    yield series_row("twenty cycles", sine(20, 1), 400, 0.3)
    yield series_row("six low cycles", sine(6, 1), 300, 0.7)


def autoregressive(rng, n, rho=0.7):
    shocks = rng.normal(size=n + 200) * np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)[200:]


def one_repeat(rng):
    t = np.append(np.arange(400), rng.integers(400))
    return {"t": t, "e": autoregressive(rng, 400)[t] + 0.5 * rng.normal() * (np.arange(401) == 400)}


def repeats(rng):
    t = np.repeat(np.arange(200), rng.integers(1, 4, 200))
    return {"t": t, "e": 0.8 * autoregressive(rng, 200)[t] + 0.6 * rng.normal(size=len(t))}


def gaps(rng):
    t = np.sort(rng.choice(800, 400, replace=False))
    return {"t": t, "e": autoregressive(rng, 800)[t]}


def panel(count, length):
    def draw(rng):
        errors = np.concatenate([autoregressive(rng, length) for _ in range(count)])
        g, t = np.divmod(np.arange(count * length), length)
        return {"t": t, "g": g, "e": errors}

    return draw


def outlier(rng):
    return {"t": np.arange(400), "e": autoregressive(rng, 400) + 50 * (np.arange(400) == 150)}


UNTIDY = {
    "one repeated time": ("y ~ s(t)", one_repeat),
    "one to three rows a time": ("y ~ s(t)", repeats),
    "half the times missing": ("y ~ s(t)", gaps),
    "10 series of 60": ("y ~ s(t) + C(g)", panel(10, 60)),
    "60 series of 10": ("y ~ s(t) + random(g)", panel(60, 10)),
    "one point 50σ out": ("y ~ s(t)", outlier),
}


def untidy_rows():
    """Fit a line in AR(0.7) noise, on shuffled rows."""
    for name, (formula, draw) in UNTIDY.items():
        found = []
        for replicate in range(REPLICATES):
            data = pd.DataFrame(draw(generator(name, replicate))).sample(frac=1, random_state=0)
            mean = (3 * data.t / data.t.max()).to_numpy()
            results = GRShrink.from_formula(formula, data.assign(y=mean + data.e)).fit()
            found.append(
                [
                    results.ar1,
                    results.record.term_edf[results.record.design.find("t")],
                    scores(results, mean)[0],
                ]
            )
        yield name, *(f"{number:.3g}" for number in np.mean(found, axis=0))


def grid_rows():
    """Put each curve of the suite on a grid, and compare "auto" with assuming independence."""
    ratios = []
    for case in CURVES:
        errors, chosen = np.zeros(2), 0
        for draw in case.draws(GRID_REPLICATES):
            x = draw.train.x.to_numpy()
            order, grid = x.argsort(), np.linspace(x.min(), x.max(), len(x))
            mean = np.interp(grid, x[order], draw.target[order])
            data = pd.DataFrame({"x": grid, "y": mean + draw.train.y - draw.target})
            model = GRShrink.from_formula("y ~ s(x)", data)
            fits = model.fit(), model.fit(ar1=None)
            errors += [np.mean((fit.fittedvalues - mean) ** 2) for fit in fits]
            chosen += fits[0].ar1 != 0
        ratios.append(errors[0] / errors[1])
        yield case.name, f"{chosen} of {GRID_REPLICATES}", f"{ratios[-1]:.3f}"
    yield "geometric mean", "", f"{np.exp(np.mean(np.log(ratios))):.3f}"


def robust_row(name, cov_type):
    """Cover a slope and the mean, and test a null smooth, on 400 rows."""
    found, site = [], np.arange(400) // 8
    for replicate in range(REPLICATES):
        rng = generator(name, replicate)
        x, u, z, noise = *rng.uniform(size=(2, 400)), *rng.normal(size=(2, 400))
        if name == "unequal":
            noise *= 0.2 + np.abs(z) * 2 * u
        else:
            z, u, noise = z[site], u[site], (noise + rng.normal(size=50)[site]) / np.sqrt(2)
        mean = sine(1)(x) + 0.3 * z
        data = pd.DataFrame({"x": x, "u": u, "z": z, "y": mean + noise})
        model = GRShrink.from_formula("y ~ s(x) + s(u) + z", data)
        results = model.fit(cov_type=cov_type, groups=site if cov_type == "cluster" else None)
        low, high = results.conf_int().loc["z"]
        rejected = results.terms.pvalue["s(u)"] < 0.05
        found.append([100 * (low <= 0.3 <= high), scores(results, mean)[0], 100 * rejected])
    return name, cov_type, *np.mean(found, axis=0).round(1)


def robust_rows():
    for name, robust in ("unequal", "HC3"), ("50 clusters", "cluster"):
        for cov_type in "nonrobust", robust:
            yield robust_row(name, cov_type)


if __name__ == "__main__":
    measures = ["edf", "covered", "error"]
    header = ["mean", "rows", "ρ", "estimate", *measures, *(f"mgcv {each}" for each in measures)]
    show(header, series_rows())
    show(["series", "estimate", "edf of s(t)", "covered"], untidy_rows())
    show(["curve on a grid", "correlation chosen", "error over ar1=None"], grid_rows())
    show(["errors", "cov_type", "slope covered", "mean covered", "null rejected"], robust_rows())
