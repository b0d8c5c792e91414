"""Finding the cycles that a correlation would otherwise stand in for.

Bends that are loose enough to follow a cycle are loose at every slower frequency too, and the
evidence then prefers a flat curve with a higher ρ. So a cycle gets columns of its own. The
periodogram of the innovations proposes a period, and the evidence gives its probability.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from grshrink_bases import Smooth
from grshrink_bases.blocks import FloatArray
from grshrink_bases.constants import CYCLE_HARMONICS, CYCLE_KNOTS, MAX_INTERVALS
from grshrink_bases.cycles import Cycle
from grshrink_formulas import Design

from ...priors import Adaptive, constants
from ...priors.adaptive.averaging import cycle_share
from ...priors.normal.growth import pays, smooth_width
from ...problem import Posterior, Problem
from .search import Correlation, Evidence

#: Times are rounded to this many cells, and frequencies tried at this many to each whole cycle.
_CELLS, _FINENESS = 2048, 16


class _Proposal(NamedTuple):
    repeats: float
    gain: float  #: in log likelihood, if ρ stayed as it is


def sought(
    problem: Problem, held: Correlation, *, given: bool
) -> tuple[Problem, Correlation] | None:
    """Add cycles to a curve of time while they are probable enough, and move ρ to suit them.

    `problem` has independent errors, and `held` was found on its bases, or else `given`. None means
    that there is no cycle.
    """
    if (curve := _open_curve(problem, held)) is None:
        return None
    (at, basis), hump = curve, np.ones(1)
    while len(basis.cycles) < constants.MOST_CYCLES:
        whitened = replace(problem, working=held.working(problem.working), grows=False)
        power, level = _spectrum(Adaptive().drafting().posterior(whitened), at, basis)
        hump = np.maximum(hump, level)  # an earlier cycle may have taken the top off one
        power = power / hump - constants.HUMP_COST * np.log(hump)
        if (proposal := _proposed(power, problem.design.terms[at].distinct, basis.cycles)) is None:
            break
        cyclic = basis.holding(Cycle(proposal.repeats))
        if not _is_worth(problem.design, at, cyclic, proposal.gain):
            break
        probability, lower = _tried(problem, at, cyclic, held, given)
        if probability < constants.UNLIKELY:
            break
        basis = basis.holding(Cycle(proposal.repeats, probability))
        problem = problem.with_bases({at: basis})
        rho = held.rho + cycle_share(probability) * (lower.rho - held.rho)
        held = replace(lower, rho=round(rho, 4))
    return (problem, held) if basis.cycles else None


def describe(design: Design) -> dict[str, str]:
    """Give the summary's note on the cycles that a fit has found, if any."""
    found = [
        f"{term.name} has waves with a period of about {np.ptp(basis.limits) / cycle.repeats:.3g}"
        + " days" * bool(term.axes[0].clock)
        + f" (probability {cycle.probability:.2f})" * (cycle.probability < 1)
        for term in design.terms
        if isinstance(basis := term.basis, Smooth)
        for cycle in basis.cycles
        if cycle.probability > 0.5
    ]
    return {"Cycle": "; ".join(found)} if found else {}


def _open_curve(problem: Problem, held: Correlation) -> tuple[int, Smooth] | None:
    """Find the narrowest curve of time that is free to take any shape."""
    terms = problem.design.terms
    for at in sorted(held.layout.terms, key=lambda at: (terms[at].width, terms[at].name)):
        basis = terms[at].basis
        if type(basis) is Smooth and basis.k is None and at not in problem.unshrunk:
            return at, basis
    return None


def _is_worth(design: Design, at: int, cyclic: Smooth, gain: float) -> bool:
    """Whether the `gain` pays for the columns, raw or of the prior, that `cyclic` has at `at`."""
    columns = max(cyclic.width, sum(part.expansion.shape[1] for part in cyclic.parts))
    added = columns * design.terms[at].copies - design.terms[at].width
    return smooth_width(design) + added <= constants.MAX_WIDTH and bool(pays(design, added, gain))


def _tried(
    problem: Problem, at: int, cyclic: Smooth, held: Correlation, given: bool
) -> tuple[float, Correlation]:
    """Give the probability of the last cycle of `cyclic`, and the correlation that it leaves."""
    # A climb from the held ρ could stay where the errors have taken the trend too.
    start = held if given else replace(held, rho=0.0)
    lower, gained = Evidence(problem.with_bases({at: cyclic})).maximised(start, given)
    gained += float(_log_odds(cyclic.cycles[-1].repeats))
    height = Evidence(problem).of(held)
    if len(cyclic.cycles) == 1:  # the finer bends that come with it may be all that gains
        height = max(height, Evidence(problem.with_bases({at: cyclic.trend})).of(lower))
    return round(float(special.expit(gained - height)), 2), lower


def _log_odds(repeats: FloatArray | float) -> FloatArray:
    """Give the prior odds of a period, to within what the data resolve. Octaves are alike."""
    return np.asarray(constants.CYCLE_ODDS - np.log(repeats))


def _proposed(power: FloatArray, times: int, known: tuple[Cycle, ...]) -> _Proposal | None:
    """Find the most promising new period that so many `times` resolve, if any is worth a fit."""
    times = min(times, MAX_INTERVALS)
    repeats = np.arange(times * _FINENESS // 2) / _FINENESS
    power = power[: len(repeats)]
    for cycle in known:
        nearest = cycle.repeats * np.maximum(np.rint(repeats / cycle.repeats), 1)
        power = power * (abs(repeats - nearest) > constants.SAME_CYCLE)
    resolved = (repeats >= constants.FEWEST_REPEATS) & (repeats * CYCLE_KNOTS < times)
    steps = np.flatnonzero(resolved & (power > constants.OVERTONE_COST))
    excess = np.append(np.maximum(power - constants.OVERTONE_COST, 0), 0)
    overtones = excess.take(np.arange(2, CYCLE_HARMONICS + 1)[:, None] * steps, mode="clip")
    gains = power[steps] + overtones.sum(axis=0)
    promise = gains + _log_odds(repeats[steps])
    if not (promise > constants.PROMISING).any():
        return None
    best = promise.argmax()
    return _Proposal(float(repeats[steps[best]]), float(gains[best]))


def _spectrum(fit: Posterior, at: int, basis: Smooth) -> tuple[FloatArray, FloatArray]:
    """Give the innovations' periodogram over their variance, and its level around each frequency.

    It is zero wherever the formula's own seasons have more power: a periodic smooth, or a factor
    such as the month. Their drift is no cycle of the trend.
    """
    design, working, unseasoned = fit.design, fit.problem.working, fit.mean.copy()
    times, ((low, high),) = design.arguments(at, fit.problem.rows.table)[:, 0], basis.limits
    cells = np.rint((times - low) / (high - low) * _CELLS).astype(np.intp)
    innovations = working.all_residuals(fit.linear)

    def periodogram(values: FloatArray) -> FloatArray:
        waves = np.fft.rfft(np.bincount(cells, values - values.mean()), _CELLS * _FINENESS)
        return abs(waves[: MAX_INTERVALS * _FINENESS]) ** 2 / float(innovations @ innovations or 1)

    power = periodogram(innovations)
    level = np.median(_around(power[::_FINENESS], constants.BACKGROUND), axis=1) / np.log(2)
    for term, columns in zip(design.terms, design.slices, strict=True):
        if term.basis.repeats if term.basis else term.categories:
            unseasoned[columns] = 0
    if (unseasoned != fit.mean).any():
        seasons = working.all_residuals(replace(fit, mean=unseasoned).linear) - innovations
        reach = int(constants.SAME_CYCLE * _FINENESS)
        power *= power > _around(periodogram(seasons), reach).max(axis=1)
    return power, level.repeat(_FINENESS)


def _around(values: FloatArray, reach: int) -> FloatArray:
    """Give each value's neighbourhood, (n, 2 reach + 1)."""
    return sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
