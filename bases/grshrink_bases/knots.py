"""Bases made of powers and one shape repeated at each knot: Denison & George, section 4.1."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import perm
from typing import ClassVar, Self

import numpy as np

from .basis import Basis, Part, check_size, learnt, quantiles, span
from .blocks import Block, FloatArray, scale_rows
from .bsplines import BSplines
from .errors import DataError, FormulaError, unknown

PLACEMENTS = ("quantile", "even")
#: Knots nearer than this share of the range make columns that differ only by rounding.
_COINCIDENT = 1e-12


@dataclass(frozen=True, kw_only=True)
class KnotBasis(Basis):
    """Powers of u up to `degree`, then ``shape(u - knot)`` per knot; u is x mapped to [0, 1].

    To add a basis, subclass this, set `degree` and write `shape`.

    Parameters
    ----------
    k : int
        The number of columns, 10 by default. With knots at quantiles it is cut to what
        the distinct values of x can determine.
    knots : "quantile", "even" or a sequence
        Knots at quantiles of the distinct values, evenly spaced, or as given in x's units.
    bounds : (low, high)
        The values of x that map to 0 and 1: by default, its range.
    """

    k: int | None = None
    knots: str | tuple[float, ...] = "quantile"
    bounds: tuple[float, float] | None = None
    #: The knots on the scale of u. Set by `learn`, as is `powers`.
    sites: tuple[float, ...] = learnt(())
    powers: int = learnt(0)

    degree: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if self.k is not None:
            check_size(self.k, self.degree)
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _increasing("bounds", self.bounds))
            if len(self.bounds) != 2:
                raise FormulaError(f"bounds must be (low, high), not {self.bounds!r}.")
        if isinstance(self.knots, str):
            if self.knots not in PLACEMENTS:
                raise FormulaError(unknown("knot placement", self.knots, PLACEMENTS))
            return
        object.__setattr__(self, "knots", _increasing("knots", self.knots))
        size = len(self.knots) + self.degree
        check_size(size, self.degree)
        if self.k not in (None, size):
            raise FormulaError(f"These knots make {size} columns, not k={self.k}: leave k out.")

    @abstractmethod
    def shape(self, distance: FloatArray) -> FloatArray:
        """Evaluate a knot's column at signed distances u - knot."""

    def shape_derivative(self, distance: FloatArray, order: int) -> FloatArray:
        """Differentiate `shape` once or twice: by central differences, unless overridden."""
        step = 1e-5
        above, below = self.shape(distance + step), self.shape(distance - step)
        if order == 1:
            return (above - below) / (2 * step)
        return (above - 2 * self.shape(distance) + below) / step**2

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        values = points[0]
        low, high = self.bounds or span(values)
        if values[0] < low or values[-1] > high:
            raise DataError(
                f"Values from {values[0]:g} to {values[-1]:g} lie outside bounds={self.bounds}."
            )
        size = self.k or 10
        if self.knots == "quantile":
            size = min(size, max(len(values) - 1, 1))
        count = max(size - self.degree, 0)
        sites = np.arange(1, count + 1) / (count + 1)
        if self.knots == "quantile":
            sites = (quantiles(values, sites) - low) / (high - low)
        elif self.knots != "even":
            sites = (np.array(self.knots) - low) / (high - low)
            if len(sites) and (sites[0] <= 0 or sites[-1] >= 1):
                raise DataError(f"knots must lie strictly between {low:g} and {high:g}.")
        apart = (np.diff(sites, prepend=0) > _COINCIDENT) & (sites < 1 - _COINCIDENT)
        if 2 * apart.sum() < len(sites) and len(values) > 2 * size:
            raise DataError(
                f"The values run from {low:g} to {high:g}, and on that scale most of them differ "
                "only by rounding. Take their logarithm, or leave out the far ones."
            )
        inner = tuple(sites[apart].tolist())
        return replace(self, limits=((low, high),), sites=inner, powers=min(size, self.degree))

    @property
    def width(self) -> int:
        return self.powers + len(self.sites)

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        ((low, high),) = self.limits
        block = self.on_unit_interval((x[:, 0] - low) / (high - low), derivative)
        units = (high - low) ** -derivative
        return scale_rows(block, np.full(len(x), units)) if derivative else block

    def landmarks(self, axis: int) -> FloatArray:
        return np.interp(self.sites, [0, 1], self.limits[0])

    def on_unit_interval(self, u: FloatArray, derivative: int) -> Block:
        """Evaluate the raw columns, or a derivative with respect to u, at `u` (n,)."""
        distance = u[:, None] - np.array(self.sites)
        columns = np.empty((len(u), self.width))
        for power in range(1, self.powers + 1):
            columns[:, power - 1] = perm(power, derivative) * u ** max(power - derivative, 0)
        columns[:, self.powers :] = (
            self.shape_derivative(distance, derivative) if derivative else self.shape(distance)
        )
        return columns

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        expansion = self.expansion
        powers = [Part.flat("polynomial", expansion[:, j : j + 1]) for j in range(self.powers)]
        knots = [Part.flat("knots", expansion[:, self.powers :])] if self.sites else []
        return (*powers, *knots)


@dataclass(frozen=True, kw_only=True)
class Cubic(KnotBasis):
    """The cubic regression spline: u, u², u³ and (u − knot)₊³.

    These columns are nearly collinear, so rows are reduced on the B-splines with the same
    knots, of which they are exact combinations.
    """

    degree: ClassVar[int] = 3

    def shape(self, distance: FloatArray) -> FloatArray:
        return np.maximum(distance, 0) ** 3

    @property
    def sparse(self) -> bool:
        return True

    @cached_property
    def _splines(self) -> BSplines:
        return BSplines(np.array([0.0, *self.sites, 1.0]))

    @property
    def width(self) -> int:
        return len(self.sites) + 4

    def on_unit_interval(self, u: FloatArray, derivative: int) -> Block:
        return self._splines(u, derivative)

    @cached_property
    def expansion(self) -> FloatArray:
        """Each column's blossom at each B-spline's inner knots."""
        a, b, c = inner = self._splines.inner_knots
        powers = [(a + b + c) / 3, (a * b + a * c + b * c) / 3, a * b * c][: self.powers]
        truncated = np.maximum(inner[:, :, None] - np.array(self.sites), 0).prod(axis=0)
        return np.column_stack([*powers, truncated])


@dataclass(frozen=True, kw_only=True)
class ThinPlate(KnotBasis):
    """The paper's thin-plate spline: u and (u − knot)² log|u − knot|."""

    def shape(self, distance: FloatArray) -> FloatArray:
        squared = distance * distance
        return np.asarray(0.5 * squared * np.log(squared + 1e-300))

    def shape_derivative(self, distance: FloatArray, order: int) -> FloatArray:
        log_squared = np.log(distance * distance + 1e-300)
        return np.asarray(distance * (log_squared + 1) if order == 1 else log_squared + 3)


def _increasing(option: str, given: object) -> tuple[float, ...]:
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim != 1 or not np.isfinite(values).all() or (np.diff(values) <= 0).any():
        raise FormulaError(f"{option} must be a list of increasing numbers, not {given!r}.")
    return tuple(values.tolist())
