"""The basis of ``s(x, shape=...)``, and its curve beyond the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .blocks import Banded, FloatArray, IntArray, as_banded, dense
from .continuation import Continuation
from .errors import FormulaError, unknown
from .smooth import Smooth

#: For each shape, the derivative that keeps its sign, and that sign.
_SIGNS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


@dataclass(frozen=True, kw_only=True)
class Constrained(Smooth):
    """The splines of ``s(x)``, with inequalities on their coefficients that give a curve a shape.

    Parameters
    ----------
    shape : "increasing", "decreasing", "convex" or "concave"
    k : int, optional
    """

    shape: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.shape, str) or self.shape not in _SIGNS:
            raise FormulaError(unknown("shape", self.shape, list(_SIGNS)))

    @cached_property
    def inequalities(self) -> FloatArray:
        """Rows A (c, width) such that raw coefficients with A β ≥ 0 have the shape at every x.

        A spline rises if its coefficients do. Its second derivative is straight between knots, so
        keeps any sign that it has at all of them.
        """
        order, sign = _SIGNS[self.shape]
        if order == 1:
            return np.asarray(sign * np.diff(np.eye(self.width), axis=0))
        return sign * dense(self.splines(self.splines.breaks, 2))


class Tangents(Continuation):
    """A curve that goes on along its tangents, which keeps any shape.

    Its bands widen as a free curve's do.
    """

    def changes(
        self, x: FloatArray, derivative: int, axis: int
    ) -> Iterator[tuple[IntArray, Banded, FloatArray]]:
        for side, edge in zip((-1, 1), self.limits[0], strict=True):
            rows = np.flatnonzero(side * (x[:, 0] - edge) > 0)
            if len(rows) and derivative < 2:
                slope = dense(self.basis.inside(np.array([[edge]]), 1, 0))
                yield rows, as_banded((x[rows] - edge) ** (1 - derivative)), slope
