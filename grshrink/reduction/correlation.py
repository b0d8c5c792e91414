"""Errors that follow an AR(1) process in time, and the whitening that undoes it.

A *moment* is one time of one series. The errors at two moments of a series have correlation ρ to
the power of the gap between them. With φ that correlation for the moment before,
(row − φ × previous row) / √(1 − φ²) has an error that is independent of all earlier ones, and of
the same variance. Rows are weighted first. `repeats` deals with moments that have several rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from grshrink_bases.blocks import Banded, Block, FloatArray, IntArray, add
from grshrink_formulas import Design, Table

from ..algebra.covariance import squared_lengths
from .passes import Chunk, Statistic
from .residuals import LinearFit, chunk_rows, unless_alone
from .working import WorkingRows


def decay(rho: float, gaps: FloatArray) -> FloatArray:
    """Raise ρ to the power of each gap. A negative ρ changes sign at each whole step."""
    odd = np.nan_to_num(gaps, posinf=0).round() % 2 == 1
    return np.asarray(np.where(odd & (rho < 0), -1, 1) * abs(rho) ** gaps)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Where each row stands in time. Moments are numbered by series, and then by time."""

    moment: IntArray  #: (n,)
    gaps: FloatArray  #: (m,) steps since the series' previous moment; infinite for its first

    @cached_property
    def sizes(self) -> IntArray:
        """The number of rows at each moment."""
        return np.bincount(self.moment)

    @cached_property
    def order(self) -> IntArray:
        return np.argsort(self.moment, kind="stable")

    @property
    def has_repeats(self) -> bool:
        return len(self.gaps) < len(self.moment)

    def correlations(self, rho: float) -> FloatArray:
        """Give each moment's correlation with the one before."""
        return decay(rho, self.gaps)

    def means(self, values: FloatArray) -> FloatArray:
        """Average `values` (n,) over each moment's rows."""
        return np.asarray(np.bincount(self.moment, values) / self.sizes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correlated(WorkingRows, ABC):
    """The `inner` rows, whitened. The last numbers of each table are its rows' positions."""

    inner: WorkingRows
    timeline: Timeline
    rho: float

    @classmethod
    def of(cls, inner: WorkingRows, timeline: Timeline, rho: float, **others: Any) -> Self:
        rows = inner.rows.transform(_numbered)
        parts = rows, inner.shift, inner.plain, inner.information
        return cls(*parts, inner=inner, timeline=timeline, rho=rho, **others)

    @abstractmethod
    def whitened(self, values: FloatArray) -> FloatArray:
        """Whiten `values` (n,), which have been weighted."""

    @abstractmethod
    def state(self, errors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Filter the weighted `errors` (n,).

        Gives the mean of the error that each moment's rows share, and by how much the rows so far
        have cut its variance, over σ².
        """

    @property
    @abstractmethod
    def log_determinant(self) -> float:
        """Of the errors' correlation matrix."""

    @abstractmethod
    def _read(self, design: Design, table: Table) -> Chunk: ...

    @property
    def reader(self) -> Callable[[Design, Table], Chunk]:
        return self._read

    def _weighted(self, design: Design, positions: IntArray) -> Chunk:
        return self.inner.reader(design, self.inner.rows.table[positions]).unweighted()

    def _root(self, design: Design) -> FloatArray:
        return super()._reduced(design).root

    def log_weights(self, design: Design) -> float:
        return self.inner.log_weights(design) - self.log_determinant

    def _reduced(self, design: Design) -> Statistic:
        return Statistic(self._root(design), self.rows.nobs, self.log_weights(design))

    def residuals(self, fit: LinearFit) -> Callable[[Table], FloatArray]:
        return partial(_at_positions, self.whitened(self.inner.all_residuals(fit)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Markov(Correlated):
    """A row to each moment, so that whitening takes each with the one before, and stays sparse."""

    @cached_property
    def _previous(self) -> IntArray:
        return np.roll(self.timeline.order, 1)[self.timeline.moment]

    @cached_property
    def _correlations(self) -> FloatArray:
        return self.timeline.correlations(self.rho)[self.timeline.moment]

    @cached_property
    def _deviations(self) -> FloatArray:
        return np.sqrt(1 - self._correlations**2)

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self._deviations).sum())

    def whitened(self, values: FloatArray) -> FloatArray:
        return np.asarray((values - self._correlations * values[self._previous]) / self._deviations)

    def state(self, errors: FloatArray) -> tuple[FloatArray, FloatArray]:
        return errors[self.timeline.order], np.ones(len(errors))

    def _read(self, design: Design, table: Table) -> Chunk:
        at = positions_in(table)
        own = 1 / self._deviations[at]
        one = self._weighted(design, at).scaled(own)
        other = self._weighted(design, self._previous[at]).scaled(-self._correlations[at] * own)
        return Chunk([_merged(*pair) for pair in zip(one.blocks, other.blocks, strict=True)], None)

    def influence(self, fit: LinearFit) -> FloatArray:
        fit = fit.written_out()
        table, linked = self.rows.table, np.flatnonzero(self._correlations)
        following, onward = np.arange(len(table)), np.zeros(len(table))
        following[self._previous[linked]] = linked
        onward[self._previous[linked]] = (self._correlations / self._deviations)[linked]
        errors = self.inner.all_residuals(fit)
        whitened = self.whitened(errors)

        def values(at: IntArray) -> FloatArray:
            loadings = fit.loadings(self._read(fit.design, table[at]).blocks[:-2])
            return np.column_stack([whitened[at], loadings])

        def influence(chunk: Table) -> FloatArray:
            at = positions_in(chunk)
            own, later = 1 / self._deviations[at], onward[at]
            precise = own[:, None] * values(at) - later[:, None] * values(following[at])
            loadings = fit.loadings(self._weighted(fit.design, at).blocks[:-2])
            return left_out(errors[at], loadings, precise, own**2 + later**2, chunk.weights)

        return self.rows.map(influence, chunk_rows(fit.hat.shape[1]))


def left_out(
    errors: FloatArray,
    loadings: FloatArray,
    precise: FloatArray,
    diagonal: FloatArray,
    weights: FloatArray | None,
) -> FloatArray:
    """Give some rows' leverages and leave-one-out residuals, (n, 2).

    Leaving a row out is giving it a coefficient of its own. With Q the precision of the weighted
    `errors` e, and L the `loadings`, that is (Q e)ᵢ / (Q − Q L L' Q)ᵢᵢ, and it moves the row's
    fitted value by its leverage times as much. `precise` is Q [e L], and `diagonal` is Q's.
    """
    leverages = np.einsum("ij,ij->i", loadings, precise[:, 1:])
    moves = precise[:, 0] / unless_alone(diagonal - squared_lengths(precise[:, 1:]))
    roots = 1 if weights is None else np.sqrt(weights)
    return np.column_stack([leverages, (errors + leverages * moves) / roots])


def positions_in(table: Table) -> IntArray:
    """Give the positions that a chunk of `Correlated.rows` holds."""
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
