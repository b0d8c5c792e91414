"""Cubic B-splines, the well-conditioned columns that stand behind every cubic basis."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .blocks import COMPILED_ROWS, RUN, Banded, FloatArray, IntArray, dense

_BERNSTEIN_TO_POWERS = np.array([[1.0, 0, 0, 0], [-3, 3, 0, 0], [3, -6, 3, 0], [-1, 3, -3, 1]])
_DIFFERENTIATE = np.diag([1.0, 2.0, 3.0], k=1)
_GUIDE_CELLS = 4096


class BSplines:
    """The cubic B-splines on the intervals between `breaks`, which increase strictly.

    Parameters
    ----------
    breaks : (intervals + 1,) array
    periodic : bool
        Continue the knots around a circle, so that the last three splines are the first
        three a period later. Otherwise the end knots are repeated.
    """

    def __init__(self, breaks: FloatArray, periodic: bool = False) -> None:
        self.breaks = breaks
        self.width = len(breaks) + 2
        if periodic:
            period = breaks[-1] - breaks[0]
            before, after = breaks[-4:-1] - period, breaks[1:4] + period
        else:
            before, after = breaks[[0, 0, 0]], breaks[[-1, -1, -1]]
        self.knots: FloatArray = np.concatenate([before, breaks, after])

    @property
    def inner_knots(self) -> FloatArray:
        """The three middle knots of each spline, (3, width).

        A cubic's coefficient on a spline is its blossom at these, so their mean holds
        the coefficients of the function x.
        """
        return np.array([self.knots[1:-3], self.knots[2:-2], self.knots[3:-1]])

    @property
    def nodes(self) -> FloatArray:
        """A point for each spline, near its top, at which a curve's values determine it."""
        return np.asarray(self.inner_knots.mean(axis=0).clip(self.breaks[0], self.breaks[-1]))

    def through(self, values: FloatArray) -> FloatArray:
        """Give the coefficients of the curves that have these `values` (width, j) at the nodes."""
        return np.linalg.solve(dense(self(self.nodes)), values)

    def nearly_as(self, finer: "BSplines") -> FloatArray:
        """Write these splines as the combinations of `finer` ones that agree at their nodes."""
        return finer.through(dense(self(finer.nodes)))

    def within(self, finer: "BSplines") -> FloatArray | None:
        """Write these splines as combinations of `finer` ones, if those have all these breaks."""
        return self.nearly_as(finer) if np.isin(self.breaks, finer.breaks).all() else None

    @cached_property
    def _table(self) -> FloatArray:
        """Each interval's four splines as polynomials on [0, 1]: (intervals, power, spline)."""
        count = self.width - 3
        second_last, last, left, right, following, second_following = (
            self.knots[shift : shift + count] for shift in range(1, 7)
        )
        length, span = right - left, following - last
        bezier = np.zeros((count, 4, RUN))
        bezier[:, 1, 1] = (following - left) / span
        bezier[:, 1, 2] = (left - last) / span
        bezier[:, 2, 1] = (following - right) / span
        bezier[:, 2, 2] = (right - last) / span
        bezier[:, 0, 0] = length / (right - second_last) * length / (right - last)
        bezier[:, 0, 2] = bezier[:, 1, 2] * (left - last) / (right - last)
        bezier[:, 0, 1] = 1 - bezier[:, 0, 0] - bezier[:, 0, 2]
        bezier[:, 3, 3] = length / (second_following - left) * length / (following - left)
        bezier[:, 3, 1] = bezier[:, 2, 1] * (following - right) / (following - left)
        bezier[:, 3, 2] = 1 - bezier[:, 3, 1] - bezier[:, 3, 3]
        return np.asarray(_BERNSTEIN_TO_POWERS @ bezier)

    @cached_property
    def _guide(self) -> IntArray:
        return self._interval(np.linspace(self.breaks[0], self.breaks[-1], _GUIDE_CELLS + 1))

    @cached_property
    def _spans(self) -> FloatArray:
        return np.array([self.breaks[:-1], np.diff(self.breaks)])

    def _interval(self, x: FloatArray) -> NDArray[np.int32]:
        return self.breaks[1:-1].searchsorted(x, side="right").astype(np.int32)

    def __call__(self, x: FloatArray, derivative: int = 0) -> Banded:
        """Evaluate the splines, or a derivative of them, at `x` (n,) within the breaks."""
        table = self._table
        for _ in range(derivative):
            table = _DIFFERENTIATE @ table / np.diff(self.breaks)[:, None, None]
        if len(x) >= COMPILED_ROWS:
            from .kernels import piecewise_cubic

            start, values = np.empty(len(x), np.int32), np.empty((len(x), RUN))
            x = np.require(x, requirements="C").view()
            x.flags.writeable = False  # one compiled signature, whatever the caller holds
            piecewise_cubic(x, self.breaks, self._guide, np.ascontiguousarray(table), start, values)
        else:
            start = self._interval(x)
            left, length = self._spans.take(start, axis=1)
            powers = np.vander((x - left) / length, RUN, increasing=True)
            values = np.einsum("np,npr->nr", powers, table.take(start, axis=0))
        return Banded(start[None], values[None], self.width)
