"""The spread of a standard normal vector that must meet some linear inequalities."""

import numpy as np
from scipy import special
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray

from .covariance import squared_lengths

#: The sweeps, which are few as only a spread is wanted, and the share of each update that is
#: taken. All inequalities are updated at once, and like ones would overshoot.
_SWEEPS, _DAMPING = 6, 0.5


def truncated_root(rows: FloatArray, slack: FloatArray) -> FloatArray:
    """Give a root (k, k) of the covariance of u given ``slack + rows @ u ≥ 0``.

    `rows` (c, k) have unit length, and `slack` is not negative. By expectation propagation, each
    inequality becomes the normal observation that has its effect on the mean and variance.
    """
    precisions, pulls = np.zeros((2, len(rows)))
    root = identity = np.eye(rows.shape[1])
    for _ in range(_SWEEPS):
        seen = rows @ root
        variances, means = squared_lengths(seen) + 1e-200, seen @ (pulls @ seen)
        # The distribution without the inequality's own observation, and then cut off by it.
        without = variances / np.maximum(1 - variances * precisions, 1e-9)
        centres, deviations = without * (means / variances - pulls), np.sqrt(without)
        z = ((slack + centres) / deviations).clip(-20, 20)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        lost = hazard * (hazard + z)
        wanted = lost / (1 - lost) / without
        pulls += _DAMPING * (wanted * centres + hazard / (1 - lost) / deviations - pulls)
        precisions += _DAMPING * (wanted - precisions)
        root = lapack.dtrtri(np.linalg.cholesky(identity + rows.T * precisions @ rows).T)[0]
    return root
