"""Rows to a small sufficient statistic, from which every prior fits.

Two routes lead to the same statistic. Summing the cross-products is fast, and exploits sparse
rows, but squares the condition number. Merging triangular factors is slower and loses nothing.
The first is tried, and the second taken unless the first was provably accurate.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grshrink_bases.blocks import (
    COMPILED_ROWS,
    RUN,
    Banded,
    Block,
    FloatArray,
    IntArray,
    Mask,
    as_banded,
    dense,
    dense_all,
    scale_rows,
    shape,
)
from grshrink_bases.errors import DataError
from grshrink_formulas import Design, Rows, Table

from ..algebra.decomposition import triangular

#: Squared share of a column that the others must leave unexplained in a sum of cross-products:
#: for it to be more than rounding, to count as a new column, and for the sum to be trusted.
_ROUNDING, _ALIASED, _SAFE = 1e-12, 1e-11, 1e-6
#: Least share of y'y that a residual sum of squares found by subtraction may be.
_RESOLVED = 1e-7
#: Rows × columns² below which a triangular factor costs no more than the checks on a sum.
_SMALL = 1e6
_CHUNK_ROWS, _CHUNK_CELLS = 2**15, 2**21


@dataclass(frozen=True)
class Statistic:
    """All that a Gaussian likelihood needs from the rows.

    `root` (r, p + 2) has the same cross-products as the weighted raw columns, followed by a
    column of ones and the response.
    """

    root: FloatArray
    nobs: int
    log_weights: float  #: the log determinant of the rows' precision, over σ²
    shift: float = 0.0  #: what was taken from the response, to save digits

    @property
    def columns(self) -> FloatArray:
        return self.root[:, :-2]

    @property
    def ones(self) -> FloatArray:
        return self.root[:, -2]

    @property
    def response(self) -> FloatArray:
        return self.root[:, -1]

    @property
    def column_means(self) -> FloatArray:
        """The raw columns' weighted means."""
        return np.asarray(self.ones @ self.columns / (self.ones @ self.ones))

    def total_squares(self, centred: bool) -> float:
        """Sum the response's weighted squares, about its mean if `centred`."""
        ones, response = self.ones, self.response
        spread = response - centred * ones * (ones @ response) / (ones @ ones)
        return float(spread @ spread)


class Chunk(NamedTuple):
    """Some rows: the raw columns, the ones and the response as blocks, and the weights."""

    blocks: list[Block]
    weights: FloatArray | None

    def scaled(self, factors: FloatArray) -> "Chunk":
        """Multiply each row by its entry of `factors`, which take the place of any weights."""
        return Chunk([scale_rows(block, factors) for block in self.blocks], None)

    def unweighted(self) -> "Chunk":
        """Fold the weights into the rows."""
        return self if self.weights is None else self.scaled(np.sqrt(self.weights))

    def weighted(self) -> FloatArray:
        """Write the rows out, each times the root of its weight."""
        rows = dense_all(self.blocks)
        return rows if self.weights is None else rows * np.sqrt(self.weights)[:, None]


class _Partial(NamedTuple):
    """A mergeable summary of some rows: their cross-products, or a root of them."""

    matrix: FloatArray
    log_weights: float


def reduce_rows(design: Design, rows: Rows, read: Callable[[Design, Table], Chunk]) -> Statistic:
    """Reduce `rows`, as `read` turns them into columns, in one pass or at most two."""
    width = design.width + 2
    if rows.nobs > width and rows.nobs * width**2 > _SMALL and not _has_dense_spline(design):
        is_dense, is_suspect = _column_kinds(design)
        size = int(np.clip(_CHUNK_CELLS // (is_dense.sum() + 2), COMPILED_ROWS, _CHUNK_ROWS))
        total = rows.reduce(partial(_summarise, cross_products, read, design), _add, size)
        root = _trusted_root(_finite(total.matrix, 1e300), is_dense, is_suspect)
        if root is not None:
            return Statistic(root, rows.nobs, total.log_weights)
    return reduce_exactly(design, rows, read)


def reduce_exactly(design: Design, rows: Rows, read: Callable[[Design, Table], Chunk]) -> Statistic:
    """Reduce `rows` by merging triangular factors."""
    width = design.width + 2
    size = max(min(_CHUNK_CELLS // width, _CHUNK_ROWS // 4), 2 * width)
    total = rows.reduce(partial(_summarise, _factor, read, design), _stack, size)
    return Statistic(_finite(total.matrix, 1e150), rows.nobs, total.log_weights)


def _summarise(
    summary: Callable[[Chunk], FloatArray],
    read: Callable[[Design, Table], Chunk],
    design: Design,
    table: Table,
) -> _Partial:
    chunk = read(design, table)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        log_weights = 0.0 if chunk.weights is None else float(np.log(chunk.weights).sum())
        return _Partial(summary(chunk), log_weights)


def _add(one: _Partial, other: _Partial) -> _Partial:
    return _Partial(one.matrix + other.matrix, one.log_weights + other.log_weights)


def _stack(one: _Partial, other: _Partial) -> _Partial:
    stacked = triangular(np.vstack([one.matrix, other.matrix]))
    return _Partial(stacked, one.log_weights + other.log_weights)


def _factor(chunk: Chunk) -> FloatArray:
    return triangular(chunk.weighted())


def _finite(matrix: FloatArray, limit: float) -> FloatArray:
    if not np.abs(matrix).max(initial=0) < limit:
        raise DataError("The data are too large to square in floating point. Rescale them.")
    return matrix


def cross_products(chunk: Chunk) -> FloatArray:
    """Sum the weighted cross-products of a chunk's columns, skipping the zeros."""
    count = shape(chunk.blocks[-1])[0]
    if count < COMPILED_ROWS or not any(isinstance(block, Banded) for block in chunk.blocks):
        rows = chunk.weighted()
        return np.asarray(rows.T @ rows)
    from grshrink_bases.kernels import banded_cross_product

    banded = [block for block in chunk.blocks if isinstance(block, Banded)]
    others = [block for block in chunk.blocks if not isinstance(block, Banded)]
    solid = np.concatenate([dense(block).T for block in others]).T
    weights = np.ones(count) if chunk.weights is None else np.array(chunk.weights)
    banded.append(as_banded(solid))
    corners = np.cumsum([0, *(block.width for block in banded)]).tolist()
    total = np.zeros((corners[-1] + RUN, corners[-1] + RUN))
    runs = [(np.ascontiguousarray(b.start), np.ascontiguousarray(b.values)) for b in banded]
    halves = weights / 2  # the diagonal blocks are summed whole, and then meet their transposes
    for i, left in enumerate(runs[:-1]):
        for j in range(i, len(runs)):
            corner = corners[i] * len(total) + corners[j]
            banded_cross_product(*left, *runs[j], halves if i == j else weights, total, corner)
    last = slice(corners[-2], corners[-1])
    total[last, last] = (solid.T * halves) @ solid
    is_dense = np.concatenate(
        [np.full(shape(b)[1], not isinstance(b, Banded)) for b in chunk.blocks]
    )
    order = is_dense.argsort(kind="stable").argsort()
    total = total.take(order, axis=0).take(order, axis=1)
    return np.asarray(total + total.T)


def _has_dense_spline(design: Design) -> bool:
    """Whether there are columns, such as a thin plate's, that are never safe to square."""
    return any(term.basis is not None and not term.basis.sparse for term in design.terms)


def _column_kinds(design: Design) -> tuple[Mask, Mask]:
    """Mark the raw columns that are dense, and those that could be nearly collinear.

    Levels of a random effect cannot be, nor B-splines unless another term has their variable. Even
    then those of ``s()`` are passed, as what its neighbours all but repeat is not worth recovering.
    """
    uses = Counter(name for term in design.terms for name in term.argument_names)
    is_dense, is_suspect = np.zeros((2, design.width), dtype=bool)
    for term, columns in zip(design.terms, design.slices, strict=True):
        fixed = term.basis is not None and not term.basis.orthogonal
        shared = fixed and any(uses[name] > 1 for name in term.argument_names)
        is_suspect[columns] = shared or term.parametric
        is_dense[columns] = term.columnwise
    return is_dense, is_suspect


def _pivoted(gram: FloatArray, tolerance: float) -> tuple[FloatArray, IntArray]:
    """Factor a unit-diagonal `gram` until no pivot passes `tolerance`; also give the order."""
    factor, order, rank, _ = lapack.dpstrf(gram, tol=tolerance)
    return np.triu(factor[:rank]), order - 1


def _rank(gram: FloatArray, columns: IntArray, tolerance: float) -> int:
    return len(_pivoted(gram[columns][:, columns], tolerance)[0])


def _trusted_root(gram: FloatArray, is_dense: Mask, is_suspect: Mask) -> FloatArray | None:
    """Find a root of the cross-products, unless forming them may have lost too much."""
    lengths = np.sqrt(gram.diagonal())
    divisors = np.where(lengths > 0, lengths, 1)
    gram = gram / divisors / divisors[:, None]
    present = lengths[:-2] > 0
    solid, suspect = np.flatnonzero(is_dense & present), np.flatnonzero(is_suspect & present)
    if len(solid) > 1 and _rank(gram, solid, _SAFE) < len(solid):
        return None
    # Levels of factors are collinear by construction, so only near misses are suspect.
    if len(suspect) > len(solid) and _rank(gram, suspect, _SAFE) < _rank(gram, suspect, _ROUNDING):
        return None
    factor, order = _pivoted(gram[:-1, :-1], _ALIASED)
    rank = len(factor)
    scores = lapack.dtrtrs(factor[:, :rank], gram[order[:rank], -1], trans=1)[0]
    residual = gram[-1, -1] - scores @ scores
    if residual < _RESOLVED * gram[-1, -1]:
        return None
    root = np.zeros((rank + 1, len(gram)))
    root[:rank, order] = factor
    root[:, -1] = *scores, np.sqrt(residual)
    return root * lengths
