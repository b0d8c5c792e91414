"""Growing each smooth's basis until it no longer limits the fit.

A basis that is a little too coarse shows it: its knots are barely shrunk. One that is far too
coarse fits nothing and looks ample, so one pass over the rows checks the residuals as well. Many
rows nearly always show some detail, so a basis grows only if the gain is worth its columns.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import RUN, FloatArray, IntArray, Mask
from grshrink_formulas import Design

from ...problem import Posterior
from ...problem.problem import Problem
from ...reduction.binning import binned_residuals, thinning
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
    if problem.controls or not problem.grows:
        return finish(fit)
    passes, scanned, wave = 0, False, False
    while True:
        finer, posterior = _strained(fit), None
        if not finer:
            posterior = finish(fit)
            if scanned or passes + 2 > constants.MAX_PASSES:
                return posterior.completed() if wave else posterior
            wanted, wave = _missed_detail(posterior)
            if wave and posterior.draft:  # only the later steps can fit a faint wave
                wanted, wave = _missed_detail(posterior := posterior.completed())
            finer, scanned = _finer(fit.problem, wanted, {}), True
            if not finer:
                return posterior
        grown = fit.problem.with_bases(finer)
        room = problem.room or constants.MAX_WIDTH
        if passes >= constants.MAX_PASSES or smooth_width(grown.design) > room:
            break
        wider = Hierarchy.fit(grown, hyperprior, fit.start, afresh=finer if posterior else ())
        if not (wave or _has_paid(fit, wider)):
            return finish(replace(fit, problem=replace(fit.problem, grows=False)))
        fit, passes = wider, passes + (2 if posterior else 1)
    posterior = posterior or finish(fit)
    names = ", ".join(problem.design.terms[position].name for position in finer)
    note = f"A finer basis may fit better: set k in {names}."
    return replace(posterior, notes={**posterior.notes, "Basis": note}, stunted=True)


def smooth_width(design: Design) -> int:
    """Count the raw columns of the smooths, which are all that growth has to answer for."""
    return sum(term.width for term in design.terms if term.basis)


def _pays(design: Design, added: FloatArray | float, gain: FloatArray | float) -> Mask:
    """Whether `added` columns are worth this expected `gain` in log evidence.

    Each slows every later step, and the more so the more there are.
    """
    width = smooth_width(design)
    return np.asarray(gain > ((width + added) ** 2 - width**2) / constants.PRICE)


def _has_paid(fit: Hierarchy, wider: Hierarchy) -> bool:
    """Whether to keep a growth. A cheap one stays, as the later steps may make use of it."""
    design, width = fit.problem.design, smooth_width(wider.problem.design)
    gain = wider.log_evidence - fit.log_evidence
    return width < constants.CHEAP_WIDTH or bool(_pays(design, width - smooth_width(design), gain))


def _strained(fit: Hierarchy) -> dict[int, Basis]:
    """Refine the basis of each smooth whose fit strains against its knots."""
    design, conditional = fit.problem.design, fit.mode.conditional
    noise = fit.likelihood.variance(conditional.squares)
    wanted: dict[int, float] = {}
    strains: dict[int, list[float]] = {}
    parts: dict[int, set[int]] = {}
    for group, columns, _ in fit.members:
        term = design.terms[group.term]
        if term.basis is None or not group.role.rough:
            continue
        edf = conditional.shrinkage(columns)
        if len(term.basis.limits) > 1 or len(edf) < len(_SIXTH_DIFFERENCE):
            room = constants.SURFACE_ROWS * term.width < fit.problem.nobs
            if room and edf.mean() > constants.CROWDED_SURFACE:
                wanted[group.term] = _ONCE * term.basis.width
                parts.setdefault(group.term, set()).add(group.part)
        elif edf.max() > constants.LOOSE_KNOT:
            strains.setdefault(group.term, []).append(_finest_signal(conditional, columns) / noise)
    for at, each in strains.items():
        width, growth = design.terms[at].width, 0.0
        if max(each) > constants.STRAIN[0] and _pays(design, width, sum(each)):
            twice = max(each) > constants.STRAIN[1] and _pays(design, 3 * width, sum(each) / 10)
            growth = _TWICE if twice else _ONCE
        growth = max(growth, (constants.SMALL_WIDTH - whole(design).width) / width)
        if growth > 1:
            wanted[at] = growth * width / design.terms[at].copies
    return _finer(fit.problem, wanted, parts)


def _finest_signal(conditional: Conditional, columns: slice) -> float:
    """Sum the squares of the part of a fitted curve that alternates from knot to knot.

    The filter passes each frequency in about the proportion that a cubic spline misses of it.
    """
    scales = conditional.scales[columns]
    differences = np.convolve(scales * conditional.mean[columns], _SIXTH_DIFFERENCE, "valid")
    finest = np.convolve(differences, _SIXTH_DIFFERENCE) / scales
    return float(finest @ conditional.precision[columns, columns] @ finest)


def _missed_detail(posterior: Posterior) -> tuple[dict[int, float], bool]:
    """Say how many raw columns each curve wants for its residuals, and if any hold a wave."""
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
        return {}, False
    cells = min(2 ** count.bit_length(), _MAX_CELLS)
    sums = binned_residuals(problem.working, posterior.linear, list(curves), cells)
    variance = max(posterior.working_squares / count, posterior.sigma**2)
    widths = np.array([basis.width for basis in curves.values()])
    worth = problem.working.information or count  # rare events fill few bins
    bins, in_bins = _uneven_bins(sums, variance, worth)
    cycles, in_wave = _strongest_wave(sums, variance)
    for_bins = np.minimum(constants.PER_BIN * bins, constants.BIN_GROWTH * (widths - RUN))
    needed = np.array([for_bins, constants.PER_CYCLE * cycles])
    gains = np.array([in_bins, in_wave]) * thinning(count)
    added = np.maximum(needed - widths, widths) * [design.terms[at].copies for at in curves]
    needed *= _pays(design, added, gains)
    wave, needed = bool(needed[1].any()), needed.max(axis=0)
    least = np.maximum(_ONCE * widths, constants.SMALL_WIDTH - whole(design).width)
    wanted = np.maximum(needed, least) * (needed > 0)
    return dict(zip(curves, wanted.tolist(), strict=True)), wave


def _strongest_wave(sums: FloatArray, variance: float) -> tuple[IntArray, FloatArray]:
    """Give the cycles at each periodogram's peak, or 0 if chance could match it, and their gain.

    `sums` (curves, 2, cells) holds the weights and the weighted residuals.
    """
    power = np.abs(np.fft.rfft(sums[:, 1])[:, : sums.shape[2] // 4]) ** 2
    peak = power.max(axis=1)
    # Evenly spaced values repeat a peak at higher frequencies, so the first is taken.
    cycles = (power >= 0.9 * peak[:, None]).argmax(axis=1)
    gain = peak / (variance * sums[0, 0].sum())
    return cycles * (gain > np.log(constants.WAVE_ODDS * power.shape[1])), gain


def _uneven_bins(sums: FloatArray, variance: float, count: float) -> tuple[IntArray, FloatArray]:
    """Give the number of equally full bins whose means most defy chance, or 0, and their gain.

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
    best = surprise.argmax(axis=1)
    gain = excess[np.arange(len(best)), best] / constants.EXCESS_PER_GAIN
    return _BINS[best] * (surprise.max(axis=1) > constants.SURPRISE), gain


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
