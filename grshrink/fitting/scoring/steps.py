"""Judging the step from one linear predictor to the next, and choosing how much of it to take."""

from functools import partial
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray

from ...families import Family
from .predictors import Observed, PerRow

#: Steps count as slow once one's squared length is over this share of the last one's.
_SLOW = 0.1
#: The most that a slow step is stretched by, and the most cuts that a rash one gets.
_LONGEST, _MAX_CUTS = 3.0, 25


class Step(NamedTuple):
    """Sums over the rows. Lengths are squared, and weighted by the working weights."""

    length: float
    last_length: float  #: of the step before
    overlap: float  #: the product of the two
    rounding: float  #: the length that rounding alone could give
    #: The rise in deviance beyond what the working regression foresaw. NaN if a mean is impossible.
    surprise: float
    #: How many responses on a limit of the mean had their working residual all but used up.
    strained: float

    @classmethod
    def of(
        cls, family: Family, observed: Observed, last: PerRow, start: PerRow, end: PerRow
    ) -> "Step":
        return cls(*observed.total(partial(_sums, family), last, start, end).tolist())

    @property
    def rash(self) -> bool:
        """Whether the likelihood bends over twice as sharply as the working regression does."""
        return not self.surprise <= self.length

    def share(self, last_share: float) -> float:
        """Choose how much to take by Aitken's rule: less when steps turn back, more if they creep.

        It is the secant's estimate of where the steps would come to nothing.
        """
        if not self.last_length > 0:
            return 1.0
        before, overlap = self.last_length / last_share**2, self.overlap / last_share
        if self.length < _SLOW * before:
            return min(2 * last_share, 1.0)
        gap = before - 2 * overlap + self.length
        if overlap >= before or not gap > 0:
            return min(2 * last_share, 1.0)
        return min(last_share * float(np.clip((before - overlap) / gap, 0.25, 2)), _LONGEST)


def safe_share(
    family: Family, observed: Observed, start: PerRow, end: PerRow, share: float
) -> float:
    """Cut `share` of a step until it is not rash."""
    for _ in range(_MAX_CUTS):
        step = Step.of(family, observed, start, start, start.towards(end, share))
        if not step.rash:
            return share
        share /= 2 if step.surprise < 100 * step.length else 4
    return share


def possible_mean(family: Family, predictor: FloatArray) -> FloatArray:
    """Invert the link, and give NaN where the family has no such mean."""
    mean, (low, high) = family.mean(predictor), family.limits
    if mean.min() > low and mean.max() < high:
        return mean
    return np.where((mean > low) & (mean < high), mean, np.nan)


def is_strained(
    family: Family,
    response: FloatArray,
    score: FloatArray,
    information: FloatArray,
    step: FloatArray,
) -> FloatArray:
    """Mark the rows that keep a step from proving that no terms separate the responses."""
    low, high = family.limits
    return np.asarray(((response == low) | (response == high)) & (information * step / score > 0.9))


def _sums(
    family: Family,
    response: FloatArray,
    weights: FloatArray,
    last: FloatArray,
    start: FloatArray,
    end: FloatArray,
) -> FloatArray:
    mean, step, before = family.mean(start), end - start, start - last
    score, information = family.scoring(response, start, mean)
    misfit, working = family.misfit(response, mean), weights * information
    length = working @ step**2
    rise = family.misfit(response, possible_mean(family, end)) - misfit + 2 * score * step
    slack = 1e-9 * (weights @ np.abs(misfit) + family.scale * len(weights))
    return np.array(
        [
            length,
            working @ before**2,
            working @ (step * before),
            1e-24 * (working @ start**2),
            weights @ rise - length - slack,
            np.count_nonzero(is_strained(family, response, score, information, step)),
        ]
    )
