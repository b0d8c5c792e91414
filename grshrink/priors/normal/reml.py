"""The random terms' covariances of greatest restricted likelihood, given the other terms' prior.

The criterion is −2 log evidence, with σ profiled out unless it is given. Each covariance is linear
in its parameters, so a step of Fisher scoring minimises a quadratic over the positive semidefinite
matrices. A variance of zero or a correlation of one is then an ordinary answer. The information is
the average information of Gilmour, Thompson and Cullis (1995), which needs no traces of products.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from grshrink_bases.blocks import FloatArray

from ...algebra.blockwise import outer_sum
from ...algebra.cone import least_in_cone
from ...algebra.decomposition import triangular
from ...algebra.levels import LevelFactor
from ...problem.problem import Problem
from ...reduction.levels import FLAT, Elimination, Groups, stand_ins
from .evidence import Likelihood

MAX_STEPS = 100
#: The range of a covariance's eigenvalues in its frame. The least stands for zero, and beyond the
#: greatest the noise would be lost in rounding.
LEAST, _GREATEST = 1e-9, 1e12


class Slopes(NamedTuple):
    """The criterion's derivatives in the covariances' h parameters, each term's in turn."""

    directions: list[FloatArray]  #: (·, size, size) how each moves the covariance of u
    traces: FloatArray  #: (h,) of the log determinants
    squares: FloatArray  #: (h,) minus that of the sum of squares over σ²
    information: FloatArray  #: (h, h) the expected second derivatives

    @classmethod
    def at(
        cls, groups: Groups, factor: LevelFactor, u: FloatArray, loadings: FloatArray, dof: float
    ) -> "Slopes":
        """Differentiate, where σ is profiled out on `dof`, which is infinite if it is known.

        `u` (effects, 1) are the spherical effects over σ, and `loadings` (effects, j) is a root of
        what the other coefficients add to their covariance.
        """
        by_level, directions, traces, squares = groups.gram.by_level, [], [], []
        moves, first = np.zeros((len(u), sum(len(term.directions) for term in groups.terms))), 0
        for at, (own, spread, move) in enumerate(zip(*map(by_level, (u, loadings, moves)))):  # noqa: B905
            turn = np.linalg.solve(factor.roots[at], groups.frames[at])
            directions.append(each := turn @ groups.terms[at].directions @ turn.T)
            expected, seen = factor.informed[at] - outer_sum(spread), outer_sum(own)
            traces.append(np.tensordot(each, expected))
            squares.append(np.tensordot(each, seen))
            typical = _resized(own[..., 0], expected.diagonal().clip(min=0))
            move[..., first : first + len(each)] = np.tensordot(typical, each.T, 1)
            first += len(each)
        overlap, pulls = loadings.T @ moves, np.concatenate(traces)
        information = moves.T @ moves - overlap.T @ overlap - np.outer(pulls, pulls) / dof
        explained = factor.forward(moves)
        return cls(
            directions, pulls, np.concatenate(squares), information - explained.T @ explained
        )


def _resized(u: FloatArray, expected: FloatArray) -> FloatArray:
    """Scale each column of `u` (levels, size) to its expected sum of squares.

    That changes nothing at an interior optimum. Far from one it makes the average information
    nearly Fisher's, whose steps cross many orders of magnitude at once.
    """
    seen = np.einsum("la,la->a", u, u)
    if (blank := seen <= 1e-16 * expected).any():
        u = np.where(blank, np.cos(np.arange(u.size) ** 2).reshape(u.shape), u)
        seen = np.einsum("la,la->a", u, u)
    return np.asarray(u * np.sqrt(expected / np.maximum(seen, 1e-300)))


def framed(groups: Groups, roots: Sequence[FloatArray]) -> list[FloatArray]:
    """Express covariances in the terms' frames, with the patterns that the terms allow."""
    found = []
    for term, frame, root in zip(groups.terms, groups.frames, roots, strict=True):
        half, each = np.linalg.solve(frame, root), term.directions
        values = np.tensordot(each, half @ half.T) / each.sum((1, 2))
        found.append(np.tensordot(values, each, 1) if len(each) else FLAT * np.eye(term.size))
    return found


def _roots(groups: Groups, covariances: Sequence[FloatArray]) -> list[FloatArray]:
    """Take roots along the eigenvectors, so that a tiny variance keeps its own digits."""
    roots = []
    for frame, covariance in zip(groups.frames, covariances, strict=True):
        values, vectors = np.linalg.eigh(covariance)
        least = max(LEAST, 1e-13 * min(values[-1], _GREATEST))
        roots.append(frame @ vectors * np.sqrt(values.clip(least, _GREATEST)))
    return roots


def joint_directions(groups: Groups) -> FloatArray:
    """Give each parameter's matrix, (h, q, q), with all the terms along one diagonal."""
    sizes = np.cumsum([0, *(term.size for term in groups.terms)])
    pads = ((before, sizes[-1] - after) for before, after in pairwise(sizes))
    pairs = zip(groups.terms, pads, strict=True)
    return np.concatenate([np.pad(term.directions, ((0, 0), pad, pad)) for term, pad in pairs])


def definite(information: FloatArray, covariance: FloatArray, directions: FloatArray) -> FloatArray:
    """Give a little information to the parameters about which the rows say nothing."""
    relative = np.linalg.inv(covariance + np.eye(len(covariance))) @ directions
    units = np.sqrt(np.einsum("hab,hba->h", relative, relative))
    values, vectors = np.linalg.eigh(information / units / units[:, None])
    vectors = vectors * units[:, None]
    return np.asarray(vectors * np.maximum(np.abs(values), 1e-8) @ vectors.T)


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
        factor = groups.factor(_roots(groups, covariances))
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
        groups, sigma = elimination.groups, likelihood.variance(max(squares, 0)) ** 0.5
        tilt = np.eye(len(residual))[-1]
        u, moved = np.hsplit(elimination.spherical(np.c_[residual - tilt, tilt] / sigma), 2)
        dof = likelihood.dof if likelihood.sigma is None else np.inf
        slopes = Slopes.at(groups, elimination.factor, u, elimination.spherical(root), dof)
        parts = zip(slopes.directions, *map(groups.gram.by_level, (u, moved)), strict=True)
        pulls = [np.tensordot(each, own[..., 0].T @ other[..., 0]) for each, own, other in parts]
        return slopes.traces - slopes.squares - 2 * np.concatenate(pulls), slopes.information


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
    edges = np.cumsum([0, *(term.size for term in groups.terms)])
    start, earlier = first.value, None
    for _ in range(MAX_STEPS):
        covariance = linalg.block_diag(*current.covariances)
        gradient, information = current.derivatives()
        information = definite(information, covariance, directions)
        if earlier is not None:
            information = _corrected(information, earlier[0], gradient - earlier[1])
        step = least_in_cone(
            covariance - LEAST / 2 * np.eye(edges[-1]), gradient, information, directions
        )
        gain, length = -(gradient @ step + step @ information @ step / 2) / 2, 1.0
        while gain * length > tolerance and length > 1e-4:
            moved = covariance + length * np.tensordot(step, directions, 1)
            if trial := _if_lower(current, [moved[a:b, a:b] for a, b in pairwise(edges)]):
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
