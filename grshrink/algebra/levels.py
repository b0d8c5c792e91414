"""The Cholesky factor of random effects' precision, in time that is linear in the levels.

Write the effects as Λ u, where u is standard normal and Λ repeats one small root for each level of
each term (Bates, Mächler, Bolker and Walker, 2015). Their precision is then A = I + Λ'Z'ZΛ. No row
has two levels of one group, so a term's own part of A is block diagonal, and can be eliminated a
level at a time. That leaves a sparse matrix on the other terms. A term in which the eliminated ones
are nested is still block diagonal there, and goes next. What is left, the crossed terms, is dense.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy  # its sparse module then loads on first use
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray, IntArray

from .sparse import BATCH_CELLS, Sparse, SparseRoot


class Extent(NamedTuple):
    """How many levels a term has, and how many effects each has."""

    levels: int
    size: int

    @property
    def width(self) -> int:
        return self.levels * self.size


def _spans(extents: Sequence[Extent]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate((e.width for e in extents), initial=0))]


@dataclass(frozen=True, eq=False)
class LevelGram:
    """Z'Z, with its terms in the order of elimination."""

    order: tuple[int, ...]  #: each term's place among those given
    extents: tuple[Extent, ...]
    chain: int  #: how many of the first terms go level by level
    matrix: Sparse

    @classmethod
    def of(cls, matrix: Sparse, extents: Sequence[Extent]) -> "LevelGram":
        """Put first, again and again, the widest term none of whose levels are linked."""
        sizes = np.repeat([e.size for e in extents], [e.levels for e in extents])
        level = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        cells, spans = matrix.tocoo(), _spans([Extent(e.levels, 1) for e in extents])
        rows, columns = level[cells.row], level[cells.col]
        apart = rows != columns
        marks = np.ones(np.count_nonzero(apart), dtype=bool)
        links = scipy.sparse.csr_array((marks, (rows[apart], columns[apart])), (len(sizes),) * 2)
        chain: list[int] = []
        rest = sorted(range(len(extents)), key=lambda at: -extents[at].width)
        while free := [at for at in rest if _is_diagonal(links[spans[at], spans[at]])]:
            chain.append(rest.pop(rest.index(free[0])))
            own = links[spans[free[0]]]
            links = links + own.T @ own if rest else links
        order = [*chain, *rest]
        if order != sorted(order):
            every = np.r_[tuple(_spans(extents)[at] for at in order)]
            matrix = matrix[every][:, every]
        return cls(tuple(order), tuple(extents[at] for at in order), len(chain), matrix)

    @cached_property
    def spans(self) -> list[slice]:
        return _spans(self.extents)

    @property
    def crossed(self) -> int:
        """The number of effects that are left to a dense factor."""
        return sum(extent.width for extent in self.extents[self.chain :])

    @cached_property
    def blocks(self) -> list[FloatArray]:
        """Each term's diagonal blocks, (levels, size, size)."""
        pairs = zip(self.spans, self.extents, strict=True)
        return [_diagonal_blocks(self.matrix, span.start, extent) for span, extent in pairs]

    @cached_property
    def beyond_first(self) -> tuple[Sparse, Sparse]:
        """The first term's products with the others, and the others' own."""
        edge = self.spans[0].stop if self.chain else 0
        return self.matrix[:edge, edge:], self.matrix[edge:, edge:]

    def by_level(self, values: FloatArray) -> Iterator[FloatArray]:
        """View each term's rows of `values` (effects, k) as (levels, size, k)."""
        for span, extent in zip(self.spans, self.extents, strict=True):
            yield values[span].reshape(*extent, values.shape[1])


def _is_diagonal(matrix: Sparse) -> bool:
    return bool(matrix.nnz == np.count_nonzero(matrix.diagonal()))


def _diagonal_blocks(matrix: Sparse, start: int, extent: Extent) -> FloatArray:
    blocks, size = np.empty((*extent, extent.size)), extent.size
    for gap in range(size):
        band = matrix.diagonal(gap)[start:]
        for at in range(size - gap):
            blocks[:, at, at + gap] = blocks[:, at + gap, at] = band[at::size][: extent.levels]
    return blocks


def _block_diagonal(blocks: FloatArray) -> Sparse:
    places = np.arange(len(blocks) + 1)
    return scipy.sparse.bsr_array((np.ascontiguousarray(blocks), places[:-1], places)).tocsr()


def _times(blocks: FloatArray, values: FloatArray, out: FloatArray | None = None) -> FloatArray:
    """Multiply each level's `values` (levels, size, k) by its block, or by one for all."""
    multiply: Any = np.multiply if blocks.shape[-1] == 1 else np.matmul
    return np.asarray(multiply(blocks, values, out=out))


def outer_sum(values: FloatArray) -> FloatArray:
    """Sum the products of `values` (levels, size, k) over levels and columns: (size, size)."""
    if values.shape[1] > 3:
        return np.asarray(np.tensordot(values, values, ((0, 2), (0, 2))))
    rows = values.swapaxes(0, 1)
    lower = np.zeros((len(rows), len(rows)))
    for a, b in zip(*np.tril_indices(len(rows)), strict=True):
        lower[a, b] = lower[b, a] = np.einsum("lk,lk->", rows[a], rows[b])
    return lower


def _inverse_factors(blocks: FloatArray) -> FloatArray:
    """Invert the lower Cholesky factor of I plus each of `blocks`, all levels at once."""
    size = blocks.shape[1]
    work = np.zeros((size, 2 * size, len(blocks)))
    work[:, :size] = blocks.transpose(1, 2, 0)
    for at in range(size):
        # No pivot of I plus a Gram matrix is below 1, whatever rounding says.
        work[at, at], work[at, size + at] = np.maximum(work[at, at], 0) + 1, 1
        row = work[at, at : size + at + 1]
        row /= np.sqrt(row[0])
        work[at + 1 :, at : size + at + 1] -= row[1 : size - at, None] * row
    return np.ascontiguousarray(work[:, size:].transpose(2, 0, 1))


class _Stage(NamedTuple):
    inverse: FloatArray  #: (levels, size, size) of the factor's diagonal blocks
    coupling: Sparse | None  #: the factor's transposed rows, on all the later terms


class LevelFactor:
    """L, where L L' = A, for these `roots` of each term's covariance."""

    def __init__(self, gram: LevelGram, roots: Sequence[FloatArray]) -> None:
        self.gram, self.roots = gram, roots
        self._stages: list[_Stage] = []
        self._crossed: FloatArray = np.empty((0, 0))  #: the inverse of the dense factor
        first, later = min(gram.chain, 1), None
        if len(roots) > first:
            scale = self._scale(first)
            coupling, later = gram.beyond_first[0] @ scale, scale.T @ gram.beyond_first[1] @ scale
        for at, extent in enumerate(gram.extents[: gram.chain]):
            if at == 0:
                blocks = gram.blocks[0].reshape(extent.levels, -1) @ np.kron(roots[0], roots[0])
                inverse = _inverse_factors(blocks.reshape(*extent, -1))
            else:
                assert later is not None
                inverse, edge = _inverse_factors(_diagonal_blocks(later, 0, extent)), extent.width
                coupling, later = later[:edge, edge:], later[edge:, edge:]
            if at + 1 == len(roots):
                self._stages.append(_Stage(inverse, None))
                return
            coupling = _block_diagonal(inverse if at else inverse @ roots[0].T) @ coupling
            self._stages.append(_Stage(inverse, coupling))
            later = (later - coupling.T.tocsr() @ coupling).tocsr()
        assert later is not None
        precision = later.toarray()
        precision.flat[:: len(precision) + 1] += 1
        factor, failed = lapack.dpotrf(precision.T, lower=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("The random effects' precision is lost in rounding.")
        self._crossed = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]

    def _scale(self, first: int) -> Sparse:
        """Λ, for the terms from the `first` on."""
        pairs = list(zip(self.roots, self.gram.extents, strict=True))[first:]
        repeated = [_block_diagonal(np.broadcast_to(r, (*e, e.size))) for r, e in pairs]
        return (
            repeated[0] if len(repeated) == 1 else scipy.sparse.block_diag(repeated, format="csr")
        )

    @property
    def log_determinant(self) -> float:
        """Of A."""
        diagonals = [stage.inverse.diagonal(0, 1, 2) for stage in self._stages]
        return -2 * float(sum(np.log(d).sum() for d in (*diagonals, self._crossed.diagonal())))

    def each_level(self, matrices: Sequence[FloatArray], values: FloatArray) -> FloatArray:
        """Multiply every level's rows of `values` (effects, k) by its term's matrix."""
        product, by_level = np.empty(values.shape), self.gram.by_level
        for matrix, given, out in zip(matrices, by_level(values), by_level(product), strict=True):
            _times(matrix, given, out)
        return product

    def scores(self, products: FloatArray) -> FloatArray:
        """Give L⁻¹Λ'Z'M from `products`, Z'M. Its squares are what the effects take from M'M."""
        return self.forward(self.each_level([root.T for root in self.roots], products))

    def forward(self, values: FloatArray) -> FloatArray:
        """Give L⁻¹ `values`, which it overwrites."""
        solved, edge, by_level = np.empty(values.shape), 0, self.gram.by_level
        for stage, given, out in zip(
            self._stages, by_level(values), by_level(solved), strict=False
        ):
            _times(stage.inverse, given, out)
            own = slice(edge, edge := edge + given.shape[0] * given.shape[1])
            if stage.coupling is not None:
                values[edge:] -= stage.coupling.T @ solved[own]
        solved[edge:] = self._crossed @ values[edge:]
        return solved

    def backward(self, values: FloatArray) -> FloatArray:
        """Give L⁻ᵀ `values`, which it overwrites."""
        solved, edge = np.empty(values.shape), len(values) - len(self._crossed)
        solved[edge:] = self._crossed.T @ values[edge:]
        return self._substituted(values, solved)

    def _substituted(self, values: FloatArray, solved: FloatArray) -> FloatArray:
        """Finish `backward`, where `solved` already holds the crossed terms' rows."""
        gram = self.gram
        parts = zip(
            self._stages, gram.spans, gram.by_level(values), gram.by_level(solved), strict=False
        )
        for stage, span, given, out in reversed(list(parts)):
            if stage.coupling is not None:
                values[span] -= stage.coupling @ solved[span.stop :]
            _times(stage.inverse.swapaxes(1, 2), given, out)
        return solved

    @cached_property
    def _slots(self) -> IntArray:
        """Number the eliminated effects so that only those of different levels share a number."""
        extents = self.gram.extents[: self.gram.chain]
        firsts = accumulate((extent.size for extent in extents), initial=0)
        slots = (np.tile(np.arange(e.size) + at, e.levels) for e, at in zip(extents, firsts))  # noqa: B905
        return np.concatenate([np.empty(0), *slots]).astype(np.int16)

    @cached_property
    def informed(self) -> list[FloatArray]:
        """Each term's diagonal blocks of I − A⁻¹, summed over its levels."""
        gram, count, slots = self.gram, len(self._crossed), self._slots
        if len(gram.extents) == gram.chain == 1:
            inverse = self._stages[0].inverse.reshape(len(slots), -1)
            return [gram.extents[0].levels * np.eye(inverse.shape[1]) - inverse.T @ inverse]
        # A level reaches one level of each later term in the chain, so columns can be shared.
        width, totals = gram.spans[-1].stop, [e.levels * np.eye(e.size) for e in gram.extents]
        shared = np.zeros((width, int(slots.max(initial=0)) + 1))
        shared[np.arange(len(slots)), slots] = 1

        def columns() -> Iterator[FloatArray]:
            yield self.backward(shared)
            for first in range(0, count, step := max(BATCH_CELLS // width, 16)):
                values, solved = np.zeros((2, width, min(step, count - first)))
                solved[len(slots) :] = self._crossed[first : first + step].T
                yield self._substituted(values, solved)

        for part in columns():
            for total, values in zip(totals, gram.by_level(part), strict=True):
                total -= outer_sum(values)
        return list(totals)

    @cached_property
    def covariance(self) -> SparseRoot:
        """Λ A⁻¹ Λ', the effects' covariance over σ² when all other coefficients are known."""
        rows = scipy.sparse.eye_array(len(self._crossed), format="csr")
        for stage in reversed(self._stages):
            own = _block_diagonal(stage.inverse.swapaxes(1, 2))
            if stage.coupling is not None:
                own = scipy.sparse.block_array([[own, -own @ stage.coupling @ rows], [None, rows]])
            rows = own.tocsr()
        rows, edge = self._scale(0) @ rows, len(self._slots)
        if not len(self._crossed):
            return SparseRoot(rows, self._slots, scipy.sparse.csr_array((edge, 0)), self._crossed)
        return SparseRoot(rows[:, :edge], self._slots, rows[:, edge:], self._crossed.T)
