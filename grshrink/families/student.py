"""Errors with heavy tails, under which outliers have little pull (Lange, Little & Taylor, 1989)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

from .base import Family, Parameter
from .links import LINKS


@dataclass(frozen=True, kw_only=True)
class Student(Family):
    """Student's t with `nu` degrees of freedom, times the root of the `dispersion`.

    A weight repeats its row.
    """

    link: str = "identity"
    nu: float | None = None

    estimated: ClassVar[Mapping[str, Parameter]] = {
        "nu": Parameter(1.0, 4.0, 1000.0),
        "dispersion": Parameter(1e-100, 1.0, 1e100),
    }
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    has_moments: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return "Student's t"

    @property
    def _nu(self) -> float:
        assert self.nu is not None
        return self.nu

    @property
    def weighs_rows(self) -> bool:
        return False

    def check(self, response: FloatArray, weights: FloatArray | None) -> None:
        return None

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "scat", {"theta": [self._nu, self.scale**0.5], "min.df": self._nu / 2}

    def variance(self, mean: FloatArray) -> FloatArray:
        return np.ones_like(mean)

    def response_variance(self, mean: FloatArray) -> FloatArray:
        return np.full_like(
            mean, self.scale * self._nu / (self._nu - 2) if self._nu > 2 else np.inf
        )

    def scoring(
        self, response: FloatArray, predictor: FloatArray, mean: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        slope, errors, nu = LINKS[self.link].slope(predictor, mean), response - mean, self._nu
        pull = (nu + 1) * errors / (nu + errors**2 / self.scale)
        return slope * pull, slope**2 * (nu + 1) / (nu + 3)

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        logs = np.log1p((response - mean) ** 2 / (self._nu * self.scale))
        return np.asarray((self._nu + 1) * self.scale * logs)

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        normaliser = special.betaln(self._nu / 2, 0.5) + np.log(self._nu * self.scale) / 2
        return np.asarray(
            -weights * (normaliser + self.deviance(response, mean) / (2 * self.scale))
        )

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.asarray(special.stdtr(self._nu, (response - mean) / np.sqrt(self.scale)))
