"""Choosing how terms of many levels are fitted: integrated out, or as columns for the prior."""

from dataclasses import replace

import numpy as np

from grshrink_bases.errors import DataError, PriorError
from grshrink_formulas import Term
from grshrink_formulas.limits import MANY_LEVELS, MAX_SEARCHED_COLUMNS, check_model, check_term

from .. import priors
from ..problem import Problem
from ..reduction.levels import stand_ins
from .series.timelines import Layout

#: The most effects that a series may link to one another. Each trial of its ρ is cubic in them.
_MOST_LINKED = 1000
#: The levels beyond which the default fit is quicker with its largest factor eliminated.
_QUICKER_LEVELS = 250


def posed(prior: priors.Prior, problem: Problem, *, linear: bool, clustered: bool) -> Problem:
    """Have the terms eliminated that can be. The family may be `linear`, the errors `clustered`."""
    problem = _eliminating(prior, problem, linear, clustered)
    terms = (term for at, term in enumerate(problem.design.terms) if at not in problem.unshrunk)
    searched = [term for term in terms if not term.columnwise and term.width > 2]
    if prior.fits_variances and (count := sum(t.width for t in searched)) > MAX_SEARCHED_COLUMNS:
        raise DataError(
            f"The smooths and factors have {count:,} columns, over the limit of "
            f"{MAX_SEARCHED_COLUMNS:,} under {priors.label(prior)}. The widest is "
            f"{max(searched, key=lambda term: term.width).name}."
        )
    return problem


def _eliminating(prior: priors.Prior, problem: Problem, linear: bool, clustered: bool) -> Problem:
    terms = {at: term for at, term in enumerate(problem.design.terms) if term.levelwise}
    if not terms and prior.is_default and linear:
        widths = {at: term.width for at, term in enumerate(problem.design.terms) if term.eliminable}
        widest = [at for at in widths if widths[at] == max(*widths.values(), _QUICKER_LEVELS + 1)]
        terms = {at: problem.design.terms[at] for at in widest[:1]}
    if not terms:
        return problem
    random = {at for at, term in terms.items() if term.exchangeable} - problem.unshrunk
    factors = {at for at, term in terms.items() if term.plain}
    unshrunk = problem.unshrunk if prior.shrinks else problem.unshrunk | factors
    chosen = random | factors if prior.fits_variances else set() if prior.shrinks else factors
    if not linear and chosen - unshrunk:  # Laplace's tilt would move the unshrunk levels too
        chosen -= unshrunk
    if clustered and all(terms[at].width == terms[at].copies <= MANY_LEVELS for at in chosen):
        chosen = set()  # the jackknife can then refit the levels without each cluster
    problem = replace(problem, unshrunk=unshrunk, eliminates=frozenset(chosen))
    for at in terms.keys() - chosen:
        _check_columns(prior, problem, terms[at], shrunk=at not in unshrunk)
    return problem


def _check_columns(prior: priors.Prior, problem: Problem, term: Term, *, shrunk: bool) -> None:
    """Refuse a term that is to be fitted as columns, if that is not its model or is too much."""
    who, remedy = priors.label(prior), 'Use the default prior or "ridge".'
    if shrunk and term.width > term.copies:
        raise PriorError(f"{who} cannot fit the covariance of {term.name}. {remedy}")
    try:
        check_term(term.name, term.width)
        check_model(problem.nobs, problem.design.width, term.name)
    except DataError as error:
        if prior.fits_variances:
            raise DataError(f"{error} Leave {term.name} out of unshrunk=.") from None
        raise DataError(f"{error} {who} takes each level as a column. {remedy}") from None


def within_reach(problem: Problem, along: list[Layout], *, asked: bool) -> list[Layout]:
    """Keep the layouts whose whitening leaves the levels of a large random term apart."""
    terms = [each.term for each in stand_ins(problem.design).values()]
    if sum(term.width for term in terms) <= _MOST_LINKED:
        return along
    widest = max(terms, key=lambda term: term.width)
    codes = problem.rows.table.labels[widest.categories[0].slot].codes
    kept = [
        each
        for each in along
        if not each.timeline.has_repeats
        and not np.diff(codes[each.timeline.order])[np.isfinite(each.timeline.gaps[1:])].any()
    ]
    if asked and not kept:
        raise DataError(
            f"Beside more than {_MOST_LINKED:,} random effects, each series must lie within one "
            f"level of {widest.group} and have one row at a time. Pass series={widest.group!r}, "
            "or ar1=None."
        )
    return kept
