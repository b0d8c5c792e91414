"""A scikit-learn regressor. It needs the extra ``grshrink[sklearn]``."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from patsy import EvalEnvironment
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from grshrink_bases.errors import DataError

from .model import GRShrink
from .priors import Prior


class GRShrinkRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a `GRShrink` model inside pipelines and searches.

    Parameters
    ----------
    formula : str, optional
        The right-hand side of a formula over X's columns, which for an array are x0, x1, ....
        Anything before a ``~`` is ignored, since the response is y. It may use numpy as ``np``.
        By default, every column enters linearly beside an intercept.
    prior : str or Prior, optional
    standardize, unshrunk, sigma, ar1
        As for `GRShrink` and its ``fit``.
    random_state : int
        The seed, for priors that sample.

    Attributes
    ----------
    results_ : Results
        The fit, for its summary, intervals and plots. It holds no training rows.
    coef_, intercept_ : array, float
        The coefficients other than the intercept, and the intercept.

    Examples
    --------
    >>> from grshrink import datasets
    >>> data = datasets.load_mcycle()
    >>> regressor = GRShrinkRegressor("cubic(times)", prior="bgr1").fit(data[["times"]], data.accel)
    >>> mean, std = regressor.predict(data[["times"]], return_std=True)
    >>> mean.shape, std.shape
    ((133,), (133,))
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        prior: str | Prior | None = None,
        standardize: bool = True,
        unshrunk: str | Sequence[str] = "auto",
        sigma: float | None = None,
        ar1: float | str | None = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.formula = formula
        self.prior = prior
        self.standardize = standardize
        self.unshrunk = unshrunk
        self.sigma = sigma
        self.ar1 = ar1
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, precision: Any = None) -> Self:
        """Fit to `X` and `y`.

        `precision` is the model's ``weights``. It is not called ``sample_weight``, which in
        scikit-learn counts repeats of a row: a precise row is still one row.
        """
        if y is None:
            raise DataError("GRShrinkRegressor requires y to be passed, but the target y is None.")
        frame = self._frame(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)
        check_consistent_length(frame, y)
        if len(y) < 2:
            raise DataError("Cannot fit to 1 sample: at least two rows are needed.")
        response = "y"
        while response in frame:
            response += "_"
        terms = "." if self.formula is None else self.formula.split("~", 1)[-1]
        model = GRShrink.from_formula(
            f"{response} ~ {terms}",
            frame.assign(**{response: y}),
            eval_env=EvalEnvironment([{"np": np}]),
            weights=None if precision is None else np.asarray(precision),
            missing="raise",
            standardize=self.standardize,
            unshrunk=self.unshrunk,
        )
        seed = self.random_state or 0
        self.results_ = model.fit(self.prior, sigma=self.sigma, ar1=self.ar1, seed=seed)
        self.results_.remove_data()
        params = self.results_.params
        self.intercept_ = float(params.get("Intercept", 0.0))
        self.coef_ = params.drop("Intercept", errors="ignore").to_numpy()
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the mean and, with `return_std`, the sd of a new observation of weight 1."""
        check_is_fitted(self)
        prediction = self.results_.get_prediction(self._frame(X, reset=False), weights=1.0)
        if not return_std:
            return prediction.predicted_mean
        return prediction.predicted_mean, prediction.se_obs

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Keep a data frame's own types, so that factors and dates reach the formula."""
        if isinstance(X, pd.DataFrame) or hasattr(X, "collect_schema"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64))
        default = [f"x{j}" for j in range(self.n_features_in_)]
        return frame.set_axis(list(getattr(self, "feature_names_in_", default)), axis=1)
