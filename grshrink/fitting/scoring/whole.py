"""A family's fit from end to end: the start, the rounds, any separation, and the measures."""

import warnings
from dataclasses import replace
from textwrap import shorten

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import ConvergenceWarning, DataError

from ...families import Family
from ...families.counts import Counted
from ...priors import Prior
from ...problem import Posterior, Problem
from ..fit import Goodness
from ..reweighting import reweight
from . import measures, separation
from .parameters import Overdispersion
from .predictors import Observed
from .rounds import Scoring, Verdict

#: The error that the rounds may leave, in squared standard errors for each degree of freedom: under
#: the default prior, whose own search is no finer, and under the others.
_ROUGH, _EXACT = 1e-3, 1e-15


def fit(prior: Prior, problem: Problem, family: Family) -> tuple[Posterior, Family, Goodness]:
    """Fit `problem`, and give the family with its estimated parameters."""
    assert problem.design.support is not None
    given = family.for_responses(whole=problem.design.support.whole)
    if problem.sigma is not None:
        given = replace(given, dispersion=problem.sigma**2)
    doubted = isinstance(given, Counted) and given.dispersion is None and not given.quasi
    if doubted and not prior.is_default:
        given = replace(given, dispersion=1.0)
    centre = _centre(problem, given)
    tolerance = _ROUGH if prior.is_default else _EXACT
    first = Scoring.first(
        problem.working, given, centre, restricted=prior.shrinks, tolerance=tolerance
    )
    posterior, current, notes = _rounds(prior, problem, first, centre)
    verdict = current.judge(posterior)

    family = replace(verdict.family, dispersion=_dispersion(current, verdict))
    goodness = measures.goodness(posterior, family, verdict.end, centre)
    if np.isnan(goodness.deviance):
        raise DataError(
            f"Under the {family.link} link, the best fit gives some rows a mean that a "
            f"{family.name} response cannot have. Use the link {type(family).link!r}."
        )
    if doubted:
        notes |= _overdispersion(prior, family, verdict)
    evidence = measures.log_evidence(posterior, goodness.log_likelihood)
    posterior = replace(posterior, notes={**posterior.notes, **notes}, log_evidence=evidence)
    return posterior, family, goodness


def _rounds(
    prior: Prior, problem: Problem, first: Scoring, centre: float
) -> tuple[Posterior, Scoring, dict[str, str]]:
    """Score until the fit settles, and deal with any separation, which the notes then describe."""
    posterior, current = reweight(prior, problem, first)
    verdict, notes = current.judge(posterior), {}
    if found := _separation(prior, problem, verdict, centre):
        names = shorten(", ".join(problem.design.terms[at].name for at in found.terms), 120)
        text = f"{names} can fit some rows exactly, so the likelihood has no maximum"
        if not prior.shrinks:
            text += ". Its coefficients and tests mean nothing here; use the default prior"
            warnings.warn(f"Separation: {text}.", ConvergenceWarning, stacklevel=5)
        elif _is_held(prior, problem, verdict, found):
            text += "; the prior keeps the estimates finite"
        else:
            text += "; half an event is added to those rows, which keeps the estimates finite"
            eased = replace(first, observed=Observed(problem.rows, found.response), patient=True)
            return *reweight(prior, problem, eased), {"Separation": text}
        notes["Separation"] = text
    if current.pauses(verdict):
        current = replace(current, patient=True)
        posterior, current = reweight(prior, current.posed(problem, posterior), current)
    return posterior, current, notes


def _centre(problem: Problem, family: Family) -> float:
    """Give the responses' mean, which must be one that the family and its link allow."""
    total, weight = Observed(problem.rows).total(_weighted_sums)
    centre, (low, high) = float(total / weight), family.limits
    with np.errstate(all="ignore"):
        if low < centre < high and np.isfinite(family.mean(family.predictor(np.array(centre)))):
            return centre
    name = problem.design.response_name
    if centre in (low, high):
        raise DataError(f"{name} is {centre:g} in every row, so a {family.name} model has no fit.")
    raise DataError(f"{name} averages {centre:.4g}, which the {family.link} link cannot give.")


def _weighted_sums(response: FloatArray, weights: FloatArray) -> FloatArray:
    return np.array([weights @ response, weights.sum()])


def _separation(
    prior: Prior, problem: Problem, verdict: Verdict, centre: float
) -> separation.Separation | None:
    """Look among the plain terms, and any others that are left unshrunk or make no mistake."""
    design, family = problem.design, verdict.family
    assert design.support is not None
    free = set(problem.unshrunk if prior.shrinks else range(len(design.terms)))
    if not (design.support.low == family.limits[0] or design.support.high == family.limits[1]):
        return None
    fixed = [at for at, term in enumerate(design.terms) if not term.exchangeable]
    terms = [at for at in fixed if design.terms[at].plain or at in free]
    proved = set(terms) <= {design.intercept} or (free.issuperset(terms) and not verdict.strained)
    found = None if proved else separation.find(problem, terms, family, verdict.point, centre)
    if found or terms == fixed or not _classifies(verdict):
        return found
    return separation.find(problem, fixed, family, verdict.point, centre)


def _classifies(verdict: Verdict) -> bool:
    observed = Observed(verdict.posterior.problem.rows)
    return separation.classifies(verdict.family, observed, verdict.end)


def _is_held(
    prior: Prior, problem: Problem, verdict: Verdict, found: separation.Separation
) -> bool:
    """Whether the prior is enough. A learnt one gives way to a fit that makes no mistake."""
    shrunk = verdict.settled and problem.unshrunk.isdisjoint(found.terms)
    return shrunk and not (prior.is_default and _classifies(verdict))


def _dispersion(last: Scoring, verdict: Verdict) -> float:
    """Give the likelihood's estimate, if it makes one, or else what the last fit used."""
    family = verdict.family
    searched = last.sigma is None or not family.has_moments
    return family.scale if searched else verdict.posterior.sigma**2


def _overdispersion(prior: Prior, family: Family, verdict: Verdict) -> dict[str, str]:
    """Say if counts vary more than their family allows, and what was done about it."""
    assert isinstance(family, Counted)
    text = f"the variance is {{:.3g}} times a {family.name} response's".format
    if family.scale > 1:
        return {"Overdispersion": f"{text(family.scale)}; this dispersion was estimated and used"}
    if prior.is_default or (family.binary and not family.averaged):
        return {}
    posterior = verdict.posterior
    edf = float(posterior.term_edf.sum())
    found = Overdispersion.of(family, Observed(posterior.problem.rows), verdict.end, edf)
    advice = f"so errors and p-values are too small. Use family='quasi{family.name.lower()}'"
    return {"Overdispersion": f"{text(found.estimate)}, {advice}"} if found.demanded else {}
