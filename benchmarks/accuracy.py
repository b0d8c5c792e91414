"""The default prior's mean squared error over its peers', on the same draws.

Name suites on the command line to run only those: ``python -m benchmarks.accuracy curves``.
"""

import sys

import numpy as np

from benchmarks import peers, suites
from benchmarks.timing import hardware, show
from grshrink import GRShrink

CURVE_PEERS = {
    "mgcv, k = 40": peers.mgcv_40,
    "mgcv": peers.mgcv,
    'mgcv, bs="ad"': peers.mgcv_adaptive,
}
ADDITIVE_PEERS = {"mgcv": peers.mgcv}
LINEAR_PEERS = {"ElasticNetCV": peers.elastic_net, "RidgeCV": peers.ridge}
SUITES = {
    "curves": (suites.CURVES, CURVE_PEERS),
    "fast-sines": (suites.FAST_SINES, CURVE_PEERS),
    "additive": (suites.ADDITIVE, ADDITIVE_PEERS),
    "real": (suites.REAL, ADDITIVE_PEERS),
    "linear": (suites.LINEAR, LINEAR_PEERS),
    "wide": (suites.WIDE, LINEAR_PEERS),
    "held-out-curves": (suites.HELD_OUT_CURVES, CURVE_PEERS),
    "held-out-additive": (suites.HELD_OUT_ADDITIVE, ADDITIVE_PEERS),
    "held-out-real": (suites.HELD_OUT_REAL, ADDITIVE_PEERS),
    "held-out-linear": (suites.HELD_OUT_LINEAR, LINEAR_PEERS),
}


def default(case, draw):
    return GRShrink.from_formula(case.formula(), draw.train).fit().predict(draw.test)


def errors(method, case) -> np.ndarray:
    return np.array([draw.error(method(case, draw)) for draw in case.draws()])


def ratio(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """Give the ratio of mean errors, and its standard error over the paired draws."""
    value = ours.mean() / theirs.mean()
    return value, (ours - value * theirs).std(ddof=1) / np.sqrt(len(ours)) / theirs.mean()


def rows(cases, rivals):
    values = []
    for case in cases:
        ours = errors(default, case)
        ratios = [ratio(ours, errors(rival, case)) for rival in rivals.values()]
        values.append([value for value, _ in ratios])
        size = len(case.draw(0).train)
        yield [case.name, f"{size:,}", *(f"{value:.2f} ± {error:.2f}" for value, error in ratios)]
    yield ["geometric mean", "", *(f"{mean:.3f}" for mean in np.exp(np.log(values).mean(axis=0)))]


def edf_of_a_line_and_a_null_term(n: int) -> list[str]:
    functions = [suites.sine(1), lambda x: 2 * x, suites.null]
    case = suites.additive("line and null", functions, n, 0.5, replicates=100)
    fits = (GRShrink.from_formula(case.formula(), draw.train).fit() for draw in case.draws())
    edf = np.array([fit.terms["edf"].iloc[2:] for fit in fits])
    return [f"{n:,}", *(f"{np.mean(each):.2f} ({np.median(each):.2f})" for each in edf.T)]


if __name__ == "__main__":
    print(hardware())
    show(["rows", "line", "null term"], map(edf_of_a_line_and_a_null_term, (200, 5000)))
    for name in sys.argv[1:] or SUITES:
        cases, rivals = SUITES[name]
        show([name, "rows", *rivals], rows(cases, rivals))
