"""Bases of two variables: ``s(x, z)`` and ``thin_plate(x, z)``."""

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
    quantiles,
    span,
    thinned,
)
from .blocks import Block, FloatArray, dense, row_products
from .bsplines import BSplines
from .errors import FormulaError

#: Positions among a tensor's parts, from the last.
_CURVES, _INTERACTION = (-3, -2), -1


@dataclass(frozen=True, kw_only=True)
class Tensor(BSplineBasis):
    """Products of cubic B-splines in x and in z, so that neither variable's units matter.

    Parameters
    ----------
    k : int or (int, int), optional
        The number of B-splines along each axis. By default the fit chooses it.
    """

    k: int | tuple[int, int] | None = None
    breaks: tuple[tuple[float, ...], ...] = learnt(())
    axes: tuple[Axis, ...] = learnt(())
    _values: tuple[FloatArray, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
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
        placed = replace(self, limits=tuple(map(span, points)), axes=axes, _values=kept)
        first = [c.FIRST_SIDE_WITH_GAPS if axis.has_gaps else c.FIRST_SIDE for axis in axes]
        return placed._resized(self.k if isinstance(self.k, tuple) else first)

    def _resized(self, sides: Sequence[int]) -> Self:
        return replace(
            self, breaks=tuple(map(Axis.breaks, self.axes, self._values, np.subtract(sides, 3)))
        )

    def refined(self) -> Self | None:
        return self.refined_for({len(self.parts) + _INTERACTION})

    def refined_for(self, parts: Collection[int]) -> Self | None:
        """Refine both axes for the interaction, and one for a variable's own curve."""
        if self.k is not None or not self._values:
            return None
        parts = {part - len(self.parts) for part in parts}
        alone = [c.ONE_SIDE_GROWTH if own in parts else 1 for own in _CURVES]
        factors = np.array(c.BOTH_SIDES_GROWTH if _INTERACTION in parts else alone)
        sides = factors * [each.width for each in self._margins]
        finer = self._resized([min(int(side), c.MAX_SIDE) for side in sides])
        return finer if finer.width > self.width else None

    @cached_property
    def _margins(self) -> tuple[BSplines, ...]:
        return tuple(BSplines(np.array(each)) for each in self.breaks)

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

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The plane and its twist, each variable's own curve, and their interaction.

        All lie along the evened axes. Where those are uneven, the true plane and twist come first.
        """
        pairs = list(zip(self.axes, self._margins, strict=True))
        waves = [_waves(axis.evened(each.breaks))[:, : max(axis.size, 2)] for axis, each in pairs]
        products = np.asarray(np.kron(*waves), dtype=np.float64)
        x, z = orders = np.indices([each.shape[1] for each in waves]).reshape(2, -1)
        straight = [products[:, (x == i) & (z == j)] for i, j in ((1, 0), (0, 1), (1, 1))]
        if any(axis.uneven for axis in self.axes):
            lines = (each.inner_knots.mean(axis=0) - each.breaks.mean() for each in self._margins)
            true = np.kron(*(np.vander(line / np.ptp(line), 2, increasing=True) for line in lines))
            # Across a far gap a twist would carry the slopes of one side a long way off.
            twist = not any(axis.has_gaps for axis in self.axes)
            wanted = True, True, twist, self.axes[0].uneven, self.axes[1].uneven, True
            straight = list(compress([*true.T[[2, 1, 3], :, None], *straight], wanted))
        curved = (x > 1) & (z == 0), (x == 0) & (z > 1), x * z > 1
        rates = orders + c.ORDER_OFFSET
        return (
            *(Part.flat("polynomial", columns) for columns in straight),
            *(_decaying(products[:, chosen], rates[:, chosen], c.TENSOR_PACE) for chosen in curved),
        )


def _waves(breaks: FloatArray) -> FloatArray:
    """Split a margin into a constant, a line, and ever faster waves of the same mean square."""
    splines = BSplines((breaks - breaks[0]) / np.ptp(breaks))
    grid = quantiles(splines.breaks, np.linspace(0, 1, 8 * splines.width))
    values = dense(splines(grid))
    line = splines.inner_knots.mean(axis=0)
    bends = np.maximum(line[:, None] - line[1:-1], 0) * np.sqrt(line[2:] - line[:-2])
    root = np.linalg.qr(values, mode="r")
    orthonormal, triangle = np.linalg.qr(root @ np.column_stack([line**0, line, bends]))
    waves = orthonormal[:, 2:] @ np.linalg.svd(triangle[2:, 2:])[0]
    return np.linalg.solve(root, np.hstack([orthonormal[:, :2], waves]))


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
