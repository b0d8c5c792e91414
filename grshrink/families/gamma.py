"""Positive amounts whose spread is in proportion to their mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask

from .base import Family


@dataclass(frozen=True, kw_only=True)
class Gamma(Family):
    """A positive response with variance φ μ². The `dispersion` φ is one over the shape."""

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str]:
        return response <= 0, "A gamma response must be above 0 (family='tweedie' allows zeros)"

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "Gamma", {}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean**2

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        ratio = response / mean
        return np.asarray(2 * (ratio - 1 - np.log(ratio)))

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        shape = weights / self.scale
        scaled = shape * response / mean
        return np.asarray(
            shape * np.log(scaled) - scaled - np.log(response) - special.gammaln(shape)
        )

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        shape = weights / self.scale
        return np.asarray(special.gammainc(shape, shape * np.maximum(response, 0) / mean))
