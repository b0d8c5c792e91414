"""Ridge regression in orthogonal components, at one prior variance or at many.

A component of eigenvalue λ, whose coefficient has prior variance v σ², leaves the share
1 / (1 + v λ) of its score in the residual. Everything else about the fit follows from that.
"""

from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray


class RidgePath(NamedTuple):
    """Ridge fits of k components, at each of m prior variances."""

    unfitted: FloatArray  #: (m, k)

    @classmethod
    def of(cls, eigenvalues: FloatArray, variances: FloatArray) -> "RidgePath":
        return cls(1 / (1 + variances[:, None] * eigenvalues))

    @property
    def edf(self) -> FloatArray:
        return np.asarray((1 - self.unfitted).sum(axis=1))

    @property
    def log_determinant(self) -> FloatArray:
        """Of I + v X'X: what the evidence charges for each fit's freedom."""
        return np.asarray(-np.log(self.unfitted).sum(axis=1))

    def penalised_squares(self, scores: FloatArray, beyond: float) -> FloatArray:
        """Give the residual sum of squares plus the penalty. `beyond` is that of least squares."""
        return np.asarray(beyond + self.unfitted @ scores**2)

    def residual_squares(self, scores: FloatArray, beyond: float) -> FloatArray:
        return np.asarray(beyond + self.unfitted**2 @ scores**2)
