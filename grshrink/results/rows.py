"""The part of the results that has an answer for each row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, GRShrinkError
from grshrink_formulas import is_dask

from .. import inference
from ..reduction.residuals import evaluation_cost, fitted, residuals
from .overall import OverallResults
from .prediction import Prediction
from .query import Query, error_variances, forecasting, new_query


class RowResults(OverallResults):
    """Predictions, residuals and influence, on the training rows or on new ones."""

    def _query(self, what: str, data: Any, **options: Any) -> Query:
        """Prepare `data` for a method, or else the training rows."""
        if data is not None:
            return new_query(self.record, data, **options)
        if options.get("offset") is not None or options.get("weights") is not None:
            raise GRShrinkError(f"{what} takes offset= and weights= only with new data.")
        rows = self._with_rows(what, lambda posterior: posterior.problem.rows)
        return Query(rows, rows.index)

    def _per_row(self, function: Callable[..., FloatArray], query: Query) -> Any:
        design, query = self.record.extrapolation.design, forecasting(self.record, query)
        compute = partial(function, design, self.record.mean)
        return query.labelled(query.map(compute, evaluation_cost(design)))

    def predict(self, exog: Any = None, *, offset: Any = None) -> Any:
        """Predict the mean for each row of `exog`: NaN where one of its values is missing.

        For a Dask DataFrame the result is a lazy series.
        """
        if is_dask(exog):
            return self.record.design.lazily(RowResults(self.record).predict, exog, offset)
        return self._per_row(fitted, self._query("predict", exog, offset=offset))

    def get_prediction(
        self, exog: Any = None, *, weights: Any = None, offset: Any = None
    ) -> Prediction:
        """Predict with intervals. Those for new observations take the new rows' `weights`."""
        query = self._query("get_prediction", exog, offset=offset, weights=weights)
        return Prediction(self.record, query)

    def quantiles(
        self,
        exog: Any = None,
        q: Any = (0.05, 0.5, 0.95),
        *,
        weights: Any = None,
        offset: Any = None,
    ) -> Any:
        """Give quantiles of a new response at each row of `exog`, with a column for each of `q`."""
        levels = np.atleast_1d(np.asarray(q))
        if levels.dtype.kind != "f" or levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise GRShrinkError(
                f"q must be numbers between 0 and 1, as 0.5 is the median; got {q!r}."
            )
        prediction = self.get_prediction(exog, weights=weights, offset=offset)
        values, index = prediction.quantiles(levels), prediction.row_labels
        return values if index is None else pd.DataFrame(values, index, levels)

    def residuals(self, data: Any = None, *, pearson: bool = False) -> Any:
        """Give the response less its prediction, on the training rows or on `data`.

        With `pearson`, each is divided by its row's standard deviation under the model.
        """
        if is_dask(data):
            compute = partial(RowResults(self.record).residuals, pearson=pearson)
            return self.record.design.lazily(compute, data)
        query = self._query("resid", data, response=True)
        errors = self._per_row(residuals, query)
        if not pearson:
            return errors
        return errors / (
            self.record.sigma * np.sqrt(query.spread(error_variances(self.record, query)))
        )

    @property
    def resid_pearson(self) -> Any:
        return self.residuals(pearson=True)

    @property
    def fittedvalues(self) -> Any:
        return self._per_row(fitted, self._query("fittedvalues", None))

    @property
    def resid(self) -> Any:
        return self.residuals()

    def _influence(self, what: str) -> FloatArray:
        if not self._query(what, None).rows.in_memory:
            raise DataError(
                "Leverage and leave-one-out residuals are for data in memory, not Dask."
            )
        return self._with_rows(what, lambda fit: fit.influence())

    @property
    def leverage(self) -> Any:
        """The weight of each row's response in its own fitted value, the shrinkage held fixed."""
        values = self._influence("leverage")[:, 0]
        return self._query("leverage", None).labelled(values, "leverage")

    @property
    def resid_loo(self) -> Any:
        """Approximate leave-one-out residuals: the shrinkage is held fixed, not refitted."""
        values = self._influence("resid_loo")[:, 1]
        return self._query("resid_loo", None).labelled(values, "approximate_loo_residual")

    def concurvity(self) -> pd.DataFrame:
        """Tabulate how nearly the other terms can stand in for each term, from 0 to 1."""
        return self._with_rows("concurvity", inference.concurvity)
