"""One fitted curve or surface beyond its limits.

Beyond an edge the function is its value at that edge, plus the change that `backtest` forecasts.
Only the basis's values on a grid of sites are used, so any basis will do. On a surface, the change
along one variable is a spline in the other; past a corner, the two forecasts are composed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product
from math import factorial

import numpy as np

from . import constants as c
from .backtest import Forecast, forecast
from .basis import Basis
from .blocks import Banded, FloatArray, IntArray, dense, multiply, row_products
from .bsplines import BSplines

#: The share of an end step at which one more break gives a site for the tangent.
_TANGENT_STEP = 1e-3

#: For each variable: -1 below its limits, 1 above them, and 0 for the nearest value within them.
Sides = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Continuation:
    """A basis with its coefficients. Each edge is worked out when a row first passes it."""

    basis: Basis
    limits: FloatArray  #: (variables, 2), within the basis's own
    coefficients: FloatArray
    #: Gives the posterior variance of each row of raw columns times the coefficients.
    variances: Callable[[FloatArray], FloatArray]
    _forecasts: dict[tuple[int, int], Forecast] = field(default_factory=dict)
    _changes: dict[Sides, FloatArray] = field(default_factory=dict)

    def changes(
        self, x: FloatArray, derivative: int, axis: int
    ) -> Iterator[tuple[IntArray, Banded, FloatArray]]:
        """Give what to add to the raw columns at the nearest point within the limits.

        Each item holds some rows of `x` (n, d), and two factors whose product is added to them.
        """
        nearest = x.clip(*self.limits.T)
        beyond = np.sign(x - nearest)
        for sides in filter(any, product((-1, 0, 1), repeat=len(self.limits))):
            chosen = ((beyond == sides) | np.equal(sides, 0)).all(axis=1)
            if derivative:
                chosen &= beyond[:, axis] == sides[axis]
            if len(rows := np.flatnonzero(chosen)):
                factors = (
                    self._ahead(along, side, x[rows, along], derivative * (along == axis))
                    if side
                    else self._grids[along](nearest[rows, along], derivative * (along == axis))
                    for along, side in enumerate(sides)
                )
                yield rows, reduce(row_products, factors), self._change(sides)

    def added_variance(self, x: FloatArray, derivative: int, axis: int) -> FloatArray:
        """Give the variance (n,) that the coefficients do not account for.

        For a derivative it is that of the steady slope, or curvature, that would miss by as much.
        """
        total, gaps = np.zeros(len(x)), x - x.clip(*self.limits.T)
        for along, side in product([axis] if derivative else range(x.shape[1]), (-1, 1)):
            if len(rows := np.flatnonzero(side * gaps[:, along] > 0)):
                splines = self._ahead(along, side, x[rows, along], 0)
                sd = multiply(splines, self._forecast(along, side).sd)
                total[rows] += (sd * factorial(derivative) / gaps[rows, along] ** derivative) ** 2
        return total

    def _ahead(self, axis: int, side: int, x: FloatArray, derivative: int) -> Banded:
        """Evaluate a forecast's splines, which go on straight from their last break."""
        splines, (low, high) = self._forecast(axis, side).splines, self.limits[axis]
        distance = (x - high if side > 0 else low - x) / (high - low)
        within = np.minimum(distance, c.FARTHEST)
        start, values, width = splines(within, derivative)
        if not derivative and (distance > within).any():
            values += splines(within, 1).values * (distance - within)[:, None]
        return Banded(start, values * (side / (high - low)) ** derivative, width)

    @cached_property
    def _grids(self) -> list[BSplines]:
        """For each variable, fine splines whose breaks follow both the knots and the axis."""
        grids = []
        for axis, (low, high) in enumerate(self.limits):
            knots = np.unique(np.append(self.basis.landmarks(axis), [low, high]).clip(low, high))
            shares = (np.linspace(0, 1, len(knots)) + (knots - low) / (high - low)) / 2
            count = max(c.CURVE_STEPS, c.STEPS_PER_KNOT * len(knots))
            count = count if len(self.limits) == 1 else c.SURFACE_STEPS
            steps = np.append(np.arange(count + 1), [_TANGENT_STEP, count - _TANGENT_STEP])
            grids.append(BSplines(np.unique(np.interp(steps / count, shares, knots))))
        return grids

    def _sites(self, axis: int) -> FloatArray:
        """Give the places whose values, as a grid's coefficients, about reproduce a function."""
        low, high = self.limits[axis]
        inner = self._grids[axis].inner_knots[:, 1:-1].mean(axis=0)
        return np.concatenate([[low], inner.clip(low, high), [high]])

    def _columns(self, sites: list[FloatArray]) -> FloatArray:
        """Evaluate the raw columns on a grid: (*sites, width)."""
        points = np.stack(np.meshgrid(*sites, indexing="ij"), axis=-1)
        columns = dense(self.basis.inside(points.reshape(-1, len(sites)), 0, 0))
        return columns.reshape(*points.shape[:-1], -1)

    def _forecast(self, axis: int, side: int) -> Forecast:
        if (axis, side) in self._forecasts:
            return self._forecasts[axis, side]
        sites = [self._sites(along) for along in range(len(self.limits))]
        slices = [each[len(each) // c.SLICES // 2 :: len(each) // c.SLICES or 1] for each in sites]
        inward = slices[axis] = sites[axis][::-side]
        columns = np.moveaxis(self._columns(slices), axis, 0).reshape(len(inward), -1)

        def variance(combinations: FloatArray) -> FloatArray:
            rows = (combinations @ columns).reshape(-1, self.basis.width)
            return np.asarray(self.variances(rows).reshape(len(combinations), -1).mean(axis=1))

        curves = columns.reshape(len(inward), -1, self.basis.width) @ self.coefficients
        found = forecast((inward - inward[0]) / (inward[-1] - inward[0]), curves, variance)
        found = self._forecasts[axis, side] = found._replace(changes=found.changes[:, ::-side])
        return found

    def _change(self, sides: Sides) -> FloatArray:
        """Write the coefficients of the change beyond these `sides` in terms of the raw ones."""
        if sides not in self._changes:
            change = self._columns([self._sites(axis) for axis in range(len(sides))])
            for axis, side in enumerate(sides):
                if side:
                    change = np.tensordot(self._forecast(axis, side).changes, change, (1, axis))
                    change = np.moveaxis(change, 0, axis)
            self._changes[sides] = change.reshape(-1, self.basis.width)
        return self._changes[sides]
