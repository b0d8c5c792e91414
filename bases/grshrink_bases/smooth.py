"""The basis of ``s(x)``: cubic B-splines whose curvature has a prior variance at each knot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from . import constants as c
from .basis import BSplineBasis, Part, Shape, check_size, learnt, quantiles, span, thinned
from .blocks import Block, FloatArray
from .bsplines import BSplines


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
        narrowest = max((sample[-quarter] - sample[quarter - 1]) / c.NARROWEST_WARP, 1e-12)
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


@dataclass(frozen=True, kw_only=True)
class Smooth(BSplineBasis):
    """A line plus one bend at each knot.

    Parameters
    ----------
    k : int, optional
        The number of B-splines. By default the fit chooses it.
    """

    k: int | None = None
    breaks: tuple[float, ...] = learnt(())
    warp: tuple[float, ...] = learnt(())  #: the fields of a `Warp`
    #: The variable's distinct values, thinned and scaled to [0, 1], for placing finer knots.
    _values: FloatArray | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.k is not None:
            check_size(self.k, 4)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        values = thinned(points[0], c.KEPT_QUANTILES)
        low, high = span(values)
        values = (values - low) / (high - low)
        warp = tuple(Warp.evening(values))
        placed = replace(self, limits=((low, high),), warp=warp, _values=values)
        first = c.FIRST_INTERVALS[len(values) >= c.MANY_VALUES]
        return placed._resized(first if self.k is None else self.k - 3)

    def _resized(self, intervals: int) -> Self:
        """Place the knots again, for at most this many intervals."""
        assert self._values is not None
        ((low, high),), warp, count = self.limits, Warp(*self.warp), len(self._values)
        intervals = max(min(intervals, count - 1), 1)
        positions = warp.forward(self._values)
        ranks = np.arange(count) / max(count - 1, 1)
        blend = positions + c.QUANTILE_SHARE * (ranks - positions)
        inner = warp.backward(np.interp(np.arange(1, intervals) / intervals, blend, positions))
        inner = (low + (high - low) * inner).clip(low, high)
        return replace(self, breaks=tuple(sorted({low, *inner.tolist(), high})))

    def refined(self) -> Self | None:
        if self.k is not None or self._values is None:
            return None
        finer = self._resized(min(2 * (len(self.breaks) - 1), c.MAX_INTERVALS))
        return finer if finer.width > self.width else None

    @cached_property
    def splines(self) -> BSplines:
        return BSplines(np.array(self.breaks))

    @property
    def width(self) -> int:
        return len(self.breaks) + 2

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        return self.splines(x[:, 0], derivative)

    def landmarks(self, axis: int) -> FloatArray:
        return self.splines.breaks

    @cached_property
    def _line(self) -> FloatArray:
        """The raw coefficients of x, scaled to [0, 1]. Bends sit at all but the two ends."""
        ((low, high),) = self.limits
        return np.asarray((self.splines.inner_knots - low).sum(axis=0) / (3 * (high - low)))

    @cached_property
    def _spacing(self) -> tuple[FloatArray, FloatArray]:
        """The length of axis that each bend stands for, and the warp's log slope there."""
        line = self._line
        return (line[2:] - line[:-2]) / 2, Warp(*self.warp).log_slope(line[1:-1])

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """A line, and bends whose coefficients are the second derivative's white noise."""
        line, (lengths, log_slope) = self._line[:, None], self._spacing
        places = line[1:-1, 0]
        outward = np.where(places < 0.5, -1, 1)  # bending the shorter side loses fewer digits
        bends = np.maximum((line - places) * outward, 0)
        bends *= np.sqrt(lengths) * np.exp(c.BEND_POWER * log_slope)
        features = np.concatenate([log_slope[:, None], profile(len(places))], axis=1)
        return Part.flat("polynomial", line), Part("knots", bends, features)

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """Two smoother priors: a curvature that drifts, and one that comes in waves."""
        lengths, log_slope = self._spacing
        position = Warp(*self.warp).forward(self._line[1:-1])
        units = (np.sqrt(lengths) * np.exp((c.SHAPE_POWER - c.BEND_POWER) * log_slope))[:, None]
        rivals = [
            Shape(units * waves(position, speed), log_odds)
            for speed, log_odds in c.WAVE_ODDS.items()
            if speed == 1 or len(position) >= c.WAVE_KNOTS * speed
        ]
        return Shape(units * drift(position), c.DRIFT_ODDS), *rivals


@lru_cache(maxsize=64)
def profile(count: int) -> FloatArray:
    """Make the slow variations of log variance that `count` knots in a row may show."""
    position = (np.arange(count) + 0.5) / count
    frequencies = np.pi * np.arange(1, min(count // 2, c.PROFILE_WAVES) + 1)
    spectrum = 4 * c.PROFILE_LENGTH / (1 + (c.PROFILE_LENGTH * frequencies) ** 2)
    return np.asarray(c.PROFILE_SD * np.sqrt(spectrum) * np.cos(position[:, None] * frequencies))


def drift(position: FloatArray) -> FloatArray:
    """Expand a constant plus Brownian motion at each `position` in [0, 1], in cosines."""
    orders = np.arange(max(c.DRIFT_COSINES, len(position) // c.KNOTS_PER_COSINE))
    return np.asarray(np.cos(np.pi * position[:, None] * orders) / np.maximum(orders, 1))


def waves(position: FloatArray, speed: int) -> FloatArray:
    """Expand the derivative of a squared-exponential process at each `position` in [0, 1]."""
    frequencies = 2 * np.pi / c.WAVE_PERIOD * np.arange(1, c.WAVE_FREQUENCIES * speed + 1)
    amplitudes = frequencies * np.exp(-((c.WAVE_LENGTH / speed * frequencies) ** 2) / 4)
    angles = position[:, None] * frequencies
    return np.concatenate([np.cos(angles) * amplitudes, np.sin(angles) * amplitudes], axis=1)
