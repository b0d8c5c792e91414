"""Positive amounts with a longer tail than the gamma's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

from .base import Family


@dataclass(frozen=True, kw_only=True)
class InverseGaussian(Family):
    """A positive response with variance φ μ³."""

    @property
    def name(self) -> str:
        return "inverse Gaussian"

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "inverse.gaussian", {}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean**3

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        return (response / mean - 1) ** 2 / response

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        shape = weights / self.scale
        normaliser = np.log(shape / (2 * np.pi)) - 3 * np.log(response)
        return np.asarray((normaliser - shape * self.deviance(response, mean)) / 2)

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        shape, ratio = weights / self.scale, response / mean
        root = np.sqrt(shape / np.maximum(response, 1e-200))
        reflected = np.exp(2 * shape / mean + special.log_ndtr(-root * (ratio + 1)))
        return np.asarray(special.ndtr(root * (ratio - 1)) + reflected)
