"""Proportions that are not counts of trials (Ferrari & Cribari-Neto, 2004)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask

from .base import Family, Parameter
from .links import LINKS

#: Newton's steps to the mean under which a response is likeliest. Each squares the error.
_STEPS = 5


@dataclass(frozen=True, kw_only=True)
class Beta(Family):
    """A response between 0 and 1, with variance μ (1 − μ) / (1 + `precision`).

    A weight repeats its row.
    """

    link: str = "logit"
    dispersion: float | None = 1.0
    precision: float | None = None

    estimated: ClassVar[Mapping[str, Parameter]] = {"precision": Parameter(1e-3, 10.0, 1e8)}
    limits: ClassVar[tuple[float, float]] = (0.0, 1.0)

    @property
    def _precision(self) -> float:
        assert self.precision is not None
        return self.precision

    @property
    def weighs_rows(self) -> bool:
        return False

    def _shapes(self, mean: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._precision * mean, self._precision * (1 - mean)

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str]:
        return (response <= 0) | (response >= 1), (
            "A beta response must be strictly between 0 and 1 (family='quasibinomial' allows "
            "0 and 1 too)"
        )

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "betar", {"theta": self.precision}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean * (1 - mean) / (1 + self._precision)

    def _on_logits(self, response: FloatArray, mean: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give the logit of the response less its expectation, and its variance."""
        a, b = self._shapes(mean)
        errors = np.log(response / (1 - response)) - special.digamma(a) + special.digamma(b)
        return errors, _trigamma(a) + _trigamma(b)

    def scoring(
        self, response: FloatArray, predictor: FloatArray, mean: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        gain = self._precision * LINKS[self.link].slope(predictor, mean)
        errors, variances = self._on_logits(response, mean)
        return gain * errors, gain**2 * variances

    def misfit(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        a, b = self._shapes(mean)
        normaliser = special.gammaln(a) + special.gammaln(b) - special.gammaln(self._precision)
        kernel = (a - 1) * np.log(response) + (b - 1) * np.log1p(-response)
        return np.asarray(2 * (normaliser - kernel))

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        # The start is nearer the edge than the best mean, from which side Newton's steps are safe.
        edge = 1 / (2 + self._precision * (3 + np.abs(np.log(response / (1 - response)))))
        best = np.clip(response, edge, 1 - edge)
        for _ in range(_STEPS):
            errors, variances = self._on_logits(response, best)
            best = best + errors / (self._precision * variances)
        return np.maximum(self.misfit(response, mean) - self.misfit(response, best), 0)

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        return weights * self.misfit(response, mean) / -2

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.asarray(special.betainc(*self._shapes(mean), np.clip(response, 0, 1)))


def _trigamma(x: FloatArray) -> FloatArray:
    """Give ψ′(x) to 10 digits, by recurrence and Stirling's series. scipy's is far slower."""
    inverse = 1 / (x + 6)
    tail = np.polyval([5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], inverse**2)
    near = sum(1 / (x + step) ** 2 for step in range(6))
    return np.asarray(near + inverse * (1 + inverse * (0.5 + inverse * tail)))
