"""A number for each row, such as its linear predictor, and passes that read only such numbers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Rows, Table

from ...reduction.residuals import LinearFit, chunk_rows, fitted, weights_of

#: Rows at a time in a pass of elementwise arithmetic, so that its arrays stay in the cache.
LIGHT_CHUNK = 2**14
Function: TypeAlias = Callable[[Table], FloatArray]
#: Takes a chunk's response, its weights and some predictors.
RowFunction: TypeAlias = Callable[..., FloatArray]


@dataclass(frozen=True, eq=False)
class PerRow:
    """A function of the model's rows. For rows in memory its values are computed once."""

    function: Function
    values: FloatArray | None = None

    @classmethod
    def of(cls, rows: Rows, function: Function, size: int = LIGHT_CHUNK) -> "PerRow":
        return cls(function, rows.map(function, size) if rows.in_memory else None)

    @classmethod
    def predictor(cls, rows: Rows, fit: LinearFit) -> "PerRow":
        """Give a fit's linear predictor, with the offset."""
        size = chunk_rows(fit.design.row_cost)
        return cls.of(rows, partial(fitted, fit.design, fit.mean), size)

    def __call__(self, table: Table) -> FloatArray:
        """Give the values for a table from `Rows.transform`, which in memory is all the rows."""
        return self.function(table) if self.values is None else self.values

    def towards(self, other: "PerRow", share: float) -> "PerRow":
        """Move this `share` of the way to `other`."""
        if share == 1:
            return other
        function = partial(_between, self.function, other.function, share)
        if self.values is None or other.values is None:
            return PerRow(function)
        return PerRow(function, self.values + share * (other.values - self.values))


def _between(
    one: Function,
    other: Function,
    share: float,
    table: Table,
) -> FloatArray:
    start = one(table)
    return start + share * (other(table) - start)


def response_of(table: Table) -> FloatArray:
    assert table.response is not None
    return table.response


def constant(value: float, table: Table) -> FloatArray:
    return np.full(len(table), value)


def offset_of(table: Table) -> FloatArray:
    return constant(0.0, table) if table.offset is None else table.offset


@dataclass(frozen=True, eq=False)
class Observed:
    """The model's rows, with the response that is to be fitted."""

    rows: Rows
    response: PerRow = PerRow(response_of)

    def total(self, function: RowFunction, *predictors: PerRow) -> FloatArray:
        """Sum what ``function(response, weights, *predictors)`` gives for each chunk."""
        rows = self.rows.transform(partial(_cut_down, self.response, predictors))
        return rows.reduce(partial(_applied, function), operator.add, LIGHT_CHUNK)

    def each(self, function: RowFunction, *predictors: PerRow) -> PerRow:
        """Apply such a function, which has an answer for each row."""
        cut = partial(_cut_down, self.response, predictors)
        if not self.rows.in_memory:
            return PerRow(partial(_after, cut, function))
        values = self.rows.transform(cut).map(partial(_applied, function), LIGHT_CHUNK)
        bare = [PerRow(each.function) for each in (self.response, *predictors)]
        return PerRow(partial(_after, partial(_cut_down, bare[0], bare[1:]), function), values)


def _cut_down(
    response: PerRow, predictors: "tuple[PerRow, ...] | list[PerRow]", table: Table
) -> Table:
    values = [each(table) for each in predictors]
    numbers = values[0][None] if len(values) == 1 else np.reshape(values, (len(values), len(table)))
    return Table(numbers, response=response(table), weights=table.weights)


def _applied(function: RowFunction, table: Table) -> FloatArray:
    """A trial step may leave the family's range. That shows as NaN, which callers look for."""
    with np.errstate(all="ignore"):
        return function(response_of(table), weights_of(table), *table.numbers)


def _after(cut: Callable[[Table], Table], function: RowFunction, table: Table) -> FloatArray:
    return _applied(function, cut(table))
