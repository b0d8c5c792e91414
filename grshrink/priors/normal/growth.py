"""Growing each smooth's basis until it no longer limits the fit.

A basis that is a little too coarse shows it: its knots are barely shrunk. One that is far too
coarse fits nothing and looks ample, so one pass over the rows checks the residuals as well. Many
rows nearly always show some detail, so a basis grows only if the gain is worth its columns.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import RUN, FloatArray, Mask
from grshrink_bases.constants import CYCLE_KNOTS
from grshrink_bases.smooth import band_of
from grshrink_formulas import Design

from ...problem import Posterior
from ...problem.problem import Problem
from ...reduction.levels import whole
from .. import constants
from .evidence import Conditional
from .hierarchy import Hierarchy, Hyperprior
from .scan import scan

#: Widths, as multiples of the present one, that take one and two doublings to reach.
_ONCE, _TWICE = 1.01, 3.0
_SIXTH_DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1]) / 64


def fit_growing(
    problem: Problem, hyperprior: Hyperprior, finish: Callable[[Hierarchy], Posterior]
) -> Posterior:
    """Fit the variances on finer and finer bases, and `finish` the last fit."""
    fit = Hierarchy.fit(problem, hyperprior, problem.start)
    exact = fit.likelihood.variance(fit.mode.conditional.squares) < fit.problem.faintest_noise**2
    if problem.controls or not problem.grows or (exact and problem.sigma is None):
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


def starting(design: Design, nobs: int) -> Design:
    """Start a wide design on coarser bases, as growing then costs less than its columns would."""
    if smooth_width(design) <= max(constants.WIDE_START, nobs / constants.PASS_ROWS):
        return design
    return design.with_bases(
        {
            at: term.basis.coarser(halved=term.width > constants.WIDE_START)
            for at, term in enumerate(design.terms)
            if term.basis
        }
    )


def smooth_width(design: Design) -> int:
    """Count the raw columns of the smooths, which are all that growth has to answer for."""
    return sum(term.width for term in design.terms if term.basis)


def pays(design: Design, added: FloatArray | float, gain: FloatArray | float) -> Mask:
    """Whether `added` columns are worth this expected `gain` in log evidence.

    Each slows every later step, and the more so the more there are.
    """
    width = smooth_width(design)
    return np.asarray(gain > ((width + added) ** 2 - width**2) / constants.PRICE)


def _has_paid(fit: Hierarchy, wider: Hierarchy) -> bool:
    """Whether to keep a growth. A cheap one stays, as the later steps may make use of it."""
    design, width = fit.problem.design, smooth_width(wider.problem.design)
    gain = wider.log_evidence - fit.log_evidence
    return width < constants.CHEAP_WIDTH or bool(pays(design, width - smooth_width(design), gain))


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
        if max(each) > constants.STRAIN[0] and pays(design, width, sum(each)):
            twice = max(each) > constants.STRAIN[1] and pays(
                design, 3 * width, sum(each) * constants.SECOND_GAIN
            )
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
    design = posterior.problem.design
    if (detail := scan(posterior)) is None:
        return {}, False
    terms = [design.terms[at] for at in detail.positions]
    widths, copies = np.array([(term.width // term.copies, term.copies) for term in terms]).T
    for_bins = np.minimum(constants.PER_BIN * detail.bins, constants.BIN_GROWTH * (widths - RUN))
    cycles = np.maximum(detail.cycles, band_of(detail.cycles * 1.0))  # its band must be resolved
    needed = np.array([for_bins, CYCLE_KNOTS * cycles])
    needed *= pays(design, np.maximum(needed - widths, widths) * copies, detail.gains)
    least = np.maximum(_ONCE * widths, (constants.SMALL_WIDTH - whole(design).width) / copies)
    wanted = np.maximum(needed.max(axis=0), least) * needed.any(axis=0)
    return dict(zip(detail.positions, wanted.tolist(), strict=True)), bool(needed[1].any())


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
