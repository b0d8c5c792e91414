"""A fitted model's raw columns on new rows, with each smooth forecast beyond its data.

`grshrink_bases.backtest` has the method. The weights of its candidates come from the posterior
mean, and are then held fixed. The columns are therefore still linear in the coefficients, and
serve for standard errors and draws as the design's own do. Only the variance of the forecast's
own miss has to be added.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from grshrink_bases.blocks import Block, FloatArray, IntArray, Patch, Patched, scale_rows, split_by
from grshrink_bases.constrained import Constrained, Tangents
from grshrink_bases.continuation import Continuation
from grshrink_formulas import Design, Table
from grshrink_formulas.terms.smooth import SmoothTerm

from ..algebra.covariance import Covariance


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSmooth(SmoothTerm):
    """A smooth that knows its coefficients. Each level of a factor ``by`` ends with its rows."""

    curves: tuple[Continuation, ...]

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        return self.at(*self._arguments(table), derivative, axis)

    def variance(self, table: Table, derivative: int = 0, axis: int = 0) -> FloatArray:
        return self.variance_at(*self._arguments(table), derivative, axis)

    def at(
        self, x: FloatArray, cells: IntArray, by: FloatArray | None, derivative: int, axis: int
    ) -> Block:
        """Give the raw columns at `x` (n, d), for each row's level and numeric ``by``."""
        x = self.basis.wrapped(x)
        nearest, factors, patches = x, by, []
        for cell, rows in self._beyond(x, cells):
            curve, width = self.curves[cell], self.basis.width
            nearest = x.copy() if nearest is x else nearest
            nearest[rows] = x[rows].clip(*curve.limits.T)
            for some, left, right in curve.changes(x[rows], derivative, axis):
                if by is not None:
                    left = left._replace(values=left.values * by[rows[some], None])
                patches.append(
                    Patch(rows[some], slice(cell * width, (cell + 1) * width), left, right)
                )
        if derivative:
            factors = (nearest[:, axis] == x[:, axis]) * (1.0 if by is None else by)
        block = self.basis.inside(nearest, derivative, axis)
        block = block if factors is None else scale_rows(block, factors)
        block = split_by(block, cells, self.copies) if self.categories else block
        return Patched(block, patches) if patches else block

    def variance_at(
        self, x: FloatArray, cells: IntArray, by: FloatArray | None, derivative: int, axis: int
    ) -> FloatArray:
        """Give the variance (n,) that forecasting adds there."""
        added, x = np.zeros(len(x)), self.basis.wrapped(x)
        for cell, rows in self._beyond(x, cells):
            added[rows] = self.curves[cell].added_variance(x[rows], derivative, axis)
        return added if by is None else added * by**2

    def _arguments(self, table: Table) -> tuple[FloatArray, IntArray, FloatArray | None]:
        by = self.numbers[0].values(table)[:, 0] if self.numbers else None
        codes = [table.labels[each.slot].codes for each in self.categories]
        return self.values(table), codes[0] if codes else np.zeros(len(table), np.int8), by

    @cached_property
    def _limits(self) -> FloatArray:
        return np.array([curve.limits for curve in self.curves]).transpose(2, 0, 1)

    def _beyond(self, x: FloatArray, cells: IntArray) -> Iterator[tuple[int, IntArray]]:
        """Give each level that has rows outside its limits, and those rows."""
        low, high = self._limits.take(cells, axis=1) if self.copies > 1 else self._limits
        outside = (x < low) | (x > high)
        if outside.any():
            rows = np.flatnonzero(outside.any(axis=1) & (cells >= 0))
            for cell in np.unique(cells[rows]).tolist():
                yield cell, rows[cells[rows] == cell]


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """What a design's smooths do beyond the data, given the raw coefficients' posterior."""

    trained: Design
    mean: FloatArray
    covariance: Covariance

    @cached_property
    def design(self) -> Design:
        """The design with `FittedSmooth` terms. It serves wherever rows are evaluated."""
        terms, found = list(self.trained.terms), False
        for at, term in enumerate(terms):
            if isinstance(term, SmoothTerm) and not term.basis.repeats:
                terms[at], found = self._fitted(term, self.trained.slices[at]), True
        return replace(self.trained, terms=tuple(terms)) if found else self.trained

    def blocks(self, table: Table) -> list[Block]:
        """Compute the raw columns, which within the data's range are the design's own."""
        return self.design.blocks(table)

    def variance(self, table: Table) -> FloatArray:
        """Give what to add to the variance of each row's linear predictor."""
        added = (t.variance(table) for t in self.design.terms if isinstance(t, FittedSmooth))
        return sum(added, np.zeros(len(table)))

    def _fitted(self, term: SmoothTerm, columns: slice) -> FittedSmooth:
        whole, curves = np.array(term.basis.limits), []
        kind = Tangents if isinstance(term.basis, Constrained) else Continuation
        cyclic = [period is not None for period in term.basis.periods]
        positions = np.arange(columns.start, columns.stop).reshape(term.copies, -1)
        for cell, chosen in enumerate(positions):
            own = whole if term.level_limits is None else term.level_limits[cell]
            limits = np.where(own[:, :1] < own[:, 1:], own, whole)  # one value makes no curve
            limits[cyclic] = whole[cyclic]
            variances = partial(_variances, self.covariance, chosen)
            curves.append(kind(term.basis, limits, self.mean[chosen], variances))
        shared = {each.name: getattr(term, each.name) for each in fields(SmoothTerm) if each.init}
        return FittedSmooth(**shared, curves=tuple(curves))


def _variances(covariance: Covariance, chosen: IntArray, rows: FloatArray) -> FloatArray:
    return covariance.of_some(chosen).of_rows(rows)
