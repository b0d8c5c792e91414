"""One fit from end to end: the errors' correlation, the family's rounds, and controls."""

from dataclasses import replace
from typing import Any

from ..families import Family
from ..priors import Prior
from ..problem import Posterior, Problem
from . import series
from .controls import with_controls
from .fit import Fit, gaussian_goodness, shared
from .reweighting import Reweighting, reweight


def fit(prior: Prior, problem: Problem, family: Family, *, ar1: Any) -> Fit:
    """Fit `problem` under `prior`. The options are those of `GRShrink.fit`."""
    found, first = series.settle(prior, problem, ar1)
    problem = replace(problem, working=found.working(problem.working))
    first = first or reweight(prior, problem, Reweighting(problem.working))[0]

    def finished(posterior: Posterior) -> Fit:
        changed: dict[str, Any] = {
            "notes": {**posterior.notes, **found.notes},
            "log_evidence": series.log_evidence(posterior),
            "best": posterior.best and finished(posterior.best),
        }
        return Fit(
            **shared(posterior, Posterior) | changed,
            family=family,
            goodness=gaussian_goodness(posterior),
            ar1=found.rho if found.notes else None,
            prior=prior,
            order=found.order,
            tested=problem if first.best else first.problem,
            tested_variances=first.estimate.variances if prior.is_default else None,
        )

    return finished(with_controls(prior, first) if prior.is_default else first)
