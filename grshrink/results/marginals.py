"""Estimates with their errors, intervals and p-values, all from one distribution.

Every table that has both an interval and a p-value takes them from here, so that p < alpha
exactly when the interval at level 1 − alpha leaves out zero.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

from ..algebra.covariance import Linear
from . import intervals
from .record import Record


class Marginals(NamedTuple):
    """Some quantities' distributions, one at a time: Student's t, or a sampler's draws."""

    estimate: FloatArray  #: (k,)
    se: FloatArray  #: (k,)
    dof: FloatArray | float
    draws: FloatArray | None = None  #: (k, size)

    @classmethod
    def of(
        cls,
        record: Record,
        linear: Linear,
        estimate: FloatArray | None = None,
        *,
        levelwise: bool = False,
    ) -> "Marginals":
        """Describe a `linear` map of the raw coefficients.

        With `estimate`, the map is the gradient of quantities that have those values. `levelwise`
        is as for `Covariance.variances`.
        """
        centre = linear(record.mean[:, None])[:, 0]
        estimate = centre if estimate is None else estimate
        se = np.sqrt(record.covariance.variances(linear, levelwise=levelwise))
        draws = intervals.pooled_draws(record)
        if draws is not None:
            draws = linear(draws) + (estimate - centre)[:, None]
            draws[np.abs(draws) < 1e-10 * se[:, None]] = 0  # tied coefficients, but for rounding
        return cls(estimate, se, record.dof(linear), draws)

    def t(self, null: FloatArray | float = 0.0) -> FloatArray:
        return np.asarray((self.estimate - null) / np.where(self.se > 0, self.se, np.inf))

    def interval(self, alpha: float) -> FloatArray:
        """Give the central intervals (k, 2) at level 1 − alpha."""
        if self.draws is not None:
            return intervals.from_draws(self.draws, alpha)
        intervals.check_alpha(alpha)
        reach = -special.stdtrit(self.dof, alpha / 2) * self.se
        return np.column_stack([self.estimate - reach, self.estimate + reach])

    def pvalues(self, null: FloatArray | float = 0.0) -> FloatArray:
        """Give the least alpha at which each `interval` leaves out `null`.

        Beyond the last draw, Student's t says how far beyond.
        """
        tails = np.asarray(special.stdtr(self.dof, -np.abs(self.t(null))))
        if self.draws is None:
            return 2 * tails
        ordered = np.sort(self.draws.T - null, axis=0).T
        shares = np.linspace(0, 1, ordered.shape[1])
        sides = [[np.interp(0, side, shares) for side in (row, -row[::-1])] for row in ordered]
        inside = np.min(sides, axis=1).clip(max=0.5)  # draws at `null` count on both sides
        tails = np.where(inside > 0, inside, np.minimum(tails, shares[1]))
        return np.where(self.se > 0, 2 * tails, 1.0)
