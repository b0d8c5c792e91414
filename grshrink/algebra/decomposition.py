"""A singular value decomposition that finds the rank and does not depend on LAPACK's whims."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray, IntArray

from .covariance import squared_lengths

#: Singular values below this share of the largest are rounding error, for columns of one scale.
RANK_TOLERANCE = 1e-12
#: Eigenvalues that differ by less than this share are tied.
TIE_TOLERANCE = 1e-9
#: The columns from which it pays to look for independent blocks, and the cosine that is no link.
_MANY_COLUMNS, _UNLINKED = 150, 1e-12


class Decomposition(NamedTuple):
    """X (r, q) = left @ diag(values) @ right.T, cut to its rank k."""

    left: FloatArray  #: (r, k)
    values: FloatArray  #: (k,) decreasing
    right: FloatArray  #: (q, k)
    inverse: FloatArray  #: (q, k): right / values, as accurate as X's columns are


def decompose(X: FloatArray) -> Decomposition:
    """Decompose X, judging its rank as if its columns had equal lengths."""
    lengths = np.sqrt(squared_lengths(X.T))
    if not lengths.any():
        nothing = np.empty((X.shape[1], 0))
        return Decomposition(np.empty((len(X), 0)), np.empty(0), nothing, nothing)
    if len(lengths) == 1:
        return Decomposition(X / lengths, lengths, np.ones((1, 1)), 1 / lengths[:, None])
    left, values, right = svd(X)
    if values[-1] > 1e-7 * values[0] or lengths.max() < 1e3 * lengths[lengths > 0].min():
        rank = np.count_nonzero(values > RANK_TOLERANCE * values[0])
        left, values, right = left[:, :rank], values[:rank], right[:, :rank]
        return Decomposition(left, values, right, right / values)
    divisors = np.where(lengths > 0, lengths, 1)
    even = decompose(X / divisors)
    turn, values, right = svd((even.right * lengths[:, None] * even.values).T)
    inverse = even.inverse / divisors[:, None] @ turn
    if len(values) < np.count_nonzero(lengths):
        inverse = right @ (right.T @ inverse)  # the solution of least norm
    return Decomposition(even.left @ turn, values, right, inverse)


def svd(X: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give the thin U, s and V of X."""
    if X.shape[1] > X.shape[0]:
        right, values, left = svd(X.T)
        return left, values, right
    try:
        left, values, right = np.linalg.svd(X, full_matrices=False)
    except np.linalg.LinAlgError:  # divide and conquer fails on some clustered spectra
        left, values, right = linalg.svd(X, full_matrices=False, lapack_driver="gesvd")
    return left, values, right.T


def eigh(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Give a symmetric matrix's eigenvalues, increasing, and its eigenvectors."""
    try:
        return np.linalg.eigh(matrix)
    except np.linalg.LinAlgError:  # as in `svd`
        return linalg.eigh(matrix, driver="ev")


def resolve_ties(
    eigenvalues: FloatArray, vectors: FloatArray, group: IntArray
) -> tuple[IntArray, list[tuple[slice, FloatArray]]]:
    """Split each tied eigenspace as far as the groups of columns split it, and no further.

    Within a tied space any rotation of the eigenvectors is as good as another, so shrinking
    them one by one would depend on rounding. A part of the space that belongs to some groups
    alone is well defined, and all of its components must share one weight.

    Parameters
    ----------
    eigenvalues : (k,) decreasing
    vectors : (q, k)
    group : (q,) a label for each column, equal where the coding itself is arbitrary

    Returns
    -------
    ties : (k,) labels from 0, equal for the components that share a weight
    turns : the rotations to apply to each tied run of components
    """
    fresh = np.ones(len(eigenvalues), dtype=bool)
    fresh[1:] = eigenvalues[1:] < eigenvalues[:-1] * (1 - TIE_TOLERANCE)
    turns = []
    if not fresh.all():
        starts = np.flatnonzero(fresh)
        for start, stop in zip(starts, [*starts[1:], len(fresh)], strict=True):
            if stop - start > 1:
                parts = _separable_parts(vectors[:, start:stop], group)
                if len(parts) > 1:
                    turns.append((slice(start, stop), np.hstack(parts)))
                    fresh[start + np.cumsum([part.shape[1] for part in parts[:-1]])] = True
    return np.cumsum(fresh) - 1, turns


def _separable_parts(space: FloatArray, group: IntArray) -> list[FloatArray]:
    """Find the rotations of `space` (q, m) onto the sets of groups that it does not link."""
    involved = squared_lengths(space) > 1e-12
    space, group = space[involved], group[involved]
    parts = []
    waiting = np.ones(len(space), dtype=bool)
    while waiting.any():
        members = np.zeros_like(waiting)
        new = group == group[waiting.argmax()]
        while new.any():
            members |= new
            rest = np.flatnonzero(waiting & ~members)
            linked = rest[(np.abs(space[rest] @ space[new].T) > 1e-6).any(axis=1)]
            new = np.isin(group, group[linked])
        waiting &= ~members
        if members.all():
            return [np.eye(space.shape[1])]
        _, values, turn = svd(space[members])
        parts.append(turn[:, values > 0.5])
    complete = sum(part.shape[1] for part in parts) == space.shape[1]
    return [part for part in parts if part.size] if complete else [np.eye(space.shape[1])]


def decompose_gram(X: FloatArray, tolerance: float) -> tuple[Decomposition, FloatArray | None]:
    """Decompose X through a Gram matrix, which is faster and less accurate.

    Eigenvalues below `tolerance` times the largest are dropped. Their eigenvectors are given too,
    unless X is so wide that they would cost more than the rest.
    """
    wide = X.shape[1] > 1.5 * len(X)
    eigenvalues, vectors = _eigen(X @ X.T if wide else X.T @ X)
    rank = min(np.count_nonzero(eigenvalues > tolerance * eigenvalues[0]), len(X))
    values, kept = np.sqrt(eigenvalues[:rank]), vectors[:, :rank].copy()
    if wide:
        right = X.T @ (kept / values)
        return Decomposition(kept, values, right, right / values), None
    inverse = kept / values
    return Decomposition(X @ inverse, values, kept, inverse), vectors[:, rank:]


def decompose_square(X: FloatArray, tolerance: float) -> tuple[Decomposition, FloatArray]:
    """Decompose X down to `tolerance` times its largest value, and give the other directions."""
    count, width = X.shape
    left, values, right = svd(np.pad(X, ((0, max(width - count, 0)), (0, 0))))
    rank = min(np.count_nonzero(values > tolerance * values[0]), count)
    values, kept = values[:rank], right[:, :rank].copy()
    return Decomposition(left[:count, :rank], values, kept, kept / values), right[:, rank:]


def _eigen(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Give the eigenvalues, decreasing, and the eigenvectors. Independent blocks go one by one."""
    blocks = independent_blocks(gram)
    if len(blocks) == 1:
        eigenvalues, vectors = eigh(gram)
        return eigenvalues[::-1], vectors[:, ::-1]
    eigenvalues, vectors = np.empty(len(gram)), np.zeros(gram.shape)
    for each in blocks:
        eigenvalues[each], vectors[each, each] = eigh(gram[each, each])
    order = np.argsort(-eigenvalues)
    return eigenvalues[order], vectors.take(order, axis=1)


def independent_blocks(gram: FloatArray) -> list[slice]:
    """Cut a large Gram matrix's columns into runs that only rounding error links.

    The levels of a smooth with a factor ``by`` are such runs, unless other terms tie them.
    """
    if len(gram) < _MANY_COLUMNS:
        return [slice(0, len(gram))]
    lengths = np.sqrt(gram.diagonal())
    linked = np.abs(gram) > _UNLINKED * lengths * lengths[:, None]
    np.fill_diagonal(linked, True)
    reach = np.maximum.accumulate(len(gram) - linked[:, ::-1].argmax(axis=1))
    stops = reach[reach == np.arange(1, len(gram) + 1)].tolist()
    return [slice(*ends) for ends in pairwise([0, *stops])]


def triangular(rows: FloatArray) -> FloatArray:
    """Shorten `rows` (n, p) to at most p rows with the same cross-products."""
    count, width = rows.shape
    if count <= width:
        return rows
    reflected = lapack.dgeqrf(rows) if rows.size < 2**13 else lapack.dgeqrt(min(width, 16), rows)
    return np.asarray(np.triu(reflected[0][:width]))


def coordinates(root: FloatArray, rows: FloatArray) -> FloatArray:
    """Write `rows` (k, p) as the shortest combinations (k, r) of those of `root` (r, p)."""
    lengths = np.sqrt(squared_lengths(root.T))
    lengths[lengths == 0] = 1
    found = linalg.lstsq(
        (root / lengths).T, (rows / lengths).T, RANK_TOLERANCE, lapack_driver="gelsy"
    )
    return np.asarray(found[0].T)
