"""Wald's test that a smooth is only a line, which holds under any covariance.

The smooth is evaluated along its knots, and the line is projected out. The rest is tested in its
directions of greatest posterior variance, as many as the edf that the bends have: shrinkage has
left nothing to test in the others.
"""

import numpy as np

from grshrink_bases.blocks import dense

from ...algebra.decomposition import eigh
from ...inference.significance import Test, f_test
from ..record import Record

_POINTS = 60


def bend_test(record: Record, position: int) -> Test:
    """Test the smooth at `position`, which has one variable and no ``by``."""
    basis, span = record.design.terms[position].basis, record.design.slices[position]
    assert basis is not None
    knots = np.unique(np.r_[basis.limits[0], basis.landmarks(0)])
    x = np.quantile(knots, np.linspace(0, 1, _POINTS))
    rows, line = dense(basis.block(x[:, None])), np.linalg.qr(np.vander(x - x.mean(), 2))[0]
    rows = rows - line @ (line.T @ rows)
    covariance = record.covariance.of_some(np.arange(span.start, span.stop))
    variances, turn = eigh(covariance.matrix(rows.__matmul__))
    count = max(int(np.ceil(round(record.term_edf[position] - 1, 1))), 1)
    kept = np.flatnonzero(variances > 1e-12 * variances.max(initial=0))[-count:]
    scores = rows @ record.mean[span] @ turn[:, kept] / np.sqrt(variances[kept])
    return f_test(scores, record.sigma_dof)
