"""What a family is: how a response is distributed about its linear predictor.

A row with weight w has mean μ = g⁻¹(η) and variance φ V(μ) / w, where g is the link and φ the
dispersion. Fitting needs only V and the deviance. The likelihood adds AIC and the estimates of
further parameters, and the distribution function adds quantiles and quantile residuals.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_bases.errors import GRShrinkError, unknown

from .links import LINKS


class Parameter(NamedTuple):
    """The positive range in which a parameter is estimated, and where the search starts."""

    low: float
    start: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """Subclasses are frozen dataclasses of their parameters, in which None means "estimate it".

    Methods take arrays over rows, and are called only once every parameter has a value.
    """

    link: str = "log"
    dispersion: float | None = None

    #: The fields that the likelihood estimates. Unless it is the only one left to estimate,
    #: "dispersion" may be among them; otherwise it comes from the Pearson residuals.
    estimated: ClassVar[Mapping[str, Parameter]] = {}
    #: The least and greatest mean. A response can equal one only if it has mass there.
    limits: ClassVar[tuple[float, float]] = (0.0, np.inf)
    #: Whether the likelihood is a mass on a lattice, and not a density.
    discrete: ClassVar[bool] = False
    #: Whether the response may be two labels, or successes and failures.
    binary: ClassVar[bool] = False
    #: Whether `variance` is the response's own, so that Pearson residuals show the dispersion.
    has_moments: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.link, str) or self.link not in LINKS:
            raise GRShrinkError(unknown("link", self.link, LINKS))
        for name in {"dispersion", *self.estimated}:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
                raise GRShrinkError(
                    f"{name} must be a positive number, or None to estimate it, not {value!r}."
                )

    @abstractmethod
    def variance(self, mean: FloatArray) -> FloatArray:
        """Give V(μ)."""

    @abstractmethod
    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        """Give the unit deviance, 2 ∫ (y − t) / V(t) dt from μ to y."""

    @abstractmethod
    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        """Give each row's log density or log mass."""

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        """Give the chance of a value no greater than `response`."""
        raise GRShrinkError(
            f"Quantiles, intervals for new responses and quantile residuals need the method "
            f"cdf(response, mean, weights), which {type(self).__name__} lacks."
        )

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str] | None:
        """Mark the responses that cannot occur, if any can be, and say what is required."""
        low, high = self.limits
        if self.discrete:
            outside = (response < low) | (response > high) | (response != np.rint(response))
            return outside, f"A {self.name} response must be a whole number from {low:g} up"
        bounds = f"above {low:g}" if np.isinf(high) else f"strictly between {low:g} and {high:g}"
        return (response <= low) | (response >= high), f"A {self.name} response must be {bounds}"

    @property
    def name(self) -> str:
        return re.sub("(?<=[a-z])(?=[A-Z])", " ", type(self).__name__).lower()

    @property
    def linear(self) -> bool:
        """Whether the working response and weights are the rows' own, so one fit is enough."""
        return False

    @property
    def scale(self) -> float:
        """The dispersion, or 1 until it has been estimated."""
        return self.dispersion or 1.0

    @property
    def parameters(self) -> dict[str, float]:
        """What the summary shows of the fitted family."""
        return {name: getattr(self, name) for name in self.estimated if name != "dispersion"}

    @property
    def ratio(self) -> str | None:
        """What exp(coefficient) compares, if it is a ratio: "odds", "rate" and so on."""
        return LINKS[self.link].ratio

    @property
    def weighs_rows(self) -> bool:
        """Whether a weight makes its row more precise. Otherwise it repeats the row."""
        return True

    def response_variance(self, mean: FloatArray) -> FloatArray:
        """Give the variance of a response of weight 1."""
        return self.scale * self.variance(mean)

    def mean(self, predictor: FloatArray) -> FloatArray:
        """Invert the link."""
        return LINKS[self.link].mean(predictor)

    def slope(self, predictor: FloatArray) -> FloatArray:
        """Give dμ/dη."""
        return LINKS[self.link].slope(predictor, self.mean(predictor))

    def predictor(self, mean: FloatArray) -> FloatArray:
        """Apply the link."""
        return LINKS[self.link].predictor(mean)

    def scoring(
        self, response: FloatArray, predictor: FloatArray, mean: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Give the score for η and its expected information, at weight and dispersion 1."""
        slope = LINKS[self.link].slope(predictor, mean)
        gain = slope / self.variance(mean)
        return gain * (response - mean), gain * slope

    def misfit(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        """Give the deviance, less anything free of the mean that would be slow to compute."""
        return self.deviance(response, mean)

    def first_mean(self, response: FloatArray, weights: FloatArray, centre: float) -> FloatArray:
        """Guess each row's mean: its response, drawn towards the responses' mean, `centre`."""
        pull = centre**-2 * self.variance(np.array(centre)) / weights if self.discrete else 0.1
        return np.asarray(centre + (response - centre) / (1 + pull))

    def information(self, mean: FloatArray, weights: FloatArray) -> FloatArray:
        """Say what share of a continuous row's worth each row has, in showing a curve's shape."""
        return np.ones_like(mean)

    def spacing(self, weights: FloatArray) -> FloatArray:
        """Give the distance between possible values of a `discrete` response."""
        return np.ones_like(weights)

    def in_r(self) -> tuple[str, dict[str, Any]] | None:
        """Name the function of stats or mgcv that makes this family, and its other arguments."""
        return None

    def for_responses(self, *, whole: bool) -> Self:
        """Adapt to whether the training responses are all whole numbers."""
        return self


def log_ratio(response: FloatArray, mean: FloatArray) -> FloatArray:
    """Give y log(y / μ), which is 0 at y = 0."""
    return np.asarray(response * np.log((response + (response == 0)) / mean))
