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

import numpy as np
import scipy  # its sparse module then loads on first use
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray, IntArray

from .blockwise import (
    Extent,
    block_diagonal,
    diagonal_blocks,
    inverse_factors,
    multiply_levels,
    outer_sum,
)
from .sparse import BATCH_CELLS, Sparse, SparseRoot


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
        return [diagonal_blocks(self.matrix, span.start, extent) for span, extent in pairs]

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


@dataclass(frozen=True, eq=False)
class _Stage:
    inverse: FloatArray  #: (levels, size, size) of the factor's diagonal blocks
    coupling: Sparse | None  #: the factor's transposed rows, on all the later terms

    @cached_property
    def transposed(self) -> FloatArray:
        return self.inverse.swapaxes(1, 2).copy()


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
                inverse = inverse_factors(blocks.reshape(*extent, -1))
            else:
                assert later is not None
                inverse, edge = inverse_factors(diagonal_blocks(later, 0, extent)), extent.width
                coupling, later = later[:edge, edge:], later[edge:, edge:]
            if at + 1 == len(roots):
                self._stages.append(_Stage(inverse, None))
                return
            coupling = block_diagonal(inverse if at else inverse @ roots[0].T) @ coupling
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
        repeated = [block_diagonal(np.broadcast_to(r, (*e, e.size))) for r, e in pairs]
        return (
            repeated[0] if len(repeated) == 1 else scipy.sparse.block_diag(repeated, format="csr")
        )

    @property
    def log_determinant(self) -> float:
        """Of A."""
        diagonals = [stage.inverse.diagonal(0, 1, 2) for stage in self._stages]
        return -2 * float(sum(np.log(d).sum() for d in (*diagonals, self._crossed.diagonal())))

    def each_level(
        self, matrices: Sequence[FloatArray], values: FloatArray, out: FloatArray | None = None
    ) -> FloatArray:
        """Multiply every level's rows of `values` (effects, k) by its term's matrix."""
        out, by_level = np.empty(values.shape) if out is None else out, self.gram.by_level
        for matrix, given, own in zip(matrices, by_level(values), by_level(out), strict=True):
            multiply_levels(matrix[None], given, own)
        return out

    def scores(self, products: FloatArray) -> FloatArray:
        """Give L⁻¹Λ'Z'M from `products`, Z'M. Its squares are what the effects take from M'M."""
        return self.forward(self.each_level([root.T for root in self.roots], products))

    def forward(self, values: FloatArray) -> FloatArray:
        """Turn `values`, which are in C order, into L⁻¹ times them."""
        for stage, span, own in self._by_stage(values):
            multiply_levels(stage.inverse, own, own)
            if stage.coupling is not None:
                values[span.stop :] -= stage.coupling.T @ values[span]
        crossed = values[len(values) - len(self._crossed) :]
        crossed[:] = self._crossed @ crossed
        return values

    def backward(self, values: FloatArray) -> FloatArray:
        """Turn `values`, which are in C order, into L⁻ᵀ times them."""
        crossed = values[len(values) - len(self._crossed) :]
        crossed[:] = self._crossed.T @ crossed
        return self._substituted(values)

    def _substituted(self, values: FloatArray) -> FloatArray:
        """Finish `backward`, once the crossed terms' rows are done."""
        for stage, span, own in reversed(self._by_stage(values)):
            if stage.coupling is not None:
                values[span] -= stage.coupling @ values[span.stop :]
            multiply_levels(stage.transposed, own, own)
        return values

    def _by_stage(self, values: FloatArray) -> list[tuple[_Stage, slice, FloatArray]]:
        return list(zip(self._stages, self.gram.spans, self.gram.by_level(values), strict=False))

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
                values = np.zeros((width, min(step, count - first)))
                values[len(slots) :] = self._crossed[first : first + step].T
                yield self._substituted(values)

        for part in columns():
            for total, values in zip(totals, gram.by_level(part), strict=True):
                total -= outer_sum(values)
        return list(totals)

    @cached_property
    def covariance(self) -> SparseRoot:
        """Λ A⁻¹ Λ', the effects' covariance over σ² when all other coefficients are known."""
        rows = scipy.sparse.eye_array(len(self._crossed), format="csr")
        for stage in reversed(self._stages):
            own = block_diagonal(stage.transposed)
            if stage.coupling is not None:
                own = scipy.sparse.block_array([[own, -own @ stage.coupling @ rows], [None, rows]])
            rows = own.tocsr()
        rows, edge = self._scale(0) @ rows, len(self._slots)
        if not len(self._crossed):
            return SparseRoot(rows, self._slots, scipy.sparse.csr_array((edge, 0)), self._crossed)
        return SparseRoot(rows[:, :edge], self._slots, rows[:, edge:], self._crossed.T.copy())
