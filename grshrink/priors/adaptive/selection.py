"""A prior variance for each plain column, by expectation propagation (Minka, 2001).

A share of the columns have normal coefficients and the rest have none. The share and the
variance are unknown and are averaged over a grid. Each column's prior is stood in for by a
normal *site*, which is adjusted until the column's posterior mean and variance are those that
its true prior gives with the other columns' sites. Variances are over σ² throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray

from .. import constants
from ..normal.evidence import Likelihood, Regression

MAX_STEPS = 60
#: No coefficient may still want to move by more than this many standard errors.
_TOLERANCE = 1e-3
_LONGEST_STEP, _SHORTEST_STEP = 0.6, 0.02
#: The grid of a real effect's log t², which goes further only if an estimate does.
_LEAST_LOG, _MOST_LOG = -6.0, 30.0
#: The share of columns whose variance is anywhere on the grid. Without them, one vast effect would
#: set the variance for all, under which a moderate one is less likely than none.
_OUTLIERS = 1e-6
_SHARES = 10
#: Nearly exact fits of collinear columns are out of a Cholesky factor's reach. Columns that do not
#: settle are therefore tried again with σ² no less than this share of y'y.
_COARSE_NOISE = 1e-14


class ColumnVariances(NamedTuple):
    """Normal priors that give the columns the same posterior means as the true prior does."""

    variances: FloatArray  #: (p,)
    precisions: FloatArray  #: (p,) of each coefficient's estimate, with the others shrunk
    estimates: FloatArray  #: (p,) those estimates
    sigma: float

    def expected_misses(self, caution: float) -> FloatArray:
        """Give each mean's squared error, under a prior wider by `caution` squared errors."""
        ratios = self.variances * self.precisions
        kept, wider = (1 - 1 / (1 + ratios + each) for each in (0, caution))
        return wider * self.sigma**2 / self.precisions + ((wider - kept) * self.estimates) ** 2


@dataclass(frozen=True)
class _Prior:
    """Mixtures of normals, one for each share and variance on the grid."""

    variances: FloatArray  #: (k,) the first is that of a column with no effect
    mixtures: FloatArray  #: (k, h) each column sums to one
    log_weights: FloatArray  #: (h,)

    @classmethod
    def of(cls, count: int, dof: int, length: float, floor: float, top: float) -> "_Prior":
        """Make the prior for `count` columns of mean squared `length`; R² is uniform under it.

        The grid of log variances, for a column of that length, ends at `top`.
        """
        logs = np.arange(_LEAST_LOG, top + 1)
        shares = np.geomspace(0.5 / count, 1, _SHARES)
        share_weights = shares**constants.SHARE_POWER / (shares**constants.SHARE_POWER).sum()
        share_weights[-1] += constants.RIDGE_WEIGHT
        slabs = np.exp(-2 * (logs[:, None] - logs) ** 2)
        mixtures = np.empty((len(slabs) + 1, _SHARES, len(slabs)))
        mixtures[0] = 1 - shares[:, None]
        mixtures[1:] = shares[:, None] * (slabs / slabs.sum(axis=0))[:, None]
        mixtures[1:] += _OUTLIERS / len(slabs)
        logit = logs + np.log(shares * count / dof)[:, None]
        log_weights = np.log(share_weights)[:, None] + logit - 2 * np.logaddexp(0, logit)
        variances = np.append(0, np.exp(logs)) / length + floor
        return cls(variances, mixtures.reshape(len(variances), -1) + 1e-30, log_weights.ravel())

    def moments(
        self, precisions: FloatArray, t_squared: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give E w, E(1 − w) and Var w for estimates with these `precisions` and t²."""
        ratios = precisions[:, None] * self.variances
        kept = 1 / (1 + ratios)
        logs = (np.log(kept) - t_squared[:, None] * kept) / 2
        likelihoods = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        marginals = likelihoods @ self.mixtures
        whole = len(marginals) // 8 * 8  # products of eight cannot underflow, and save logs
        products = marginals[:whole].reshape(8, whole // 8, len(self.log_weights)).prod(axis=0)
        log_weights = np.log(np.vstack([products, marginals[whole:]])).sum(axis=0)
        log_weights += self.log_weights
        likely = log_weights > log_weights.max() - 30
        weights = np.exp(log_weights[likely] - log_weights.max())
        mixed = (weights / weights.sum() / marginals[:, likely]) @ self.mixtures[:, likely].T
        weighted = likelihoods * mixed * kept
        complement = weighted.sum(axis=1)
        variance = np.maximum(np.vecdot(weighted, kept) - complement**2, 0)
        return np.vecdot(weighted, ratios), complement, variance


def select(
    X: FloatArray, y: FloatArray, likelihood: Likelihood, common: float
) -> ColumnVariances | None:
    """Free the columns of `X` (r, p) from their `common` variance. None if they never settle.

    No column may be zero.
    """
    length = float(np.vdot(X, X)) / X.shape[1]
    least = _COARSE_NOISE * likelihood.dof * float(y @ y)
    coarse = likelihood._replace(floor=max(least, likelihood.floor))
    tries = (likelihood, common), (coarse, min(common, 1 / _COARSE_NOISE / length))
    for (each, start), floor in product(tries, constants.FLOORS):
        prior = cache(partial(_Prior.of, X.shape[1], each.dof, length, floor * start))
        if selection := _propagate(Regression(X, y, each), prior, length, start):
            return selection
    return None


def shared(
    X: FloatArray, y: FloatArray, likelihood: Likelihood, common: float
) -> ColumnVariances | None:
    """Leave the columns their `common` variance. None if rounding hides their estimates."""
    variances = np.full(X.shape[1], common)
    mean, edf, rest = _solve(Regression(X, y, likelihood), variances, y)
    if not (edf.min() > 0 and rest.min() > 0):
        return None
    residuals = y - X @ mean
    noise = likelihood.variance(float(residuals @ residuals + mean @ mean / common))
    return ColumnVariances(variances, edf / rest / common, mean / edf, noise**0.5)


def _propagate(
    regression: Regression, prior: Callable[[float], _Prior], length: float, common: float
) -> ColumnVariances | None:
    """Move all the sites at once, by a step that shortens whenever they turn back.

    `prior` gives the prior whose grid ends at a log variance, for columns of this `length`.
    """
    X, y, likelihood = regression.X, regression.y, regression.likelihood
    variances, centres = np.full(X.shape[1], common), np.zeros(X.shape[1])
    step, last_move, noise = _LONGEST_STEP, centres, None
    for _ in range(MAX_STEPS):
        shift, edf, rest = _solve(regression, variances, y - X @ centres)
        if not (edf.min() > 0 and rest.min() > 0):
            return None
        mean, estimates, precisions = centres + shift, centres + shift / edf, edf / rest / variances
        behind = (
            shift * rest / edf
        )  # the estimates less the mean, which may be below their rounding
        residuals = y - X @ mean
        spare = max(likelihood.dof - edf.sum() - 1, 0.5)
        fresh = likelihood.variance(float(residuals @ residuals) * likelihood.dof / spare)
        noise = fresh if noise is None else noise ** (1 - step) * fresh**step
        t_squared = estimates**2 * precisions / noise
        top = np.ceil(np.log(max(length * float((estimates**2).max()) / noise, 1)))
        shrinkage, complement, variance = prior(max(top, _MOST_LOG)).moments(precisions, t_squared)
        move = (shrinkage * estimates - mean) * np.sqrt(precisions / noise)
        if np.abs(move).max() < _TOLERANCE and abs(fresh / noise - 1) < 10 * _TOLERANCE:
            variances = shrinkage / complement / precisions
            return ColumnVariances(variances, precisions, estimates, noise**0.5)
        step = step * 0.6 if move @ last_move < 0 else step * 1.1
        step, last_move = min(max(step, _SHORTEST_STEP), _LONGEST_STEP), move
        # A posterior wider than the data alone would leave has no normal site: stop halfway.
        variance = np.minimum(t_squared * variance, complement / 2)
        edf += step * (shrinkage + variance - edf)
        rest += step * (complement - variance - rest)
        lag = (1 - step) * behind + step * complement * estimates
        variances, centres = edf / rest / precisions, estimates - lag / rest
    return None


def _solve(
    regression: Regression, variances: FloatArray, y: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give the posterior mean under normal priors, each column's edf, and one minus that."""
    X = regression.X
    if X.shape[1] <= len(X):
        fit = regression.given(np.log(variances))
        if not np.isfinite(fit.squares):
            return 0 * variances, 0 * variances, 0 * variances
        mean = fit.scales * (fit.covariance @ (fit.scales * (y @ X)))
        return mean, fit.shrinkage(slice(None)), fit.covariance.diagonal().copy()
    scaled = X * np.sqrt(variances)
    factor, failed = lapack.dpotrf(scaled @ scaled.T + np.eye(len(X)), lower=1)
    inverse = lapack.dtrtri(factor, lower=1)[0]
    white = inverse @ scaled
    edf = np.einsum("rp,rp->p", white, white) * (not failed)
    return np.sqrt(variances) * (inverse @ y @ white), edf, 1 - edf
