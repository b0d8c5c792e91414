"""The rows as a prior's regression sees them: a working response, with independent errors.

A family, a model of the noise and a series all do one thing. From the rows and the current fit
they make a working response and weights, and the prior is fitted again. `WorkingRows` is the
outcome of one such step. It never changes, so it keeps the statistic of each design that it has
been asked about. A subclass may also combine rows, as whitening a series does: all that a prior
needs is a `Statistic` with the right cross-products and log determinant.
"""

import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from grshrink_bases import Basis, Smooth
from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Design, Rows, Table

from .. import progress
from ..algebra.decomposition import triangular
from .passes import Chunk, Statistic, reduce_rows
from .residuals import (
    LinearFit,
    chunk_rows,
    net_response,
    shifted,
    weighted_residuals,
)
from .sampling import as_rows, sample_of

#: From this many rows a pass costs more than the algebra on a wider design, up to this width.
_MANY_ROWS, _WIDEST = 150_000, 640
_FINE_WIDTH = 90
#: The size of a sample of the rows, which tells a standard deviation to about a hundredth.
SAMPLE_ROWS = 2**14

_Kept = TypeVar("_Kept")


@dataclass(frozen=True, eq=False)
class WorkingRows:
    """Tables whose response, less its offset, is linear in the design, with their precisions."""

    rows: Rows
    shift: float  #: is taken from the response, and given back to the intercept
    parent: "WorkingRows | None" = None  #: the model's own rows, unless these are they
    #: As how many Gaussian rows these count, where thresholds count rows; None for their number.
    information: float | None = None
    #: Whether each table's last numbers are σ² times the log weight's slope in the predictor.
    tilted: bool = False
    _known: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def plain(self) -> "WorkingRows":
        """The rows as the user gave them."""
        return self.parent or self

    def reweighted(
        self,
        function: Callable[[Table], FloatArray],
        shift: float,
        size: int,
        information: float | None = None,
    ) -> "WorkingRows":
        """Give the plain rows the responses and weights, (n, 2), that `function` finds for them.

        In memory they are computed once, `size` rows at a time.
        """
        rows = self.plain.rows
        if rows.in_memory:
            function = partial(_given, np.asfortranarray(rows.map(function, size)))
        rows = rows.transform(partial(_with_response, function))
        return WorkingRows(rows, shift, self.plain, information)

    def given(self, response: FloatArray, weights: FloatArray) -> "WorkingRows":
        """Give these values to the plain rows, which must be no more than their `sample`."""
        rows = self.plain.rows if self.plain.rows.in_memory else as_rows(self.plain.sample)
        rows = rows.transform(partial(replace, response=response, weights=weights))
        return WorkingRows(rows, self.shift, self.plain)

    def with_tilt(self, slopes: Callable[[Table], FloatArray]) -> "WorkingRows":
        """Add the `slopes` that random terms need under a family: see `levels`."""
        return replace(self, rows=self.rows.transform(partial(_with_numbers, slopes)), tilted=True)

    def remembered(self, key: Hashable, compute: Callable[[], _Kept]) -> _Kept:
        """Compute something of these rows once."""
        if key not in self._known:
            self._known[key] = compute()
        kept: _Kept = self._known[key]
        return kept

    @cached_property
    def sample(self) -> Table:
        """All the rows if they are few, and otherwise a sample."""
        table = sample_of(self.rows, SAMPLE_ROWS)
        return table if table.memory else table.remembering()

    @property
    def reader(self) -> Callable[[Design, Table], Chunk]:
        """Turns a chunk of `rows` into columns. It holds no rows, so a worker can be sent it."""
        return partial(read_chunk, self.shift)

    def residuals(self, fit: LinearFit) -> Callable[[Table], FloatArray]:
        """Give the function from a chunk of `rows` to residuals that all have variance σ²."""
        return partial(weighted_residuals, fit.design, fit.mean)

    def all_residuals(self, fit: LinearFit) -> FloatArray:
        """Give those residuals for all the rows, which must be in memory."""
        return self.rows.map(self.residuals(fit), chunk_rows(fit.design.row_cost))

    def influence(self, fit: LinearFit) -> FloatArray:
        """Give each row's leverage and leave-one-out residual, (n, 2), the shrinkage held fixed."""
        return self.rows.map(fit.influence, chunk_rows(fit.hat.shape[1]))

    def squares(self, fit: LinearFit) -> float:
        """Sum the squares of `residuals`, without a pass if the design has been reduced."""
        if statistic := self._known.get(self.key(fit.design)):
            mean = shifted(fit.design, fit.mean, self.shift)
            return float(((statistic.response - statistic.columns @ mean) ** 2).sum())
        size = chunk_rows(fit.design.row_cost)
        summarise = partial(_sum_of_squares, self.residuals(fit))
        return float(self.rows.reduce(summarise, operator.add, size))

    def log_weights(self, design: Design) -> float:
        """Give that of `statistic`, by a lighter pass unless the design has been reduced."""
        if statistic := self._known.get(self.key(design)):
            return float(statistic.log_weights)
        return float(self.rows.reduce(_log_weights, operator.add, _MANY_ROWS))

    def statistic(self, design: Design) -> Statistic:
        """Give the statistic of `design`. It does not depend on what was asked before."""
        return self.remembered(
            self.key(design), lambda: replace(self._reduced(design), shift=self.shift)
        )

    @staticmethod
    def key(design: Design) -> Hashable:
        """Identify a design by its columns."""
        return tuple((term.name, term.basis, term.width) for term in design.terms)

    def _reduced(self, design: Design) -> Statistic:
        """Reduce the rows. A pass takes as long with many knots as with few.

        So where rows are many, each ``s(x)`` is reduced on finer knots than were asked for, and
        can then grow without another.
        """
        progress.report(f"reducing {self.rows.nobs:,} rows")
        terms = design.terms if self.rows.nobs >= _MANY_ROWS else ()
        found = {j: pair for j, term in enumerate(terms) if (pair := _finer(term.basis))}
        fine = design.with_bases({j: basis for j, (basis, _) in found.items()}) if found else design
        if not found or fine.width > _WIDEST:
            return reduce_rows(design, self.rows, self.reader)
        statistic = self.statistic(fine)
        parts = [statistic.columns[:, columns] for columns in fine.slices]
        for j, (_, coarsening) in found.items():
            parts[j] = parts[j] @ np.kron(np.eye(design.terms[j].copies), coarsening)
        return replace(statistic, root=triangular(np.hstack([*parts, statistic.root[:, -2:]])))


def read_chunk(shift: float, design: Design, table: Table) -> Chunk:
    """Give a table's raw columns, a column of ones, and its response less offset and `shift`."""
    response = net_response(table, shift)[:, None]
    return Chunk([*design.blocks(table), np.ones_like(response), response], table.weights)


def _given(values: FloatArray, _: Table) -> FloatArray:
    return values


def _with_response(function: Callable[[Table], FloatArray], table: Table) -> Table:
    response, weights = function(table).T
    return replace(table, response=response, weights=weights)


def _with_numbers(function: Callable[[Table], FloatArray], table: Table) -> Table:
    return replace(table, numbers=np.vstack([table.numbers, function(table)]))


def _log_weights(table: Table) -> float:
    return 0.0 if table.weights is None else float(np.log(table.weights).sum())


def _sum_of_squares(function: Callable[[Table], FloatArray], table: Table) -> float:
    return float((function(table) ** 2).sum())


def _finer(basis: Basis | None) -> tuple[Smooth, FloatArray] | None:
    """Refine a curve's basis until it is fine, and write the given one in terms of that."""
    if not isinstance(basis, Smooth):
        return None
    fine = basis
    while fine.width < _FINE_WIDTH and (following := fine.refined()):
        fine = following
    coarsening = None if fine is basis else basis.splines.within(fine.splines)
    return None if coarsening is None else (fine, coarsening)
