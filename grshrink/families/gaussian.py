"""Normal errors."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

from .base import Family


@dataclass(frozen=True, kw_only=True)
class Gaussian(Family):
    """A normal response, whose variance is the `dispersion`."""

    link: str = "identity"

    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    @property
    def name(self) -> str:
        return "Gaussian"

    @property
    def linear(self) -> bool:
        return self.link == "identity"

    def check(self, response: FloatArray, weights: FloatArray | None) -> None:
        return None

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "gaussian", {}

    def variance(self, mean: FloatArray) -> FloatArray:
        return np.ones_like(mean)

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        return (response - mean) ** 2

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        variances = self.scale / weights
        return np.asarray(-((response - mean) ** 2 / variances + np.log(2 * np.pi * variances)) / 2)

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.asarray(special.ndtr((response - mean) * np.sqrt(weights / self.scale)))
