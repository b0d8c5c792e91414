"""Dirichlet process shrinkage beside its peers.

``python -m benchmarks.dirichlet [speed] [jags] [linear] [curves] [others]``. The last is slow,
and runs only when named.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.linear_model import LassoCV

from benchmarks import peers, timing
from benchmarks.suites import CURVES, HELD_OUT_LINEAR, LINEAR, WIDE
from grshrink import ConvergenceWarning, GRShrink
from grshrink.priors import DirichletProcess
from grshrink.priors.sampling.diagnostics import diagnose

FORTY = [case for case in LINEAR if len(case.plain) == 40]
JAGS = Path(__file__).with_name("dirichlet_jags.R").read_text()
GLMNET = """
set.seed(1)
fit <- glmnet::cv.glmnet(X, y, alpha = 0.5, nfolds = 5)
as.vector(predict(fit, new, s = "lambda.min"))
"""


def fit(case, draw, prior="dp"):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GRShrink.from_formula(case.formula(), draw.train).fit(prior)


def converged(results) -> bool:
    return results.diagnostics.rhat.max() < 1.01 and results.diagnostics.ess.min() > 400


def lasso(case, draw):
    return peers.scikit_learn(LassoCV(cv=5), case, draw)


def glmnet(case, draw):
    X, new = (frame[list(case.plain)].to_numpy() for frame in (draw.train, draw.test))
    return peers.r(GLMNET, X=X, y=draw.train.y.to_numpy(), new=new)


def seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def speed():
    """Mean time over ten data sets, as the number of sweeps depends on the data."""

    def row(case):
        fit(case, case.draw(0))
        times = [[seconds(f, case, d) for f in (fit, peers.elastic_net)] for d in case.draws(10)]
        ours, theirs = np.mean(times, axis=0)
        return case.name, timing.duration(ours), timing.duration(theirs), f"{theirs / ours:.1f}"

    timing.show(["Case", "dp", "ElasticNetCV", "Ratio"], map(row, FORTY))


def jags():
    """Both sample one model, with α = 1, on one core. Only our time includes the warm-up."""

    def row(case):
        draw = case.draw(0)
        X, y = draw.train[list(case.plain)].to_numpy(), draw.train.y.to_numpy()
        X = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=0)
        theirs = peers.r(
            JAGS, X=X, y=y, precision=1, sticks=15, draws=500 if case in FORTY else 4000
        )
        their_ess = diagnose(theirs["draws"].T[:-1].reshape(X.shape[1], 4, -1))[1].min()
        prior = DirichletProcess(precision=1, threads=1)
        our_ess = diagnose(fit(case, draw, prior).draws["params"][..., 1:].transpose(2, 0, 1))[
            1
        ].min()
        rates = our_ess / seconds(fit, case, draw, prior), their_ess / theirs["seconds"][0]
        return case.name, X.shape[1], f"{rates[0]:,.0f}", f"{rates[1]:.3g}"

    header = ["Case", "Columns", "dp, least ESS a second", "JAGS"]
    timing.show(header, map(row, [LINEAR[0], *FORTY]))


def compare(cases, replicates=None):
    """Show mean errors over ElasticNetCV's, and ours over RidgeCV's."""
    ratios = []

    def row(case):
        errors, settled = [], 0
        for draw in case.draws(replicates):
            results = fit(case, draw)
            settled += converged(results)
            rivals = [f(case, draw) for f in (peers.ridge, lasso, glmnet, peers.elastic_net)]
            errors.append([draw.error(each) for each in (results.predict(draw.test), *rivals)])
        *means, reference = np.mean(errors, axis=0)
        ratios.append([*(means / reference), means[0] / means[1]])
        return case.name, *(f"{each:.2f}" for each in ratios[-1]), f"{settled} of {len(errors)}"

    def rows():
        yield from map(row, cases)
        yield "geometric mean", *(f"{each:.3f}" for each in gmean(ratios)), ""

    header = ["Case", "dp", "RidgeCV", "LassoCV", "cv.glmnet", "dp over RidgeCV", "Converged"]
    timing.show(header, rows())


def linear():
    compare(LINEAR)


def others():
    """Cases that played no part in choosing the default priors."""
    compare([*HELD_OUT_LINEAR, *WIDE], replicates=5)


def curves():
    """Test Nott's claim that the process helps where a curve's smoothness varies.

    The chains are capped: on the finest bases a few would otherwise run for minutes.
    """
    ratios, capped = [], DirichletProcess(max_sweeps=1700)

    def row(case):
        errors, settled = [], 0
        for draw in case.draws(12):
            fits = [fit(case, draw, prior) for prior in (capped, "ridge")]
            settled += converged(fits[0])
            errors.append([draw.error(each.fittedvalues) for each in fits])
        ours, ridge = np.transpose(errors)
        ratios.append(ratio := ours.mean() / ridge.mean())
        error = np.std(ours - ratio * ridge, ddof=1) / np.sqrt(len(ours)) / ridge.mean()
        return case.name, f"{ratio:.2f}", f"{error:.2f}", f"{settled} of {len(errors)}"

    def rows():
        yield from map(row, CURVES)
        yield "geometric mean", f"{gmean(ratios):.2f}", "", ""

    timing.show(["Curve", "dp over ridge", "Standard error", "Converged"], rows())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, jags, linear, curves, others)}
    print(timing.hardware())
    for name in sys.argv[1:] or list(parts)[:-1]:
        parts[name]()
