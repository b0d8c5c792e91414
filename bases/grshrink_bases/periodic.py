"""The basis of ``s(x, period=...)``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import ClassVar, Self

import numpy as np

from . import constants as c
from .basis import BSplineBasis, Part, Shape, check_size, learnt
from .blocks import Block, FloatArray
from .bsplines import BSplines
from .errors import FormulaError
from .margins import joined


@dataclass(frozen=True, kw_only=True)
class Periodic(BSplineBasis):
    """Cubic B-splines around a circle, with evenly spaced knots.

    Parameters
    ----------
    period : float
        In the units of x.
    k : int, optional
        The number of B-splines in one period. By default the fit chooses it.
    """

    period: float
    k: int | None = None
    intervals: int = learnt(0)
    #: The least x seen, which is the first knot, and how many phases a period would have
    #: if all were as close as the usual pair of neighbours: 24 for office hours, as for all hours.
    origin: float = learnt(0.0)
    phases: int = learnt(0)

    repeats: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (isinstance(self.period, Real) and 0 < float(self.period) < np.inf):
            raise FormulaError(
                f"period must be a positive number, or a duration for dates, not {self.period!r}."
            )
        if self.k is not None:
            check_size(self.k, 4)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        values = points[0]
        origin = float(values[0])
        ticks = np.rint((values - origin) / self.period % 1 * c.PHASE_TICKS).astype(np.intp)
        ticks = np.flatnonzero(np.bincount(ticks % c.PHASE_TICKS))
        steps = np.sort(np.diff(ticks, append=c.PHASE_TICKS))
        phases = max(len(ticks), round(c.PHASE_TICKS / steps[(len(steps) - 1) // 2]))
        intervals = max(min(self.k or c.FIRST_PERIODIC_INTERVALS, phases), 4)
        limits = ((origin, origin + float(self.period)),)
        return replace(self, limits=limits, origin=origin, phases=phases, intervals=intervals)

    def refined(self) -> Self | None:
        intervals = min(2 * self.intervals, self.phases, c.MAX_PERIODIC_INTERVALS)
        if self.k is not None or intervals <= self.intervals:
            return None
        return replace(self, intervals=intervals)

    @property
    def periods(self) -> tuple[float | None, ...]:
        return (self.period,)

    @cached_property
    def _splines(self) -> BSplines:
        return BSplines(np.linspace(0, self.period, self.intervals + 1), periodic=True)

    @property
    def width(self) -> int:
        return self.intervals + 3

    @property
    def expansion(self) -> FloatArray:
        """Join the last three raw splines to the first three."""
        return joined(self._splines)

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        turns = (x[:, 0] - self.origin) / self.period
        return self._splines((turns - np.floor(turns)) * self.period, derivative)

    @cached_property
    def _harmonics(self) -> tuple[FloatArray, FloatArray]:
        """Cosines and sines at the knots, (intervals, 2h), and the order of each."""
        orders = np.repeat(np.arange(1.0, min(self.intervals // 2, c.HARMONICS + 1)), 2)
        turns = np.arange(self.intervals)[:, None] / self.intervals * orders
        return np.cos(2 * np.pi * (turns - np.arange(len(orders)) % 2 / 4)), orders

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The first harmonic, which stands where a line would, and a bend at each knot."""
        position, (waves, orders) = np.arange(self.intervals) / self.intervals, self._harmonics
        lag = (position[:, None] - position) % 1
        bends = lag * (1 - lag)  # its second difference is a spike, less a constant
        profile = c.PERIODIC_PROFILE_SCALE * waves / np.hypot(1, 2 * orders)
        first = Part.flat("polynomial", self.expansion @ waves[:, :2])
        return first, Part("knots", self.expansion @ bends, profile)

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """A smoother prior, under which the higher harmonics die away faster."""
        waves, orders = self._harmonics
        return (Shape(waves[:, 2:] / orders[2:], c.HARMONIC_ODDS),) if len(orders) > 2 else ()
