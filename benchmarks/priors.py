"""Which prior to choose: the error of each, over the default's, on each kind of problem."""

import warnings

import numpy as np

from benchmarks.suites import ADDITIVE, CURVES, LINEAR
from benchmarks.timing import show
from grshrink import GRShrink

REPLICATES = 10
PRIORS = ("ridge", "bma", "horseshoe", "bgr1", "bgr2", "grn", "strawderman", "ols")
SPARSE = [case for case in LINEAR if case.name in ("3 of 8", "4 of 50", "5 of 150")]
KINDS = {
    "curves": CURVES,
    "additive": ADDITIVE,
    "sparse linear": SPARSE,
    "dense linear": [case for case in LINEAR if case not in SPARSE],
}


def error(case, prior: str) -> float:
    if prior == "bma" and case.smooth:  # minutes of sampling, on a basis not made for it
        return np.nan
    errors = []
    for draw in case.draws(REPLICATES):
        results = GRShrink.from_formula(case.formula(), draw.train).fit(prior)
        errors.append(draw.error(results.predict(draw.test)))
    return float(np.mean(errors))


def log_errors(prior: str) -> np.ndarray:
    return np.array([np.mean([np.log(error(c, prior)) for c in kind]) for kind in KINDS.values()])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="grshrink")
    default = log_errors("adaptive")
    ratios = ((prior, np.exp(log_errors(prior) - default)) for prior in PRIORS)
    show(
        ["prior", *KINDS],
        ([f"`{name}`", *("" if np.isnan(x) else f"{x:.2f}" for x in row)] for name, row in ratios),
    )
