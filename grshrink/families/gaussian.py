"""Normal errors."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from grshrink_bases.blocks import FloatArray

from .base import Family


@dataclass(frozen=True)
class Gaussian(Family):
    """A normal response whose mean is the linear predictor."""

    linear: ClassVar[bool] = True

    def mean(self, predictor: FloatArray) -> FloatArray:
        return predictor

    def working(self, response: FloatArray, predictor: FloatArray) -> FloatArray:
        return np.column_stack([response, np.ones_like(response)])
