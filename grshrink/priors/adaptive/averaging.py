"""Averaging a smooth's prior over rival shapes, with the other terms' priors held fixed.

All is in the coordinates u of `evidence`, in which the fitted prior is N(0, σ² I).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import expit, log_softmax, logit

from grshrink_bases.basis import Shape
from grshrink_bases.blocks import FloatArray

from ...algebra.decomposition import eigh
from ...algebra.ridge import RidgePath
from .. import constants
from ..normal.evidence import Cavity, Conditional, Likelihood

#: The log signal |X β|² / σ² of a rival shape is summed over this grid.
_LEVELS = np.arange(-5.0, 33.0)
_LOG_PRIOR = log_softmax(-(((_LEVELS - constants.RIVAL_LEVEL) / constants.LEVEL_SD) ** 2) / 2)
_SIGNALS = np.exp(_LEVELS)
#: The fitted prior always keeps this weight, which gives the average full rank.
_LEAST_WEIGHT = 1e-6
#: The prior signal over σ² beyond which a posterior counts as sharp.
_SHARP = 1e7
#: The share of a variance that is not worth a column of every later product.
_SLIGHT = 1e-3


class AveragedPrior(NamedTuple):
    """Roots, over σ, of two covariances of a group's coefficients."""

    prior: FloatArray  #: (m, m)
    #: (m, k) what that prior's posterior lacks: the spread between the means that were averaged,
    #: and what straightening the curve took away.
    omitted: FloatArray


class _Rival(NamedTuple):
    """A shape's posterior, in directions that the data inform independently."""

    log_evidence: float
    root: FloatArray  #: (m, j) the directions
    variances: FloatArray  #: (j,) conditional on the level, and averaged over it
    complement: FloatArray  #: (j,) E(1 − w)
    mean: FloatArray  #: (m,)
    spread: FloatArray  #: (m, l) a root of the covariance of the means at each likely level


def average(
    fit: Conditional,
    likelihood: Likelihood,
    columns: slice,
    log_occam: float,
    shapes: Sequence[Shape],
) -> AveragedPrior | None:
    """Find the normal prior whose posterior mean is the evidence-weighted average's.

    Parameters
    ----------
    columns
        The group's m columns in `fit`.
    log_occam
        What the fitted prior's evidence must pay for its fitted level and profile.

    Returns
    -------
    AveragedPrior or None
        None for data so nearly free of noise that rounding hides the prior.
    """
    cavity = Cavity.of(fit, columns)
    if cavity is None:
        return None
    signal = fit.precision[columns, columns]
    own = likelihood.log_evidence(cavity.log_determinant, fit.squares) + log_occam
    straight = likelihood.log_evidence(0.0, cavity.squares)
    shapes = [s for s in shapes if not s.faint or own - straight < constants.FAINT_BENDS]
    shapes = _promising(shapes, np.array([cavity.moments, fit.mean[columns]]) / fit.scales[columns])
    rivals = [
        _over_levels(cavity, likelihood, s.root / fit.scales[columns, None], signal) for s in shapes
    ]
    log_odds = np.array([0.0, *(shape.log_odds for shape in shapes)])
    logs = np.array([own, *(rival.log_evidence for rival in rivals)]) + log_odds
    weights = np.exp(logs - logs.max())
    log_bent = logs.max() + np.log(weights.sum() / np.exp(log_odds).sum())
    weights[0] += _LEAST_WEIGHT
    weights /= weights.sum()
    gate = _gate(log_bent - straight, constants.GATE_MIDPOINT)

    # Posteriors this sharp cannot be turned back into a prior, so the priors are averaged.
    sharp = signal.trace() > _SHARP
    mixed = weights[0] * (np.eye(len(signal)) if sharp else fit.covariance[columns, columns])
    for weight, rival in zip(weights[1:], rivals, strict=True):
        variances = rival.variances / rival.complement if sharp else rival.variances
        mixed += (rival.root * (weight * variances)) @ rival.root.T
    root, failed = lapack.dpotrf(mixed, lower=1)
    prior = root * gate**0.5 if sharp else _prior_root(root * gate**0.5, cavity.precision)
    if failed or prior is None:
        return None
    scales = fit.scales[columns, None]
    if sharp:
        return AveragedPrior(scales * prior, root[:, :0])
    means = np.column_stack([fit.mean[columns], *(rival.mean for rival in rivals)])
    between = [(means - gate * means @ weights[:, None]) * np.sqrt(weights)]
    between += [weight**0.5 * r.spread for weight, r in zip(weights[1:], rivals, strict=True)]
    spread = np.hstack(between) * (gate / likelihood.variance(fit.squares)) ** 0.5
    omitted = _shortened(np.hstack([root * (1 - gate) ** 0.5, spread]), root)
    return AveragedPrior(scales * prior, scales * omitted)


def doubted(
    fit: Conditional, likelihood: Likelihood, columns: slice, probability: float
) -> AveragedPrior | None:
    """Allow for the chance that `columns` have no effect, beside their `probability`.

    A gate keeps an unlikely cycle from rippling a line. The covariance is the squared error that
    is expected of what it lets through.
    """
    gate, cavity = cycle_share(probability), Cavity.of(fit, columns)
    root, failed = lapack.dpotrf(fit.covariance[columns, columns], lower=1)
    prior = None if failed or cavity is None else _prior_root(root * gate**0.5, cavity.precision)
    if prior is None:
        return None
    missed = probability * (1 - gate) ** 2 + (1 - probability) * gate**2
    mean = fit.mean[columns, None] * (missed / likelihood.variance(fit.squares)) ** 0.5
    omitted = _shortened(np.hstack([root * max(probability - gate, 0) ** 0.5, mean]), root)
    return AveragedPrior(fit.scales[columns, None] * prior, fit.scales[columns, None] * omitted)


def cycle_share(probability: float) -> float:
    """Give the share of its height that a cycle of this `probability` keeps."""
    return _gate(logit(probability), constants.CYCLE_MIDPOINT)


def _shortened(added: FloatArray, root: FloatArray) -> FloatArray:
    """Keep the directions in which `added` (m, k) matters beside a lower triangular `root`."""
    relative = blas.dtrsm(1.0, root, added, lower=1)
    shares, turn = eigh(relative @ relative.T)
    return np.asarray(root @ turn[:, shares > _SLIGHT] * np.sqrt(shares[shares > _SLIGHT]))


def _promising(shapes: Sequence[Shape], moments: FloatArray) -> list[Shape]:
    """Of the shapes that are `screened`, keep those that each row of `moments` has most of.

    The rows are the cross-products of the columns with the response, and with the residuals.
    """
    screened = [shape for shape in shapes if shape.screened]
    powers = np.array([((moments @ shape.root) ** 2).sum(axis=1) for shape in screened])
    best = sorted(set(powers.argmax(axis=0))) if screened else []
    return [shape for shape in shapes if not shape.screened] + [screened[j] for j in best]


def _gate(log_bayes_factor: float, midpoint: float) -> float:
    """Give the share of its bends that a curve keeps, given the evidence for them.

    An average over levels never reaches zero, so without this a line would cost 1.6 edf.
    """
    log_odds = log_bayes_factor - np.log(midpoint)
    return max(float(expit(constants.GATE_POWER * log_odds)), _LEAST_WEIGHT)


def _over_levels(
    cavity: Cavity, likelihood: Likelihood, root: FloatArray, gram: FloatArray
) -> _Rival:
    """Integrate out the level of the prior with this `root`, for columns with this `gram`."""
    rounding = 1e-15 * gram.trace() * np.vdot(root, root) + 1e-200  # the rows may see none of it
    root = root / np.sqrt(max(np.vdot(gram @ root, root), rounding))
    eigenvalues, vectors = eigh(root.T @ cavity.precision @ root)
    root = root @ vectors
    path = RidgePath.of(np.maximum(eigenvalues, 0), _SIGNALS)
    variances = _SIGNALS[:, None] * path.unfitted
    moments = cavity.moments @ root
    squares = np.maximum(cavity.squares - variances @ moments**2, 0)
    logs = likelihood.log_evidence(path.log_determinant, squares) + _LOG_PRIOR
    highest = logs.max()
    weights = np.exp(logs - highest)
    total = weights.sum()
    weights /= total
    average, likely = weights @ variances, weights > 1e-3
    spread = ((variances[likely] - average) * moments).T * np.sqrt(weights[likely])
    return _Rival(
        float(highest + np.log(total)),
        root,
        average,
        weights @ path.unfitted,
        root @ (average * moments),
        root @ spread,
    )


def _prior_root(root: FloatArray, precision: FloatArray) -> FloatArray | None:
    """Factor (Σ⁻¹ − A)⁻¹, the prior that data of `precision` A turn into Σ = root root'."""
    factor, failed = lapack.dpotrf(np.eye(len(root)) - root.T @ precision @ root)
    return None if failed else blas.dtrsm(1.0, factor, root, side=1)
