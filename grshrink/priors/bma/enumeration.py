"""The exact average over every model, by updating one Gram-Schmidt factorisation.

The models form a binary tree with a level for each unit. A node holds what is left of the later
columns and of y once the chosen columns are projected out, so a child costs one projection. Below
each column sits the combination of the original columns that makes it: under y that is minus the
least-squares estimate. If column q = X t enters at a node, every model beneath gains t t' in its
(X'X)^-1 and t q' in its smoother, so those are added once, with the whole subtree's probability.
Nodes are processed in batches, along the last axis.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask

from ...reduction import triangular
from .refit import refit
from .space import ALIASED, Average, Moments, Space

BATCH = 2**17  # numbers in one batch of nodes
NEGLIGIBLE = 1e-13  # total probability of the aliased models that need not be refitted


@dataclass
class Walk(ABC):
    """One pass over the tree. Bit i of a model's number says whether it has unit i."""

    space: Space

    @abstractmethod
    def leaves(self, residuals: FloatArray, ranks: IntArray, models: IntArray) -> FloatArray:
        """Take in finished models; return what is summed up the tree, (any, batch)."""

    @abstractmethod
    def entered(self, directions: FloatArray, sums: FloatArray) -> None:
        """Take in a unit's orthonormal directions (width, rows, batch) and its subtrees' sums."""

    def visit(self, nodes: FloatArray, ranks: IntArray, models: IntArray, unit: int) -> FloatArray:
        """Walk below `nodes` (columns left and y, rows, batch), which have settled `unit` units."""
        if unit == self.space.units:
            return self.leaves(nodes[0], ranks, models)
        width = self.space.edges[unit + 1] - self.space.edges[unit]
        directions, rest, added = project(nodes, width, len(self.space.y))
        children = (nodes[width:], ranks, models), (rest, ranks + added, models | 1 << unit)
        if 2 * rest.size > BATCH:
            without, within = (self.visit(*child, unit + 1) for child in children)
        else:
            merged: list[Any] = [np.concatenate(pair, -1) for pair in zip(*children, strict=True)]
            both = self.visit(merged[0], merged[1], merged[2], unit + 1)
            without, within = both[:, : len(added)], both[:, len(added) :]
        self.entered(directions, within)
        return without + within

    def start(self, root: FloatArray) -> FloatArray:
        """Walk the whole tree from its root (p + 1, rows)."""
        return self.visit(root[..., None], np.zeros(1, np.int64), np.zeros(1, np.int64), 0)


def project(nodes: FloatArray, width: int, rows: int) -> tuple[FloatArray, FloatArray, IntArray]:
    """Make the first `width` columns orthonormal and project them out of the rest.

    Lengths are taken over the first `rows` rows. Returns the new directions, the other columns
    and the rank gained at each node.
    """
    if width == 1:
        lengths = np.sqrt(np.einsum("krb,krb->kb", nodes[:1, :rows], nodes[:1, :rows]))
        directions = nodes[:1] / np.where(lengths > ALIASED, lengths, np.inf)
        loadings = np.einsum("rb,crb->cb", directions[0, :rows], nodes[1:, :rows])
        explained = loadings[:, None] * directions
    else:
        block, rest = nodes[:width].transpose(2, 0, 1), nodes[width:].transpose(2, 0, 1).copy()
        vectors, lengths, _ = np.linalg.svd(block[..., :rows], full_matrices=False)
        turned = vectors.mT @ block / np.where(lengths > ALIASED, lengths, np.inf)[..., None]
        explained = (rest[..., :rows] @ turned[..., :rows].mT @ turned).transpose(1, 2, 0)
        directions, lengths = turned.transpose(1, 2, 0), lengths.T
    return directions, nodes[width:] - explained, (lengths > ALIASED).sum(axis=0)


@dataclass
class Scores(Walk):
    """Records every model's residual sum of squares and rank."""

    rss: FloatArray
    ranks: IntArray

    def leaves(self, residuals: FloatArray, ranks: IntArray, models: IntArray) -> FloatArray:
        self.rss[models] = np.einsum("rb,rb->b", residuals, residuals)
        self.ranks[models] = ranks
        return np.empty((0, len(models)))

    def entered(self, directions: FloatArray, sums: FloatArray) -> None:
        """Do nothing: scores need only the leaves."""


@dataclass
class Sums(Walk):
    """Adds up the moments, given each model's probability and that times its sigma squared."""

    weights: FloatArray  # (2, models)
    gain: FloatArray
    blocks: list[FloatArray] = field(default_factory=list)

    def keep(self, first: FloatArray | float, coefficients: FloatArray) -> None:
        """Add the columns of (first; coefficients) to the root of the second moments."""
        block = np.empty((1 + len(coefficients), coefficients.shape[1]))
        block[0], block[1:] = first, coefficients
        self.blocks.append(block)
        if sum(each.size for each in self.blocks) > BATCH + len(block) ** 2:
            self.blocks = [triangular(np.hstack(self.blocks).T).T]

    def leaves(self, residuals: FloatArray, ranks: IntArray, models: IntArray) -> FloatArray:
        weights = self.weights[:, models]
        roots = np.sqrt(weights[0])
        self.keep(roots, residuals[len(self.space.y) :] * (-self.space.shrinkage * roots))
        return weights

    def entered(self, directions: FloatArray, sums: FloatArray) -> None:
        flat = directions.transpose(1, 0, 2).reshape(directions.shape[1], -1)
        columns, makers = flat[: len(self.space.y)], flat[len(self.space.y) :]
        probability, variance = self.space.shrinkage * np.tile(sums, len(directions))
        self.gain += (makers * probability) @ columns.T
        self.keep(0, makers * np.sqrt(variance))


def subset_sums(values: IntArray) -> IntArray:
    """For each model number, the sum of `values` (units,) over the model's units."""
    sums = np.zeros(1, np.int64)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


def indicators(models: IntArray, units: int) -> Mask:
    """Turn model numbers into (model, unit) indicators."""
    return np.asarray(models[:, None] >> np.arange(units) & 1, dtype=bool)


def enumerate_models(space: Space, top: int) -> Average:
    """Average over all of a space's models, and list the `top` most probable."""
    count, width = 2**space.units, space.X.shape[1]
    root = np.vstack([space.X.T, space.y])
    scores = Scores(space, np.empty(count), np.empty(count, np.int64))
    scores.start(root)
    log_factors = space.log_bayes_factor(scores.rss, scores.ranks)
    log_weights = log_factors + space.log_prior[subset_sums(np.ones(space.units, np.int64))]
    probabilities = np.exp(log_weights - log_weights.max())
    log_total = log_weights.max() + np.log(probabilities.sum())
    probabilities /= probabilities.sum()

    # The tree would give an aliased column's effect to whichever column comes first.
    aliased = scores.ranks < subset_sums(np.diff(space.edges))
    weights = np.where(aliased, 0, probabilities)
    weights = np.stack([weights, weights * space.noise_variance(scores.rss)])
    sums = Sums(space, weights, np.zeros(space.X.T.shape))
    noise_variance = sums.start(np.hstack([root, np.eye(width + 1, width)]))[1, 0]
    parts = [Moments(sums.gain, np.hstack(sums.blocks).T, np.zeros(width), noise_variance)]
    others = np.flatnonzero(aliased & (probabilities > NEGLIGIBLE / count))
    if len(others):
        parts.append(refit(space, indicators(others, space.units), probabilities[others]))

    best = np.argpartition(-log_weights, min(top, count) - 1)[:top]
    best = best[np.lexsort([best, -log_weights[best]])]
    best = best[np.isfinite(log_weights[best])]
    inclusion = [probabilities.reshape(-1, 2, 1 << i)[:, 1].sum() for i in range(space.units)]
    return Average(
        Moments.add(parts),
        np.minimum(inclusion, 1),
        indicators(best, space.units),
        probabilities[best],
        log_factors[best],
        float(log_total),
        {"Models": f"all {count:,} enumerated"},
        {},
    )
