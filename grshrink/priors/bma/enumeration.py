"""The exact average over every model, by updating one Gram-Schmidt factorisation.

The models form a binary tree with a level for each unit. A node holds what is left of the later
columns and of y once the chosen columns are projected out, so a child costs one projection. Below
each column sits the combination of the original columns that makes it: under y that is minus the
least-squares estimate. If column q = X t enters at a node, every model beneath gains t t' in its
(X'X)^-1 and t q' in its smoother, so those are added once, with the whole subtree's probability.
Nodes are processed in batches, along the last axis.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask

from ...algebra.decomposition import triangular
from .refit import refit
from .space import ALIASED, Average, ModelMoments, Space

BATCH = 2**15  # numbers in one batch of nodes
#: Total probability of the models whose moments are left out: about the rounding error of the sum.
NEGLIGIBLE = 1e-15


class Nodes(NamedTuple):
    """Partly chosen models. Bit i of a model's number says whether it has unit i."""

    columns: FloatArray  #: (undecided columns and y, rows, batch)
    ranks: IntArray
    models: IntArray

    def where(self, kept: Mask) -> "Nodes":
        """Keep some of the nodes."""
        if kept.all():
            return self
        return Nodes(self.columns.compress(kept, -1), self.ranks[kept], self.models[kept])


def walk(
    space: Space, nodes: Nodes, wanted: list[Mask] | None = None, unit: int = 0
) -> Iterator[tuple[int, Nodes]]:
    """Descend from `nodes`, which have settled the units before `unit`.

    Yields each unit with the nodes at which it has just entered, whose columns are its new
    orthonormal directions; and the number of units with finished models, whose column is the
    residual. ``wanted[i]`` marks the models of the first i units that are worth following.
    """
    if wanted is not None:
        nodes = nodes.where(wanted[unit][nodes.models])
    if unit == space.units:
        yield unit, nodes
    elif len(nodes.models):
        width = space.edges[unit + 1] - space.edges[unit]
        directions, rest, added = project(nodes.columns, width, len(space.y))
        without = nodes._replace(columns=nodes.columns[width:])
        within = Nodes(rest, nodes.ranks + added, nodes.models | 1 << unit)
        yield unit, within._replace(columns=directions)
        children = [without, within]
        if 2 * rest.size <= BATCH:
            children = [Nodes(*(np.concatenate(pair, -1) for pair in zip(*children, strict=True)))]
        for child in children:
            yield from walk(space, child, wanted, unit + 1)


def root_node(columns: FloatArray) -> Nodes:
    """The empty model, with `columns` (p + 1, rows) all still to be decided."""
    return Nodes(columns[..., None], np.zeros(1, np.int64), np.zeros(1, np.int64))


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


def score_models(space: Space) -> tuple[FloatArray, IntArray]:
    """Find every model's residual sum of squares and rank."""
    rss, ranks = np.empty(2**space.units), np.empty(2**space.units, np.int64)
    for unit, (columns, rank, models) in walk(space, root_node(np.vstack([space.X.T, space.y]))):
        if unit == space.units:
            rss[models], ranks[models] = np.einsum("rb,rb->b", columns[0], columns[0]), rank
    return rss, ranks


def sum_moments(
    space: Space, probabilities: FloatArray, noise_variances: FloatArray
) -> ModelMoments:
    """Add up the moments of every model, none of which may be both probable and aliased."""
    subtrees = [np.stack([probabilities, probabilities * noise_variances])]
    for _ in range(space.units):
        subtrees.insert(0, np.add(*np.hsplit(subtrees[0], 2)))
    wanted = [totals[0] > NEGLIGIBLE / totals[0].size for totals in subtrees]
    rows, width = space.X.shape
    start = root_node(np.hstack([np.vstack([space.X.T, space.y]), np.eye(width + 1, width)]))
    gain, blocks = np.zeros((width, rows)), [np.empty((width + 1, 0))]
    for unit, (columns, _, models) in walk(space, start, wanted):
        flat = columns.transpose(1, 0, 2).reshape(rows + width, -1)
        block = np.zeros((width + 1, flat.shape[1]))
        if unit == space.units:
            block[0] = np.sqrt(probabilities[models])
            block[1:] = flat[rows:] * (-space.shrinkage * block[0])
        else:
            totals = space.shrinkage * subtrees[unit + 1][:, models]
            probability, variance = np.tile(totals, len(columns))
            gain += (flat[rows:] * probability) @ flat[:rows].T
            block[1:] = flat[rows:] * np.sqrt(variance)
        blocks.append(block)
        if sum(each.size for each in blocks) > BATCH + (width + 1) ** 2:
            blocks = [triangular(np.hstack(blocks).T).T]
    return ModelMoments(gain, np.hstack(blocks).T, np.zeros(width), subtrees[0][1, 0])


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
    count, (rss, ranks) = 2**space.units, score_models(space)
    log_factors = space.log_bayes_factor(rss, ranks)
    log_weights = log_factors + space.log_prior[subset_sums(np.ones(space.units, np.int64))]
    probabilities = np.exp(log_weights - log_weights.max())
    log_total = log_weights.max() + np.log(probabilities.sum())
    probabilities /= probabilities.sum()

    # The tree would give an aliased column's effect to whichever column comes first.
    aliased = ranks < subset_sums(np.diff(space.edges))
    parts = [sum_moments(space, np.where(aliased, 0, probabilities), space.noise_variance(rss))]
    others = np.flatnonzero(aliased & (probabilities > NEGLIGIBLE / count))
    if len(others):
        parts.append(refit(space, indicators(others, space.units), probabilities[others]))

    best = np.argpartition(-log_weights, min(top, count) - 1)[:top]
    best = best[np.lexsort([best, -log_weights[best]])]
    best = best[np.isfinite(log_weights[best])]
    inclusion = [probabilities.reshape(-1, 2, 1 << i)[:, 1].sum() for i in range(space.units)]
    return Average(
        ModelMoments.add(parts),
        np.minimum(inclusion, 1),
        indicators(best, space.units),
        probabilities[best],
        log_factors[best],
        float(log_total),
        {"Models": f"all {count:,} enumerated"},
        {},
    )
