"""A family's fit from end to end: the start, the rounds, any separation, and the measures."""

import warnings
from dataclasses import replace
from functools import partial
from textwrap import shorten

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import ConvergenceWarning, DataError

from ...families import Family
from ...families.counts import Counted
from ...priors import Prior
from ...problem import Posterior, Problem
from ...reduction.levels import whole
from ...reduction.sampling import as_rows, sample_of
from ...reduction.working import WorkingRows
from ..controls import with_controls
from ..fit import Fit, Goodness, finished
from ..reweighting import Reweighting, reweight
from . import measures, parameters, separation
from .laplace import with_variance_errors
from .parameters import Overdispersion
from .predictors import Observed, PerRow, response_of
from .rounds import Scoring, Verdict, misfits
from .taming import TamedRows

#: The error that the rounds may leave, in squared standard errors for each degree of freedom: under
#: the default prior, whose own search is no finer, and under the others.
_ROUGH, _EXACT = 1e-3, 1e-15
#: Many rows are first fitted on one in this many, if those are worth the second number of Gaussian
#: rows, and the third number for each column.
_THINNING, _LEAST_SHARE, _SHARE_ROWS = 8, 2500, 20
#: The share is gathered in one process, so it has at most this many rows.
_LARGEST_SHARE = 2**20
#: The factor by which a stretch must surely pass the dispersion for errors to need a sandwich.
_UNEVEN = 1.5


def fit(prior: Prior, problem: Problem, family: Family) -> Fit:
    """Fit `problem`, and estimate the parameters that `family` leaves open."""
    assert problem.design.support is not None
    given = family.for_responses(whole=problem.design.support.whole)
    if problem.sigma is not None:
        given = replace(given, dispersion=problem.sigma**2)
    doubted = isinstance(given, Counted) and given.dispersion is None and not given.quasi
    terms = whole(problem.design).terms
    modelled = any(term.exchangeable and term.copies == problem.nobs for term in terms)
    if doubted and (modelled or not prior.is_default):
        given, doubted = replace(given, dispersion=1.0), not modelled
    centre = _centre(problem, given)
    low, high, _ = problem.design.support
    if low == high and given.dispersion is None and not isinstance(given, Counted):
        raise DataError(
            f"{problem.design.response_name} is {low:g} in every row, so the {family.name} "
            "likelihood has no maximum."
        )
    tolerance = _ROUGH if prior.is_default else _EXACT
    blank = Scoring.of(
        problem.working, given, centre, restricted=prior.shrinks, tolerance=tolerance
    )
    # A weight that repeats its row would make the row look wild.
    tames = prior.is_default and (given.weighs_rows or not problem.design.weighted)
    blank = replace(blank, tames=tames, least_dispersion=_resolution(problem, given))
    posterior, current, notes = _rounds(prior, problem, blank)
    verdict = current.judge(posterior)
    first = last = verdict.posterior
    family, goodness = _measured(current, verdict)
    # The evidence has to stay that of the same model as other fits'.
    evidence = measures.log_evidence(first, goodness.log_likelihood)
    if (controlled := with_controls(prior, first)) is not first:
        notes["Confounding"] = controlled.notes["Confounding"]
        current = replace(current, patient=True).resumed(verdict.family, verdict.point)
        posterior, current = reweight(prior, controlled.problem, current)
        last = (verdict := current.judge(posterior)).posterior
        family, goodness = _measured(current, verdict)
    if doubted:
        notes |= _overdispersion(prior, family, verdict)
    steering = posterior.problem.working
    uneven = isinstance(steering, TamedRows) and steering.loudest > _UNEVEN
    if uneven:
        notes["Variance"] = (
            "it follows the mean in another way than the family's, so standard errors are robust"
        )
    extra = sum(name != "dispersion" for name in parameters.to_estimate(given))
    extra += isinstance(given, Counted) and given.dispersion is None and family.scale > 1
    details = {
        "goodness": goodness._replace(extra_parameters=extra),
        "pearson": last.problem.working,
        "notes": {"Family": _describe(family, problem), **last.notes, **notes},
        "log_evidence": evidence,
        "empirical": uneven,
    }
    return finished(
        prior, problem, family, first, with_variance_errors(last, current), lambda _: details
    )


def _measured(last: Scoring, verdict: Verdict) -> tuple[Family, Goodness]:
    """Give the fitted family, whose dispersion is the likelihood's own or else the last fit's."""
    family, posterior = verdict.family, verdict.posterior
    if last.sigma is not None and family.has_moments and last.given.dispersion is None:
        family = replace(family, dispersion=posterior.sigma**2)
    goodness = measures.goodness(posterior, family, verdict.end, last.centre)
    if np.isnan(goodness.deviance):
        raise DataError(
            f"Under the {family.link} link, the best fit gives some rows a mean that a "
            f"{family.name} response cannot have. Use the link {type(family).link!r}."
        )
    return family, goodness


def _describe(family: Family, problem: Problem) -> str:
    event = problem.design.event
    counted = "" if event is None else f"; the event is {event!r}"
    return f"{family.name}, {family.link} link{counted}"


def _start(prior: Prior, problem: Problem, blank: Scoring) -> tuple[Problem, Scoring]:
    """Start the rounds: on many rows, from the bases, variances and fit of a share of them."""
    size, family = min(problem.rows.nobs // _THINNING, _LARGEST_SHARE), blank.family
    worth = float(family.information(np.array([blank.centre]), np.ones(1))[0])
    if problem.eliminates or size * worth < max(_LEAST_SHARE, _SHARE_ROWS * problem.design.width):
        return problem, blank.started()
    working = WorkingRows(as_rows(sample_of(problem.rows, size)), problem.working.shift)
    part = replace(blank, working=working, observed=Observed(working.rows), tolerance=_ROUGH * 10)
    posterior, part = reweight(prior, problem, part.started())
    verdict = part.judge(posterior)
    if verdict.strained or not verdict.settled:  # a share may be separated where the whole is not
        return problem, blank.started()
    predictor = PerRow.predictor(problem.rows, verdict.posterior.linear)
    if not np.isfinite(blank.observed.total(partial(misfits, family), predictor)):
        return problem, blank.started()
    current = blank.resumed(verdict.family, predictor)
    return Reweighting.posed(current, problem, posterior), current


def _rounds(
    prior: Prior, problem: Problem, blank: Scoring
) -> tuple[Posterior, Scoring, dict[str, str]]:
    """Score until the fit settles, and deal with any separation, which the notes then describe."""
    posterior, current = reweight(prior, *_start(prior, problem, blank))
    verdict, notes = current.judge(posterior), {}
    if found := _separation(prior, problem, verdict, blank.centre):
        names = shorten(", ".join(problem.design.terms[at].name for at in found.terms), 120)
        text = f"{names} can fit some rows exactly, so the likelihood has no maximum"
        if not prior.shrinks:
            text += ". Its coefficients and tests mean nothing here; use the default prior"
            warnings.warn(f"Separation: {text}.", ConvergenceWarning, stacklevel=5)
        elif _is_held(prior, problem, verdict, found, blank.centre):
            text += "; the prior keeps the estimates finite"
        else:
            text += "; half an event is added to those rows, which keeps the estimates finite"
            eased = replace(blank, observed=Observed(problem.rows, found.response), patient=True)
            return *reweight(prior, problem, eased.started()), {"Separation": text}
        notes["Separation"] = text
    if current.pauses(verdict):
        posterior, current = reweight(prior, problem, replace(current, patient=True), posterior)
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


def _resolution(problem: Problem, family: Family) -> float:
    """Give the variance of the responses' rounding, where a scale could otherwise shrink to 0.

    Heavy tails let a fit match tied responses exactly and call the others outliers.
    """
    if family.has_moments or family.dispersion is not None:
        return 0.0
    values, counts = np.unique(response_of(problem.working.sample), return_counts=True)
    if (share := counts.max() / counts.sum()) > 0.5:
        raise DataError(
            f"{problem.design.response_name} is {values[counts.argmax()]:g} in {share:.0%} of the "
            f"rows, so the {family.name} likelihood has no maximum. For amounts that are often "
            "zero use family='tweedie', and for counts 'negative_binomial'."
        )
    return float(np.diff(values).min() ** 2 / 12)


def _weighted_sums(response: FloatArray, weights: FloatArray) -> FloatArray:
    return np.array([weights @ response, weights.sum()])


def _separation(
    prior: Prior, problem: Problem, verdict: Verdict, centre: float
) -> separation.Separation | None:
    """Look among the plain terms, and any others that are left unshrunk or make few mistakes."""
    design, family = problem.design, verdict.family
    assert design.support is not None
    free = set(problem.unshrunk if prior.shrinks else range(len(design.terms)))
    if not (design.support.low == family.limits[0] or design.support.high == family.limits[1]):
        return None
    fixed = [at for at, term in enumerate(design.terms) if not term.exchangeable]
    terms = [at for at in fixed if design.terms[at].plain or at in free]
    proved = set(terms) <= {design.intercept} or (free.issuperset(terms) and not verdict.strained)
    found = None if proved else separation.find(problem, terms, family, verdict.point, centre)
    if found or terms == fixed or not _classifies(verdict, centre):
        return found
    return separation.find(problem, fixed, family, verdict.point, centre)


def _classifies(verdict: Verdict, centre: float) -> bool:
    observed = Observed(verdict.posterior.problem.rows)
    return separation.classifies(verdict.family, observed, verdict.end, centre)


def _is_held(
    prior: Prior, problem: Problem, verdict: Verdict, found: separation.Separation, centre: float
) -> bool:
    """Whether the prior is enough. A learnt one gives way to a fit that makes few mistakes."""
    shrunk = verdict.settled and problem.unshrunk.isdisjoint(found.terms)
    return shrunk and not (prior.is_default and _classifies(verdict, centre))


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
