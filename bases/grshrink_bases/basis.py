"""What every basis does: learn from a variable's distinct values, then evaluate anywhere."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .blocks import Block, FloatArray, add, multiply, scale_rows
from .errors import DataError, FormulaError

#: The most columns that one basis may have.
MAX_COLUMNS = 5000


class Part(NamedTuple):
    """Columns of a basis that are scaled together and share a level of prior variance."""

    kind: Literal["polynomial", "knots", "cycle"]
    expansion: FloatArray  #: (width, m): each column as a combination of the raw columns
    features: FloatArray  #: (m, f): log variance = level + features @ standard normals
    probability: float = 1.0  #: that the curve has this part at all

    @classmethod
    def flat(cls, kind: Literal["polynomial", "knots"], expansion: FloatArray) -> "Part":
        """Make a part whose columns all have the same prior variance."""
        return cls(kind, expansion, np.empty((expansion.shape[1], 0)))


class Shape(NamedTuple):
    """A rival prior for a basis's knot columns, under which their coefficients are correlated."""

    root: FloatArray  #: (m, j): the covariance is ``root @ root.T`` times a level
    log_odds: float  #: against the prior that `Part.features` describes
    faint: bool = False  #: whether it is tried only while the evidence for any bends is weak
    #: Whether it is one of many with equal prior signal, of which only the likeliest are weighed.
    screened: bool = False


def learnt(default: object) -> Any:
    """Declare a field of a basis that `Basis.learn` sets, and that is no option for users."""
    return field(default=default, metadata={"learnt": True})


@dataclass(frozen=True, kw_only=True)
class Basis(ABC):
    """A family of functions of one or more variables.

    A basis has *raw* columns, which are cheap to evaluate and well conditioned, and which
    are all that is ever computed from rows. The columns that it publishes, and those that
    priors shrink, are linear maps of them.
    """

    #: Each variable's range, beyond which a fitted function is extrapolated. Set by `learn`.
    limits: tuple[tuple[float, float], ...] = learnt(())

    #: Whether `learn` needs distinct rows, not each variable's distinct values.
    joint: ClassVar[bool] = False
    #: Whether the functions repeat beyond the limits, so that there is nothing to extrapolate.
    repeats: ClassVar[bool] = False
    #: Whether the data make each part orthogonal to a constant and to earlier polynomial parts.
    orthogonal: ClassVar[bool] = False

    @property
    def sparse(self) -> bool:
        """Whether the raw columns are B-splines, which come as `Banded` blocks."""
        return self.constant is not None

    @classmethod
    def options(cls) -> list[str]:
        """Name the fields that users may set."""
        return [f.name for f in fields(cls) if not f.metadata and not f.name.startswith("_")]

    @abstractmethod
    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        """Place knots, given each variable's sorted distinct values (or the distinct rows)."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of raw columns."""

    @abstractmethod
    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        """Evaluate the raw columns, or a derivative along `axis`, at `x` (n, d) in the limits."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """The columns that priors shrink: the polynomial ones first. None is constant."""

    @property
    def expansion(self) -> FloatArray:
        """The published columns as combinations of the raw ones, (width, k)."""
        return np.eye(self.width)

    def published(self, raw: FloatArray) -> FloatArray:
        """Express `raw` coefficients (..., width, j) as those of the published columns."""
        return raw if self._inverse is None else np.asarray(self._inverse @ raw)

    @cached_property
    def _inverse(self) -> FloatArray | None:
        if np.array_equal(self.expansion, np.eye(self.width)):
            return None
        orthonormal, triangle = np.linalg.qr(self.expansion)
        return np.linalg.solve(triangle, orthonormal.T)

    @property
    def constant(self) -> FloatArray | None:
        """The combination of raw columns that is 1 everywhere, if the published ones span it."""
        return None

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """Rival priors for a basis with one part of knots, which the default averages over."""
        return ()

    def landmarks(self, axis: int) -> FloatArray:
        """Give values of a variable that lie as thickly as the functions can bend: the knots."""
        return np.linspace(*self.limits[axis], round(self.width ** (1 / len(self.limits))))

    @property
    def periods(self) -> tuple[float | None, ...]:
        """Each variable's period, or None if it has none."""
        return (None,) * len(self.limits)

    def wrapped(self, x: FloatArray) -> FloatArray:
        """Move each periodic variable of `x` (n, d) into its limits, by whole periods."""
        for axis, period in enumerate(self.periods):
            if period:
                x, (low, high) = x.copy(), self.limits[axis]
                x[:, axis] = np.minimum(low + (x[:, axis] - low) % period, high)
        return x

    def centred(self, expansion: FloatArray, means: FloatArray) -> FloatArray:
        """Take from a part what it must leave to other terms, given the raw columns' `means`."""
        return expansion

    def progress(self, x: FloatArray) -> FloatArray:
        """Say how far through its limits a curve is at `x`, from 0 to 1, leaving out far gaps."""
        ((low, high),) = self.limits
        return (x - low) / (high - low)

    def coarser(self, *, halved: bool) -> Self:
        """Give the basis that few rows would start with, or one of half its knots, to grow from."""
        return self

    def refined(self) -> Self | None:
        """Make a finer basis for the same data, unless this one's size is final."""
        return None

    def refined_for(self, parts: Collection[int]) -> Self | None:
        """Refine only what the `parts` at these positions need, where they can grow apart."""
        return self.refined()

    def without_data(self) -> Self:
        """Drop the training values, which private fields keep for `refined`."""
        private = (each for each in fields(self) if each.name.startswith("_"))
        defaults: dict[str, Any] = {each.name: each.default for each in private}
        return replace(self, **defaults)

    def fit(self, *variables: ArrayLike) -> Self:
        """Learn from arrays, one per variable, leaving out rows with a missing value."""
        x = as_points(variables)
        x = x[~np.isnan(x).any(axis=1)]
        if not len(x):
            raise DataError("A spline needs at least one row without missing values.")
        return self.learn(np.unique(x, axis=0) if self.joint else [np.unique(v) for v in x.T])

    def columns(self, x: ArrayLike, derivative: int = 0, axis: int = 0) -> FloatArray:
        """Evaluate the published columns at `x`, (n,) or (n, d). Missing rows give NaN."""
        points = np.asarray(x, dtype=np.float64).reshape(-1, len(self.limits))
        complete = ~np.isnan(points).any(axis=1)
        values = multiply(self.block(points[complete], derivative, axis), self.expansion)
        columns = np.full((len(points), values.shape[1]), np.nan)
        columns[complete] = values
        return columns

    def block(self, x: FloatArray, derivative: int = 0, axis: int = 0) -> Block:
        """Evaluate the raw columns, or their first or second derivative, at any `x` (n, d).

        Bare columns have no coefficients by which to forecast, as a `Continuation` does. Beyond
        a limit they are turned half a turn about their value there, and after a whole range they
        follow the chord. So a line stays straight, and a wiggle is never magnified.
        """
        if derivative not in (0, 1, 2):
            raise FormulaError(f"derivative must be 0, 1 or 2, not {derivative!r}.")
        if self.repeats:
            return self.inside(x, derivative, axis)
        return self._reflected(self.wrapped(x), derivative, axis, len(self.limits))

    def _reflected(self, x: FloatArray, derivative: int, axis: int, count: int) -> Block:
        """Extend the columns along the first `count` variables."""
        if not count or not len(x):
            return self.inside(x, derivative, axis)
        low, high = self.limits[along := count - 1]
        values, order = x[:, along], derivative * (along == axis)
        if values.min() >= low and values.max() <= high:
            return self._reflected(x, derivative, axis, along)

        def at(where: FloatArray, factors: FloatArray, lowered: int = 0) -> Block:
            moved = np.where(np.arange(x.shape[1]) == along, where[:, None], x)
            return scale_rows(self._reflected(moved, derivative - lowered, axis, along), factors)

        edge = values.clip(low, high)
        mirrored, ranges = (2 * edge - values).clip(low, high), np.abs(values - edge) / (high - low)
        if not order:
            share = np.maximum(ranges, 1)
            return add([at(edge, 1 + share), at(mirrored, -share)])
        signs = np.where((ranges > 0) & (order == 2), -1.0, 1.0) * (ranges <= 1)
        chord = (ranges > 1) * (order == 1) * np.sign(values - edge) / (high - low)
        return add([at(mirrored, signs), at(edge, chord, order), at(mirrored, -chord, order)])


@dataclass(frozen=True, kw_only=True)
class BSplineBasis(Basis):
    """A basis whose raw columns are B-splines, which add up to 1."""

    orthogonal: ClassVar[bool] = True

    @property
    def constant(self) -> FloatArray:
        return np.ones(self.width)


def as_points(variables: Sequence[ArrayLike]) -> FloatArray:
    """Set a spline's variables side by side as an (n, d) array."""
    try:
        x = np.column_stack([np.asarray(each, dtype=np.float64) for each in variables])
    except (TypeError, ValueError) as error:
        raise DataError(f"A spline needs numeric variables of one length: {error}") from None
    if x.shape[1] != len(variables):
        raise DataError("Each variable of a spline must be a single column.")
    if np.isinf(x).any():
        raise DataError(f"A spline's variable is infinite in row {np.isinf(x).any(1).argmax()}.")
    return x


def span(values: FloatArray) -> tuple[float, float]:
    """Give the range of sorted `values`, widened if they are all the same."""
    low, high = float(values[0]), float(values[-1])
    return (low, high) if high > low else (low, low + max(abs(low), 1.0))


def quantiles(values: FloatArray, shares: FloatArray) -> FloatArray:
    """Interpolate sorted `values` at the given `shares` of the way through them."""
    rank = shares * (len(values) - 1)
    below = rank.astype(np.intp)
    above = np.minimum(below + 1, len(values) - 1)
    return np.asarray(values[below] + (rank - below) * (values[above] - values[below]))


def thinned(values: FloatArray, most: int) -> FloatArray:
    """Give sorted `values`, or that many quantiles of them if there are more than `most`."""
    return values if len(values) <= most else quantiles(values, np.linspace(0, 1, most))


def check_size(k: object, least: int) -> None:
    """Refuse a number of columns that is not a whole number from `least` to the limit."""
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < least:
        raise FormulaError(f"k must be a whole number of at least {least}, not {k!r}.")
    if int(k) > MAX_COLUMNS:
        raise FormulaError(f"k={k} is over the limit of {MAX_COLUMNS} columns for one spline.")
