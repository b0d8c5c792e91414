"""One fit from end to end."""

from ..families import Family
from ..priors import Prior
from ..problem import Problem
from . import gaussian, scoring
from .fit import Fit, finished
from .gaussian import ErrorOptions


def fit(prior: Prior, problem: Problem, family: Family, options: ErrorOptions) -> Fit:
    """Fit `problem` under `prior`."""
    if family.linear:
        return gaussian.fit(prior, problem, family, options)
    posterior, family, goodness = scoring.fit(prior, problem, family)
    details = {"goodness": goodness, "pearson": posterior.problem.working}
    return finished(prior, problem, family, posterior, posterior, lambda _: details)
