"""Looking in a fit's residuals for detail that its bases are too coarse to show.

Each level of a ``by`` is looked at by itself, as its detail may be its own, and they are summed.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, IntArray

from ...problem import Posterior
from ...reduction.binning import binned_residuals, thinning
from .. import constants

_MAX_CELLS = 2**12
#: The numbers of bins that are tried, the share of the rows up to each of the finest, and the
#: first and last of those that make up each bin.
_BINS = 2 ** np.arange(5, 10)
_SHARES = np.arange(1, _BINS[-1] + 1) / _BINS[-1] * (1 - 1e-9)
_EDGES = np.hstack([(np.arange(bins) + np.c_[0:2]) * (_BINS[-1] // bins) for bins in _BINS])


class Detail(NamedTuple):
    """What the residuals show along each curve's variable."""

    positions: list[int]  #: of the curves that can grow
    bins: IntArray  #: the number of equally full bins whose means most defy chance, or 0
    cycles: IntArray  #: those at the periodogram's peak, or 0 if chance could match it
    gains: FloatArray  #: (2, curves) the log evidence that fitting each might gain


def scan(posterior: Posterior) -> Detail | None:
    """Make a pass over the rows, unless no curve can grow or the residuals are too damped."""
    problem = posterior.problem
    terms, count = problem.design.terms, problem.nobs
    positions = [
        at
        for at, term in enumerate(terms)
        if (basis := term.basis) and len(basis.limits) == 1 and getattr(basis, "k", 0) is None
    ]
    pairs = zip(terms, posterior.term_edf, strict=True)
    used = sum(constants.SCAN_ROWS * term.width if term.basis else edf for term, edf in pairs)
    if not positions or count < used + constants.SCAN_ROWS:
        return None
    copies = np.array([terms[at].copies for at in positions])
    cells = min(2 ** int(count // copies.min()).bit_length(), _MAX_CELLS)
    sums = binned_residuals(problem.working, posterior.linear, positions, cells)
    sums[:, 1] /= max(posterior.working_squares / count, posterior.sigma**2) ** 0.5
    worth = problem.working.information or count  # rare events fill few bins
    (bins, in_bins), (cycles, in_wave) = _uneven_bins(sums, copies, worth), _wave(sums, copies)
    return Detail(positions, bins, cycles, np.array([in_bins, in_wave]) * thinning(count))


def _wave(sums: FloatArray, copies: IntArray) -> tuple[IntArray, FloatArray]:
    """`sums` (levels, 2, cells) holds the weights, and the weighted residuals over their sd."""
    power = np.abs(np.fft.rfft(sums[:, 1])[:, : sums.shape[2] // 4]) ** 2
    weights = sums[:, 0].sum(axis=1, keepdims=True)
    power = np.add.reduceat(power / np.where(weights > 0, weights, 1), copies.cumsum() - copies)
    peak = power.max(axis=1)
    # Evenly spaced values repeat a peak at higher frequencies, so the first is taken.
    cycles = (power >= 0.9 * peak[:, None]).argmax(axis=1)
    clear = special.gammaincc(copies, peak) * constants.WAVE_ODDS * power.shape[1] < 1
    return cycles * clear, peak - copies + 1


def _uneven_bins(sums: FloatArray, copies: IntArray, count: float) -> tuple[IntArray, FloatArray]:
    """This finds the sharp features that a periodogram spreads thin."""
    totals = np.zeros((len(sums), 2, _BINS[-1] + 1))
    for total, running in zip(totals, sums.cumsum(axis=2), strict=True):
        total[:, 1:] = running[:, running[0].searchsorted(_SHARES * running[0, -1])]
    weights, residuals = (totals.take(_EDGES[1], 2) - totals.take(_EDGES[0], 2)).transpose(1, 0, 2)
    filled = weights > 0
    squares = residuals**2 / np.where(filled, weights, 1)
    levels = np.add.reduceat([squares - filled, filled], _BINS - _BINS[0], axis=2)
    excess, dof = np.add.reduceat(levels, copies.cumsum() - copies, axis=1)
    surprise = excess / np.sqrt(2 * dof) * (count >= 2 * _BINS * copies[:, None])
    best = surprise.argmax(axis=1)
    gain = excess[np.arange(len(best)), best] / constants.EXCESS_PER_GAIN
    return _BINS[best] * (surprise.max(axis=1) > constants.SURPRISE), gain
