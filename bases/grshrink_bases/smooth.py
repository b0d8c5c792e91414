"""The basis of ``s(x)``: cubic B-splines whose curvature has a prior variance at each knot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import ClassVar, Self

import numpy as np

from .basis import Basis, Part, check_size, learnt, quantiles, span
from .blocks import Block, FloatArray
from .bsplines import BSplines

_KEPT_QUANTILES = 4097
_MAX_INTERVALS = 1000


@dataclass(frozen=True, kw_only=True)
class Smooth(Basis):
    """A line plus one bend at each knot.

    Parameters
    ----------
    k : int, optional
        The number of B-splines. By default the fit chooses it.
    """

    k: int | None = None
    breaks: tuple[float, ...] = learnt(())
    #: The variable's distinct values, thinned, from which a finer basis takes its knots.
    _values: FloatArray | None = field(default=None, compare=False, repr=False)

    orthogonal: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.k is not None:
            check_size(self.k, 4)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        values = points[0]
        if len(values) > _KEPT_QUANTILES:
            values = quantiles(values, np.linspace(0, 1, _KEPT_QUANTILES))
        placed = replace(self, limits=(span(values),), _values=values)
        return placed.resized(24 if self.k is None else self.k - 3)

    def resized(self, intervals: int) -> Self:
        """Place the knots again, for at most this many intervals."""
        assert self._values is not None
        ((low, high),) = self.limits
        intervals = max(min(intervals, len(self._values) - 1), 1)
        shares = np.arange(1, intervals) / intervals
        inner = 0.8 * quantiles(self._values, shares) + 0.2 * (low + (high - low) * shares)
        return replace(self, breaks=tuple(sorted({low, *inner.tolist(), high})))

    def refined(self) -> Self | None:
        intervals = len(self.breaks) - 1
        if self.k is not None or self._values is None:
            return None
        finer = self.resized(min(3 * intervals, _MAX_INTERVALS))
        return finer if finer.width > self.width else None

    @cached_property
    def splines(self) -> BSplines:
        return BSplines(np.array(self.breaks))

    @property
    def width(self) -> int:
        return len(self.breaks) + 2

    @property
    def constant(self) -> FloatArray:
        return np.ones(self.width)

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        return self.splines(x[:, 0], derivative)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        ((low, high),) = self.limits
        line = ((self.splines.inner_knots - low) / (high - low)).mean(axis=0)
        lengths = (line[2:] - line[:-2]) / 2
        bends = np.maximum(line[:, None] - line[1:-1], 0) * np.sqrt(lengths)
        return Part.flat("polynomial", line[:, None]), Part("knots", bends, profile(len(lengths)))


@lru_cache(maxsize=64)
def profile(count: int) -> FloatArray:
    """Make the slow variations of log variance that `count` knots in a row may show."""
    position = (np.arange(count) + 0.5) / count
    frequency = np.pi * np.arange(1, min(count, 9))
    return np.asarray(2.5 * np.cos(position[:, None] * frequency) / np.hypot(1, 0.3 * frequency))
