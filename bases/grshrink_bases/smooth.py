"""The basis of ``s(x)``: cubic B-splines whose curvature has a prior variance at each knot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from . import constants as c
from .axis import Axis
from .basis import BSplineBasis, Part, Shape, check_size, learnt, span, thinned
from .blocks import Block, FloatArray
from .bsplines import BSplines
from .cycles import Cycle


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
    #: The axis that knots and prior go by; and if that has closed gaps, then one that has not.
    axes: tuple[Axis, ...] = learnt(())
    #: Those that a fit found in a series. They belong to the prior: predictions need none.
    cycles: tuple[Cycle, ...] = learnt(())
    #: The knots at which the trend bends, if the cycles have needed more.
    trend_breaks: tuple[float, ...] = learnt(())
    #: The variable's distinct values, thinned, for placing finer knots.
    _values: FloatArray | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.k is not None:
            check_size(self.k, 4)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        values = thinned(points[0], c.KEPT_QUANTILES)
        axis, first = Axis.of(values), c.FIRST_INTERVALS[len(values) >= c.MANY_VALUES]
        breaks = axis.breaks(values, first if self.k is None else self.k - 3)
        axes = (axis, Axis.of(values, close=False)) if axis.has_gaps else (axis,)
        return replace(self, limits=(span(values),), breaks=breaks, axes=axes, _values=values)

    def coarser(self, *, halved: bool) -> Self:
        intervals = c.FIRST_INTERVALS[0] // (1 + halved)
        if self.k is not None or self._values is None or intervals >= len(self.breaks) - 1:
            return self
        return replace(self, breaks=self.axes[0].breaks(self._values, intervals))

    def refined(self) -> Self | None:
        if self.k is not None or self._values is None:
            return None
        finer = replace(self, breaks=self._at_least(2 * (len(self.breaks) - 1)), trend_breaks=())
        return finer if finer.width > self.width else None

    def holding(self, cycle: Cycle, overtones: int = 0) -> Self:
        """Add a cycle to the prior, and the knots that it needs with so many `overtones`."""
        trend = self.trend._at_least(c.TREND_INTERVALS)
        knots = cycle.repeats * (c.CYCLE_KNOTS + c.OVERTONE_KNOTS * overtones)
        breaks = self._at_least(max(int(knots) + 1, c.TREND_INTERVALS))
        return replace(self, breaks=breaks, cycles=(*self.cycles, cycle), trend_breaks=trend)

    def _at_least(self, intervals: int) -> tuple[float, ...]:
        """Give breaks for so many `intervals`, as far as the values allow, or keep finer ones."""
        if self._values is None or intervals < len(self.breaks):
            return self.breaks
        return self.axes[0].breaks(self._values, min(intervals, c.MAX_INTERVALS))

    @cached_property
    def trend(self) -> "Smooth":
        """The basis without its cycles, and the knots that only they need."""
        return replace(self, breaks=self.trend_breaks or self.breaks, cycles=(), trend_breaks=())

    @cached_property
    def splines(self) -> BSplines:
        return BSplines(np.array(self.breaks))

    @property
    def width(self) -> int:
        return len(self.breaks) + 2

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        return self.splines(x[:, 0], derivative)

    def progress(self, x: FloatArray) -> FloatArray:
        return self.axes[0].closed(x) if self.axes[0].has_gaps else super().progress(x)

    def landmarks(self, axis: int) -> FloatArray:
        return self.splines.breaks

    @cached_property
    def _layout(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """The raw coefficients of the closed axis, and three facts about each bend.

        Bends sit at all of those coefficients but the two ends. Each has the length of axis that
        it stands for, the warp's log slope, and its position on the warped axis.
        """
        line = BSplines(self.axes[0].closed(self.splines.breaks)).inner_knots.mean(axis=0)
        warp, places = self.axes[0].warp, line[1:-1]
        return line, (line[2:] - line[:-2]) / 2, warp.log_slope(places), warp.forward(places)

    @cached_property
    def _bend_sizes(self) -> FloatArray:
        """The change of slope that a coefficient of 1 makes at each knot."""
        _, lengths, log_slope, _ = self._layout
        return np.asarray(np.sqrt(lengths) * np.exp(c.BEND_POWER * log_slope))

    def _bending(self, curves: FloatArray) -> FloatArray:
        """Give the bends (width − 2, j) that make up `curves`, given by raw coefficients."""
        slopes = np.diff(curves, axis=0) / np.diff(self._layout[0])[:, None]
        return np.asarray(np.diff(slopes, axis=0) / self._bend_sizes[:, None])

    @cached_property
    def _open(self) -> "Smooth | None":
        """If gaps were closed, the same splines with a prior that takes them at full length."""
        return replace(self, axes=self.axes[1:]) if self.axes[1:] else None

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """A line, and bends whose coefficients are the second derivative's white noise.

        With far gaps, both are along the closed axis, and the line in x comes before them. Any
        cycles come last.
        """
        if self.cycles:
            lift = self.trend.splines.nearly_as(self.splines)
            trend = (each._replace(expansion=lift @ each.expansion) for each in self.trend.parts)
            return *trend, *(each.part(self.splines) for each in self.cycles)
        line, lengths, log_slope, _ = self._layout
        outward = np.where(line[1:-1] < 0.5, -1, 1)  # bending the shorter side loses fewer digits
        bends = np.maximum((line[:, None] - line[1:-1]) * outward, 0)
        bends *= self._bend_sizes
        features = np.concatenate([log_slope[:, None], profile(len(lengths))], axis=1)
        own = Part.flat("polynomial", line[:, None]), Part("knots", bends, features)
        return own if self._open is None else (self._open.parts[0], *own)

    @cached_property
    def _smoother_shapes(self) -> list[Shape]:
        """A curvature that drifts, and one that comes in waves."""
        _, lengths, log_slope, position = self._layout
        units = (np.sqrt(lengths) * np.exp((c.SHAPE_POWER - c.BEND_POWER) * log_slope))[:, None]
        return [
            Shape(units * drift(position), c.DRIFT_ODDS),
            Shape(units * waves(position, 1), c.WAVE_ODDS),
            Shape(units * waves(position, c.FAINT_SPEED), c.FAINT_ODDS, faint=True),
        ]

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """Smoother priors, and fast cycles. A curve may also be smooth across its far gaps."""
        if self.cycles:
            return self.trend.shapes
        cycles = map(self._bending, bands(self._layout[0]))
        shapes = [
            *self._smoother_shapes,
            *(Shape(each, c.BAND_ODDS, screened=True) for each in cycles),
        ]
        if self._open is not None:
            bends = self._bending(self._open.parts[-1].expansion)
            shapes += [Shape(bends, 0.0)]
            shapes += [
                each._replace(root=bends @ each.root) for each in self._open._smoother_shapes
            ]
        return tuple(shapes)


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
    cycles = np.arange(1, c.WAVE_FREQUENCIES * speed + 1) / c.WAVE_PERIOD
    fading = np.exp(-((np.pi * c.WAVE_LENGTH / speed * cycles) ** 2))
    return _sinusoids(position, cycles, cycles * fading)


def bands(position: FloatArray) -> Iterator[FloatArray]:
    """Expand a gentle curve plus a cycle, for each band that the knots resolve.

    A prior whose variance falls with frequency must grant a fast cycle far more variance at all
    the slower ones. The evidence then prefers a flat line, even to a cycle that is plain to see.
    """
    slow, centre = np.arange(1, c.SLOW_FREQUENCIES + 1) / c.WAVE_PERIOD, c.FIRST_BAND
    while c.CYCLE_KNOTS * centre <= len(position):
        width = np.log(c.BAND_RATIO) * centre  # the way to the next band
        count = int(width * c.WAVE_PERIOD) + 1
        cycles = centre + np.arange(-count, count + 1) / c.WAVE_PERIOD
        heights = np.exp(-(((cycles - centre) / width) ** 2))
        heights /= np.linalg.norm(heights)
        heights = np.concatenate([(slow[0] / slow) ** 2, heights, c.OVERTONE * heights])
        yield _sinusoids(position, np.concatenate([slow, cycles, 2 * cycles]), heights)
        centre *= c.BAND_RATIO


def band_of(cycles: FloatArray) -> FloatArray:
    """Give the centre of the band that is nearest to each number of `cycles`."""
    steps = np.rint(np.log(np.maximum(cycles, 1e-3) / c.FIRST_BAND) / np.log(c.BAND_RATIO))
    return np.asarray(c.FIRST_BAND * c.BAND_RATIO**steps * (steps >= 0))


def _sinusoids(position: FloatArray, cycles: FloatArray, amplitudes: FloatArray) -> FloatArray:
    angles = 2 * np.pi * position[:, None] * cycles
    return np.concatenate([np.cos(angles) * amplitudes, np.sin(angles) * amplitudes], axis=1)
