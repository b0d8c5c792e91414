"""A variable's axis as a smooth sees it: with far gaps closed up, and skew evened out.

Knots and priors go by lengths along an axis. Lengths in x itself mislead when the values are
skewed, or lie in clumps far apart, or one of them is a code such as 999: nearly all the length is
then where the data are not. So each far gap is first cut down to the size of a clump, which gives
the *closed* axis, from 0 to 1. A `Warp` then spreads the values on that as evenly as it can.
"""

from typing import NamedTuple

import numpy as np

from . import constants as c
from .basis import quantiles, span
from .blocks import FloatArray, IntArray

#: Knots that agree to this many decimals of the closed axis would differ only by rounding.
_DIGITS = 13


class Warp(NamedTuple):
    """The axis arcsinh((x − centre) / width) for x in [0, 1], rescaled to [0, 1].

    It is nearly x for evenly spread data, and nearly log x for skewed data.
    """

    centre: float
    width: float

    @classmethod
    def evening(cls, x: FloatArray) -> "Warp":
        """Find the warp that spreads sorted `x` most evenly, as a likelihood-weighted average."""
        sample = quantiles(x, (np.arange(c.WARP_SAMPLE) + 0.5) / c.WARP_SAMPLE)
        centres = quantiles(x, np.linspace(0, 1, c.WARP_CENTRES))[:, None]
        quarter = c.WARP_SAMPLE // 4
        spread = sample[-quarter] - sample[quarter - 1]
        tightest = (sample[quarter:] - sample[:-quarter]).min()
        narrowest = max(min(spread / c.NARROWEST_WARP, tightest), 1e-12)
        steps = np.linspace(0, 1, c.WARP_WIDTHS)
        log_widths = np.log(c.WIDEST_WARP) + steps * np.log(narrowest / c.WIDEST_WARP)
        widths = np.exp(log_widths)
        stretch = np.log(widths[:, None] ** 2 + (sample - centres)[:, None] ** 2).sum(axis=2) / 2
        length = np.arcsinh((1 - centres) / widths) + np.arcsinh(centres / widths)
        log_weights = -stretch - len(sample) * np.log(length)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        return cls(float((weights * centres).sum()), float(np.exp((weights * log_widths).sum())))

    def _ends(self) -> FloatArray:
        return np.asarray(np.arcsinh((np.array([0, 1]) - self.centre) / self.width))

    def forward(self, x: FloatArray) -> FloatArray:
        start, stop = self._ends()
        return np.asarray((np.arcsinh((x - self.centre) / self.width) - start) / (stop - start))

    def backward(self, position: FloatArray) -> FloatArray:
        start, stop = self._ends()
        return np.asarray(self.centre + self.width * np.sinh(start + (stop - start) * position))

    def log_slope(self, x: FloatArray) -> FloatArray:
        """Give the log of the warp's derivative at `x`, less its mean there."""
        logs = np.log(np.hypot(self.width, x - self.centre))
        return np.asarray(logs.sum() / len(logs) - logs)


class Axis(NamedTuple):
    """The map between a variable and its closed axis, and the warp on that."""

    #: Where each stretch that is kept starts and stops: in x, and on the closed axis.
    ends: tuple[float, ...]
    closed_ends: tuple[float, ...]
    warp: Warp
    size: int  #: the number of values that it was learnt from
    uneven: bool  #: whether lengths in x are far from lengths among those values

    @classmethod
    def of(cls, values: FloatArray, close: bool = True) -> "Axis":
        """Learn from sorted distinct `values`."""
        (low, high), (far, margin) = span(values), _far_gaps(values) if close else _NO_GAPS
        cuts = np.column_stack([values[far] + margin, values[far + 1] - margin])
        ends = np.concatenate([[low], cuts.ravel(), [high]])
        reached = np.append(0, np.cumsum(ends[1::2] - ends[::2]).repeat(2)[:-1])
        closed = np.interp(values, ends, reached := reached / reached[-1])
        warp = Warp.evening(closed)
        uneven = len(far) > 0 or np.ptp(warp.log_slope(closed)) > np.log(c.SKEWED)
        return cls(tuple(ends.tolist()), tuple(reached.tolist()), warp, len(values), bool(uneven))

    @property
    def has_gaps(self) -> bool:
        return len(self.ends) > 2

    def closed(self, x: FloatArray) -> FloatArray:
        return np.asarray(np.interp(x, self.ends, self.closed_ends))

    def evened(self, x: FloatArray) -> FloatArray:
        """Map `x` to the warped axis if the variable is `uneven`, and otherwise leave it."""
        return self.warp.forward(self.closed(x)) if self.uneven else x

    def breaks(self, values: FloatArray, intervals: int) -> tuple[float, ...]:
        """Cut the range of the `values` that were learnt from into at most so many `intervals`."""
        intervals = max(min(intervals, len(values) - 1), 1)
        positions = self.warp.forward(self.closed(values))
        ranks = np.arange(len(values)) / max(len(values) - 1, 1)
        blend = positions + c.QUANTILE_SHARE * (ranks - positions)
        inner = self.warp.backward(np.interp(np.arange(1, intervals) / intervals, blend, positions))
        inner = np.interp(inner.round(_DIGITS), self.closed_ends, self.ends)
        return tuple(sorted({self.ends[0], *inner.tolist(), self.ends[-1]}))


_NO_GAPS = np.empty(0, np.intp), 0.0


def _far_gaps(values: FloatArray) -> tuple[IntArray, float]:
    """Find the gaps that dwarf the clumps between them, and how much of each end to keep."""
    gaps = np.diff(values)
    ordered = np.sort(gaps)
    counts = np.arange(len(gaps) // c.CLUMP_VALUES, 0, -1)  # of far gaps, the most first
    clumps = ordered.cumsum()[len(gaps) - counts - 1] / (counts + 1)
    far = np.flatnonzero(ordered[len(gaps) - counts] > c.FAR_GAP * clumps)
    if not len(far):
        return _NO_GAPS
    clump = clumps[far[0]]
    return np.flatnonzero(gaps > c.FAR_GAP * clump), float(c.CLOSED_GAP * clump / 2)
