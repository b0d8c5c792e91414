"""A fit's residuals and leverages, a chunk of rows at a time."""

from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, dense, multiply, shape
from grshrink_formulas import Design

from ..posterior import Posterior
from ..reduction import Chunk

#: A row whose leverage is within this of 1 is fitted by a coefficient of its own.
ALONE = 1e-9


def product(chunk: Chunk, coefficients: FloatArray) -> FloatArray:
    """Multiply a chunk's raw columns by `coefficients`, (p,) or (p, k)."""
    blocks = chunk.blocks[:-2]
    edges = np.cumsum([shape(block)[1] for block in blocks[:-1]], dtype=np.intp)
    return np.asarray(sum(map(multiply, blocks, np.split(coefficients, edges))))


class LinearFit(NamedTuple):
    """A fit with its shrinkage held fixed: all that a worker needs beside its rows."""

    design: Design
    mean: FloatArray  #: (p,) for the response less its shift
    hat: FloatArray  #: (p, j)

    @classmethod
    def of(cls, posterior: Posterior) -> "LinearFit":
        design, mean = posterior.design, posterior.mean.copy()
        if design.intercept is not None:
            mean[design.slices[design.intercept]] -= design.response_shift
        return cls(design, mean, posterior.hat)

    def residuals(self, chunk: Chunk) -> FloatArray:
        return dense(chunk.blocks[-1])[:, 0] - product(chunk, self.mean)

    def loadings(self, chunk: Chunk) -> FloatArray:
        """Give L (n, j), such that L L' is the smoother for independent errors."""
        return (
            product(chunk, self.hat) if self.hat.size else np.empty((len(self.residuals(chunk)), 0))
        )
