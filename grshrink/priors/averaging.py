"""Averaging a smooth's prior over rival shapes, with the other terms' priors held fixed.

All is in the coordinates u of `evidence`, in which the fitted prior is N(0, σ² I).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from grshrink_bases.basis import Shape
from grshrink_bases.blocks import FloatArray

from .evidence import Conditional, Likelihood

#: The log signal |X β|² / σ² of a rival shape is normal, and is summed over this grid.
_LEVELS = np.arange(-5.0, 33.0)
_LOG_PRIOR = -(((_LEVELS - 4) / 5) ** 2) / 2
_LOG_PRIOR -= np.log(np.exp(_LOG_PRIOR).sum())
_SIGNALS = np.exp(_LEVELS)[:, None]
#: The fitted prior always keeps this weight, which gives the average full rank.
_LEAST_WEIGHT = 1e-6


class Cavity(NamedTuple):
    """What the data say about one group, once the others are integrated out.

    The sum of squares is ``squares − 2 moments'u + u' precision u``.
    """

    precision: FloatArray  #: (m, m)
    moments: FloatArray  #: (m,)
    squares: float


def averaged_root(
    fit: Conditional,
    likelihood: Likelihood,
    columns: slice,
    log_occam: float,
    shapes: Sequence[Shape],
) -> FloatArray | None:
    """Find the normal prior whose posterior mean is the evidence-weighted average's.

    Parameters
    ----------
    columns
        The group's m columns in `fit`.
    log_occam
        What the fitted prior's evidence must pay for its fitted level and profile.

    Returns
    -------
    (m, m) or None
        A root of the prior covariance of u. None for data so nearly free of noise that rounding
        hides the prior, whose shape then does not matter.
    """
    mean, covariance = fit.mean[columns], fit.covariance[columns, columns]
    smoother = fit.covariance[columns] @ fit.precision[:, columns]
    factor, precision, failed = lapack.dposv(covariance, smoother)
    if failed:
        return None
    precision = (precision + precision.T) / 2
    moments = precision @ mean + mean
    cavity = Cavity(precision, moments, fit.squares + float(moments @ mean))

    own = likelihood.log_evidence(-2 * np.log(factor.diagonal()).sum(), fit.squares)
    logs, covariances = [float(own) + log_occam], [covariance]
    for shape in shapes:
        root = shape.root / fit.scales[columns, None]
        signal = np.vdot(fit.precision[columns, columns] @ root, root)
        if not signal > 0:
            return None
        log_evidence, rival = _over_levels(cavity, likelihood, root / signal**0.5)
        logs.append(log_evidence + shape.log_odds)
        covariances.append(rival)
    weights = np.exp(np.array(logs) - max(logs))
    weights[0] += _LEAST_WEIGHT
    average = (np.array(covariances).T @ (weights / weights.sum())).T
    return _prior_root(average, precision)


def _over_levels(
    cavity: Cavity, likelihood: Likelihood, root: FloatArray
) -> tuple[float, FloatArray]:
    """Integrate a shape's level out; give its log evidence and mean conditional covariance."""
    eigenvalues, vectors, _ = lapack.dsyevd(root.T @ cavity.precision @ root)
    root = root @ vectors
    ratios = _SIGNALS * np.maximum(eigenvalues, 0)
    variances = _SIGNALS / (1 + ratios)
    squares = np.maximum(cavity.squares - variances @ (cavity.moments @ root) ** 2, 0)
    logs = likelihood.log_evidence(np.log1p(ratios).sum(axis=1), squares) + _LOG_PRIOR
    highest = logs.max()
    weights = np.exp(logs - highest)
    total = weights.sum()
    return float(highest + np.log(total)), (root * (weights @ variances / total)) @ root.T


def _prior_root(covariance: FloatArray, precision: FloatArray) -> FloatArray | None:
    """Factor (Σ⁻¹ − A)⁻¹: the prior that data of `precision` A turn into `covariance` Σ."""
    root, failed = lapack.dpotrf(covariance, lower=1)
    rest = -root.T @ precision @ root
    rest.flat[:: len(rest) + 1] += 1 + 1e-12
    factor, also_failed = lapack.dpotrf(rest)
    return None if failed or also_failed else blas.dtrsm(1.0, factor, root, side=1)
