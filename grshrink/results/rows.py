"""The part of the results that has an answer for each row."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, GRShrinkError, unknown
from grshrink_formulas import is_dask

from .. import inference
from ..fitting.fit import Fit
from ..fitting.scoring.predictors import response_of
from .exclusion import excluded_terms, without
from .family_prediction import LinearPrediction, MeanPrediction
from .intervals import check_seed
from .overall import OverallResults
from .prediction import Prediction
from .query import Query, new_query
from .residuals import KINDS, residuals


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

    def _predicting(
        self, what: str, data: Any, which: str, exclude: Any, **options: Any
    ) -> Prediction:
        if which not in ("mean", "linear"):
            raise GRShrinkError(unknown("value of which", which, ("mean", "linear")))
        positions = excluded_terms(self.record.design, exclude)
        query = self._query(what, data, exclude=positions, **options)
        kind = MeanPrediction if which == "mean" else LinearPrediction
        return (Prediction if self.family.linear else kind)(without(self.record, positions), query)

    def predict(
        self, exog: Any = None, *, offset: Any = None, which: str = "mean", exclude: Any = None
    ) -> Any:
        """Predict for each row of `exog`: NaN where one of its values is missing.

        For a Dask DataFrame the result is a lazy series.

        Parameters
        ----------
        which : "mean" or "linear"
            The response's mean, or the linear predictor with its offset.
        exclude : a term's name, or a list of them
            Terms whose effects to leave out. Columns that only they read are not needed.
        """
        if is_dask(exog):
            compute = partial(RowResults(self.record).predict, which=which, exclude=exclude)
            return self.record.design.lazily(compute, exog, offset)
        return self._predicting("predict", exog, which, exclude, offset=offset).labelled_mean

    def get_prediction(
        self,
        exog: Any = None,
        *,
        weights: Any = None,
        offset: Any = None,
        which: str = "mean",
        exclude: Any = None,
    ) -> Prediction:
        """Predict with intervals. Those for new observations take the new rows' `weights`."""
        options = {"offset": offset, "weights": weights}
        return self._predicting("get_prediction", exog, which, exclude, **options)

    def quantiles(
        self,
        exog: Any = None,
        q: Any = (0.05, 0.5, 0.95),
        *,
        weights: Any = None,
        offset: Any = None,
        exclude: Any = None,
    ) -> Any:
        """Give quantiles of a new response at each row of `exog`, with a column for each of `q`."""
        levels = np.atleast_1d(np.asarray(q))
        if levels.dtype.kind != "f" or levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise GRShrinkError(
                f"q must be numbers between 0 and 1, as 0.5 is the median; got {q!r}."
            )
        prediction = self.get_prediction(exog, weights=weights, offset=offset, exclude=exclude)
        values, index = prediction.quantiles(levels), prediction.row_labels
        return values if index is None else pd.DataFrame(values, index, levels)

    def residuals(
        self, data: Any = None, *, kind: str = "response", pearson: bool = False, seed: int = 0
    ) -> Any:
        """Give residuals on the training rows, or on `data`.

        Parameters
        ----------
        kind : "response", "pearson", "deviance", "quantile" or "working"
            Pearson residuals are divided by the row's standard deviation under the model: as in
            statsmodels, that includes σ for a Gaussian model, but not another family's dispersion.
            Quantile residuals are standard normal under the model.
        pearson : bool
            Short for ``kind="pearson"``.
        seed : int
            For the quantile residuals of a response that has ties, which are randomised.
        """
        kind = "pearson" if pearson else kind
        if kind not in KINDS:
            raise GRShrinkError(unknown("kind of residual", kind, KINDS))
        check_seed(seed)
        if is_dask(data):
            compute = partial(RowResults(self.record).residuals, kind=kind, seed=seed)
            return self.record.design.lazily(compute, data)
        query = self._query("resid", data, response=True, check=self.family.check)
        return query.labelled(residuals(self.record, query, kind, seed))

    @property
    def resid_pearson(self) -> Any:
        return self.residuals(kind="pearson")

    @property
    def resid_deviance(self) -> Any:
        return self.residuals(kind="deviance")

    @property
    def resid_quantile(self) -> Any:
        return self.residuals(kind="quantile")

    @property
    def resid_working(self) -> Any:
        return self.residuals(kind="working")

    @property
    def resid(self) -> Any:
        return self.residuals()

    resid_response = resid

    @property
    def fittedvalues(self) -> Any:
        return self._predicting("fittedvalues", None, "mean", None).labelled_mean

    def _influence(self, what: str) -> FloatArray:
        if not self._query(what, None).rows.in_memory:
            raise DataError(
                "Leverage and leave-one-out residuals are for data in memory, not Dask."
            )
        return self._with_rows(what, Fit.influence if self.family.linear else _of_family)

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


def _of_family(fit: Fit) -> FloatArray:
    """Give the working rows' influence, with their residuals put on the response's scale."""
    working = fit.problem.working
    found = working.influence(fit.linear)
    without_own = response_of(working.rows.table) - found[:, 1]
    found[:, 1] = response_of(fit.problem.rows.table) - fit.family.mean(without_own)
    return found
