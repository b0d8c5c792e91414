"""The parameters of the random terms' covariances, and the restricted likelihood's slopes in them.

In its term's frame, each covariance is linear in its parameters. The information is the average
information of Gilmour, Thompson and Cullis (1995), which needs no traces of products.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray

from ...algebra.blockwise import outer_sum
from ...algebra.levels import LevelFactor
from ...reduction.levels import FLAT, Elimination, Groups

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


def derivatives(
    groups: Groups,
    elimination: Elimination,
    residual: FloatArray,
    root: FloatArray,
    sigma: float,
    dof: float,
) -> tuple[FloatArray, FloatArray]:
    """Give the gradient and the information, in the frames of `groups`.

    The tilted `residual`, and a `root` of the other columns' covariance, are coordinates.
    """
    tilt = np.eye(len(residual))[-1]
    u, moved = np.hsplit(elimination.spherical(np.c_[residual - tilt, tilt] / sigma), 2)
    slopes = Slopes.at(groups, elimination.factor, u, elimination.spherical(root), dof)
    parts = zip(slopes.directions, *map(groups.gram.by_level, (u, moved)), strict=True)
    pulls = [np.tensordot(each, own[..., 0].T @ other[..., 0]) for each, own, other in parts]
    return slopes.traces - slopes.squares - 2 * np.concatenate(pulls), slopes.information


def by_term(groups: Groups, joint: FloatArray) -> list[FloatArray]:
    """Cut each term's covariance out of the diagonal of `joint`."""
    edges = np.cumsum([0, *(term.size for term in groups.terms)])
    return [joint[a:b, a:b] for a, b in pairwise(edges)]


def framed(groups: Groups, roots: Sequence[FloatArray]) -> list[FloatArray]:
    """Express covariances in the terms' frames, with the patterns that the terms allow."""
    found = []
    for term, frame, root in zip(groups.terms, groups.frames, roots, strict=True):
        half, each = np.linalg.solve(frame, root), term.directions
        values = np.tensordot(each, half @ half.T) / each.sum((1, 2))
        found.append(np.tensordot(values, each, 1) if len(each) else FLAT * np.eye(term.size))
    return found


def roots_of(groups: Groups, covariances: Sequence[FloatArray]) -> list[FloatArray]:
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
