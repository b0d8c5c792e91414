"""Binary responses, and proportions of a known number of trials."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask

from .base import log_ratio
from .counts import Counted, fractional, whole_part

#: Beyond this many trials an overdispersed proportion is taken to be beta distributed.
_MANY_TRIALS = 200


@dataclass(frozen=True, kw_only=True)
class Binomial(Counted):
    """The share of successes in `weights` trials. Overdispersed, it is beta-binomial."""

    link: str = "logit"

    limits: ClassVar[tuple[float, float]] = (0.0, 1.0)
    binary: ClassVar[bool] = True

    @property
    def ratio(self) -> str | None:
        return "risk" if self.link == "log" else super().ratio

    def check(self, response: FloatArray, weights: FloatArray | None) -> tuple[Mask, str]:
        outside = (response < 0) | (response > 1)
        if outside.any() or weights is not None or self.quasi:
            return outside, (
                "A binomial response must be from 0 to 1 (for counts, write "
                "cbind(successes, failures))"
            )
        return fractional(response), (
            "A binomial response must be 0 or 1 (give a proportion its trials as weights=, or if "
            "it has none, use family='beta' or 'quasibinomial')"
        )

    def in_r(self) -> tuple[str, dict[str, Any]]:
        return "quasibinomial", {}

    def variance(self, mean: FloatArray) -> FloatArray:
        return mean * (1 - mean)

    def deviance(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        return 2 * (log_ratio(response, mean) + log_ratio(1 - response, 1 - mean))

    def misfit(self, response: FloatArray, mean: FloatArray) -> FloatArray:
        return np.asarray(-2 * (response * np.log(mean) + (1 - response) * np.log(1 - mean)))

    def first_mean(self, response: FloatArray, weights: FloatArray, centre: float) -> FloatArray:
        information = self.sizes(weights) * centre * (1 - centre)
        return np.asarray(centre + (response - centre) * information / (1 + information))

    def information(self, mean: FloatArray, weights: FloatArray) -> FloatArray:
        return np.minimum(4 * self.sizes(weights) * self.variance(mean), 1)

    def excess(
        self, response: FloatArray, mean: FloatArray, sizes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        errors, room = response - mean, np.maximum(1 - 1 / sizes, 0)
        scores = errors * (sizes * errors - 1 + 2 * mean) / self.variance(mean) - 1
        return scores * (room > 0), room

    def _precision(self, trials: FloatArray) -> FloatArray:
        """Give the precision of the beta distribution that makes the variance φ times as large."""
        return np.maximum((trials - 1) / (self.scale - 1) - 1, 0.01)

    def _log_mass(self, successes: FloatArray, mean: FloatArray, trials: FloatArray) -> FloatArray:
        failures = trials - successes
        ways = -np.log1p(trials) - special.betaln(successes + 1, failures + 1)
        if self.scale <= 1:
            return np.asarray(ways + successes * np.log(mean) + failures * np.log1p(-mean))
        a, b = np.array([mean, 1 - mean]) * self._precision(trials)
        return np.asarray(ways + special.betaln(successes + a, failures + b) - special.betaln(a, b))

    def log_likelihood(
        self, response: FloatArray, mean: FloatArray, weights: FloatArray
    ) -> FloatArray:
        if self.averaged:
            return self._log_mass(response * weights, mean, weights)
        return weights * self.misfit(response, mean) / -2

    def cdf(self, response: FloatArray, mean: FloatArray, weights: FloatArray) -> FloatArray:
        trials = self.sizes(weights)
        count = whole_part(response * trials)
        inner = (count >= 0) & (count < whole_part(trials))
        chance = (count >= 0).astype(np.float64)
        count, mean, trials = count[inner], mean[inner], trials[inner]
        if self.scale <= 1:
            chance[inner] = special.betainc(trials - count, count + 1, 1 - mean)
            return chance
        precision = np.maximum(trials / self.scale - 1, 0.01)
        total = special.betainc(mean * precision, (1 - mean) * precision, (count + 0.5) / trials)
        few = trials <= _MANY_TRIALS
        total[few] = 0
        for successes in range(int(count[few].max(initial=-1)) + 1):
            at = few & (count >= successes)
            total[at] += np.exp(self._log_mass(np.array(float(successes)), mean[at], trials[at]))
        chance[inner] = np.minimum(total, 1)
        return chance
