"""Bases of two variables: ``s(x, z)``, ``ti(x, z)`` and ``thin_plate(x, z)``."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar, Self

import numpy as np

from . import constants as c
from .axis import Axis
from .basis import (
    MAX_COLUMNS,
    Basis,
    BSplineBasis,
    Part,
    check_size,
    learnt,
    span,
    thinned,
)
from .blocks import Block, FloatArray, row_products
from .bsplines import BSplines
from .errors import FormulaError
from .margins import Waves, joined
from .periodic import Periodic

#: Positions among a tensor's parts, from the last.
_CURVES, _INTERACTION = (-3, -2), -1


@dataclass(frozen=True, kw_only=True)
class Tensor(BSplineBasis):
    """Products of cubic B-splines in x and in z, so that neither variable's units matter.

    Parameters
    ----------
    k : int or (int, int), optional
        The number of B-splines along each axis. By default the fit chooses it.
    period : (float or None, float or None), optional
        The length of each variable's cycle, if it has one.
    """

    k: int | tuple[int, int] | None = None
    period: tuple[float | None, float | None] | None = None
    #: Whether it has x's own curve, and z's. One that another term fits is left out.
    curves: tuple[bool, bool] = learnt((True, True))
    breaks: tuple[tuple[float, ...], ...] = learnt(())
    axes: tuple[Axis, ...] = learnt(())
    _values: tuple[FloatArray, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.period is not None:
            if not isinstance(self.period, tuple | list) or len(self.period) != 2:
                raise FormulaError(
                    "give a period or None for each variable, as in period=(24, None), "
                    f"not {self.period!r}."
                )
            checked = (p if p is None else float(Periodic(period=p).period) for p in self.period)
            object.__setattr__(self, "period", tuple(checked))
        if self.k is None:
            return
        sides = tuple(self.k) if isinstance(self.k, tuple | list) else (self.k, self.k)
        if len(sides) != 2:
            raise FormulaError(f"k must be one number or one per variable, not {self.k!r}.")
        for side in sides:
            check_size(side, 4)
        if sides[0] * sides[1] > MAX_COLUMNS:
            raise FormulaError(
                f"k={self.k} counts splines along each axis, so it makes {sides[0] * sides[1]} "
                f"columns: over the limit of {MAX_COLUMNS}."
            )
        object.__setattr__(self, "k", sides)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        kept = tuple(thinned(values, c.KEPT_SIDE_QUANTILES) for values in points)
        axes = tuple(map(Axis.of, kept))
        limits = tuple(
            (low, low + period if period else high)
            for (low, high), period in zip(map(span, points), self.periods, strict=True)
        )
        placed = replace(self, limits=limits, axes=axes, _values=kept)
        first = [c.FIRST_SIDE_WITH_GAPS if axis.has_gaps else c.FIRST_SIDE for axis in axes]
        return placed._resized(self.k if isinstance(self.k, tuple) else first)

    def _resized(self, sides: Sequence[int]) -> Self:
        return replace(self, breaks=(self._breaks(0, sides[0]), self._breaks(1, sides[1])))

    def _breaks(self, axis: int, side: int) -> tuple[float, ...]:
        values, period = self._values[axis], self.periods[axis]
        if period is None:
            return self.axes[axis].breaks(values, side - 3)
        # Thinned values have lost their phases.
        few = len(values) < c.KEPT_SIDE_QUANTILES
        intervals = Periodic(period=period, k=side).learn([values]).intervals if few else side
        return tuple(np.linspace(*self.limits[axis], intervals + 1).tolist())

    @property
    def periods(self) -> tuple[float | None, ...]:
        return self.period or (None, None)

    def refined(self) -> Self | None:
        return self.refined_for({len(self.parts) + _INTERACTION})

    def refined_for(self, parts: Collection[int]) -> Self | None:
        """Refine both axes for the interaction, and one for a variable's own curve."""
        if self.k is not None or not self._values:
            return None
        parts = {part - len(self.parts) for part in parts}
        alone = [c.ONE_SIDE_GROWTH if own in parts else 1 for own in _CURVES]
        factors = np.array(c.BOTH_SIDES_GROWTH if _INTERACTION in parts else alone)
        pairs = zip(self._margins, self.periods, strict=True)
        sides = factors * [each.width - 3 * bool(period) for each, period in pairs]
        finer = self._resized([min(int(side), c.MAX_SIDE) for side in sides])
        return finer if finer.width > self.width else None

    @cached_property
    def _margins(self) -> tuple[BSplines, ...]:
        pairs = zip(self.breaks, self.periods, strict=True)
        return tuple(BSplines(np.array(each), bool(period)) for each, period in pairs)

    @property
    def width(self) -> int:
        return self._margins[0].width * self._margins[1].width

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        along_x, along_z = (
            margin(x[:, which], derivative if which == axis else 0)
            for which, margin in enumerate(self._margins)
        )
        return row_products(along_x, along_z)

    def landmarks(self, axis: int) -> FloatArray:
        return self._margins[axis].breaks

    @property
    def expansion(self) -> FloatArray:
        pairs = zip(self._margins, self.periods, strict=True)
        sides = (joined(each) if period else np.eye(each.width) for each, period in pairs)
        return np.asarray(np.kron(*sides), dtype=np.float64)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The plane and its twist, each variable's own curve, and their interaction.

        All lie along the evened axes. Where those are uneven, the true plane and twist come first.
        """
        first, second = (
            Waves.around(len(each.breaks) - 1) if period else Waves.along(axis, each.breaks)
            for axis, each, period in zip(self.axes, self._margins, self.periods, strict=True)
        )
        products = np.asarray(np.kron(first.expansion, second.expansion), dtype=np.float64)
        i, j = np.indices([len(first.orders), len(second.orders)]).reshape(2, -1)
        x, z, rates = first.orders[i], second.orders[j], np.array([first.rates[i], second.rates[j]])
        own = (z == 0) & self.curves[0], (x == 0) & self.curves[1], x * z > 0
        straight: list[FloatArray] = [products[:, each & (np.maximum(x, z) == 1)] for each in own]
        uneven = [
            a.uneven and not period for a, period in zip(self.axes, self.periods, strict=True)
        ]
        if any(uneven):
            # Across a far gap a twist would carry the slopes of one side a long way off.
            twist = not any(a.has_gaps for a in compress(self.axes, uneven))
            true = self._true_trends(first, second)
            straight = list(compress([*true, *straight], [*self.curves, twist, *uneven, True]))
        curved = (each & (np.maximum(x, z) > 1) for each in own)
        return (
            *(Part.flat("polynomial", columns) for columns in straight if columns.size),
            *(_decaying(products[:, chosen], rates[:, chosen], c.TENSOR_PACE) for chosen in curved),
        )

    def _true_trends(self, *waves: Waves) -> list[FloatArray]:
        """Give the trends in x and in z, and their twist, with lines that are not evened."""
        trends = []
        for each, own, period in zip(self._margins, waves, self.periods, strict=True):
            line = each.inner_knots.mean(axis=0)[:, None] - each.breaks.mean()
            trends.append(own.expansion[:, own.orders == 1] if period else line / np.ptp(line))
        (x, z), (x_ones, z_ones) = trends, (np.ones((len(each), 1)) for each in trends)
        pairs = (x, z_ones), (x_ones, z), (x, z)
        return [np.asarray(np.kron(*pair), dtype=np.float64) for pair in pairs]

    def centred(self, expansion: FloatArray, means: FloatArray) -> FloatArray:
        """Make functions average zero over z at each x if x's own curve is left out, and so for z.

        `means` (width,) are the raw columns' over the rows. A main effect that stands beside this
        surface is then the whole effect's average over the other variable's values.
        """
        sides = [each.width for each in self._margins]
        grid, shares = expansion.reshape(*sides, expansion.shape[1]), means.reshape(sides)
        if not self.curves[0]:
            grid = grid - np.einsum("j,ijm->im", shares.sum(axis=0), grid)[:, None]
        if not self.curves[1]:
            grid = grid - np.einsum("i,ijm->jm", shares.sum(axis=1), grid)
        return grid.reshape(expansion.shape)


@dataclass(frozen=True, kw_only=True)
class Interaction(Tensor):
    """A tensor product less each variable's own curve: the basis of ``ti(x, z)``."""

    curves: tuple[bool, bool] = learnt((False, False))


def _decaying(waves: FloatArray, rates: FloatArray, pace: float) -> Part:
    """Give waves a prior variance that falls with their `rates` (d, m), by a law to be learnt.

    The law is the thin plate's inverse fourth power, times a further drop that sets in at this
    `pace` and whose depth is learnt. The drop levels off, so no depth lets the fastest waves
    explode where there are no data. With two rates, the law may also tilt towards either axis.
    """
    radius = np.sqrt((rates**2).sum(axis=0))
    radius /= radius.min(initial=np.inf)
    drop = 1 - np.exp(pace * (1 - radius))
    tilt = [np.log(rates[0] / rates[1])] if len(rates) == 2 else []
    features = np.column_stack([c.DROP_SD * drop, *tilt])
    return Part("knots", waves * np.exp(-c.DROP_DEPTH * drop) / radius**2, features)


@dataclass(frozen=True, kw_only=True)
class Radial(Basis):
    """The isotropic thin-plate spline, for two coordinates in the same units.

    Parameters
    ----------
    k : int, optional
        The number of columns: the two coordinates, then r² log r around each of k − 2 sites
        that are spread over the data. By default the fit chooses it.
    """

    k: int | None = None
    #: The sites, in order of choice, and their frame: the centre and radius of the data.
    sites: tuple[tuple[float, float], ...] = learnt(())
    centre: tuple[float, float] = learnt((0.0, 0.0))
    radius: float = learnt(1.0)
    _points: FloatArray | None = field(default=None, compare=False, repr=False)

    joint: ClassVar[bool] = True
    orthogonal: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.k is not None:
            check_size(self.k, 6)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        rows = np.asarray(points)
        centre = rows.mean(axis=0)
        radius = float(np.linalg.norm(rows - centre, axis=1).max()) or 1.0
        placed = replace(
            self,
            limits=tuple(span(np.sort(values)) for values in rows.T),
            centre=(float(centre[0]), float(centre[1])),
            radius=radius,
            _points=(rows - centre) / radius,
        )
        return placed._resized(c.FIRST_SITES if self.k is None else self.k - 2)

    def _resized(self, count: int) -> Self:
        """Choose each next site as the point farthest from those chosen so far."""
        assert self._points is not None
        x, z = self._points.T
        gaps, sites = x * x + z * z, []
        for chosen in range(min(count, len(x))):
            farthest = int(np.argmax(gaps >= gaps.max() * (1 - 1e-6)))  # rounding breaks no tie
            sites.append((float(x[farthest]), float(z[farthest])))
            distances = (x - x[farthest]) ** 2 + (z - z[farthest]) ** 2
            gaps = np.minimum(gaps, distances) if chosen else distances
        return replace(self, sites=tuple(sites))

    def refined(self) -> Self | None:
        if self.k is not None or self._points is None:
            return None
        count = min(int(c.SITES_GROWTH * len(self.sites)), len(self._points), c.MAX_SITES)
        return self._resized(count) if count > len(self.sites) else None

    @property
    def width(self) -> int:
        return 2 + len(self.sites)

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        columns = self._on_unit_disc((x - self.centre) / self.radius, derivative, axis)
        return columns / self.radius**derivative

    def block(self, x: FloatArray, derivative: int = 0, axis: int = 0) -> Block:
        """Evaluate at any `x`: this spline tends to a plane by itself, in every direction."""
        return self.inside(x, derivative, axis)

    def _on_unit_disc(self, points: FloatArray, derivative: int = 0, axis: int = 0) -> FloatArray:
        offsets = points.T[:, :, None] - np.array(self.sites).T[:, None]
        squared = offsets[0] ** 2 + offsets[1] ** 2 + 1e-300
        if derivative == 0:
            return np.hstack([points, 0.5 * squared * np.log(squared)])
        plane = np.zeros_like(points)
        slope = np.log(squared) + 1
        if derivative == 1:
            plane[:, axis] = 1
            return np.hstack([plane, offsets[axis] * slope])
        return np.hstack([plane, slope + 2 * offsets[axis] ** 2 / squared])

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The plane, and the combinations of sites that bend it, from the gentlest on."""
        plane = Part.flat("polynomial", np.eye(self.width, 2))
        sites = np.array(self.sites)
        if len(sites) <= 3:
            return (plane,)
        bending = np.linalg.svd(np.column_stack([np.ones(len(sites)), sites]))[0][:, 3:]
        energies, modes = np.linalg.eigh(bending.T @ self._on_unit_disc(sites)[:, 2:] @ bending)
        kept = energies > 1e-12 * energies[-1]
        waves = bending @ modes[:, kept] / energies[kept]  # of unit length over the sites
        rates = energies[None, kept] ** -0.25
        return plane, _decaying(np.pad(waves, ((2, 0), (0, 0))), rates, c.MAP_PACE)
