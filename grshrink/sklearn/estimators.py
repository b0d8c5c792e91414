"""The regressor and the classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError

from ..families import Binomial
from ..priors import Prior
from .base import Estimator, relative_weights


class GRShrinkRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fit a `GRShrink` model inside pipelines and searches.

    Parameters
    ----------
    formula : str, optional
        The right-hand side of a formula over X's columns, which for an array are x0, x1, ....
        Anything before a ``~`` is ignored, since the response is y. It may use numpy as ``np``.
        By default, every column enters linearly beside an intercept.
    family, prior, standardize, unshrunk, sigma, ar1, series, noise
        As for `GRShrink` and its ``fit``.
    unseen : "error" or "average"
        What to predict for a level of a factor that training did not see. "average" takes the
        known levels in their training shares.
    random_state : int or RandomState
        The seed, for priors that sample.

    Attributes
    ----------
    results_ : Results
        The fit, for its summary, intervals and plots. It holds no training rows.
    coef_, intercept_ : array, float
        The coefficients other than the intercept, in the order of X's columns, and the intercept.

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
        family: Any = "gaussian",
        prior: str | Prior | None = None,
        standardize: bool = True,
        unshrunk: str | Sequence[str] = "auto",
        sigma: float | None = None,
        ar1: float | str | None = "auto",
        series: str | None = None,
        noise: str = "auto",
        unseen: str = "error",
        random_state: Any = 0,
    ) -> None:
        self.formula = formula
        self.family = family
        self.prior = prior
        self.standardize = standardize
        self.unshrunk = unshrunk
        self.sigma = sigma
        self.ar1 = ar1
        self.series = series
        self.noise = noise
        self.unseen = unseen
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, precision: Any = None) -> Self:
        """Fit to `X` and `y`.

        `sample_weight` gives relative weights, whose scale does not matter: a heavy row is still
        one row. `precision` is the model's ``weights`` as they are, such as a proportion's trials.
        """
        frame, y = self._training(X, y, "numeric")
        weights = relative_weights(sample_weight, len(y))
        if precision is not None:
            weights = np.asarray(precision) * (1 if weights is None else weights)
        options = {name: getattr(self, name) for name in ("sigma", "ar1", "series", "noise")}
        self._fit(frame, y, weights, self.family, **options)
        self.intercept_, self.coef_ = self._coefficients(list(frame.columns))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the mean and, with `return_std`, the sd of a new observation of weight 1."""
        frame, rows, shares = self._rows(X)
        mean = self.results_.record.family.mean(self._predictor(frame, rows, shares))
        if not return_std:
            return mean
        prediction = self.results_.get_prediction(frame, weights=1.0)
        squares = prediction.se_obs**2 + (prediction.predicted_mean - mean[rows]) ** 2
        return mean, np.sqrt(np.bincount(rows, shares * squares))


class GRShrinkClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Fit a binomial `GRShrink` model to two classes. The parameters are the regressor's.

    Attributes
    ----------
    classes_ : (2,) array
        The second is the event.
    results_, coef_, intercept_
        As for the regressor, on the scale of the log odds, with a leading axis of length 1.

    Examples
    --------
    >>> from grshrink import datasets
    >>> data = datasets.load_wage()
    >>> classifier = GRShrinkClassifier("s(age)").fit(data[["age"]], data.health_ins)
    >>> classifier.predict_proba(data[["age"]]).shape
    (3000, 2)
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        prior: str | Prior | None = None,
        standardize: bool = True,
        unshrunk: str | Sequence[str] = "auto",
        unseen: str = "error",
        random_state: Any = 0,
    ) -> None:
        self.formula = formula
        self.prior = prior
        self.standardize = standardize
        self.unshrunk = unshrunk
        self.unseen = unseen
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `X` and the labels `y`. The scale of `sample_weight` does not matter."""
        frame, y = self._training(X, y, None)
        check_classification_targets(y)
        self.classes_, events = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise DataError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes: "
                "wrap the classifier in OneVsRestClassifier."
            )
        weights = relative_weights(sample_weight, len(y))
        if np.ptp(events if weights is None else events[weights > 0]) == 0:
            raise DataError("y has only one class, but the classifier needs rows of two.")
        self._fit(frame, events.astype(np.float64), weights, Binomial(dispersion=1.0))
        intercept, coefficients = self._coefficients(list(frame.columns))
        self.intercept_, self.coef_ = np.array([intercept]), coefficients[None]
        return self

    def decision_function(self, X: Any) -> FloatArray:
        """Give the log odds of the second class."""
        return self._predictor(*self._rows(X))

    def predict_proba(self, X: Any) -> FloatArray:
        """Give each class's probability, (n, 2)."""
        log_odds = self.decision_function(X)
        return np.asarray(special.expit(np.column_stack([-log_odds, log_odds])))

    def predict(self, X: Any) -> Any:
        """Give the more probable class."""
        events = self.decision_function(X) > 0
        return self.classes_[events.astype(np.intp)]
