"""Cutting a curve's bends down to those that its rows can estimate without a prior.

The bends are turned into waves, from the smoothest on, which are orthogonal over the curve's own
rows and straight beyond them. Least squares gives each wave a known variance at any x. Waves are
kept until those variances add up to that of one observation.
"""

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import FloatArray, multiply

#: The weight of the variance at other levels' rows, which only the factor's coefficients feel.
_ELSEWHERE = 0.25


def supported(
    basis: Basis, bends: FloatArray, own: FloatArray, pooled: FloatArray, limits: FloatArray
) -> FloatArray:
    """Give `bends` (width, m) if all are kept, or else the waves that are, and then zeros.

    `own` is a root of the raw columns' cross-products over the curve's rows, which lie within
    `limits` (2,), with weights that average 1. `pooled` is a root of their means over all rows.
    """
    _, lengths, turn = np.linalg.svd(own @ bends, full_matrices=False)
    knots = np.unique(np.append(basis.landmarks(0), limits).clip(*limits))
    grid = np.interp(np.linspace(0, len(knots) - 1, 4 * len(knots)), np.arange(len(knots)), knots)
    waves = bends @ turn.T
    squares = (multiply(basis.block(grid[:, None]), waves) ** 2).mean(axis=0)
    squares = np.maximum(squares, _ELSEWHERE * ((pooled @ waves) ** 2).sum(axis=0))
    kept = waves[:, (np.cumsum(squares / (lengths**2 + 1e-200)) < 1) & (lengths > 0)]
    dropped = bends.shape[1] - kept.shape[1]
    return np.pad(kept, ((0, 0), (0, dropped))) if dropped else bends
