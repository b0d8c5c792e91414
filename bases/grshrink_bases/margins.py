"""One axis of a tensor product: its B-splines, and the waves that the prior is laid out on."""

from typing import NamedTuple

import numpy as np

from . import constants as c
from .axis import Axis
from .basis import quantiles
from .blocks import FloatArray, dense
from .bsplines import BSplines


class Waves(NamedTuple):
    """A constant, a trend, and ever faster waves, all of the same mean square."""

    expansion: FloatArray  #: (splines, m)
    orders: FloatArray  #: (m,) 0 for the constant and 1 for the trend
    rates: FloatArray  #: (m,) about the number of half cycles

    @classmethod
    def along(cls, axis: Axis, breaks: FloatArray) -> "Waves":
        """Split an open margin, whose trend is a line on its evened axis."""
        breaks = axis.evened(breaks)
        splines = BSplines((breaks - breaks[0]) / np.ptp(breaks))
        grid = quantiles(splines.breaks, np.linspace(0, 1, 8 * splines.width))
        line = splines.inner_knots.mean(axis=0)
        bends = np.maximum(line[:, None] - line[1:-1], 0) * np.sqrt(line[2:] - line[:-2])
        root = np.linalg.qr(dense(splines(grid)), mode="r")
        orthonormal, triangle = np.linalg.qr(root @ np.column_stack([line**0, line, bends]))
        waves = orthonormal[:, 2:] @ np.linalg.svd(triangle[2:, 2:])[0]
        waves = np.linalg.solve(root, np.hstack([orthonormal[:, :2], waves]))[
            :, : max(axis.size, 2)
        ]
        orders = np.arange(float(waves.shape[1]))
        return cls(waves, orders, orders + c.ORDER_OFFSET)

    @classmethod
    def around(cls, intervals: int) -> "Waves":
        """Split a periodic margin into harmonics, of which the first is the trend."""
        columns = np.arange(intervals)
        orders = np.ceil(columns / 2)
        turns = np.arange(intervals + 3)[:, None] / intervals * orders
        waves = np.cos(2 * np.pi * (turns - (columns % 2 == 0) * (columns > 0) / 4))
        waves /= np.linalg.norm(waves[:intervals], axis=0)
        return cls(waves, orders, np.maximum(2 * orders, c.ORDER_OFFSET))


def joined(splines: BSplines) -> FloatArray:
    """Give the columns of a periodic margin, whose last three splines are its first three."""
    return np.eye(splines.width - 3)[np.arange(splines.width) % (splines.width - 3)]
