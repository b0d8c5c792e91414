"""The periodogram of a series' innovations, and the period that it proposes for a cycle."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grshrink_bases import Smooth
from grshrink_bases.blocks import FloatArray
from grshrink_bases.constants import CYCLE_HARMONICS, MAX_INTERVALS

from ...priors import constants
from ...problem import Posterior

#: Times are rounded to this many cells, and frequencies tried at this many to each whole cycle.
_CELLS, _FINENESS = 2048, 16
_OVERTONES = np.arange(2, CYCLE_HARMONICS + 1)


class Proposal(NamedTuple):
    """A period, and what fitting it should gain in log likelihood."""

    repeats: float
    gain: float
    overtone_gains: FloatArray  #: from resolving each overtone well, less what chance could give


def log_odds(repeats: FloatArray | float) -> FloatArray:
    """Give the prior odds of a period, to within what the data resolve. Octaves are alike."""
    return np.asarray(constants.CYCLE_ODDS - np.log(repeats))


class Spectrum(NamedTuple):
    """Power over the innovations' variance, up to half a cycle for each time or possible knot."""

    power: FloatArray
    level: FloatArray  #: of the power around each frequency, whatever peaks stand on it

    @classmethod
    def of(cls, fit: Posterior, at: int) -> Self:
        """Look along the variable of the curve at `at`.

        The power is zero wherever the formula's own seasons have more: a periodic smooth, or a
        factor such as the month. Their drift is no cycle of the trend.
        """
        design, working, unseasoned = fit.design, fit.problem.working, fit.mean.copy()
        times = design.arguments(at, fit.problem.rows.table)[:, 0]
        cells = np.rint((times - times.min()) / np.ptp(times) * _CELLS).astype(np.intp)
        innovations = working.all_residuals(fit.linear)
        count = min(design.terms[at].distinct, MAX_INTERVALS) * _FINENESS // 2

        def periodogram(values: FloatArray) -> FloatArray:
            waves = np.fft.rfft(np.bincount(cells, values - values.mean()), _CELLS * _FINENESS)
            return abs(waves[:count]) ** 2 / float(innovations @ innovations or 1)

        power = periodogram(innovations)
        level = np.median(_around(power[::_FINENESS], constants.BACKGROUND), axis=1) / np.log(2)
        for term, columns in zip(design.terms, design.slices, strict=True):
            if term.basis.repeats if term.basis else term.categories:
                unseasoned[columns] = 0
        if (unseasoned != fit.mean).any():
            seasons = working.all_residuals(replace(fit, mean=unseasoned).linear) - innovations
            reach = constants.SAME_CYCLE * _FINENESS
            power *= power > _around(periodogram(seasons), reach).max(axis=1)
        return cls(power, level.repeat(_FINENESS)[:count])

    def proposal(self, hump: FloatArray, basis: Smooth) -> Proposal | None:
        """Find the most promising period that `basis` lacks, if any is worth a fit.

        `hump` is the level, but at least 1, by which a peak is to be judged.
        """
        power = self.power / hump - constants.HUMP_COST * np.log(hump)
        repeats = np.arange(len(power)) / _FINENESS
        knots = len(basis.breaks) - 1
        mirrored = abs(repeats - knots * np.rint(repeats / knots))  # where splines leave an echo
        for cycle in basis.cycles:
            nearest = cycle.repeats * np.maximum(np.rint(repeats / cycle.repeats), 1)
            apart = np.minimum(abs(repeats - nearest), abs(mirrored - cycle.repeats))
            power *= apart > constants.SAME_CYCLE
        # A period needs four times, as a year of quarters has.
        resolved = (repeats >= constants.FEWEST_REPEATS) & (repeats <= repeats[-1] / 2)
        steps = np.flatnonzero(resolved)
        excess = np.append(np.maximum(power - constants.OVERTONE_COST, 0), 0)
        added = excess.take(_OVERTONES[:, None] * steps, mode="clip")
        gains = power[steps] + np.minimum(added, constants.OVERTONE_CAP * excess[steps]).sum(axis=0)
        promise = gains + log_odds(repeats[steps])
        if not (promise > constants.PROMISING).any():
            return None
        best = promise.argmax()
        # A strong first harmonic swells the variance, but leaves the level near its overtones.
        overtones = (_OVERTONES * steps[best])[_OVERTONES * steps[best] < len(power)]
        contrast = self.power[overtones] / (self.level[overtones] + 1e-12)
        return Proposal(
            float(repeats[steps[best]]), float(gains[best]), contrast - 2 * constants.OVERTONE_COST
        )


def _around(values: FloatArray, reach: int) -> FloatArray:
    """Give each value's neighbourhood, (n, 2 reach + 1)."""
    return sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
