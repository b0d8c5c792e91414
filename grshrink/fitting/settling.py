"""Settling the noise, the correlation and the bases, each of which can pass for the others."""

from dataclasses import replace

from ..priors import Prior, constants
from ..problem import Posterior, Problem
from .mixing import average
from .noise.steering import Steering
from .reweighting import reweight
from .series import search
from .series.search import Correlation
from .series.timelines import Layout


def settle(
    prior: Prior, problem: Problem, current: Steering, along: list[Layout], rho: float | None
) -> tuple[Posterior, Steering]:
    """Fit, from the `current` round on. The bases have little room until the rest has settled.

    A `rho` of None is estimated along the layouts, and given up unless it clearly gains.
    """
    if rho:
        starts = [Correlation(each, rho) for each in along]
        posterior, current = _correlated(prior, problem, current, starts, given=True)
    else:
        posterior = average(prior, current.posed(problem, None))
    if along and not rho:
        # Wild rows would hide a correlation. A changing variance could feign one, so it waits.
        posterior, current = reweight(prior, problem, replace(current, only_wild=True), posterior)
        current = replace(current, only_wild=False, count=0)
        if suspects := search.suspected(posterior, along):
            starts = [Correlation(each) for each in suspects]
            trial, correlated = _correlated(prior, problem, current, starts, given=False)
            if _is_clear(trial, posterior):
                posterior, current = trial, correlated
    judged = posterior
    posterior, current = reweight(prior, problem, current, posterior)
    if posterior.stunted and current.provisional:
        last = max(current.count, constants.NOISE_ROUNDS - 1)
        current = replace(current, provisional=False, afresh=False, count=last)
        posterior = average(prior, current.posed(problem, posterior))
        posterior, current = reweight(prior, problem, current, posterior)
    if along and current.correlation and posterior is not judged:
        posterior, current = _refined(prior, problem, posterior, current, given=bool(rho))
        if not rho and current.correlation and current.correlation.rho < 0.5:
            plain = current.correlated(None)
            independent = average(prior, plain.posed(problem, posterior))
            if not _is_clear(posterior, independent):
                return independent, plain
    return posterior, current


def _is_clear(correlated: Posterior, independent: Posterior) -> bool:
    return search.evidence_of(correlated) > search.evidence_of(independent) + constants.CLEAR_GAIN


def _correlated(
    prior: Prior, problem: Problem, current: Steering, starts: list[Correlation], given: bool
) -> tuple[Posterior, Steering]:
    """Find the correlation on the starting bases, let them grow, and find it again if they did."""
    stiff = replace(problem, working=current.independent)
    fixed = given and len(starts) == 1 and not starts[0].layout.timeline.has_repeats
    found = starts[0] if fixed else search.most_probable(stiff, starts, given=given)[0]
    current = current.correlated(found)
    posterior = average(prior, current.posed(problem, None))
    if fixed or posterior.problem.design.width == problem.design.width:
        return posterior, current
    return _refined(prior, problem, posterior, current, given)


def _refined(
    prior: Prior, problem: Problem, posterior: Posterior, current: Steering, given: bool
) -> tuple[Posterior, Steering]:
    """Find the correlation again on the bases that `posterior` reached."""
    assert current.correlation is not None
    grown = replace(
        problem,
        working=current.independent,
        design=posterior.problem.design,
        start=posterior.estimate.start,
    )
    found = search.most_probable(grown, [current.correlation], given=given)[0]
    current = replace(current, afresh=False).correlated(found)
    return average(prior, current.posed(problem, posterior)), current
