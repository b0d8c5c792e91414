"""Settling the noise, the correlation and the bases, each of which can pass for the others.

A run of large residuals may be a loud stretch, a correlated error or a sharp feature, and whichever
explanation is tried first tends to stay. Noise is tried first, while the bases have little room,
since it is the commoner and the cheaper. Where the outcome leaves doubt, the curve gets the first
try instead.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..priors import Prior, Ridge, constants
from ..priors.normal.growth import smooth_width
from ..problem import Posterior, Problem
from ..reduction.residuals import weighted_residuals
from .mixing import average
from .noise.steering import Steering
from .reweighting import reweight
from .series import search, signs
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
        first = settler.correlated(current, [Correlation(each, rho) for each in along], given=True)
    else:
        independent = settler.fitted(current)
        first = settler.with_series(independent, along) if along else independent
    if rho or not (along and first.current.correlation):
        last = settler.with_noise(first)
        return (
            settler.refined(last, given=True)
            if rho and last.posterior is not first.posterior
            else last
        )
    layout = first.current.correlation.layout
    return settler.reconsidered(_contested(settler, independent, first), independent, layout)


def _contested(settler: "_Settler", independent: Settled, first: Settled) -> Settled:
    """Let a finer curve and the noise challenge the `first` fit with correlated errors."""
    # A finer curve of time would only vie with the errors, unless they show that it is needed.
    stunted = independent.posterior.stunted
    wants_more = stunted or first.posterior.stunted
    wave, white = signs.innovations_show(*first) if wants_more else (False, False)
    last = settler.with_noise(first) if wave else settler.rounds(first)
    last = last if last.posterior is first.posterior else settler.refined(last, given=False)
    assert last.current.correlation is not None
    if stunted and _has_runs(last):
        return settler.with_noise(independent)
    if wave or white:
        return settler.likelier(settler.with_noise(independent), last)
    if last.current.correlation.rho < constants.WEAK_CORRELATION:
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

    def with_series(self, first: Settled, along: list[Layout]) -> Settled:
        """Correlate the errors, if that clearly gains.

        Wild rows would hide a correlation, so they are found first. A changing variance could feign
        one, so it waits.
        """
        tamed = self.rounds(first, only_wild=True)
        tamed = tamed._replace(current=replace(tamed.current, only_wild=False, count=0))
        suspects = search.suspected(tamed.posterior, along)
        if not suspects:
            return first
        found = self.correlated(tamed.current, list(map(Correlation, suspects)), given=False)
        return first if _unless_clear(tamed, found) is tamed else found

    def correlated(self, current: Steering, starts: list[Correlation], *, given: bool) -> Settled:
        """Find the correlation on the starting bases, and again if they then grow."""
        stiff = replace(self.problem, working=current.independent)
        fixed = given and len(starts) == 1 and not starts[0].layout.timeline.has_repeats
        found = starts[0] if fixed else search.most_probable(stiff, starts, given=given)
        fit = self.fitted(current.correlated(found))
        grew = smooth_width(fit.posterior.problem.design) > smooth_width(self.problem.design)
        return self.refined(fit, given=given) if grew else fit

    def refined(self, fit: Settled, *, given: bool) -> Settled:
        """Find the correlation again, on the bases and weights that `fit` reached."""
        posterior, current = fit
        assert current.correlation is not None
        layout = current.correlation.layout
        if _is_confounded(current, layout) or (given and not layout.timeline.has_repeats):
            return fit
        grown = self._reached(current, posterior)
        found = search.most_probable(grown, [current.correlation], given=given)
        return self.fitted(current.correlated(found), posterior)

    def reconsidered(self, fit: Settled, independent: Settled, layout: Layout) -> Settled:
        """Search once more if a series may hold both a fine curve and a correlation.

        A cycle that only the prior's last steps fit was left to the errors in the earlier searches.
        A fine curve that won against a strong correlation may have left a weaker one.
        """
        posterior, current = fit
        finest = max(posterior, independent.posterior, key=lambda each: smooth_width(each.design))
        if _is_confounded(current, layout) or not (
            signs.hides_cycle(*fit, smooth_width(finest.design))
            if current.correlation
            else search.suspected(posterior, [layout])
        ):
            return fit
        held, reached = current.correlation or Correlation(layout), self._reached(current, finest)
        if (found := search.among_shapes(reached, held)) is held:
            return fit
        current = replace(current, afresh=False).correlated(found if found.rho else None)
        problem = replace(current.posed(self.problem, finest), start=())
        refit = Settled(average(self.prior, problem).completed(), current)
        return self.rounds(refit, count=constants.NOISE_ROUNDS - 2)

    def _reached(self, current: Steering, earlier: Posterior) -> Problem:
        """Pose the problem with independent errors, on the bases that `earlier` reached."""
        return replace(current, afresh=False).correlated(None).posed(self.problem, earlier)


def _is_confounded(current: Steering, layout: Layout) -> bool:
    """Under unequal weights, an error that rows share can stand in for a term in their sd."""
    return layout.timeline.has_repeats and current.variance is not None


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
