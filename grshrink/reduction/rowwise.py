"""A fit's residuals and leverages, a chunk of rows at a time."""

from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, dense, multiply_all
from grshrink_formulas import Design

from ..problem import Posterior
from .passes import Chunk
from .residuals import shifted

#: A row whose leverage is within this of 1 is fitted by a coefficient of its own.
ALONE = 1e-9


class LinearFit(NamedTuple):
    """A fit with its shrinkage held fixed: all that a worker needs beside its rows."""

    design: Design
    mean: FloatArray  #: (p,) for the response less its shift
    hat: FloatArray  #: (p, j)

    @classmethod
    def of(cls, posterior: Posterior) -> "LinearFit":
        return cls(posterior.design, shifted(posterior.design, posterior.mean), posterior.hat)

    def residuals(self, chunk: Chunk) -> FloatArray:
        return dense(chunk.blocks[-1])[:, 0] - multiply_all(chunk.blocks[:-2], self.mean)

    def loadings(self, chunk: Chunk) -> FloatArray:
        """Give L (n, j), such that L L' is the smoother for independent errors."""
        return (
            multiply_all(chunk.blocks[:-2], self.hat)
            if self.hat.size
            else np.empty((len(self.residuals(chunk)), 0))
        )
