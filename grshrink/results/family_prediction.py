"""Predictions under a link: made on the linear scale, and mapped to the response's."""

import warnings
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Table

from ..families import predictive
from .prediction import COLUMNS, Prediction
from .query import Query
from .record import Record

_NO_RESPONSE = "A new response has no place on the linear predictor's scale. Use which='mean'."
#: The numbers held for a row while its quantiles are sought.
_CELLS = 512


class LinearPrediction(Prediction):
    """The linear predictor of a family, with its intervals."""

    @property
    def _error_variances(self) -> FloatArray:
        raise GRShrinkError(_NO_RESPONSE)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate the linear predictor, its standard error and its interval."""
        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha=alpha)])
        return pd.DataFrame(values, self.row_labels, COLUMNS[:4], copy=False)


class MeanPrediction(Prediction):
    """The mean of a family. Its standard error is the delta method's."""

    def __init__(self, record: Record, query: Query) -> None:
        super().__init__(record, query)
        self._family, self._linear = record.family, LinearPrediction(record, query)

    @cached_property
    def predicted_mean(self) -> FloatArray:
        return predictive.possible_means(self._family, self._linear.predicted_mean)

    @cached_property
    def var_pred_mean(self) -> FloatArray:
        return self._family.slope(self._linear.predicted_mean) ** 2 * self._linear.var_pred_mean

    @cached_property
    def _weights(self) -> FloatArray:
        """The complete rows' weights, which for a binomial response are their trials."""
        weights = self._query.rows.table.weights
        if weights is not None and self._family.weighs_rows:
            return weights
        if self._design.weighted and self._family.weighs_rows:
            warnings.warn(
                "The model was fitted with weights or trials, but the new rows have none, so "
                "prediction intervals are for rows of weight 1. Pass weights= to get_prediction.",
                stacklevel=2,
            )
        return np.ones(self._query.rows.nobs)

    @property
    def var_resid(self) -> FloatArray:
        """The variance of a new observation about its mean."""
        variances = self._family.response_variance(self.predicted_mean)
        return variances / self._query.spread(self._weights)

    def conf_int(
        self, obs: bool = False, alpha: float = 0.05, *, simultaneous: bool = False
    ) -> FloatArray:
        if not obs:
            bounds = self._linear.conf_int(alpha=alpha, simultaneous=simultaneous)
            return np.sort(predictive.possible_means(self._family, bounds), axis=1)
        if simultaneous and 0 < alpha < 1:  # Šidák's level, as the rows' errors are independent
            alpha = float(-np.expm1(np.log1p(-alpha) / max(self._query.rows.nobs, 1)))
        return super().conf_int(obs=True, alpha=alpha)

    def _quantiles(self, q: FloatArray, obs: bool) -> FloatArray:
        numbers = np.array([self._linear.predicted_mean, self._linear.se_mean])
        complete = self._query.complete
        numbers = numbers if complete is None else numbers[:, complete]

        def quantiles(table: Table) -> FloatArray:
            assert table.weights is not None
            predictor, se = table.numbers
            return predictive.quantiles(self._family, q, predictor, se, table.weights)

        known = partial(replace, numbers=numbers, weights=self._weights)
        return self._query._replace(rows=self._query.rows.transform(known)).map(quantiles, _CELLS)
