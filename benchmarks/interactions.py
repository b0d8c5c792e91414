"""Tests of interactions and of departures from a common curve, beside mgcv's on the same draws.

``python -m benchmarks.interactions [surfaces | levels | contrast]``
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.peers import r
from benchmarks.suites import generator
from benchmarks.timing import show
from grshrink import GRShrink

ROWS = 200
#: Draws under an additive truth, and under the others. mgcv fits as many as the second of each.
NULL_REPLICATES, REPLICATES = 400, 100

GAM = """
if (!is.null(data$g)) data$g <- factor(data$g)
if (!is.null(data$g)) data$o <- ordered(data$g)
fit <- mgcv::gam(as.formula(formula), data = data, method = "REML", knots = list(t = c(0, 1)))
table <- summary(fit)$s.table
pvalues <- table[grepl("^ti|:", rownames(table)), "p-value"]
c(min(pvalues) * length(pvalues), fitted(fit))
"""
CONTRAST = """
data$g <- factor(data$g)
summary(mgcv::gam(y ~ g + s(x, by = g), data = data, method = "REML"))$p.table[2, 1:2]
"""

SURFACES = {
    "twist": lambda x, z: (x - 0.5) * (z - 0.5),
    "fading wave": lambda x, z: np.sin(2 * np.pi * x) * (z - 0.5),
    "hill": lambda x, z: np.exp(-((x - 0.4) ** 2 + (z - 0.6) ** 2) / 0.05),
    "ridge": lambda x, z: np.exp(-((x - z) ** 2) / 0.08),
}
DEPARTURES = {
    "slope": lambda x: x,
    "arch": lambda x: np.sin(np.pi * x),
    "wave": lambda x: np.sin(3 * np.pi * x),
}


def uniforms(rng, correlation):
    one, other = rng.normal(size=(2, ROWS))
    return special.ndtr([one, correlation * one + np.sqrt(1 - correlation**2) * other])


def scaled(effect, additive, strength):
    """Give `effect` a length of `strength` beyond what the `additive` columns can fit."""
    left = effect - additive @ np.linalg.lstsq(additive, effect, rcond=None)[0]
    return strength * effect / np.linalg.norm(left)


def surface_data(rng, correlation, surface=None):
    x, z = uniforms(rng, correlation)
    mean = 3 * np.sin(2 * np.pi * x) + 6 * z**2
    if surface:
        mean += scaled(surface(x, z), np.hstack([np.vander(x, 7), np.vander(z, 7)]), 3.5)
    return pd.DataFrame({"x": x, "t": x, "z": z, "y": mean + rng.normal(size=ROWS)}), mean


def level_data(rng, correlation, levels, departure=None):
    x, z = uniforms(rng, correlation)
    g, mean = (z * levels).astype(int), 3 * np.sin(2 * np.pi * x)
    mean += g
    if departure:
        additive = np.hstack([np.vander(x, 7), np.eye(levels)[g]])
        mean += scaled(departure(x) * (g == levels - 1), additive, 3.5)
    labels = np.array(list("abcd"))[g]
    return pd.DataFrame({"x": x, "g": labels, "y": mean + rng.normal(size=ROWS)}), mean


def row(name, ours, theirs, draw, *settings):
    """Give the percentages rejected at 5%, and the ratio of mean squared errors."""
    found, peer = [], []
    for replicate in range(NULL_REPLICATES if name.startswith("additive") else REPLICATES):
        data, mean = draw(generator(name, replicate), *settings)
        results = GRShrink.from_formula(ours, data).fit()
        found.append([results.terms.pvalue.iloc[-1], np.mean((results.fittedvalues - mean) ** 2)])
        if replicate < REPLICATES:
            pvalue, *fitted = r(GAM, formula=theirs, data=data)
            peer.append([pvalue, np.mean((fitted - mean) ** 2)])
    found, peer = np.array(found), np.array(peer)
    ratio = found[:REPLICATES, 1].mean() / peer[:, 1].mean()
    return name, *(f"{np.mean(each[:, 0] < 0.05):.1%}" for each in (found, peer)), f"{ratio:.2f}"


def surfaces():
    same = ("y ~ s(x) + s(z) + ti(x, z)",) * 2
    cyclic = (
        "y ~ s(t, period=1) + s(z) + ti(t, z, period=(1, None))",
        "y ~ s(t, bs='cc') + s(z) + ti(t, z, bs=c('cc', 'cr'))",
    )
    yield row("additive", *same, surface_data, 0)
    yield row("additive, correlated", *same, surface_data, 0.8)
    yield row("additive, periodic", *cyclic, surface_data, 0.5)
    for name, surface in SURFACES.items():
        yield row(name, *same, surface_data, 0, surface)
    yield row("hill, correlated", *same, surface_data, 0.8, SURFACES["hill"])
    yield row("fading wave, periodic", *cyclic, surface_data, 0.5, SURFACES["fading wave"])


def levels():
    """mgcv has a test for each later level of an ordered factor, which Bonferroni's rule joins."""
    ours, theirs = "y ~ g + s(x) + s(x, by=g)", "y ~ g + s(x) + s(x, by=o)"
    yield row("additive, 2 levels", ours, theirs, level_data, 0, 2)
    yield row("additive, 2 levels, correlated", ours, theirs, level_data, 0.7, 2)
    yield row("additive, 4 levels, correlated", ours, theirs, level_data, 0.7, 4)
    for name, departure in DEPARTURES.items():
        yield row(f"{name}, 2 levels", ours, theirs, level_data, 0, 2, departure)


def contrast():
    """Cover a factor's coefficient when its two small levels overlap little in x."""
    g = np.repeat(["a", "b"], [19, 13])
    for name, curve in {"line": lambda x: -6 * x, "curve": lambda x: 50 / x}.items():
        found = []
        for replicate in range(2 * REPLICATES):
            rng = generator(name, replicate)
            x = np.concatenate([rng.uniform(2.5, 5.4, 19), rng.uniform(1.5, 3.6, 13)])
            data = pd.DataFrame({"x": x, "g": g, "y": curve(x) + rng.normal(0, 2.5, len(x))})
            results = GRShrink.from_formula("y ~ g + s(x, by=g)", data).fit()
            found.append([[results.params.iloc[1], results.bse.iloc[1]], r(CONTRAST, data=data)])
        estimates, errors = np.transpose(found, (2, 0, 1))
        covered = (np.abs(estimates) < 2.05 * errors).mean(axis=0)
        rmse = np.sqrt((estimates**2).mean(axis=0))
        yield name, *(f"{each:.0%}" for each in covered), *rmse.round(2), *errors.mean(0).round(2)


if __name__ == "__main__":
    for table in sys.argv[1:] or ["surfaces", "levels", "contrast"]:
        if table == "contrast":
            header = ["covered", "by mgcv", "error", "mgcv's", "se", "mgcv's"]
        else:
            header = ["rejected", "by mgcv", "error over mgcv's"]
        show(["truth", *header], globals()[table]())
