"""How often terms are rejected at the 5% level, beside mgcv's tests and least squares'."""

import numpy as np
import pandas as pd

from benchmarks.peers import r
from benchmarks.suites import autoregressive, copula, generator, kink, null, peak, sine, two_humps
from benchmarks.suites import uniform as independent
from benchmarks.timing import show
from grshrink import GRShrink

REPLICATES = 400
#: Our own tests are quick enough to find their size more precisely.
NULL_REPLICATES = 1500

GAM = """
fit <- mgcv::gam(as.formula(formula), data = data, method = "REML")
summary(fit)$s.table[1, "p-value"]
"""

SHAPES = {
    "line": lambda x: x,
    "arch": sine(0.5),
    "sine": sine(1),
    "kink": kink,
    "two humps": two_humps,
    "three cycles": sine(3),
    "peak": peak,
}


def smooth_data(rng, shape, strength, n, others, design):
    """Give x0 an effect whose length is `strength` standard errors, beside `others` curves."""
    x = design(rng, (n, 1 + others))
    effect = shape(x[:, 0]) - shape(x[:, 0]).mean()
    y = strength * effect / (np.linalg.norm(effect) or 1) + rng.normal(size=n)
    for column, curve in zip(x.T[1:], [sine(0.5), lambda x: two_humps(x) / 2, null], strict=False):
        y += curve(column)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def smooth_row(name, shape=null, strength=0.0, n=200, others=0, design=independent):
    formula = "y ~ " + " + ".join(f"s(x{j})" for j in range(1 + others))
    ours, theirs = [], []
    for replicate in range(REPLICATES if strength else NULL_REPLICATES):
        data = smooth_data(generator(name, replicate), shape, strength, n, others, design)
        ours.append(GRShrink.from_formula(formula, data).fit().terms.pvalue["s(x0)"])
        if replicate < REPLICATES:
            theirs.append(r(GAM, formula=formula, data=data)[0])
    return name, percent(ours), percent(theirs)


def percent(pvalues):
    return (100 * (np.array(pvalues) < 0.05).mean(axis=0)).round(1)


def smooth_rows():
    yield smooth_row("null, 50 rows", n=50)
    yield smooth_row("null")
    yield smooth_row("null beside three smooths", others=3)
    yield smooth_row("the same, correlated", others=3, design=copula)
    for name, shape in SHAPES.items():
        yield smooth_row(name, shape, 2.5 if name == "line" else 3.5)
    yield smooth_row("line beside three smooths", SHAPES["line"], 2.5, others=3)
    yield smooth_row("sine beside them, correlated", sine(1), 5, others=3, design=copula)


def plain_row(n, columns, smooth):
    """Test a null column and one with t near 2.8, among others of which three matter."""
    name = f"{n} rows, {columns} columns" + (" and a smooth" if smooth else "")
    root, pvalues = np.linalg.cholesky(autoregressive(columns, 0.4)), []
    for replicate in range(REPLICATES):
        rng = generator(name, replicate)
        x, u = rng.normal(size=(n, columns)) @ root.T, rng.uniform(size=n)
        weak = 3.3 / np.sqrt(n - columns) if columns < n else 1
        y = x[:, :5] @ [1, 0, -1, weak, 0.5] + smooth * sine(1)(u) + rng.normal(size=n)
        data = pd.DataFrame(x).add_prefix("x").assign(y=y)
        terms = " + ".join([*data.columns[:-1], *["{}"] * smooth])
        found = []
        for prior, curve in (None, "s(u)"), ("ols", "cubic(u, k=6)"):
            results = GRShrink.from_formula(f"y ~ {terms.format(curve)}", data.assign(u=u)).fit(
                prior
            )
            found.append(results.terms.pvalue[["x1", "x3"]])
        pvalues.append(np.ravel(found, order="F"))
    size, exact_size, power, exact_power = percent(pvalues)
    return name, size, power, *([exact_size, exact_power] if columns < n else ["", ""])


def plain_rows():
    for case in (40, 8, False), (100, 50, False), (200, 8, True), (100, 20, True), (60, 150, False):
        yield plain_row(*case)


if __name__ == "__main__":
    show(["smooth", "rejected", "by mgcv"], smooth_rows())
    show(["plain terms", "null", "real", "null, least squares", "real"], plain_rows())
