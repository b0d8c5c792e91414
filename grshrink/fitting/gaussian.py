"""A Gaussian fit: the correlation of its errors and their noise, learnt beside the mean."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Design

from ..families import Family
from ..priors import Adaptive, Prior
from ..problem import Posterior, Problem
from ..reduction.residuals import chunk_rows
from .controls import with_controls
from .fit import Fit, finished, gaussian_goodness
from .grouped import within_reach
from .mixing import mix_position
from .noise.account import final_noise
from .noise.mean import estimate_mean
from .noise.model import Noise
from .noise.stated import Stated
from .noise.steering import Steering, Weighting
from .series import cycles, search, unordered
from .series.forecast import Ends
from .series.search import Correlation
from .series.timelines import Layout, layouts
from .settling import Settled, settle
from .shapes import held


class ErrorOptions(NamedTuple):
    """What `GRShrink.fit` was told of the errors. A formula for the noise has been learnt."""

    ar1: Any = "auto"
    series: str | None = None
    noise: str | Design = "auto"


def fit(prior: Prior, problem: Problem, family: Family, options: ErrorOptions) -> Fit:
    """Fit a Gaussian model. Under any prior, it is the default one that judges a correlation."""
    rho, along = _series(prior, problem, options)
    learns = options.noise == "auto" and prior.is_default and problem.sigma is None
    learns = learns and mix_position(problem.design) is None
    current = Steering(
        problem.working, problem.working, learns=learns, provisional=learns or bool(along)
    )
    if isinstance(options.noise, Design):
        current = Stated(problem.working, problem.working, design=options.noise)
    steered, current = _settled(prior, problem, current, along, rho)
    if options.ar1 == "auto" and prior.shrinks and not problem.rows.in_memory:
        unordered.check_residuals(steered)
    posterior = with_controls(prior.drafting() if steered.draft else prior, steered)
    if learns:
        posterior, current = _with_mean(steered, posterior, current)
    noise, notes = final_noise(posterior, current, prior) if current.learns else (Noise(), {})
    refitted, posterior = posterior is not steered, posterior.completed()
    correlation = current.correlation
    higher = search.doubtful(correlation, current.independent) if correlation and not rho else None
    if higher and posterior.refit and not posterior.best:
        cautious = posterior.refit(replace(posterior.problem, working=higher))
        posterior = replace(posterior, covariance=cautious.covariance)
    steered, posterior = steered if refitted else posterior, held(posterior)
    if correlation or any(each.is_plain for each in along):
        notes["AR(1)"] = _describe(correlation or Correlation(along[0]), given=bool(rho))
    notes |= cycles.describe(posterior.design)
    pearson = posterior.problem.working
    if learns and current.weighting:
        plain, size = pearson.plain, chunk_rows(posterior.design.row_cost)
        weighting = Weighting(posterior.linear.without_leverage(), noise.variance)
        pearson = plain.reweighted(weighting, plain.shift, size) if noise.variance else plain
        pearson = correlation.working(pearson) if correlation else pearson

    def details(each: Posterior) -> dict[str, Any]:
        weighted = each if each is not posterior else steered
        return {
            "notes": {**each.notes, **notes},
            "log_evidence": search.log_evidence(weighted.problem, weighted.log_evidence),
            "goodness": gaussian_goodness(each, pearson)._replace(
                extra_parameters=noise.variance.edf if noise.variance else 0.0
            ),
            "pearson": pearson,
            "noise": noise,
            "empirical": bool(learns and current.weighting),
            "ar1": correlation.rho if correlation else 0.0 if along else None,
            "order": (correlation.layout if correlation else along[0]).timeline.order
            if along
            else None,
            "ends": correlation and Ends.of(correlation.layout, each, pearson),
        }

    whole = finished(prior, problem, family, steered, posterior, details)
    return replace(whole, tested=replace(whole.tested, working=higher)) if higher else whole


def _settled(
    prior: Prior, problem: Problem, current: Steering, along: list[Layout], rho: float | None
) -> Settled:
    """Settle the noise and the correlation, by drafts if they are to be judged."""
    known = not along or (rho and len(along) == 1 and not along[0].timeline.has_repeats)
    judged = problem if known else search.flexible(problem, along)
    drafts = current.provisional and not isinstance(current, Stated)
    quick = prior.drafting() if drafts and mix_position(problem.design) is None else prior
    if known or (prior.is_default and judged is problem):
        return settle(quick, problem, current, along, rho)
    found = settle(Adaptive().drafting(), judged, current, along, rho).current.correlation
    return settle(quick, problem, current.correlated(found), [], None)


def _with_mean(
    steered: Posterior, posterior: Posterior, current: Steering
) -> tuple[Posterior, Steering]:
    """Refit `posterior` for the mean, if the noise is uneven: even too slightly for a round."""
    if not current.weighting and (slight := current.judge(steered).weighting):
        current = replace(current, weighting=slight)
    return estimate_mean(posterior, current) if current.weighting else (posterior, current)


def _series(
    prior: Prior, problem: Problem, options: ErrorOptions
) -> tuple[float | None, list[Layout]]:
    """Check the options, and give ρ if it is given, with the layouts to consider."""
    ar1, series, _ = options
    automatic = isinstance(ar1, str) and ar1 == "auto"
    given = isinstance(ar1, Real) and not isinstance(ar1, bool) and abs(float(ar1)) < 1
    if not (automatic or given or ar1 is None):
        raise GRShrinkError(f'ar1 must be "auto", None or a number between -1 and 1, not {ar1!r}.')
    asked = given or series is not None
    gridded = [term for term in problem.design.terms if term.gridded]
    if not ar1 or not (asked or (gridded and prior.shrinks)):
        return None, []
    if problem.rows.in_memory:
        return float(ar1) if given else None, within_reach(
            problem, layouts(problem, series, asked=asked), asked=asked
        )
    if asked:
        raise unordered.refusal("ar1")
    unordered.check_times(problem)
    return None, []


def _describe(correlation: Correlation, *, given: bool) -> str:
    layout, rho = correlation.layout, correlation.rho
    how = "given" if given else "estimated" if rho else "no clear evidence of any"
    step = (
        f" per step of {layout.step:.4g}"
        if rho and (layout.timeline.gaps[np.isfinite(layout.timeline.gaps)] != 1).any()
        else ""
    )
    own = (
        f"; {correlation.nugget:.0%} of the variance is each row's own"
        if correlation.nugget
        else ""
    )
    return f"correlation {rho:.3g}{step} {layout.describe()} ({how}){own}"
