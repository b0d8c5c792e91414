"""The canonical form of a regression (Denison & George, section 2.1), and shrinkage within it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray

from .. import progress
from ..algebra.covariance import Covariance
from ..algebra.decomposition import (
    Decomposition,
    decompose,
    decompose_gram,
    decompose_square,
    resolve_ties,
    svd,
)
from ..algebra.ridge import RidgePath
from ..problem.estimate import Estimate, Smoother
from ..problem.problem import Problem

#: Residual degrees of freedom that are enough to estimate σ by least squares.
ENOUGH_DOF = 5


class Shrinkage(NamedTuple):
    """What a rule says about each set of components that share a weight."""

    mean: FloatArray  #: E w
    variance: FloatArray | None = None  #: Var w
    #: The variance of each component's t about w t, for a rule with no posterior. E w otherwise.
    spread: FloatArray | None = None
    log_bayes_factor: FloatArray | None = None  #: against no effect

    def cut(self, start: int, stop: int) -> "Shrinkage":
        """Select a run of sets."""
        mean, *others = self
        return Shrinkage(mean[start:stop], *(x if x is None else x[start:stop] for x in others))


class Scale(NamedTuple):
    """An estimate of σ, and what it implies for the directions that the rows do not reach."""

    sigma: float
    dof: float
    null_variance: float = 0.0  #: prior variance over σ², in those directions


@dataclass(frozen=True)
class Canonical:
    """A problem with its columns times `scales`, turned to orthogonal components (2.1)."""

    problem: Problem
    eigenvalues: FloatArray  #: (k,) λ, decreasing
    vectors: FloatArray  #: (q, k) U
    inverse: FloatArray  #: (q, k) U / √λ
    scores: FloatArray  #: (k,) √λ α̂, which is σ t
    ties: IntArray  #: (k,) labels from 0, equal for the components that share a weight
    residual_squares: float  #: of least squares
    scales: FloatArray | None = None
    #: (q, q − k) the rest of the eigenvectors, where they came at no cost.
    null_space: FloatArray | None = None

    @classmethod
    def of(
        cls, problem: Problem, scales: FloatArray | None = None, X: FloatArray | None = None
    ) -> "Canonical":
        """Find the components of ``X * scales``, where `X` stands in for the problem's own.

        With `scales`, the columns are taken to have prior variance σ². A component whose
        eigenvalue is far below 1 then hardly matters, which allows a faster decomposition.
        """
        X = problem.X if X is None else X
        X = X if scales is None else X * scales
        progress.report(f"finding the components of {X.shape[1]:,} columns")
        signal = 0.0 if scales is None else float(np.vdot(X, X))
        if 0 < signal < 1e9:
            whole, null_space = decompose_gram(X, 1e-13)
        elif 0 < signal < 1e15 and X.shape[1] <= 1.5 * len(X):
            whole, null_space = decompose_square(X, 1e-11)
        else:
            whole, null_space = decompose(X), None
        if len(whole.values) > problem.dof:  # rounding has made a rank that the rows cannot have
            whole, null_space = Decomposition(*(part[..., : problem.dof] for part in whole)), None
        left, values, right, inverse = whole
        scores = left.T @ problem.y
        residuals = problem.y - left @ scores
        ties, turns = resolve_ties(values**2, right, problem.group)
        for run, turn in turns:
            right[:, run], inverse[:, run] = right[:, run] @ turn, inverse[:, run] @ turn
            scores[run] = scores[run] @ turn
        if len(values):
            signs = np.where(right.max(axis=0) >= -right.min(axis=0), 1, -1)
            right, inverse, scores = right * signs, inverse * signs, scores * signs
        squares = float(residuals @ residuals)
        return cls(problem, values**2, right, inverse, scores, ties, squares, scales, null_space)

    @property
    def residual_dof(self) -> int:
        return self.problem.dof - len(self.eigenvalues)

    @cached_property
    def sizes(self) -> FloatArray:
        """How many components share each weight: m."""
        return np.bincount(self.ties).astype(np.float64)

    def pooled(self, values: FloatArray) -> FloatArray:
        """Sum `values` (k,) over the components that share each weight."""
        return np.bincount(self.ties, values).astype(np.float64, copy=False)

    def noise(self, enough_dof: int = ENOUGH_DOF) -> Scale:
        """Take σ as given, or from least squares if `enough_dof` are left, or else from ridge."""
        problem = self.problem
        if self.residual_dof < enough_dof:
            return self._ridge_scale()
        if problem.sigma is not None:
            return Scale(problem.sigma, np.inf)
        sigma = np.sqrt(self.residual_squares / self.residual_dof)
        return Scale(max(float(sigma), problem.least_sigma), self.residual_dof)

    def _ridge_scale(self) -> Scale:
        """Weigh ridge fits by their marginal likelihood, with a uniform prior on R².

        Weighing, not maximising: with more columns than rows the maximum is often at σ = 0.
        """
        problem, dof = self.problem, max(self.problem.dof, 1)
        logit = np.linspace(-12, 30, 169)
        variances = np.exp(logit) * dof / (self.eigenvalues.sum() or 1.0)
        path = RidgePath.of(self.eigenvalues, variances)
        squares = path.penalised_squares(self.scores, self.residual_squares)
        squares += dof * problem.least_sigma**2
        given = problem.sigma
        misfit = dof * np.log(squares) if given is None else squares / given**2
        log_weights = logit - (path.log_determinant + misfit) / 2 - 2 * np.logaddexp(0, logit)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        null_variance = float(np.exp(weights @ np.log(variances)))
        if given is not None:
            return Scale(given, np.inf, null_variance)
        left = problem.dof - weights @ path.edf
        sigma = np.exp(weights @ np.log(squares / dof) / 2)
        return Scale(float(sigma), max(float(left), 1.0), null_variance)

    def estimate(self, shrinkage: Shrinkage, noise: Scale) -> Estimate:
        """Shrink each component's least-squares estimate, and turn back to the columns (2.2).

        The variance of a component's t, given σ, is E w + t² Var w.
        """
        sigma, weights = noise.sigma, shrinkage.mean[self.ties]
        spread = weights if shrinkage.spread is None else shrinkage.spread[self.ties]
        shrinkage_sd = np.zeros_like(weights)
        if shrinkage.variance is not None:
            shrinkage_sd = np.sqrt(shrinkage.variance)[self.ties]
        sizes, swings = self.sizes, shrinkage_sd * self.scores
        alone = sizes[self.ties] == 1
        root = self.inverse * np.sqrt(sigma**2 * spread + alone * swings**2)
        shared = [self.inverse @ (swings * (self.ties == tie)) for tie in np.flatnonzero(sizes > 1)]
        covariance = self._with_null_space(
            np.column_stack([root, *shared]) if shared else root,
            sigma * np.sqrt(noise.null_variance),
        )
        mean, hat = self.inverse @ (weights * self.scores), self.inverse * np.sqrt(weights)
        if self.scales is not None:
            mean, hat = mean * self.scales, hat * self.scales[:, None]
            covariance = covariance.scaled(self.scales)
        edf = self.vectors**2 @ weights
        return Estimate(
            mean=mean,
            covariance=covariance,
            smoother=Smoother(
                hat, edf, self.eigenvalues, self.vectors, self.scores, weights, shrinkage_sd
            ),
            sigma=sigma,
            sigma_dof=noise.dof,
            log_evidence=self._log_evidence(shrinkage.log_bayes_factor, sigma),
        )

    def _with_null_space(self, root: FloatArray, deviation: float) -> Covariance:
        """Add the prior's variance in the directions that no component covers."""
        width, rank = self.vectors.shape
        if not deviation or rank == width:
            return Covariance(root)
        if self.null_space is not None:
            return Covariance(np.hstack([root, deviation * self.null_space]))
        return Covariance(root, np.full(width, deviation**2), deviation * self.vectors)

    def _log_evidence(self, log_bayes_factors: FloatArray | None, sigma: float) -> float | None:
        """Complete (2.6), with the weights integrated out and its constant written in full."""
        if log_bayes_factors is None:
            return None
        explained = log_bayes_factors - self.pooled(self.scores**2) / (2 * sigma**2)
        normaliser = self.problem.dof * np.log(2 * np.pi * sigma**2)
        return float(explained.sum() - (normaliser + self.residual_squares / sigma**2) / 2)


def from_gain(problem: Problem, gain: FloatArray) -> Smoother:
    """Describe a fit that knows only its average conditional smoother.

    Parameters
    ----------
    gain : (q, r)
        The average of (X'X + penalty)⁻¹ X' over models, so that the mean is ``gain @ y``.
    """
    canonical = Canonical.of(problem)
    left = problem.X @ canonical.inverse
    canonical_gain = gain @ left
    smoother = (left.T @ problem.X) @ canonical_gain
    _, strengths, directions = svd(smoother) if smoother.size else (smoother, np.empty(0), smoother)
    kept = strengths > 1e-13
    shrinkage = smoother.diagonal().copy()
    return Smoother(
        hat=canonical_gain @ directions[:, kept] / np.sqrt(strengths[kept]),
        edf=np.einsum("qr,rq->q", gain, problem.X),
        eigenvalues=canonical.eigenvalues,
        vectors=canonical.vectors,
        scores=canonical.scores,
        shrinkage=shrinkage,
        shrinkage_sd=np.full(len(shrinkage), np.nan),
    )
