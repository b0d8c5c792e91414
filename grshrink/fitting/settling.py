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

    A `rho` of None is estimated, and given up unless it clearly gains.
    """
    if rho:
        current, posterior = _with_correlation(
            prior, problem, current, [Correlation(each, rho) for each in along], True
        )
    else:
        posterior = average(prior, current.posed(problem, None))
    for attempt in range(3):
        if along and (attempt or not rho):
            posterior, current = _reconsidered(prior, problem, posterior, current, along, rho)
        before = current
        posterior, current = reweight(prior, problem, current, posterior)
        if posterior.stunted and current.provisional:
            current = replace(
                current,
                provisional=False,
                afresh=False,
                count=max(current.count, constants.NOISE_ROUNDS - 2),
            )
            posterior = average(prior, current.posed(problem, posterior))
        elif current is before or not along:
            break
    return posterior, current


def _with_correlation(
    prior: Prior, problem: Problem, current: Steering, starts: list[Correlation], given: bool
) -> tuple[Steering, Posterior]:
    """Find the correlation on the starting bases, let them grow, and find it again if they did."""
    stiff = replace(problem, working=current.independent)
    fixed = given and len(starts) == 1 and not starts[0].layout.timeline.has_repeats
    found = starts[0] if fixed else search.most_probable(stiff, starts, given=given)[0]
    current = current.correlated(found)
    posterior = average(prior, current.posed(problem, None))
    if fixed or posterior.problem.design.width == problem.design.width:
        return current, posterior
    return _refined(prior, problem, posterior, current, given)


def _refined(
    prior: Prior, problem: Problem, posterior: Posterior, current: Steering, given: bool
) -> tuple[Steering, Posterior]:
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
    return current, average(prior, current.posed(problem, posterior))


def _reconsidered(
    prior: Prior,
    problem: Problem,
    posterior: Posterior,
    current: Steering,
    along: list[Layout],
    rho: float | None,
) -> tuple[Posterior, Steering]:
    if current.correlation:
        current, posterior = _refined(prior, problem, posterior, current, bool(rho))
        return posterior, current
    if suspects := search.suspected(posterior, along):
        trial, correlated = _with_correlation(
            prior, problem, current, list(map(Correlation, suspects)), False
        )
        if search.evidence_of(correlated) > search.evidence_of(posterior) + constants.CLEAR_GAIN:
            return correlated, trial
    return posterior, current
