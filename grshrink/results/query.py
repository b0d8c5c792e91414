"""Rows to compute on, and what the model knows of their errors."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grshrink_bases.blocks import Block, FloatArray, Mask, add, scale_rows
from grshrink_bases.errors import DataError
from grshrink_formulas import Data, Rows, Table, as_series

from ..algebra.blas import one_thread
from ..reduction.residuals import chunk_rows, fitted
from .record import Record

#: So few rows start no threads of BLAS, and take less time than limiting those would.
_FEW_ROWS = 16


class Query(NamedTuple):
    """Rows to compute on, and how to line the results up with the caller's rows."""

    rows: Rows
    index: Any  #: labels, or None for arrays
    complete: Mask | None = None  #: which of the caller's rows are in `rows`; None for all
    #: Of new rows: their variances under a stated noise, or why they are unknown.
    variances: FloatArray | DataError | None = None
    series: Any = None  #: of new rows: the column outside the formula that tells series apart
    new: bool = False  #: whether these are not the training rows

    def map(self, function: Callable[[Table], FloatArray], cells_per_row: int) -> FloatArray:
        """Apply `function` to the complete rows, and give the others NaN."""
        size = chunk_rows(cells_per_row)
        with one_thread(0) if self.rows.nobs > _FEW_ROWS else nullcontext():
            values = np.asarray(self.rows.map(function, size))
        return self.spread(values)

    def spread(self, values: FloatArray) -> FloatArray:
        """Put `values` at the complete rows, and NaN at the others."""
        if self.complete is None or len(values) == len(self.complete):
            return values
        everything = np.full((len(self.complete), *values.shape[1:]), np.nan)
        everything[self.complete] = values
        return everything

    def labelled(self, values: FloatArray, name: str | None = None) -> Any:
        if self.index is None:
            return values
        if values.ndim == 2:
            return pd.DataFrame(values, self.index, copy=False)
        return pd.Series(values, self.index, name=name, copy=False)


def new_query(record: Record, data: Any, **options: Any) -> Query:
    """Read new `data`, with the columns that the model's noise and series need."""
    new, variance, ends = (
        record.design.new_rows(data, **options),
        record.noise.variance,
        record.ends,
    )
    query = Query(new.rows, new.index, new.complete, new=True)
    if variance and variance.asked:
        try:
            side = variance.design.new_rows(data)
        except DataError as error:  # the mean can do without them
            query = query._replace(variances=DataError(f"The noise's formula needs more: {error}"))
        else:
            variances = np.full(len(side.complete), np.nan)
            variances[side.complete] = variance.at(side.rows.table)
            query = query._replace(variances=variances[new.complete])
    if ends and ends.key.levels and ends.key.name in (given := Data(data)).names:
        column = as_series(given.read([ends.key.name])[ends.key.name])
        query = query._replace(series=np.asarray(column)[new.complete])
    return query


def forecasting(record: Record, query: Query) -> Query:
    """Add to each new row's offset what it inherits from its series' last residuals."""
    inherited = _inherited(record, query)
    if inherited is None:
        return query
    table = query.rows.table
    errors = inherited[:, 0] * np.sqrt(_variances(record, query, strict=False))
    offset = errors if table.offset is None else table.offset + errors
    moved = partial(replace, offset=offset, side=Table(inherited[:, 2:].T))
    return query._replace(rows=query.rows.transform(moved))


def forecast_blocks(record: Record, table: Table, new: bool) -> list[Block]:
    """Give the columns whose coefficients' errors are the error of a row of `forecasting`.

    A forecast adds φ times the last residual, and that holds the fit's error at the last time with
    its sign turned. So the columns are the row's own, less φ times those that it would have had
    then.
    """
    blocks, ends = record.extrapolation.blocks(table), record.ends
    if ends is None or not new or table.side is None:
        return blocks
    (phi, last), numbers = table.side.numbers, table.numbers.copy()
    numbers[ends.time.slot] = np.where(phi != 0, last, numbers[ends.time.slot])
    earlier = record.extrapolation.blocks(replace(table, numbers=numbers))
    return [add([now, scale_rows(then, -phi)]) for now, then in zip(blocks, earlier, strict=True)]


def error_variances(record: Record, query: Query) -> FloatArray:
    """Give the variance over σ² of each complete row's error, about its forecast."""
    inherited = _inherited(record, query)
    variances = _variances(record, query, strict=True)
    return variances if inherited is None else variances * inherited[:, 1]


def _inherited(record: Record, query: Query) -> FloatArray | None:
    ends = record.ends
    if ends is None or not query.new or (ends.key.levels and query.series is None):
        return None
    inherited = ends.carried(query.rows.table, query.series)
    return inherited if inherited[:, 0].any() else None


def _variances(record: Record, query: Query, *, strict: bool) -> FloatArray:
    """Give each row's variance under the noise, over its weight. Unless `strict`, guess at 1."""
    design, weights, variances = (
        record.extrapolation.design,
        query.rows.table.weights,
        query.variances,
    )
    if isinstance(variances, DataError):
        if strict:
            raise variances
        variances = np.ones(query.rows.nobs)
    elif variances is None:

        def of(table: Table) -> FloatArray:
            mean = fitted(design, record.mean, table) if record.noise.variance else np.empty(0)
            return record.noise.variances(table, mean)

        variances = query.rows.map(of, chunk_rows(design.row_cost))
    variances = variances if weights is None else variances / weights
    return variances if strict else np.nan_to_num(variances, nan=1.0)
