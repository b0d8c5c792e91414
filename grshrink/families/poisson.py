"""Counts whose variance is their mean, or a multiple of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask

from . import negative_binomial
from .base import log_ratio
from .counts import Counted, fractional, whole_part


@dataclass(frozen=True, kw_only=True)
class Poisson(Counted):
    """A count, or a rate over an exposure of `weights`.

    Overdispersed, it is negative binomial with variance φ μ.
    """

    @property
    def name(self) -> str:
        return "Poisson"

    @property
    def ratio(self) -> str | None:
        return "rate" if self.link == "log" else None

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str]:
        if (negative := response < 0).any() or self.quasi:
            return negative, "A count cannot be negative"
        broken = fractional(response)
        return broken if weights is None else broken & fractional(response * weights), (
            "A count must be a whole number (give a rate its exposure as weights=, or for an "
            "amount use family='quasipoisson' or 'tweedie')"
        )

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "quasipoisson", {}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        return 2 * (log_ratio(response, mean) - response + mean)

    def information(self, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.minimum(4 * self.sizes(weights) * mean, 1)

    def excess(
        self, response: FloatArray, mean: FloatArray, sizes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return (sizes * (response - mean) ** 2 - response) / mean, np.ones_like(mean)

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        sizes = self.sizes(weights)
        count, mean = response * sizes, mean * sizes
        if self.scale > 1:
            logs = negative_binomial.log_mass(count, mean, mean / (self.scale - 1))
        else:
            logs = count * np.log(mean) - mean - special.gammaln(count + 1)
        return logs * (weights / sizes)

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        sizes = self.sizes(weights)
        count, mean = whole_part(response * sizes), mean * sizes
        if self.scale > 1:
            return negative_binomial.cumulative(count, mean, mean / (self.scale - 1))
        return np.where(count < 0, 0, special.gammaincc(count + 1, mean))
