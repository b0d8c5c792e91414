"""Finding the cycles that a correlation would otherwise stand in for.

Bends that are loose enough to follow a cycle are loose at every slower frequency too, and the
evidence then prefers a flat curve with a higher ρ. So a cycle gets columns of its own. The
periodogram of the innovations proposes a period, and the evidence gives its probability.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from grshrink_bases import Smooth
from grshrink_bases.cycles import Cycle
from grshrink_formulas import Design, Term

from ...priors import Adaptive, constants
from ...priors.adaptive.averaging import cycle_share
from ...priors.normal.growth import pays, smooth_width
from ...problem import Problem
from .search import Correlation, Evidence
from .spectrum import Proposal, Spectrum, log_odds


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
        spectrum = _spectrum(problem, at, basis, held)
        hump = np.maximum(hump, spectrum.level)  # an earlier cycle may have taken the top off one
        proposal = spectrum.proposal(hump, basis)
        if not proposal or not (cyclic := _afforded(problem.design, at, basis, proposal)):
            break
        probability, lower = _tried(problem, at, cyclic, held, given)
        if probability < constants.UNLIKELY:
            break
        basis = replace(cyclic, cycles=(*basis.cycles, Cycle(proposal.repeats, probability)))
        problem = problem.with_bases({at: basis})
        rho = held.rho + cycle_share(probability) * (lower.rho - held.rho)
        held = lower if given else replace(lower, rho=round(rho, 4))
    return (problem, held) if basis.cycles else None


def likely(design: Design) -> list[tuple[Term, float, float]]:
    """List each cycle that is likelier than not: its term, its period and its probability."""
    return [
        (term, float(np.ptp(basis.limits)) / cycle.repeats, cycle.probability)
        for term in design.terms
        if isinstance(basis := term.basis, Smooth)
        for cycle in basis.cycles
        if cycle.probability > 0.5
    ]


def describe(design: Design) -> dict[str, str]:
    """Give the summary's note on the cycles that a fit has found, if any."""
    if not (found := likely(design)):
        return {}
    periods = (
        f"about {np.format_float_positional(period, 3, fractional=False, trim='-')}"
        + " days" * bool(term.axes[0].clock)
        + f" (probability {probability:.2f})" * (probability < 1)
        for term, period, probability in found
    )
    return {"Cycle": f"{found[0][0].name} has waves with a period of " + " and of ".join(periods)}


def _open_curve(problem: Problem, held: Correlation) -> tuple[int, Smooth] | None:
    """Find the narrowest curve of time that is free to take any shape."""
    terms = problem.design.terms
    for at in sorted(held.layout.terms, key=lambda at: (terms[at].width, terms[at].name)):
        basis = terms[at].basis
        if type(basis) is Smooth and basis.k is None and at not in problem.unshrunk:
            return at, basis
    return None


def _spectrum(problem: Problem, at: int, basis: Smooth, held: Correlation) -> Spectrum:
    """Look at what a fit leaves. The starting knots could follow a slow cycle, and so hide it."""
    if not basis.cycles:
        times = problem.design.arguments(at, problem.rows.table)[:, 0]
        problem = problem.with_bases({at: Smooth(k=constants.STIFF_SPLINES).fit(times)})
    whitened = replace(problem, working=held.working(problem.working), grows=False)
    return Spectrum.of(Adaptive().drafting().posterior(whitened), at)


def _afforded(design: Design, at: int, basis: Smooth, proposal: Proposal) -> Smooth | None:
    """Add the cycle to `basis` if it pays for its columns, with knots for the overtones that do."""
    term = design.terms[at]

    def worth(overtones: int, gain: float) -> Smooth | None:
        cyclic = basis.holding(Cycle(proposal.repeats), overtones)
        columns = max(cyclic.width, sum(part.expansion.shape[1] for part in cyclic.parts))
        added = columns * term.copies - term.width
        fits = smooth_width(design) + added <= constants.MAX_WIDTH
        return cyclic if fits and pays(design, added, gain) else None

    gains = proposal.overtone_gains
    sharper = (worth(j + 1, gains[j]) for j in np.flatnonzero(gains > 0)[::-1].tolist())
    plain = worth(0, proposal.gain)
    return plain and next(filter(None, sharper), plain)


def _tried(
    problem: Problem, at: int, cyclic: Smooth, held: Correlation, given: bool
) -> tuple[float, Correlation]:
    """Give the probability of the last cycle of `cyclic`, and the correlation that it leaves."""
    # A climb from the held ρ could stay where the errors have taken the trend too.
    start = held if given else replace(held, rho=0.0)
    lower, gained = Evidence(problem.with_bases({at: cyclic})).maximised(start, given)
    gained += float(log_odds(cyclic.cycles[-1].repeats))
    height = Evidence(problem).of(held)
    if len(cyclic.cycles) == 1:  # the finer bends that come with it may be all that gains
        height = max(height, Evidence(problem.with_bases({at: cyclic.trend})).of(lower))
    return round(float(special.expit(gained - height)), 2), lower
