"""Growing each smooth's basis until it no longer limits the fit.

A basis that is a little too coarse shows it: its knots are barely shrunk. One that is far too
coarse fits nothing and looks ample, so one pass over the rows checks the residuals as well.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design

from ...problem import Posterior
from ...problem.problem import Problem
from ...reduction.binning import binned_residuals
from ...reduction.levels import whole
from .. import constants
from .evidence import Conditional
from .hierarchy import Hierarchy, Hyperprior

#: Widths, as multiples of the present one, that take one and two doublings to reach.
_ONCE, _TWICE = 1.01, 3.0
_SIXTH_DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1]) / 64
_MAX_CELLS = 2**12
#: The numbers of bins that are tried, the share of the rows up to each of the finest, and the
#: first and last of those that make up each bin.
_BINS = 2 ** np.arange(5, 10)
_SHARES = np.arange(1, _BINS[-1] + 1) / _BINS[-1] * (1 - 1e-9)
_EDGES = np.hstack([(np.arange(bins) + np.c_[0:2]) * (_BINS[-1] // bins) for bins in _BINS])


def fit_growing(
    problem: Problem, hyperprior: Hyperprior, finish: Callable[[Hierarchy], Posterior]
) -> Posterior:
    """Fit the variances on finer and finer bases, and `finish` the last fit."""
    fit = Hierarchy.fit(problem, hyperprior, problem.start)
    if problem.controls:
        return finish(fit)
    passes, scanned = 0, False
    while True:
        finer, posterior = _strained(fit), None
        if not finer:
            posterior = finish(fit)
            if scanned or passes + 2 > constants.MAX_PASSES:
                return posterior
            finer, scanned = _finer(fit.problem, _missed_detail(posterior), {}), True
            if not finer:
                return posterior
        grown = fit.problem.with_bases(finer)
        room = problem.room or constants.MAX_WIDTH
        if passes >= constants.MAX_PASSES or smooth_width(grown.design) > room:
            break
        fit = Hierarchy.fit(grown, hyperprior, fit.start, afresh=finer if posterior else ())
        passes += 2 if posterior else 1
    posterior = posterior or finish(fit)
    names = ", ".join(problem.design.terms[position].name for position in finer)
    note = f"A finer basis may fit better: set k in {names}."
    return replace(posterior, notes={**posterior.notes, "Basis": note}, stunted=True)


def smooth_width(design: Design) -> int:
    """Count the raw columns of the smooths, which are all that growth has to answer for."""
    return sum(term.width for term in design.terms if term.basis)


def _strained(fit: Hierarchy) -> dict[int, Basis]:
    """Refine the basis of each smooth whose fit strains against its knots."""
    design, conditional = fit.problem.design, fit.mode.conditional
    noise = fit.likelihood.variance(conditional.squares)
    wanted: dict[int, float] = {}
    parts: dict[int, set[int]] = {}
    for group, columns, _ in fit.members:
        term = design.terms[group.term]
        if term.basis is None or not group.role.rough:
            continue
        edf, growth = conditional.shrinkage(columns), 0.0
        if len(term.basis.limits) > 1 or len(edf) < len(_SIXTH_DIFFERENCE):
            growth = _ONCE * (
                edf.mean() > constants.CROWDED_SURFACE
                and constants.SURFACE_ROWS * term.width < fit.problem.nobs
            )
        elif edf.max() > constants.LOOSE_KNOT:
            strain = _finest_signal(conditional, columns) / noise
            growth = (
                _TWICE if strain > constants.STRAIN[1] else _ONCE * (strain > constants.STRAIN[0])
            )
            growth = max(growth, (constants.SMALL_WIDTH - whole(design).width) / term.width)
        if growth > 1:
            wanted[group.term] = max(growth * term.basis.width, wanted.get(group.term, 0))
            parts.setdefault(group.term, set()).add(group.part)
    return _finer(fit.problem, wanted, parts)


def _finest_signal(conditional: Conditional, columns: slice) -> float:
    """Sum the squares of the part of a fitted curve that alternates from knot to knot.

    The filter passes each frequency in about the proportion that a cubic spline misses of it.
    """
    scales = conditional.scales[columns]
    differences = np.convolve(scales * conditional.mean[columns], _SIXTH_DIFFERENCE, "valid")
    finest = np.convolve(differences, _SIXTH_DIFFERENCE) / scales
    return float(finest @ conditional.precision[columns, columns] @ finest)


def _missed_detail(posterior: Posterior) -> dict[int, float]:
    """Say how many raw columns each curve wants, if its residuals show finer structure."""
    problem = posterior.problem
    design, count = problem.design, problem.nobs
    curves = {
        position: basis
        for position, term in enumerate(design.terms)
        if (basis := term.basis) and len(basis.limits) == 1 and getattr(basis, "k", 0) is None
    }
    others = sum(
        edf for edf, t in zip(posterior.term_edf, design.terms, strict=True) if not t.basis
    )
    if not curves or count < constants.SCAN_ROWS * (smooth_width(design) + 1) + others:
        return {}
    cells = min(2 ** count.bit_length(), _MAX_CELLS)
    sums = binned_residuals(problem.working, posterior.linear, list(curves), cells)
    variance = max(posterior.working_squares / count, posterior.sigma**2)
    widths = np.array([basis.width for basis in curves.values()])
    worth = problem.working.information or count  # rare events fill few bins
    bins, cycles = _uneven_bins(sums, variance, worth), _strongest_wave(sums, variance)
    needed = np.minimum(constants.PER_BIN * bins, constants.BIN_GROWTH * widths)
    needed = np.maximum(needed, constants.PER_CYCLE * cycles)
    needed = needed.clip(min=constants.SMALL_WIDTH - whole(design).width)
    wanted = np.maximum(needed, _ONCE * widths) * ((bins > 0) | (cycles > 0))
    return dict(zip(curves, wanted.tolist(), strict=True))


def _strongest_wave(sums: FloatArray, variance: float) -> IntArray:
    """Give the cycles at each periodogram's peak, or 0 if chance could match it.

    `sums` (curves, 2, cells) holds the weights and the weighted residuals.
    """
    power = np.abs(np.fft.rfft(sums[:, 1])[:, : sums.shape[2] // 4]) ** 2
    peak = power.max(axis=1)
    # Evenly spaced values repeat a peak at higher frequencies, so the first is taken.
    cycles = (power >= 0.9 * peak[:, None]).argmax(axis=1)
    return np.asarray(
        cycles * (peak > variance * sums[0, 0].sum() * np.log(constants.WAVE_ODDS * power.shape[1]))
    )


def _uneven_bins(sums: FloatArray, variance: float, count: float) -> IntArray:
    """Give the number of equally full bins whose mean residuals most defy chance, or 0.

    This finds the sharp features that a periodogram spreads thin.
    """
    totals = np.zeros((len(sums), 2, _BINS[-1] + 1))
    for total, running in zip(totals, sums.cumsum(axis=2), strict=True):
        total[:, 1:] = running[:, running[0].searchsorted(_SHARES * running[0, -1])]
    weights, residuals = (totals[..., _EDGES[1]] - totals[..., _EDGES[0]]).transpose(1, 0, 2)
    filled = weights > 0
    squares = residuals**2 / (np.where(filled, weights, 1) * variance)
    excess, dof = np.add.reduceat([squares - filled, filled], _BINS - _BINS[0], axis=2)
    surprise = excess / np.sqrt(2 * dof) * (count >= 2 * _BINS)
    return np.asarray(_BINS[surprise.argmax(axis=1)] * (surprise.max(axis=1) > constants.SURPRISE))


def _finer(
    problem: Problem, wanted: dict[int, float], parts: dict[int, set[int]]
) -> dict[int, Basis]:
    """Refine each basis until it has the `wanted` width, as far as it can be."""
    finer = {}
    for position, target in wanted.items():
        term = problem.design.terms[position]
        basis, strained = term.basis, parts.get(position, ())
        while basis is not None and basis.width < target and (basis := basis.refined_for(strained)):
            finer[position] = basis
    return finer
