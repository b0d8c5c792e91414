"""The random terms' covariances of greatest restricted likelihood, given the other terms' prior.

The criterion is −2 log evidence, with σ profiled out unless it is given. Each covariance is linear
in its parameters, so a step of Fisher scoring minimises a quadratic over the positive semidefinite
matrices. A variance of zero or a correlation of one is then an ordinary answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from grshrink_bases.blocks import FloatArray

from ...algebra.cone import least_in_cone
from ...algebra.decomposition import triangular
from ...problem.problem import Problem
from ...reduction.levels import Elimination, Groups, stand_ins
from .covariances import LEAST, by_term, definite, derivatives, framed, joint_directions, roots_of
from .evidence import Likelihood

MAX_STEPS = 100


@dataclass(frozen=True, eq=False)
class Criterion:
    """The criterion at one set of covariances."""

    elimination: Elimination
    likelihood: Likelihood
    columns: FloatArray  #: (k + 1, j) coordinates: of the unshrunk columns, then of the others
    free: int  #: how many are unshrunk. The others have been scaled to a prior variance of σ².
    response: FloatArray  #: (k + 1,) with the tilt

    @classmethod
    def of(cls, problem: Problem, variances: FloatArray) -> "Criterion":
        """Hold the prior `variances` (q,) of the problem's own columns."""
        elimination, free = problem.elimination, problem.fixed.left
        assert elimination is not None
        shrunk = triangular((problem.X * np.sqrt(variances)).T).T
        whitened = np.column_stack([free, shrunk, problem.y - elimination.tilt])
        values = np.vstack([elimination.whitening[1] @ whitened, np.zeros(whitened.shape[1])])
        values[-1, -1] = 1
        return cls(
            elimination, Likelihood.of(problem), values[:, :-1], free.shape[1], values[:, -1]
        )

    def at(self, covariances: Sequence[FloatArray]) -> "Criterion":
        """Move to these `covariances`, which are in the terms' frames."""
        groups = self.elimination.groups
        factor = groups.factor(roots_of(groups, covariances))
        return replace(self, elimination=replace(self.elimination, factor=factor))

    @cached_property
    def covariances(self) -> list[FloatArray]:
        return framed(self.elimination.groups, self.elimination.factor.roots)

    @cached_property
    def _solution(self) -> tuple[FloatArray, FloatArray, float, float]:
        """A root of the columns' covariance, the residual, its squares, and the log determinant."""
        elimination, count = self.elimination, self.columns.shape[1]
        whitening, prior = elimination.whitening[0], np.eye(count + 1)[self.free : count]
        rows = whitening @ np.column_stack([self.columns, self.response])[:-1]
        rows[:, -1] += (tilt := self.response[-1] * elimination.tilt)
        factor = triangular(np.vstack([rows, prior, np.zeros((2, count + 1))]))
        root = self.columns @ np.linalg.inv(factor[:-1, :-1])
        squares = factor[-1, -1] ** 2 - tilt @ tilt
        logs = 2 * np.log(np.abs(factor.diagonal()[:-1])).sum() + elimination.factor.log_determinant
        return root, self.response - root @ factor[:-1, -1], float(squares), float(logs)

    @property
    def squares(self) -> float:
        """The penalised sum of squares."""
        return self._solution[2]

    @property
    def value(self) -> float:
        return -2 * float(self.likelihood.log_evidence(self._solution[3], max(self.squares, 0)))

    def edf(self) -> list[float]:
        """Give each term's effective degrees of freedom."""
        factor, loadings = self.elimination.factor, self.elimination.spherical(self._solution[0])
        pairs = zip(factor.informed, factor.gram.by_level(loadings), strict=True)
        return [float(informed.trace() - np.vdot(own, own)) for informed, own in pairs]

    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        """Give the gradient and the information."""
        elimination, likelihood = self.elimination, self.likelihood
        root, residual, squares, _ = self._solution
        sigma = likelihood.variance(max(squares, 0)) ** 0.5
        dof = likelihood.dof if likelihood.sigma is None else np.inf
        return derivatives(elimination.groups, elimination, residual, root, sigma, dof)


def with_roots(problem: Problem, groups: Groups, roots: Sequence[FloatArray]) -> Problem:
    """Pose `problem` with other covariances for its eliminated terms."""
    terms, found = list(problem.design.terms), stand_ins(problem.design)
    for at, root in zip(groups.positions, roots, strict=True):
        terms[at] = found[at] if found[at].flat else replace(found[at], root=root)
    return replace(problem, design=replace(problem.design, terms=tuple(terms)))


def started(problem: Problem) -> Problem:
    """Give a problem that has no variances yet ones under which a level keeps half its estimate."""
    if problem.elimination:
        return problem
    groups = Groups.of(problem.working, problem.design)
    return with_roots(problem, groups, groups.frames)


class Ascent(NamedTuple):
    """Where `maximise` stopped."""

    problem: Problem
    gain: float  #: in log evidence
    converged: bool


def maximise(problem: Problem, variances: FloatArray, tolerance: float) -> Ascent:
    """Fit the covariances, until a step promises less than `tolerance` in log evidence."""
    first = current = Criterion.of(problem, variances)
    groups = first.elimination.groups
    directions, converged = joint_directions(groups), False
    start, earlier = first.value, None
    for _ in range(MAX_STEPS):
        covariance = linalg.block_diag(*current.covariances)
        gradient, information = current.derivatives()
        information = definite(information, covariance, directions)
        if earlier is not None:
            information = _corrected(information, earlier[0], gradient - earlier[1])
        step = least_in_cone(
            covariance - LEAST / 2 * np.eye(len(covariance)), gradient, information, directions
        )
        gain, length = -(gradient @ step + step @ information @ step / 2) / 2, 1.0
        while gain * length > tolerance and length > 1e-4:
            moved = covariance + length * np.tensordot(step, directions, 1)
            if trial := _if_lower(current, by_term(groups, moved)):
                break
            length /= 3
        else:
            converged = True
            break
        current, earlier = trial, (length * step, gradient)
    if current is not first:
        problem = with_roots(problem, groups, current.elimination.factor.roots)
        vars(problem)["elimination"] = current.elimination  # whose scores are costly
    return Ascent(problem, (start - current.value) / 2, converged)


def _if_lower(current: Criterion, covariances: Sequence[FloatArray]) -> Criterion | None:
    """Move to `covariances` if the criterion is lower there."""
    try:
        trial = current.at(covariances)
        return trial if trial.value < current.value else None
    except np.linalg.LinAlgError:  # crossed variances so large that rounding hides the noise
        return None


def _corrected(information: FloatArray, step: FloatArray, change: FloatArray) -> FloatArray:
    """Once steps are short, put in the curvature that the last one met (the BFGS update).

    With few levels it can be far from the expected one, and scoring would creep or swing.
    """
    pushed = information @ step
    expected, met = step @ pushed, step @ change
    if not (expected < 0.5 and met > 0.05 * expected > 0):
        return information
    return information - np.outer(pushed, pushed) / expected + np.outer(change, change) / met
