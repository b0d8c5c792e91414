"""The marginal likelihood of a regression with independent normal priors, and its maximiser.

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

MAX_STEPS = 200
#: The most that one step may change any log variance.
_REACH = 4.0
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

    def information(self, features: FloatArray) -> FloatArray:
        """Give Fisher's information about θ, F'(S ∘ S)F / 2, plus the prior's."""
        fisher = features.T @ (self.smoother**2 @ features) / 2
        return np.asarray(fisher + np.eye(len(fisher)))

    def shrinkage(self, columns: slice) -> FloatArray:
        """Give the edf of each of `columns`: the diagonal of I − H⁻¹, without cancellation."""
        return np.asarray(np.einsum("ij,ij->i", self.covariance[columns], self.precision[columns]))


class Regression:
    """`y` (r,) on `X` (r, q), ready to be solved under many priors."""

    def __init__(self, X: FloatArray, y: FloatArray, likelihood: Likelihood) -> None:
        self.X, self.y, self.likelihood = X, y, likelihood
        self.moments = y @ X

    @cached_property
    def gram(self) -> FloatArray:
        return np.asarray(self.X.T @ self.X)

    def given(self, log_variances: FloatArray) -> Conditional:
        """Solve the regression. The evidence is −∞ where rounding makes H indefinite."""
        scales = np.exp(log_variances / 2)
        precision = self.gram * scales * scales[:, None]
        total = precision.copy()
        total.flat[:: len(total) + 1] += 1
        factor, failed = lapack.dpotrf(total.T, lower=1, overwrite_a=1)
        if failed:
            return Conditional(scales, precision, factor, scales, np.inf, -np.inf)
        mean = lapack.dpotrs(factor, scales * self.moments, lower=1)[0]
        residuals = self.y - self.X @ (scales * mean)
        squares = float(residuals @ residuals + mean @ mean)
        log_evidence = self.likelihood.log_evidence(2 * np.log(factor.diagonal()).sum(), squares)
        return Conditional(scales, precision, factor, mean, squares, float(log_evidence))


class Mode(NamedTuple):
    """Where `maximise` stopped."""

    theta: FloatArray  #: (h,)
    information: FloatArray  #: (h, h) Fisher's, plus the prior's
    conditional: Conditional
    converged: bool

    def log_occam(self, some: slice) -> float:
        """Give Laplace's charge against the evidence for having fitted `some` of θ."""
        factor = lapack.dpotrf(self.information[some, some])[0]
        return float(-self.theta[some] @ self.theta[some] / 2 - np.log(factor.diagonal()).sum())


def maximise(
    regression: Regression,
    centre: FloatArray,
    features: FloatArray,
    theta: FloatArray,
    tolerance: float,
) -> Mode:
    """Find the posterior mode of θ ~ N(0, I), where g = `centre` + `features` @ θ.

    With S = I − H⁻¹, v = u / σ and F = `features` (q, h), the log evidence has gradient
    F'(v² − diag S) / 2 and Fisher information F'(S ∘ S)F / 2. Newton's method starts from
    `theta`, and takes a scoring step wherever the log posterior is not concave. It stops
    once a step promises less than `tolerance`.
    """
    likelihood, identity = regression.likelihood, np.eye(len(theta))
    current = regression.given(centre + features @ theta)
    while np.isinf(current.squares) and np.abs(theta).max() > 1e-3:
        theta = 0.8 * theta
        current = regression.given(centre + features @ theta)
    for _ in range(MAX_STEPS):
        smoother = current.smoother
        scores = current.mean / likelihood.variance(current.squares) ** 0.5
        slopes = (scores**2 - smoother.diagonal()) / 2
        gradient = slopes @ features - theta
        curvature = smoother * (scores * scores[:, None] - 0.5 * smoother)
        curvature.flat[:: len(curvature) + 1] -= slopes
        observed = features.T @ (curvature @ features) + identity
        if likelihood.sigma is None:
            pull = scores**2 @ features
            observed -= pull * (pull[:, None] / (2 * likelihood.dof))
        _, step, indefinite = lapack.dposv(observed, gradient)
        if indefinite:
            step = lapack.dposv(current.information(features), gradient)[1]
        gain, change = gradient @ step / 2, np.abs(features @ step).max()
        length = _REACH / max(change, _REACH)
        height = current.log_evidence - theta @ theta / 2
        while gain * length > tolerance / 100 and gain > tolerance:
            moved = theta + length * step
            trial = regression.given(centre + features @ moved)
            if trial.log_evidence - moved @ moved / 2 > height:
                theta, current = moved, trial
                break
            length /= 3
        else:  # nothing is left to gain, or nothing that rounding lets us see
            return Mode(theta, current.information(features), current, True)
    return Mode(theta, current.information(features), current, False)
