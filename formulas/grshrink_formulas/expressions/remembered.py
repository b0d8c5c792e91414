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
            near = edge + 1e-6 * ((low + high) / 2 - edge)
            values[outside] += (values[outside] - columns(near)) * ((x - edge) / (edge - near))[
                :, None
            ]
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
