"""P-values from scores: orthonormal projections of the response, each of variance σ²."""

from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

from ..algebra.decomposition import eigh

#: The numbers of components that a smooth's nested tests take, and each test's weight.
LADDER = np.array([1, 2, 3, 5, 8, 13, 21, 34, 55, 89])
_WEIGHTS = np.array([0.6, 0.19, 0.09, 0.055, 0.035, 0.015, 0.008, 0.004, 0.002, 0.001])
#: By simulation, how much too often the average of these tests rejects, at levels of 1 to 10%.
_EXCESS = 1.1


class Test(NamedTuple):
    """An F-like statistic, its numerator's degrees of freedom, and the p-value."""

    statistic: float = np.nan
    dof: float = np.nan
    pvalue: float = np.nan


def tail(statistic: FloatArray, dof: FloatArray, residual_dof: FloatArray | float) -> FloatArray:
    """Give the upper tail of F, whose `residual_dof` may be infinite."""
    known = np.isinf(residual_dof)
    estimated = special.fdtrc(dof, np.where(known, 1, residual_dof), statistic)
    return np.where(known, special.chdtrc(dof, statistic * dof), estimated)


def wald(estimates: FloatArray, covariance: FloatArray, residual_dof: float) -> Test:
    """Test that `estimates` (k,) have mean zero, in the directions that `covariance` reaches."""
    errors = np.sqrt(covariance.diagonal().clip(min=1e-300))
    variances, turn = eigh(covariance / errors / errors[:, None])
    kept = variances > 1e-12 * variances.max(initial=0)
    return f_test(estimates / errors @ turn[:, kept] / np.sqrt(variances[kept]), residual_dof)


def f_test(t: FloatArray, residual_dof: float) -> Test:
    """Test some independent t statistics together."""
    if not len(t):
        return Test()
    statistic, dof = np.mean(t**2), np.array(len(t))
    return Test(float(statistic), len(t), float(tail(np.array(statistic), dof, residual_dof)))


class Scores(NamedTuple):
    """One term's components, smoothest first, given all the other terms."""

    values: FloatArray  #: (k,)
    sigma: float | None  #: if it is not to be estimated from `squares`
    squares: float  #: of the response under the hypothesis, on `dof` degrees of freedom
    dof: int
    #: (k, k) the covariance of `values` over σ², if the errors may not be alike.
    covariance: FloatArray | None = None
    covariance_dof: float = np.inf


def nested(scores: Scores, unit: int) -> Test:
    """Test the first `unit` components, twice as many, and so on up `LADDER`; then combine.

    No test depends on how smooth the term was estimated to be. Their p-values are averaged on
    the Cauchy scale, which nearly keeps its size however they are correlated. The statistic is
    that of the test that AIC prefers.
    """
    most = min(len(scores.values), scores.dof - (scores.sigma is None))
    if most < 1:
        return Test()
    sizes = np.minimum(unit * LADDER, most)
    sizes[-1] = most
    explained = np.cumsum(scores.values**2)[sizes - 1]
    dofs, residual_dofs = sizes.astype(np.float64), np.full(len(sizes), scores.covariance_dof)
    if scores.sigma is None:
        left = np.maximum(scores.squares - explained, 1e-16 * scores.squares)
        residual_dofs = scores.dof - dofs
        statistics, gains = explained / dofs / (left / residual_dofs), -scores.dof * np.log(left)
    else:
        gains = explained / scores.sigma**2
        statistics = gains / dofs
    if scores.covariance is not None:
        # Satterthwaite's approximation, since few clusters could not estimate an inverse.
        covariance = scores.covariance + 1e-12 * np.eye(len(scores.values))
        traces = np.cumsum(covariance.diagonal())[sizes - 1]
        squares = (covariance**2).cumsum(axis=0).cumsum(axis=1).diagonal()[sizes - 1]
        statistics, dofs = statistics * dofs / traces, traces**2 / squares
    best = np.argmax(gains - 2 * sizes)
    pvalue = cauchy_average(tail(statistics, dofs, residual_dofs), _WEIGHTS)
    if sizes[0] < most:
        pvalue = float(-np.expm1(_EXCESS * np.log1p(-pvalue)))
    return Test(float(statistics[best]), float(dofs[best]), pvalue)


def cauchy_average(pvalues: FloatArray, weights: FloatArray) -> float:
    """Combine `pvalues` by `weights` that sum to 1 (Liu & Xie, 2020).

    >>> round(cauchy_average(np.array([0.001, 0.5]), np.array([0.5, 0.5])), 4)
    0.002
    """
    if not pvalues.min() > 1e-300:
        return 0.0
    return float(np.arctan2(1, weights @ (1 / np.tan(np.pi * pvalues.clip(max=1 - 1e-6)))) / np.pi)
