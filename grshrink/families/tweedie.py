"""Amounts that may be exactly zero: sums of a Poisson number of gamma variables.

With power p and dispersion φ, the number has mean λ = μ^(2−p) / (φ (2 − p)), and each variable
has shape a = (2 − p) / (p − 1). The density and the distribution function are sums over that
number (Dunn & Smyth, 2005). Their terms are bell-shaped, so where they are many, every k-th is
enough.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_bases.errors import GRShrinkError

from .base import Family, Parameter

#: A sum runs this many standard deviations each way, and the second number of terms further.
_REACH, _MARGIN = 7.0, 4


@dataclass(frozen=True, kw_only=True)
class Tweedie(Family):
    """A response of 0 or more, with variance φ μ^`power`, for a power between 1 and 2."""

    power: float | None = None

    estimated: ClassVar[Mapping[str, Parameter]] = {
        "power": Parameter(1.01, 1.5, 1.99),
        "dispersion": Parameter(1e-100, 1.0, 1e100),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.power is not None and not 1 < self.power < 2:
            raise GRShrinkError(
                f"power must be strictly between 1 and 2, not {self.power!r}. The families "
                "'quasipoisson', 'gamma' and 'inverse_gaussian' have the powers 1, 2 and 3."
            )

    @property
    def name(self) -> str:
        return "Tweedie"

    @property
    def _power(self) -> float:
        assert self.power is not None
        return self.power

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str]:
        return response < 0, "A Tweedie response cannot be negative"

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "Tweedie", {"p": self.power}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean**self._power

    def misfit(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        p = self._power
        return 2 * mean ** (1 - p) * (response / (p - 1) + mean / (2 - p))

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        p = self._power
        return self.misfit(response, mean) - 2 * response ** (2 - p) / ((p - 1) * (2 - p))

    def information(self, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.minimum(4 * self._events(mean, weights), 1)

    def _events(self, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return weights * mean ** (2 - self._power) / (self.scale * (2 - self._power))

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        logs = self.misfit(response, mean) * weights / (-2 * self.scale)
        positive, p = response > 0, self._power
        amounts, shape = response[positive], (2 - p) / (p - 1)
        peak = self._events(amounts, weights[positive])
        slope = (1 + shape) * np.log(peak) + shape * np.log(shape)
        series = np.empty(len(peak))
        for rows, numbers, strides in _terms(peak, np.sqrt(peak / (1 + shape))):
            terms = numbers * slope[rows] - _log_gammas(numbers, shape)
            largest = terms.max(axis=0)
            series[rows] = largest + np.log(strides * np.exp(terms - largest).sum(axis=0))
        logs[positive] += series - np.log(amounts)
        return logs

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        events, shape = self._events(mean, weights), (2 - self._power) / (self._power - 1)
        scaled, chance = np.maximum(response, 0) * events * shape / mean, np.exp(-events)
        for rows, numbers, strides in _terms(events, np.sqrt(events), np.sqrt(1 + shape)):
            logs = numbers * np.log(events[rows]) - events[rows] - special.gammaln(numbers + 1)
            below = special.gammainc(numbers * shape, scaled[rows])
            chance[rows] += strides * (np.exp(logs) * below).sum(axis=0)
        return np.minimum(chance, 1) * (response >= 0)


def _terms(
    peak: FloatArray, spread: FloatArray, fineness: float = 1.0
) -> Iterator[tuple[Mask, FloatArray, FloatArray]]:
    """Choose the numbers, from 1 up, at which to take bell-shaped terms.

    Rows that need about as many come together, with their numbers (terms, rows) and the strides
    between them. A stride is at most the `spread` over `fineness`.
    """
    reach = _REACH * spread + _MARGIN
    first = np.maximum(np.floor(peak - reach), 1)
    strides = np.where(first > 1, np.maximum(np.floor(spread / fineness), 1), 1)
    counts = 8 * np.ceil((peak + reach - first + 1) / (8 * strides))
    for count in np.unique(counts[np.isfinite(counts)]):
        rows = counts == count
        yield rows, first[rows] + np.arange(count)[:, None] * strides[rows], strides[rows]


def _log_gammas(numbers: FloatArray, shape: float) -> FloatArray:
    """Give log(j! Γ(j a)) for whole `numbers` j, from a table where that saves work."""
    tabulate = numbers[-1].max() < numbers.size
    j = np.arange(numbers[-1].max() + 1) if tabulate else numbers
    values = special.gammaln(j + 1) + special.gammaln(j * shape)
    return np.asarray(values[numbers.astype(np.intp)] if tabulate else values)
