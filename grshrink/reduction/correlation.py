"""Errors that follow an AR(1) process along the rows, and the whitening that undoes it.

With φ a row's correlation with the one before, (row − φ × previous row) / √(1 − φ²) has an error
that is independent of all earlier ones, and of the same variance. Rows are weighted first.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from grshrink_bases.blocks import Banded, Block, FloatArray, IntArray, add
from grshrink_formulas import Design, Table

from ..algebra.covariance import squared_lengths
from .passes import Chunk, Statistic
from .residuals import LinearFit, chunk_rows, evaluation_cost, residuals, unless_alone
from .working import WorkingRows


@dataclass(frozen=True, eq=False, kw_only=True)
class Whitened(WorkingRows):
    """The `inner` rows, each less what the row before it predicts of its error.

    The last numbers of each table are its rows' positions in `inner`.
    """

    inner: WorkingRows
    previous: IntArray  #: (n,) the position of the row before each
    correlations: FloatArray  #: (n,) with that row; 0 for a row that has none

    shows_detail: ClassVar[bool] = False

    @classmethod
    def along(cls, inner: WorkingRows, order: IntArray, rho: float) -> "Whitened":
        previous, correlations = np.empty_like(order), np.full(len(order), rho)
        previous[order], correlations[order[0]] = np.roll(order, 1), 0
        rows = inner.rows.transform(_numbered)
        return cls(
            rows,
            inner.shift,
            inner.plain,
            inner=inner,
            previous=previous,
            correlations=correlations,
        )

    @property
    def reference(self) -> WorkingRows:
        return self

    @cached_property
    def _deviations(self) -> FloatArray:
        return np.sqrt(1 - self.correlations**2)

    def _whitened(self, values: FloatArray) -> FloatArray:
        return np.asarray((values - self.correlations * values[self.previous]) / self._deviations)

    @property
    def reader(self) -> Callable[[Design, Table], Chunk]:
        return self._read

    def _read(self, design: Design, table: Table) -> Chunk:
        at = positions_in(table)
        own = 1 / self._deviations[at]
        one = self._at(design, at, own)
        other = self._at(design, self.previous[at], -self.correlations[at] * own)
        return Chunk([_merged(*pair) for pair in zip(one, other, strict=True)], None)

    def _at(self, design: Design, positions: IntArray, factors: FloatArray) -> list[Block]:
        """Read the weighted rows at `positions`, times `factors`."""
        chunk = self.inner.reader(design, self.inner.rows.table[positions])
        return chunk.unweighted().scaled(factors).blocks

    def _reduced(self, design: Design) -> Statistic:
        weights = self.inner.rows.table.weights
        logs = -2 * np.log(self._deviations) + (0 if weights is None else np.log(weights))
        return replace(super()._reduced(design), log_weights=float(logs.sum()))

    def residuals(self, fit: LinearFit) -> Callable[[Table], FloatArray]:
        size = chunk_rows(evaluation_cost(fit.design))
        whitened = self._whitened(self.inner.rows.map(self.inner.residuals(fit), size))
        return partial(_at_positions, whitened)

    def influence(self, fit: LinearFit) -> FloatArray:
        """Leave a row out by giving it a coefficient of its own.

        With Q the errors' precision and L the loadings, that coefficient is
        (Q e)ᵢ / (Q − Q L L' Q)ᵢᵢ, and moves the row's fitted value by its leverage times as much.
        """
        table, linked = self.rows.table, np.flatnonzero(self.correlations)
        following, onward = np.arange(len(table)), np.zeros(len(table))
        following[self.previous[linked]] = linked
        onward[self.previous[linked]] = (self.correlations / self._deviations)[linked]
        whitened = self.residuals(fit)

        def values(chunk: Table) -> FloatArray:
            loadings = fit.loadings(self._read(fit.design, chunk).blocks[:-2])
            return np.column_stack([whitened(chunk), loadings])

        def influence(chunk: Table) -> FloatArray:
            at = positions_in(chunk)
            own, later = 1 / self._deviations[at, None], onward[at, None]
            precise = own * values(chunk) - later * values(table[following[at]])
            roots = 1 if chunk.weights is None else np.sqrt(chunk.weights)
            loadings = fit.loadings(fit.design.blocks(chunk))
            leverages = np.einsum("ij,ij->i", loadings, precise[:, 1:]) * roots
            information = (own**2 + later**2)[:, 0] - squared_lengths(precise[:, 1:])
            moved = leverages * precise[:, 0] / unless_alone(information) / roots
            return np.column_stack([leverages, residuals(fit.design, fit.mean, chunk) + moved])

        return self.rows.map(influence, chunk_rows(fit.hat.shape[1]))


def positions_in(table: Table) -> IntArray:
    """Give the positions that a chunk of `Whitened.rows` holds."""
    return np.asarray(table.numbers[-1], dtype=np.intp)


def _at_positions(values: FloatArray, table: Table) -> FloatArray:
    return values[positions_in(table)]


def _numbered(table: Table) -> Table:
    return replace(table, numbers=np.vstack([table.numbers, np.arange(len(table))]))


def _merged(one: Block, other: Block) -> Block:
    """Add blocks, joining runs that coincide so that they cancel before they are squared."""
    if isinstance(one, Banded) and isinstance(other, Banded) and len(one.start) == len(other.start):
        shared = other.values * (one.start == other.start)[..., None]
        one = one._replace(values=one.values + shared)
        other = other._replace(values=other.values - shared)
    return add([one, other])
