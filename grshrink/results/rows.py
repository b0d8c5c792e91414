"""The part of the results that has an answer for each row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, GRShrinkError
from grshrink_formulas import is_dask

from .. import inference
from ..reduction.residuals import evaluation_cost, fitted, residuals, weighted_residuals
from .overall import OverallResults
from .prediction import Prediction, Query


class RowResults(OverallResults):
    """Predictions, residuals and influence, on the training rows or on new ones."""

    def _query(self, what: str, data: Any, **options: Any) -> Query:
        """Prepare `data` for a method, or else the training rows."""
        design = self.record.design
        if data is not None:
            new = design.new_rows(data, **options)
            return Query(new.rows, new.index, new.complete)
        if options.get("offset") is not None or options.get("weights") is not None:
            raise GRShrinkError(f"{what} takes offset= and weights= only with new data.")
        rows = self._with_rows(what, lambda posterior: posterior.problem.rows)
        return Query(rows, rows.index)

    def _per_row(self, function: Callable[..., FloatArray], query: Query) -> Any:
        design = self.record.design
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

    def residuals(self, data: Any = None, *, pearson: bool = False) -> Any:
        """Give the response less its prediction, on the training rows or on `data`.

        With `pearson`, each is divided by its row's standard deviation, σ over root weight.
        """
        if is_dask(data):
            compute = partial(RowResults(self.record).residuals, pearson=pearson)
            return self.record.design.lazily(compute, data)
        query = self._query("resid", data, response=True)
        if pearson:
            return self._per_row(weighted_residuals, query) / self.record.sigma
        return self._per_row(residuals, query)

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
        return self._with_rows(what, lambda fit: fit.problem.working.influence(fit.linear))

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
