"""A finished fit: a posterior, with how it was reached and how well it does."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray

from ..families import Family
from ..priors import Prior
from ..problem import Posterior, Problem
from ..problem.estimate import Solution


class Goodness(NamedTuple):
    """How well a model fits the rows as they are, with the user's weights."""

    deviance: float  #: for a Gaussian response, the residual sum of squares
    null_deviance: float
    centred: bool  #: whether the null model is a constant, not zero
    log_likelihood: float


@dataclass(frozen=True, kw_only=True)
class Outcome(Solution):
    """All that a fit with its rows shares with the record of one."""

    family: Family
    goodness: Goodness
    ar1: float | None = None  #: the correlation between successive errors, if one was considered
    cov_type: str = "nonrobust"


@dataclass(frozen=True, kw_only=True)
class Fit(Outcome, Posterior):
    """An outcome, with what its tests and diagnostics need."""

    best: "Fit | None" = None
    prior: Prior
    order: IntArray | None = None  #: of the rows in time, if they are a series
    #: Under a robust covariance: gives a root of the errors' covariance in a problem's rows.
    error_root: Callable[[Problem], FloatArray] | None = None
    #: The problem that terms are tested in, and its variances under the default prior. It
    #: has no controls, and under ``mix`` it still has every candidate.
    tested: Problem
    tested_variances: FloatArray | None


def shared(source: Solution, kind: type[Solution]) -> dict[str, Any]:
    """Give the fields that `source` has from the class `kind`."""
    return {each.name: getattr(source, each.name) for each in fields(kind)}


def gaussian_goodness(posterior: Posterior) -> Goodness:
    """Measure a Gaussian fit."""
    problem = posterior.problem
    plain, centred, nobs = problem.working.plain, problem.spans_constant(), problem.nobs
    return Goodness(
        posterior.working_squares if plain is problem.working else plain.squares(posterior.linear),
        plain.statistic(problem.design).total_squares(centred),
        centred,
        normal_log_likelihood(posterior.working_squares, nobs, problem.statistic.log_weights),
    )


def normal_log_likelihood(squares: float, nobs: int, log_weights: float) -> float:
    """Maximise over σ, as statsmodels does, given the weighted residuals' sum of `squares`."""
    variance = max(squares / nobs, np.finfo(np.float64).tiny)
    return float(log_weights - nobs * (np.log(2 * np.pi * variance) + 1)) / 2
