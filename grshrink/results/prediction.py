"""Predictions and their intervals, computed a chunk of rows at a time."""

import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_formulas import Rows, Table

from ..algebra.blas import one_thread
from ..reduction.residuals import chunk_rows, evaluation_cost, fitted, linear_predictor
from . import intervals
from .record import Record


class Query(NamedTuple):
    """Rows to compute on, and how to line the results up with the caller's rows."""

    rows: Rows
    index: Any  #: labels, or None for arrays
    complete: Mask | None = None  #: which of the caller's rows are in `rows`; None for all

    def map(self, function: Callable[[Table], FloatArray], cells_per_row: int) -> FloatArray:
        """Apply `function` to the complete rows, and give the others NaN."""
        with one_thread(0):
            values = np.asarray(self.rows.map(function, chunk_rows(cells_per_row)))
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


class Prediction:
    """What ``results.get_prediction`` returns, with statsmodels' names.

    Attributes are arrays with an entry for each input row, NaN where an input was missing.
    """

    def __init__(self, record: Record, query: Query) -> None:
        self._record, self._query = record, query
        self.row_labels = query.index

    def __repr__(self) -> str:
        return f"<Prediction of {len(self.predicted_mean)} rows: see .summary_frame()>"

    @cached_property
    def predicted_mean(self) -> FloatArray:
        design = self._record.design
        return self._query.map(partial(fitted, design, self._record.mean), evaluation_cost(design))

    @cached_property
    def var_pred_mean(self) -> FloatArray:
        design = self._record.design
        cost = max(min(design.width, 512), evaluation_cost(design))
        return self._query.map(partial(_variances, self._record), cost)

    @cached_property
    def var_resid(self) -> FloatArray:
        """The variance of a new observation about its mean: σ² over its weight."""
        return self._record.sigma**2 / self._query.map(self._weights, 1)

    def _weights(self, table: Table) -> FloatArray:
        weights = table.weights
        if weights is None and self._record.design.weighted:
            warnings.warn(
                "The model was fitted with weights, but the new rows have none, so prediction "
                "intervals are for rows of weight 1. Pass weights= to get_prediction.",
                stacklevel=2,
            )
        return np.ones(len(table)) if weights is None else weights

    @property
    def se_mean(self) -> FloatArray:
        return np.sqrt(self.var_pred_mean)

    @property
    def se_obs(self) -> FloatArray:
        return np.sqrt(self.var_pred_mean + self.var_resid)

    predicted = property(lambda self: self.predicted_mean)
    se = property(lambda self: self.se_mean)

    def conf_int(
        self, obs: bool = False, alpha: float = 0.05, *, simultaneous: bool = False
    ) -> FloatArray:
        """Give intervals (n, 2) for the mean or, with `obs`, for new observations.

        With `simultaneous`, all the rows are inside their intervals with probability 1 − alpha.
        """
        if simultaneous:
            return Prediction(self._record.for_whole_curves(), self._query)._band(obs, alpha)
        record, se = self._record, self.se_obs if obs else self.se_mean
        if (draws := intervals.pooled_draws(record)) is None:
            return intervals.pointwise(record, self.predicted_mean, se, alpha)
        noise = record.traces["sigma"].ravel() * _normals(draws.shape[1])

        def interval(table: Table) -> FloatArray:
            values = fitted(record.design, draws, table)
            if obs:
                values += noise / np.sqrt(self._weights(table))[:, None]
            return intervals.from_draws(values, alpha)

        return self._query.map(interval, draws.shape[1])

    def _band(self, obs: bool, alpha: float) -> FloatArray:
        record, errors = self._record, intervals.simulated_errors(self._record)

        def largest(table: Table) -> FloatArray:
            values = linear_predictor(record.design, errors, table)
            variances = _variances(record, table)
            if obs:
                noise = record.sigma**2 / self._weights(table)
                rng = np.random.default_rng(np.abs(values[:, :1]).view(np.uint64).sum())
                values += np.sqrt(noise)[:, None] * rng.standard_normal(values.shape)
                variances += noise
            return intervals.largest_errors(values, np.sqrt(variances))

        size = chunk_rows(errors.shape[1])
        worst = self._query.rows.reduce(largest, lambda a, b: np.maximum(a, b), size)
        se = self.se_obs if obs else self.se_mean
        return intervals.simultaneous(self.predicted_mean, se, worst, alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate the mean, its standard error and interval, and the prediction interval."""
        bounds = self.conf_int(alpha=alpha).T, self.conf_int(obs=True, alpha=alpha).T
        values = np.vstack([self.predicted_mean, self.se_mean, *bounds]).T
        return pd.DataFrame(values, self.row_labels, _COLUMNS, copy=False)


_COLUMNS = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]


def _variances(record: Record, table: Table) -> FloatArray:
    return record.covariance.of_rows(*record.design.blocks(table))


def _normals(size: int) -> FloatArray:
    """Spread `size` standard normal values evenly, in a fixed random order."""
    return np.random.default_rng(0).permutation(special.ndtri((np.arange(size) + 0.5) / size))
