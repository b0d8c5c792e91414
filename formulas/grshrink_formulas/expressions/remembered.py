"""Operations that remember something of the training rows: knots, or a transform's state."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import patsy.builtins

from grshrink_bases import Basis
from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError

from ..frames.columns import Column, as_labels, as_numbers


@dataclass(frozen=True)
class Spline:
    """A learnt basis's published columns."""

    basis: Basis

    def __call__(self, *variables: Column) -> FloatArray:
        return self.basis.columns(np.column_stack([as_numbers(v, "x") for v in variables]))


#: The functions that `PatsySpline` stands for.
PATSY_SPLINES = {name: getattr(patsy.builtins, name) for name in ("bs", "cr", "cc", "te")}


@dataclass(frozen=True, eq=False)
class PatsySpline:
    """One of patsy's splines. Given its knots as arguments, it has nothing left to learn."""

    name: str
    knots: FloatArray | None = None  #: all of them: ``bs`` has each end `degree` + 1 times
    degree: int = 0
    constraints: FloatArray | None = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        function = PATSY_SPLINES[self.name]
        if self.knots is None:
            return function(*arguments, constraints=self.constraints)
        x, low, high = np.asarray(arguments[0], dtype=np.float64).ravel(), *self.knots[[0, -1]]
        inner = self.knots[self.degree + 1 : -self.degree - 1]
        columns = partial(function, knots=inner, lower_bound=low, upper_bound=high)
        if self.name != "bs":
            return columns(x, constraints=self.constraints)
        whole = options.get("include_intercept", any(arguments[4:5]))
        columns = partial(columns, degree=self.degree, include_intercept=whole)
        edge = x.clip(low, high)
        values, outside = columns(edge), x != edge
        if outside.any():  # bs refuses these, so they follow its end tangents
            x, edge = x[outside], edge[outside]
            middle = (low + high) / 2
            near = edge + 1e-6 * (middle - edge)
            # A format 1 file may have knots tied with an end, and a jump there: look from inside.
            rise = columns(np.nextafter(edge, middle)) - columns(near)
            values[outside] += rise * ((x - edge) / (edge - near))[:, None]
        return values


@dataclass(frozen=True, eq=False)
class OwnTransform:
    """A stateful transform of the caller's, with what it learnt."""

    name: str
    family: Any
    state: dict[str, Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        transform = self.family.__new__(self.family)
        vars(transform).update(self.state)
        return transform.transform(*arguments, **options)


@dataclass(frozen=True)
class Event:
    """Two labels as 0 and 1."""

    levels: tuple[Hashable, Hashable]

    def __call__(self, column: Column) -> FloatArray:
        labels = as_labels(column)
        codes = labels.recoded({level: code for code, level in enumerate(self.levels)})
        for other in labels[codes < 0].seen():
            raise DataError(f"{other!r} is neither {self.levels[0]!r} nor {self.levels[1]!r}.")
        return codes.astype(np.float64)


@dataclass(frozen=True)
class Polynomials:
    """R's ``poly``: orthonormal over the training rows, by their three-term recurrence."""

    means: tuple[float, ...]  #: of x, weighted by the square of each polynomial but the last
    lengths: tuple[float, ...]  #: of each polynomial, the constant first, before it is scaled

    def columns(self, x: FloatArray) -> list[FloatArray]:
        """Evaluate every degree from zero."""
        found = [np.zeros(len(x)), np.full(len(x), 1 / self.lengths[0])]
        for mean, before, length in zip(self.means, self.lengths, self.lengths[1:], strict=False):
            found.append(((x - mean) * found[-1] - before * found[-2]) / length)
        return found[1:]

    def __call__(self, x: Any) -> FloatArray:
        return np.column_stack(self.columns(np.asarray(x, dtype=np.float64))[1:])


@dataclass(frozen=True)
class NaturalSpline:
    """R's ``ns``: the cubic B-splines that are straight at both ends, and go on straight."""

    knots: tuple[float, ...]  #: with the two ends
    intercept: bool

    def __call__(self, values: Any) -> FloatArray:
        from scipy.interpolate import BSpline

        x, knots = np.asarray(values, dtype=np.float64), np.pad(self.knots, 3, mode="edge")
        chosen = np.eye(len(knots) - 4)[:, 0 if self.intercept else 1 :]
        bends = BSpline(knots, chosen, 3)(knots[[0, -1]], 2)
        spline = BSpline(knots, chosen @ np.linalg.qr(bends.T, mode="complete").Q[:, 2:], 3)
        edge = x.clip(knots[0], knots[-1])
        return np.asarray(spline(edge) + (x - edge)[:, None] * spline(edge, 1))
