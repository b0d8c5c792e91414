"""Choosing how random terms are fitted: integrated out, or as columns for the prior to shrink."""

from dataclasses import replace

import numpy as np

from grshrink_bases.errors import DataError, PriorError
from grshrink_formulas.limits import check_model, check_term
from grshrink_formulas.terms.random import RandomTerm

from .. import priors
from ..problem import Problem
from ..reduction.levels import stand_ins
from .series.timelines import Layout

#: The most effects that a series may link to one another. Each trial of its ρ is cubic in them.
_MOST_LINKED = 1000


def posed(prior: priors.Prior, problem: Problem, cov_type: str) -> Problem:
    """Have the random terms eliminated, if the prior and the covariance allow it."""
    design = problem.design
    terms = {at: term for at, term in enumerate(design.terms) if isinstance(term, RandomTerm)}
    if not terms:
        return problem
    if prior.fits_variances and cov_type != "cluster" and terms.keys() - problem.unshrunk:
        problem = replace(problem, eliminates=True)
    who = 'cov_type="cluster"' if prior.fits_variances else priors.label(prior)
    remedy = "Leave out cov_type." if prior.fits_variances else 'Use the default prior or "ridge".'
    for at, term in terms.items():
        if problem.design.terms[at] is not term:
            continue
        if at not in problem.unshrunk and term.size > 1:
            raise PriorError(f"{who} cannot fit the covariance of {term.name}. {remedy}")
        try:
            check_term(term.name, term.width)
            check_model(problem.nobs, problem.design.width, term.name)
        except DataError as error:
            if at in problem.unshrunk:
                raise
            raise DataError(f"{error} {who} takes each level as a column. {remedy}") from None
    return problem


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
