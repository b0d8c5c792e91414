"""The marginal likelihood of a regression with independent normal priors.

Coefficient j has prior variance σ² exp(g_j). With D = diag(exp(g/2)) and H = I + D X'X D,
the posterior mean is D u, where u = H⁻¹ D X'y, and the penalised sum of squares is
|y − X D u|² + |u|².
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray

from ...problem.problem import Problem

#: The least σ², as a share of y'y: what rounding leaves of an exact fit.
_LEAST_NOISE = 1e-28


class Likelihood(NamedTuple):
    """How a penalised sum of squares counts against a model, with σ given or integrated out."""

    dof: int
    sigma: float | None
    floor: float  #: added to every sum of squares, so that an exact fit has finite evidence

    @classmethod
    def of(cls, problem: Problem) -> "Likelihood":
        dof = max(problem.dof, 1)
        least = _LEAST_NOISE * float(problem.y @ problem.y) + problem.least_sigma**2
        sigma = None if problem.sigma is None else max(problem.sigma, least**0.5)
        return cls(dof, sigma, dof * least)

    def variance(self, squares: float) -> float:
        """Give σ², or its estimate."""
        return (squares + self.floor) / self.dof if self.sigma is None else self.sigma**2

    def log_evidence(
        self, log_determinant: FloatArray | float, squares: FloatArray | float
    ) -> FloatArray:
        """Give the log density of y from log |H|, at the best σ unless that is given."""
        if self.sigma is None:
            misfit = self.dof * (np.log((squares + self.floor) * (2 * np.pi / self.dof)) + 1)
        else:
            misfit = squares / self.sigma**2 + self.dof * np.log(2 * np.pi * self.sigma**2)
        return np.asarray(-0.5 * (log_determinant + misfit))


@dataclass
class Conditional:
    """The posterior of u = β / `scales`, given the prior's standard deviations `scales` (q,)."""

    scales: FloatArray
    precision: FloatArray  #: (q, q) D X'X D, which is H − I
    factor: FloatArray  #: (q, q) the lower Cholesky factor of H
    mean: FloatArray  #: (q,) u
    squares: float
    log_evidence: float

    @cached_property
    def covariance(self) -> FloatArray:
        """H⁻¹, (q, q)."""
        lower = lapack.dpotri(self.factor, lower=1)[0]
        full = lower + lower.T
        full.flat[:: len(full) + 1] = lower.diagonal()
        return np.asarray(full)

    @cached_property
    def smoother(self) -> FloatArray:
        """S = I − H⁻¹, (q, q)."""
        smoother = -self.covariance
        smoother.flat[:: len(smoother) + 1] += 1
        return smoother

    def shrinkage(self, columns: slice) -> FloatArray:
        """Give the edf of each of `columns`: the diagonal of I − H⁻¹, without cancellation."""
        return np.asarray(np.einsum("ij,ij->i", self.covariance[columns], self.precision[columns]))


class Regression:
    """`y` (r,) on `X` (r, q), ready to be solved under many priors."""

    def __init__(self, X: FloatArray, y: FloatArray, likelihood: Likelihood) -> None:
        self.X, self.y, self.likelihood = X, y, likelihood
        self.moments: FloatArray = y @ X

    @cached_property
    def gram(self) -> FloatArray:
        return np.asarray(self.X.T @ self.X)

    def given(self, log_variances: FloatArray) -> Conditional:
        """Solve the regression. The evidence is −∞ where rounding makes H indefinite."""
        scales = np.exp(log_variances / 2)
        precision = self.gram * scales
        precision *= scales[:, None]
        total = precision.copy()
        total.flat[:: len(total) + 1] += 1
        factor, failed = lapack.dpotrf(total.T, lower=1, overwrite_a=1)
        if failed:
            return Conditional(scales, precision, factor, scales, np.inf, -np.inf)
        mean = lapack.dpotrs(factor, scales * self.moments, lower=1)[0]
        squares = self._squares(scales, mean)
        log_evidence = self.likelihood.log_evidence(2 * np.log(factor.diagonal()).sum(), squares)
        return Conditional(scales, precision, factor, mean, squares, float(log_evidence))

    def _squares(self, scales: FloatArray, mean: FloatArray) -> float:
        residuals = self.y - self.X @ (scales * mean)
        return float(residuals @ residuals + mean @ mean)


class Summed(Regression):
    """A regression that is known only by X'X, X'y and y'y. A close fit loses digits here."""

    def __init__(
        self, gram: FloatArray, moments: FloatArray, total: float, likelihood: Likelihood
    ) -> None:
        self.gram, self.moments, self.total, self.likelihood = gram, moments, total, likelihood

    def _squares(self, scales: FloatArray, mean: FloatArray) -> float:
        return max(self.total - float(self.moments @ (scales * mean)), 0.0)


class Cavity(NamedTuple):
    """What the data say about one group, once the others are integrated out.

    The sum of squares is ``squares − 2 moments'u + u' precision u``.
    """

    precision: FloatArray  #: (m, m)
    moments: FloatArray  #: (m,)
    squares: float
    log_determinant: float  #: of I + precision

    @classmethod
    def of(cls, fit: Conditional, columns: slice) -> "Cavity | None":
        """Take the group's own prior back out of `fit`, unless H⁻¹ is too inexact for that."""
        mean = fit.mean[columns]
        smoother = fit.covariance[columns] @ fit.precision[:, columns]
        factor, precision, failed = lapack.dposv(fit.covariance[columns, columns], smoother)
        inexact = np.abs(smoother - fit.smoother[columns, columns]).max() > 1e-5
        if failed or inexact or not smoother.any():
            return None
        precision = (precision + precision.T) / 2
        moments = precision @ mean + mean
        squares = fit.squares + float(moments @ mean)
        return cls(precision, moments, squares, -2 * float(np.log(factor.diagonal()).sum()))
