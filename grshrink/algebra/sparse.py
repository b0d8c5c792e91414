"""The part of a covariance that belongs to random effects, which a dense root could not hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy  # its sparse module then loads on first use

from grshrink_bases.blocks import RUN, Block, FloatArray, IntArray, as_banded, shape

Sparse: TypeAlias = Any  #: a `scipy.sparse.csr_array`

#: The most numbers in a dense batch of columns.
BATCH_CELLS = 2**20


def side_by_side(blocks: Sequence[Block], wanted: Sequence[bool] | None = None) -> Sparse:
    """Join `blocks` into one sparse matrix. Any that are not `wanted` count as zeros."""
    count, width = shape(blocks[0])[0], 0
    columns, values = [np.empty((count, 0), np.int32)], [np.empty((count, 0))]
    for at, block in enumerate(blocks):
        first, width = width, width + shape(block)[1]
        if (wanted is None or wanted[at]) and count and width > first:
            runs = as_banded(block)
            for start, run in zip(runs.start + first, runs.values, strict=True):
                used = [offset for offset in range(RUN) if run[:, offset].any()]
                columns += [np.minimum(start + offset, width - 1)[:, None] for offset in used]
                values += [run[:, offset, None] for offset in used]
    starts = np.arange(count + 1) * (len(values) - 1)
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    cells = np.hstack(values).ravel(), np.hstack(columns).ravel(), starts
    matrix = scipy.sparse.csr_array(cells, (count, width))
    matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True, eq=False)
class SparseRoot:
    """A covariance's root, ``[own, reach @ crossed]``, with a row for each coefficient."""

    own: Sparse  #: (p, ·)
    #: A number for each column of `own`. The rows of one level use each number at most once.
    slots: IntArray
    reach: Sparse  #: (p, m)
    crossed: FloatArray  #: (m, m)

    def arrays(self) -> tuple[Any, ...]:
        """Give the numbers that `from_arrays` takes."""
        own, reach = ((each.data, each.indices, each.indptr) for each in (self.own, self.reach))
        return own, self.slots, reach, self.crossed

    @classmethod
    def from_arrays(
        cls, own: Any, slots: IntArray, reach: Any, crossed: FloatArray
    ) -> "SparseRoot":
        """Rebuild a root, checking that no index is out of range."""
        own = scipy.sparse.csr_array(own, (len(own[2]) - 1, len(slots)))
        reach = scipy.sparse.csr_array(reach, (own.shape[0], len(crossed)))
        for each in own, reach:
            each.check_format(full_check=True)
        if slots.min(initial=0) < 0:
            raise ValueError("a slot is negative")
        return cls(own, slots, reach, crossed)

    def mapped(self, matrix: Sparse) -> "SparseRoot":
        """Give the root for ``matrix @ coefficients``."""
        return replace(self, own=matrix @ self.own, reach=matrix @ self.reach)

    def times(self, factor: float) -> "SparseRoot":
        return replace(self, own=self.own * factor, reach=self.reach * factor)

    def scaled(self, scales: FloatArray) -> "SparseRoot":
        return self.mapped(scipy.sparse.diags_array(scales, format="csr"))

    def of_some(self, chosen: IntArray) -> "SparseRoot":
        """Keep the `chosen` rows, and the columns of `own` that they use."""
        own = self.own[chosen]
        used, columns = np.unique(own.indices, return_inverse=True)
        own = scipy.sparse.csr_array((own.data, columns, own.indptr), (own.shape[0], len(used)))
        reach = self.reach[chosen]
        count = len(self.crossed) * bool(reach.nnz)
        return SparseRoot(own, self.slots[used], reach[:, :count], self.crossed[:count, :count])

    def placed(self, positions: IntArray, count: int) -> "SparseRoot":
        """Move the rows to these `positions` among `count`."""
        cells = np.ones(len(positions)), (positions, np.arange(len(positions)))
        return self.mapped(scipy.sparse.csr_array(cells, (count, len(positions))))

    def apart(self, row: int) -> "SparseRoot":
        """Give the columns of one `row` numbers of their own, so that any level may join it."""
        slots, used = self.slots.copy(), self.own[[row]].indices
        slots[used] = slots.max(initial=0) + 1 + np.arange(len(used))
        return replace(self, slots=slots)

    def _rows(self, blocks: Sequence[Block]) -> Sparse:
        edges = np.cumsum([0, *(shape(block)[1] for block in blocks)])
        counts = np.diff(self.own.indptr[edges]) + np.diff(self.reach.indptr[edges])
        return side_by_side(blocks, (counts > 0).tolist())

    def at_rows(self, blocks: Sequence[Block]) -> "SparseRoot":
        """Give the root for the rows of `blocks`, side by side, times the coefficients."""
        return self.mapped(self._rows(blocks))

    def of_rows(self, blocks: Sequence[Block]) -> FloatArray:
        """Give those rows' variances. Where they share levels, each is multiplied out once."""
        rows = self._rows(blocks)
        if not len(self.crossed) or self.reach.shape[0] * len(self.crossed) > 16 * BATCH_CELLS:
            return self.mapped(rows).variances()
        used = np.unique(rows.indices)
        written = self.reach[used] @ self.crossed
        return SparseRoot(rows @ self.own, self.slots, rows[:, used], written).variances()

    def variances(self) -> FloatArray:
        total = np.asarray(self.own.power(2).sum(axis=1), dtype=np.float64).ravel()
        step = max(BATCH_CELLS // max(4 * self.crossed.shape[1], 1), 64)
        for first in range(0, len(total) * bool(len(self.crossed)), step):
            rows = self.reach[first : first + step] @ self.crossed
            total[first : first + step] += np.einsum("ij,ij->i", rows, rows)
        return total

    def covariances(self, weights: FloatArray) -> FloatArray:
        """Give each coefficient's covariance with their sum under these `weights` (p,)."""
        shared = self.crossed @ (weights @ self.reach @ self.crossed)
        return np.asarray(self.own @ (weights @ self.own) + self.reach @ shared)

    def factors(self, *, levelwise: bool = False) -> Iterator[FloatArray]:
        """Yield the columns in dense batches.

        With `levelwise`, those of different levels are added up. That keeps the variance of
        anything that is computed from a single level.
        """
        own, step = self.own, max(BATCH_CELLS // max(self.own.shape[0], 1), 16)
        if levelwise and own.nnz:
            shared = own.data, self.slots[own.indices], own.indptr
            own = scipy.sparse.csr_array(shared, (own.shape[0], int(self.slots.max()) + 1))
        own = own.tocsc()
        for first in range(0, own.shape[1], step):
            yield own[:, first : first + step].toarray()
        for first in range(0, len(self.crossed), step):
            yield self.reach @ self.crossed[:, first : first + step]

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        """Draw from the normal distribution with mean zero and this root: (p, size)."""
        draws = self.own @ rng.standard_normal((self.own.shape[1], size))
        if len(self.crossed):
            draws += self.reach @ (self.crossed @ rng.standard_normal((len(self.crossed), size)))
        return np.asarray(draws)
