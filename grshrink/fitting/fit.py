"""A finished fit: a posterior, with how it was reached and how well it does."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.errors import ConvergenceWarning

from ..families import Family
from ..priors import Prior
from ..problem import Posterior, Problem
from ..problem.estimate import Solution
from ..reduction.residuals import net_response
from ..reduction.working import WorkingRows
from .noise.model import Noise
from .series.forecast import Ends


class Goodness(NamedTuple):
    """How well a model fits the rows as they are, with the user's weights."""

    deviance: float  #: for a Gaussian response, the residual sum of squares
    null_deviance: float
    centred: bool  #: whether the null model is a constant, not zero
    log_likelihood: float
    #: Those that AIC counts beside the edf. As in statsmodels, a plain scale is not one.
    extra_parameters: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Outcome(Solution):
    """All that a fit with its rows shares with the record of one."""

    family: Family
    goodness: Goodness
    ar1: float | None = None  #: the correlation between successive errors, if one was considered
    ends: Ends | None = None  #: of the series, for forecasts
    noise: Noise = field(default_factory=Noise)
    cov_type: str = "nonrobust"
    cluster_count: int | None = None  #: under cov_type="cluster"


@dataclass(frozen=True, kw_only=True)
class Fit(Outcome, Posterior):
    """An outcome, with what its tests and diagnostics need."""

    best: "Fit | None" = None
    prior: Prior
    #: The rows whose residuals the fitted model says are independent, with variance σ².
    pearson: WorkingRows
    #: Whether the weights are only working ones, so that the covariance must be a sandwich.
    empirical: bool = False
    order: IntArray | None = None  #: of the rows in time, if they are a series
    #: Under a robust covariance: gives a root of the errors' covariance in a problem's rows.
    error_root: Callable[[Problem], FloatArray] | None = None
    #: The problem that terms are tested in, and its variances under the default prior. It
    #: has no controls, and under ``mix`` it still has every candidate.
    tested: Problem
    tested_variances: FloatArray | None

    def influence(self) -> FloatArray:
        """Give each row's leverage and leave-one-out residual, (n, 2), the shrinkage held fixed."""
        working = self.problem.working
        found = working.influence(self.linear)
        if self.empirical:  # the working response has the wild rows pulled in
            found[:, 1] += net_response(self.problem.rows.table, 0) - net_response(
                working.rows.table, 0
            )
        return found


def finished(
    prior: Prior,
    problem: Problem,
    family: Family,
    first: Posterior,
    last: Posterior,
    details: Callable[[Posterior], dict[str, Any]],
) -> Fit:
    """Make the fit of the `last` posterior of `problem`. The `first` was before any controls.

    `details` gives the remaining fields, and any that change, for it and for its best candidate.
    """
    if "Convergence" in last.notes:  # the rounds before the last are of no concern
        warnings.warn(last.notes["Convergence"], ConvergenceWarning, stacklevel=5)
    tested = replace(problem if first.best else first.problem, working=last.problem.working)
    common: dict[str, Any] = {
        "family": family,
        "prior": prior,
        "tested": last.problem if last is first and not first.best else tested,
        "tested_variances": first.estimate.variances if prior.is_default else None,
    }

    def one(posterior: Posterior) -> Fit:
        best: dict[str, Any] = {"best": posterior.best and one(posterior.best)}
        return Fit(**shared(posterior, Posterior) | common | details(posterior) | best)

    return one(last)


def shared(source: Solution, kind: type[Solution]) -> dict[str, Any]:
    """Give the fields that `source` has from the class `kind`."""
    return {each.name: getattr(source, each.name) for each in fields(kind)}


def gaussian_goodness(posterior: Posterior, pearson: WorkingRows) -> Goodness:
    """Measure a Gaussian fit, whose errors the rows `pearson` standardise."""
    problem = posterior.problem
    plain, centred = problem.working.plain, problem.spans_constant()
    squares, log_weights = pearson.squares(posterior.linear), pearson.log_weights(problem.design)
    return Goodness(
        squares if plain is pearson else plain.squares(posterior.linear),
        plain.statistic(problem.design).total_squares(centred),
        centred,
        normal_log_likelihood(squares, problem.nobs, log_weights),
    )


def normal_log_likelihood(squares: float, nobs: int, log_weights: float) -> float:
    """Maximise over σ, as statsmodels does, given the weighted residuals' sum of `squares`."""
    variance = max(squares / nobs, np.finfo(np.float64).tiny)
    return float(log_weights - nobs * (np.log(2 * np.pi * variance) + 1)) / 2
