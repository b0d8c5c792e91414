"""Settling the noise, the correlation and the bases, each of which can pass for the others.

A run of large residuals may be a loud stretch, a correlated error or a sharp feature, and whichever
explanation is tried first tends to stay. Noise is tried first, while the bases have little room,
since it is the commoner and the cheaper. Where the outcome leaves doubt, the curve gets the first
try instead.
"""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..priors import Prior, Ridge, constants
from ..priors.normal.growth import smooth_width
from ..problem import Posterior, Problem
from ..reduction.residuals import weighted_residuals
from .mixing import average
from .noise.steering import Steering
from .reweighting import reweight
from .series import cycles, search, signs
from .series.search import Correlation
from .series.timelines import Layout


class Settled(NamedTuple):
    """A fit, and the round of working rows that it belongs to."""

    posterior: Posterior
    current: Steering

    @property
    def evidence(self) -> float:
        return search.evidence_of(self.posterior)


def settle(
    prior: Prior, problem: Problem, current: Steering, along: list[Layout], rho: float | None
) -> Settled:
    """Fit, from the `current` round on. A `rho` of None is estimated along the layouts."""
    settler = _Settler(prior, problem)
    if rho:
        starts = [Correlation(each, rho) for each in along]
        settler, first = settler.correlated(current, starts, given=True)
        last = settler.with_noise(first)
        return last if last.posterior is first.posterior else settler.refined(last, given=True)
    independent = settler.fitted(current)
    if not along or (series := settler.with_series(independent, along)) is None:
        return settler.with_noise(independent)
    settler, first = series
    if settler.problem is not problem:  # independence gets the cycles too
        independent = settler.fitted(current)
    assert first.current.correlation is not None
    layout = first.current.correlation.layout
    return settler.reconsidered(_contested(settler, independent, first), layout)


def _contested(settler: "_Settler", independent: Settled, first: Settled) -> Settled:
    """Let a finer curve and the noise challenge the `first` fit with correlated errors."""
    # A finer curve of time would only vie with the errors, unless they show that it is needed.
    stunted = independent.posterior.stunted
    wants_more = stunted or first.posterior.stunted
    wave, white = signs.innovations_show(*first) if wants_more else (False, False)
    last = settler.with_noise(first) if wave else settler.rounds(first)
    last = last if last.posterior is first.posterior else settler.refined(last, given=False)
    if stunted and _has_runs(last):
        return settler.with_noise(independent)
    if wave or white:
        last = settler.likelier(settler.with_noise(independent), last)
    if last.current.correlation and last.current.correlation.rho < constants.WEAK_CORRELATION:
        return _unless_clear(settler.fitted(last.current.correlated(None), last.posterior), last)
    return last


def _unless_clear(independent: Settled, correlated: Settled) -> Settled:
    clear = correlated.evidence > independent.evidence + constants.CLEAR_GAIN
    return correlated if clear else independent


class _Settler(NamedTuple):
    prior: Prior
    problem: Problem

    def fitted(self, current: Steering, earlier: Posterior | None = None) -> Settled:
        """Fit one round, on the starting bases or on those that `earlier` reached."""
        current = replace(current, afresh=earlier is None)
        return Settled(average(self.prior, current.posed(self.problem, earlier)), current)

    def rounds(self, fit: Settled, **changes: Any) -> Settled:
        """Learn the noise. A spike hides its wild row, so then a stiff fit is judged first."""
        current = replace(fit.current, **changes) if changes else fit.current
        if current.sees_spike(fit.posterior):
            stiff = Ridge().posterior(replace(current.posed(self.problem, None), room=1))
            if following := current.after(stiff):
                return Settled(*reweight(self.prior, self.problem, replace(following, afresh=True)))
        return Settled(*reweight(self.prior, self.problem, current, fit.posterior))

    def grown(self, fit: Settled) -> Settled:
        """Give the bases all the room that they want."""
        current = replace(fit.current, provisional=False)
        stunted = fit.posterior.stunted and fit.current.provisional
        return self.fitted(current, fit.posterior) if stunted else fit._replace(current=current)

    def with_noise(self, first: Settled) -> Settled:
        """Learn the noise, and grow the bases. If a finer curve might explain it, learn it anew."""
        stiff = self.rounds(first)
        if first.posterior.stunted and _has_runs(stiff):
            stiff = first
        elif not stiff.posterior.stunted:
            return stiff
        return self.rounds(self.grown(stiff), count=constants.NOISE_ROUNDS - 2)

    def likelier(self, independent: Settled, correlated: Settled) -> Settled:
        """Choose between two fits on the same working rows, as evidence counts only there."""
        rival = correlated
        if independent.current.weighting or correlated.current.weighting:
            current = independent.current.correlated(correlated.current.correlation)
            rival = self.fitted(replace(current, provisional=True), correlated.posterior)
        return independent if _unless_clear(independent, rival) is independent else correlated

    def with_series(self, first: Settled, along: list[Layout]) -> tuple[Self, Settled] | None:
        """Correlate the errors, if that clearly gains.

        Wild rows would hide a correlation, so they are found first. A changing variance could feign
        one, so it waits.
        """
        tamed = self.rounds(first, only_wild=True)
        tamed = tamed._replace(current=replace(tamed.current, only_wild=False, count=0))
        suspects = search.suspected(tamed.posterior, along)
        if not suspects:
            return None
        settler, fit = self.correlated(tamed.current, list(map(Correlation, suspects)), given=False)
        return None if _unless_clear(tamed, fit) is tamed else (settler, fit)

    def correlated(
        self, current: Steering, starts: list[Correlation], *, given: bool
    ) -> tuple[Self, Settled]:
        """Find the correlation and any cycles on the starting bases, and ρ again if those grow.

        The settler that comes back starts from the bases with the cycles.
        """
        stiff = replace(self.problem, working=current.independent)
        fixed = given and len(starts) == 1 and not starts[0].layout.timeline.has_repeats
        found = starts[0] if fixed else search.most_probable(stiff, starts, given=given)
        settler = self
        if self.prior.is_default and (cyclic := cycles.sought(stiff, found, given=given)):
            stiff, found = cyclic
            settler = self._replace(problem=replace(self.problem, design=stiff.design))
            # A season that all the series share may have passed for an error that they share.
            others = [each for each in starts if each.layout is not found.layout]
            if others and cycles.likely(stiff.design):
                found = search.most_probable(stiff, [found, *others], given=given)
        fit = settler.fitted(current.correlated(found))
        grew = smooth_width(fit.posterior.problem.design) > smooth_width(stiff.design)
        return settler, settler.refined(fit, given=given) if grew else fit

    def refined(self, fit: Settled, *, given: bool) -> Settled:
        """Find the correlation again, on the bases and weights that `fit` reached."""
        posterior, current = fit
        assert current.correlation is not None
        repeats = current.correlation.layout.timeline.has_repeats
        # Under unequal weights, a shared error can stand in for a term in the rows' sd.
        if current.variance if repeats else given:
            return fit
        grown = replace(current, afresh=False).correlated(None).posed(self.problem, posterior)
        found = search.most_probable(grown, [current.correlation], given=given)
        return self.fitted(current.correlated(found), posterior)

    def reconsidered(self, fit: Settled, layout: Layout) -> Settled:
        """Search again if a fine curve won against a strong correlation, and left a weaker one."""
        posterior, current = fit
        if current.correlation or not search.suspected(posterior, [layout]):
            return fit
        start = current.correlated(Correlation(layout, constants.WEAK_CORRELATION))
        weaker = self.refined(Settled(posterior, start), given=False)
        if _unless_clear(fit, weaker) is fit:
            return fit
        return self.rounds(weaker, count=constants.NOISE_ROUNDS - 2)


def _has_runs(fit: Settled) -> bool:
    """Whether large residuals have like neighbours, along some curve's variable.

    Noise has no such tendency beyond its correlation, however its variance changes. A feature
    that was taken for noise has.
    """
    design, table = fit.posterior.design, fit.current.working.plain.sample
    errors = weighted_residuals(design, fit.posterior.mean, table) / fit.posterior.sigma
    expected = fit.current.correlation.rho if fit.current.correlation else 0.0
    for term in design.terms:
        if term.basis and len(term.axes) == 1:
            cells = [table.labels[each.slot].codes for each in term.categories]
            # Ties are broken by the residuals' last digits, so the rows' order does not matter.
            ordered = errors[np.lexsort([errors * 1e3 % 1, term.values(table)[:, 0], *cells])]
            if ordered[1:] @ ordered[:-1] > (expected + constants.RUNS) * errors @ errors:
                return True
    return False
