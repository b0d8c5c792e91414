"""Predictions and their intervals, computed a chunk of rows at a time."""

import warnings
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ..reduction.residuals import chunk_rows, fitted
from . import intervals
from .query import Query, error_variances, forecast_blocks, forecasting
from .random import between_levels, level_dof
from .record import Record


class Prediction:
    """What ``results.get_prediction`` returns, with statsmodels' names.

    Attributes are arrays with an entry for each input row, NaN where an input was missing.
    """

    def __init__(self, record: Record, query: Query) -> None:
        self._record, self._asked, self._query = record, query, forecasting(record, query)
        self._design = record.extrapolation.design
        self.row_labels = query.index

    def __repr__(self) -> str:
        return f"<Prediction of {len(self.predicted_mean)} rows: see .summary_frame()>"

    @cached_property
    def predicted_mean(self) -> FloatArray:
        design = self._design
        return self._query.map(partial(fitted, design, self._record.mean), design.row_cost)

    @property
    def labelled_mean(self) -> Any:
        """The same with the rows' labels, if they have any."""
        return self._query.labelled(self.predicted_mean)

    @cached_property
    def var_pred_mean(self) -> FloatArray:
        design = self._design
        cost = max(min(design.width, 512), design.row_cost)
        return self._query.map(partial(_variances, self._record, self._query.new), cost)

    @cached_property
    def _error_variances(self) -> FloatArray:
        if self._query.rows.table.weights is None and self._design.weighted:
            warnings.warn(
                "The model was fitted with weights, but the new rows have none, so prediction "
                "intervals are for rows of weight 1. Pass weights= to get_prediction.",
                stacklevel=2,
            )
        return error_variances(self._record, self._asked)

    @property
    def var_resid(self) -> FloatArray:
        """The variance of a new observation about its mean."""
        return self._query.spread(self._record.sigma**2 * self._error_variances)

    @property
    def _with_errors(self) -> Query:
        """The rows, with their errors' precisions as weights."""
        precise = partial(replace, weights=1 / self._error_variances)
        return self._query._replace(rows=self._query.rows.transform(precise))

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
            return type(self)(self._record.for_whole_curves(), self._asked)._band(obs, alpha)
        intervals.check_alpha(alpha)
        return self._quantiles(np.array([alpha / 2, 1 - alpha / 2]), obs)

    def quantiles(self, q: FloatArray) -> FloatArray:
        """Give the quantiles (n, len(q)) of a new response."""
        return self._quantiles(q, obs=True)

    def _quantiles(self, q: FloatArray, obs: bool) -> FloatArray:
        """Take them from a sampler's draws, or else from a t bent to the noise's shape.

        The more of a row's uncertainty is in its mean, the less that shape counts.
        """
        record, mean = self._record, self.predicted_mean[:, None]
        if (draws := intervals.pooled_draws(record)) is None:
            se = (self.se_obs if obs else self.se_mean)[:, None]
            scores = self._scores(q, obs)
            if obs and record.noise.shape is not None:
                scores = scores + self.var_resid[:, None] / se**2 * record.noise.excess(
                    special.ndtri(q)
                )
            values = mean + scores * se
            if obs and record.noise.positive:  # a forecast is not like the rows, and may miss
                missed = np.sqrt(self._query.map(record.extrapolation.variance, 8))[:, None]
                values = np.maximum(values, np.minimum(mean, 0) + np.minimum(scores, 0) * missed)
            return np.asarray(values)
        normals = _normals(draws.shape[1])
        noise = record.traces["sigma"].ravel() * (normals + record.noise.excess(normals))

        def quantiles(table: Table) -> FloatArray:
            values = fitted(self._design, draws, table) + self._misses(table, draws.shape[1])
            if obs:
                assert table.weights is not None
                values += noise / np.sqrt(table.weights)[:, None]
            return np.asarray(np.quantile(values, q, axis=1).T)

        return (self._with_errors if obs else self._query).map(quantiles, draws.shape[1])

    def _scores(self, q: FloatArray, obs: bool) -> FloatArray:
        """Give t's quantiles. A row of a new level has the few degrees of freedom of the levels."""
        record = self._record
        if not any(term.exchangeable for term in record.design.terms):
            return np.asarray(special.stdtrit(record.sigma_dof, q))
        dof = self._query.map(partial(level_dof, record), 1)
        share = self.var_pred_mean / self.se_obs**2 if obs else 1.0
        few = np.flatnonzero(dof < record.sigma_dof)
        spread = (share**2 / dof + (1 - share) ** 2 / record.sigma_dof)[few, None]
        scores = np.tile(special.stdtrit(record.sigma_dof, q), (len(dof), 1))
        scores[few] = special.stdtrit(np.minimum(1 / (spread + 1e-15), record.sigma_dof), q)
        return scores

    def _misses(self, table: Table, size: int) -> FloatArray | float:
        """Draw the errors of extrapolation, which all the rows share, and new levels' effects.

        Rows may or may not share a new level, and a band is widest if they do not.
        """
        variances = self._record.extrapolation.variance(table)
        misses = np.sqrt(variances)[:, None] * _normals(size, seed=1) if variances.any() else 0.0
        if not (between := between_levels(self._record, table)).any():
            return misses
        rng = np.random.default_rng(len(table))
        normals = rng.permuted(np.tile(_normals(size), (len(table), 1)), axis=1)
        return np.asarray(misses + np.sqrt(between)[:, None] * normals)

    def _band(self, obs: bool, alpha: float) -> FloatArray:
        record, size, new = self._record, intervals.SIMULATIONS, self._query.new
        errors = intervals.simulated_rows(record)

        def largest(table: Table) -> FloatArray:
            values = errors(forecast_blocks(record, table, new)) + self._misses(table, size)
            variances = _variances(record, new, table)
            if obs:
                assert table.weights is not None
                noise = record.sigma**2 / table.weights
                rng = np.random.default_rng(np.abs(values[:, :1]).view(np.uint64).sum())
                normals = rng.standard_normal(values.shape)
                values += np.sqrt(noise)[:, None] * (normals + record.noise.excess(normals))
                variances += noise
            return intervals.largest_errors(values, np.sqrt(variances))

        rows = (self._with_errors if obs else self._query).rows
        worst = rows.reduce(largest, lambda a, b: np.maximum(a, b), chunk_rows(size))
        se = self.se_obs if obs else self.se_mean
        return intervals.simultaneous(self.predicted_mean, se, worst, alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate the mean, its standard error and interval, and the prediction interval."""
        bounds = self.conf_int(alpha=alpha).T, self.conf_int(obs=True, alpha=alpha).T
        values = np.vstack([self.predicted_mean, self.se_mean, *bounds]).T
        return pd.DataFrame(values, self.row_labels, COLUMNS, copy=False)


COLUMNS = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]


def _variances(record: Record, new: bool, table: Table) -> FloatArray:
    added = record.extrapolation.variance(table) + between_levels(record, table)
    return record.covariance.of_rows(*forecast_blocks(record, table, new)) + added


def _normals(size: int, seed: int = 0) -> FloatArray:
    """Spread `size` standard normal values evenly, in a fixed random order."""
    return np.random.default_rng(seed).permutation(special.ndtri((np.arange(size) + 0.5) / size))
