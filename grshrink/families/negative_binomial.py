"""Counts whose variance grows as the square of their mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask

from .base import Family, Parameter, log_ratio
from .counts import fractional, whole_part

#: The θ from which Stirling's series is more exact than a difference of log gammas.
_STIRLING = 1e3


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(Family):
    """A count with variance μ + μ² / `theta`. A weight repeats its row."""

    dispersion: float | None = 1.0
    theta: float | None = None

    estimated: ClassVar[Mapping[str, Parameter]] = {"theta": Parameter(1e-4, 3.0, 1e8)}
    discrete: ClassVar[bool] = True

    @property
    def _theta(self) -> float:
        assert self.theta is not None
        return self.theta

    @property
    def ratio(self) -> str | None:
        return "rate" if self.link == "log" else None

    @property
    def weighs_rows(self) -> bool:
        return False

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str]:
        if (negative := response < 0).any():
            return negative, "A count cannot be negative"
        return fractional(response), (
            "A count must be a whole number (for a rate, model the count with "
            "offset(log(exposure)); for an amount use family='tweedie')"
        )

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "negbin", {"theta": self.theta}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean + mean**2 / self._theta

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        gap = np.log1p(response / self._theta) - np.log1p(mean / self._theta)
        return np.asarray(2 * (log_ratio(response, mean) - (response + self._theta) * gap))

    def information(self, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.minimum(4 * mean, 1)

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        return weights * log_mass(response, mean, self._theta)

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return cumulative(whole_part(response), mean, self._theta)


def log_mass(count: FloatArray, mean: FloatArray, theta: FloatArray | float) -> FloatArray:
    """Give the log probability of `count`, accurately up to the Poisson limit of `theta`."""
    total = count + theta
    rising = special.gammaln(total) - special.gammaln(theta) - count * np.log(theta)
    if np.any(large := theta > _STIRLING):
        series = (total - 0.5) * np.log1p(count / theta) - count - count / (12 * theta * total)
        rising = np.where(large, series, rising)
    rest = count * np.log(mean) - total * np.log1p(mean / theta)
    return np.asarray(rising + rest - special.gammaln(count + 1))


def cumulative(count: FloatArray, mean: FloatArray, theta: FloatArray | float) -> FloatArray:
    """Give the probability of `count` or fewer."""
    return np.where(count < 0, 0, special.betainc(theta, count + 1, theta / (theta + mean)))
