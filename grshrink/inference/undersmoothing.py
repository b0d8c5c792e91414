"""The allowance for smoothing bias that a band needs if it is to hold a whole curve.

Pointwise bands cover on average along a curve: too often where it is flat, too seldom at its
sharpest feature. A simultaneous band stands or falls at that feature. So it takes the variance
of a fit that smooths much less, and the distance to that fit as well.
"""

import numpy as np

from grshrink_bases.blocks import FloatArray

from ..priors.constants import LOOSENING
from ..problem import Posterior


def allowance(posterior: Posterior) -> FloatArray | None:
    """Give a root (p, k) of the covariance to add, where the smoothing was fitted to the data.

    A component of weight w has c w / (1 − w + c w) when its prior variance is c times as large.
    """
    estimate, terms = posterior.estimate, posterior.design.terms
    smoothed = any(terms[at].basis is not None for at in set(posterior.problem.term.tolist()))
    if estimate.variances is None or posterior.best is not None or not smoothed:
        return None
    weights, scores = estimate.smoother.shrinkage, estimate.smoother.scores
    hat = posterior.hat[:, posterior.hat.shape[1] - len(weights) :]
    gains = np.maximum(LOOSENING / (1 + (LOOSENING - 1) * weights) - 1, 0)
    kept = np.flatnonzero(gains * weights > 1e-5)
    wider = hat.take(kept, axis=1) * (posterior.sigma * np.sqrt(gains[kept]))
    return np.column_stack([wider, hat @ (gains * np.sqrt(weights) * scores)])
