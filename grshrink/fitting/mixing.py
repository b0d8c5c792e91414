"""Averaging over the candidates of ``mix(x)`` by their evidence (Denison & George, section 5)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases import KnotBasis, Mix
from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, PriorError
from grshrink_bases.mixture import FAMILIES
from grshrink_formulas import Design

from .. import priors
from ..algebra.covariance import Covariance
from ..canonical.form import ENOUGH_DOF, Canonical, Scale
from ..problem import Posterior
from ..problem.estimate import Components
from ..problem.problem import Problem
from ..reduction.residuals import chunk_rows

#: Candidates less probable than this, relative to the best, are left out of the average.
_NEGLIGIBLE = 1e-9


def mix_position(design: Design) -> int | None:
    """Find the ``mix`` term, if there is one."""
    mixed = (isinstance(term.basis, Mix) for term in design.terms)
    return next((position for position, found in enumerate(mixed) if found), None)


def average(prior: priors.Prior, problem: Problem) -> Posterior:
    """Fit `problem`: once per candidate if it has a ``mix`` term, and otherwise just once."""
    position = mix_position(problem.design)
    if position is None:
        return prior.posterior(problem)
    term = problem.design.terms[position]
    if not prior.has_evidence:
        able = ", ".join(name for name, each in priors.NAMED.items() if each.has_evidence)
        raise PriorError(
            f"{term.name} weighs its bases by their exact evidence, which {priors.label(prior)} "
            f"does not give. Use priors.Beta(a, b) or one of: {able}."
        )
    if position in problem.unshrunk:
        raise PriorError(f"{term.name} cannot be left unshrunk: its evidence would be undefined.")
    assert isinstance(term.basis, Mix)
    mix = term.basis
    bases = _affordable(problem, position, mix.candidates)
    noise = _shared_scale(prior, problem, position, bases)
    known = replace(problem, sigma=noise.sigma)
    fits = prior.posteriors([known.with_bases({position: basis}) for basis in bases])

    log_evidence = np.array([fit.log_evidence for fit in fits], dtype=np.float64)
    probability = special.softmax(log_evidence)
    order = np.argsort(-log_evidence, kind="stable")
    names = {family: name for name, family in FAMILIES.items()}
    models = pd.DataFrame(
        {
            "basis": [names[type(bases[j])] for j in order],
            "knots": [len(bases[j].sites) for j in order],
            "placement": [bases[j].knots for j in order],
            "log_evidence": log_evidence[order],
            "probability": probability[order],
            "edf": [fits[j].term_edf.sum() for j in order],
        }
    )
    kept = order[probability[order] > _NEGLIGIBLE * probability.max()]
    design = problem.design.with_bases(
        {position: replace(mix, candidates=tuple(bases[j] for j in kept))}
    )
    best = replace(fits[kept[0]], sigma_dof=noise.dof)
    return replace(
        _averaged(design, position, [fits[j] for j in kept], special.softmax(log_evidence[kept])),
        sigma_dof=noise.dof,
        log_evidence=float(special.logsumexp(log_evidence) - np.log(len(fits))),
        tables={"models": models},
        notes={
            "Bases": f"average of {len(fits)}; the best is {names[type(bases[kept[0]])]} with "
            f"{len(bases[kept[0]].sites)} knots (probability {probability.max():.2f})"
        },
        best=best,
    )


def _affordable(
    problem: Problem, position: int, candidates: Sequence[KnotBasis]
) -> list[KnotBasis]:
    """Keep the candidates that leave at least a third of the rows to judge them by."""
    first = Canonical.of(problem.with_bases({position: min(candidates, key=_size)}))
    least = min(map(_size, candidates))
    if first.residual_dof < (ENOUGH_DOF if problem.sigma is None else 0):
        raise DataError(
            f"{problem.nobs} rows are too few for {problem.design.terms[position].name} beside "
            "the other terms. Allow fewer knots, or use s()."
        )
    room = first.residual_dof - max((first.residual_dof + least) / 3, ENOUGH_DOF)
    return [basis for basis in candidates if _size(basis) - least <= max(room, 0)]


def _size(basis: KnotBasis) -> int:
    return basis.powers + len(basis.sites)


def _shared_scale(
    prior: priors.Prior, problem: Problem, position: int, bases: Sequence[KnotBasis]
) -> Scale:
    """Estimate σ from the candidate with most knots, which is the least biased."""
    if problem.sigma is not None:
        return Scale(problem.sigma, np.inf)
    richest = max(bases, key=lambda b: (len(b.sites), b.knots == "quantile", -b.degree))
    rich, mix = problem.with_bases({position: richest}), problem.design.terms[position].basis
    noise = Canonical.of(rich).noise()
    if not (isinstance(mix, Mix) and mix.sigma == "mad"):
        return noise
    rows = problem.working.rows
    if not rows.in_memory:
        raise DataError('sigma="mad" needs all the residuals at once, so it is not for Dask.')
    errors = rows.map(
        rich.working.residuals(prior.posterior(rich).linear),
        chunk_rows(rich.design.width),
    )
    deviation = np.median(np.abs(errors - np.median(errors))) / special.ndtri(0.75)
    return noise._replace(sigma=max(float(deviation), rich.least_sigma))


def _averaged(
    design: Design, position: int, fits: Sequence[Posterior], probability: FloatArray
) -> Posterior:
    """Mix the candidates' posteriors on the design that holds all their columns."""
    span, every = design.slices[position], np.arange(design.width)
    edges = span.start + np.cumsum([0, *(f.design.terms[position].width for f in fits)])
    places = [
        np.concatenate([every[: span.start], every[first:last], every[span.stop :]])
        for first, last in pairwise(edges)
    ]

    def side_by_side(factors: Sequence[FloatArray], spare: int = 0) -> FloatArray:
        joined = np.zeros((design.width, sum(factor.shape[1] for factor in factors) + spare))
        first = 0
        for place, factor, weight in zip(places, factors, np.sqrt(probability), strict=True):
            joined[place, first : (first := first + factor.shape[1])] = weight * factor
        return joined

    means = side_by_side([fit.mean[:, None] for fit in fits])
    mean = means @ np.sqrt(probability)
    root = side_by_side([fit.covariance.root for fit in fits], spare=len(fits))
    root[:, -len(fits) :] = means - mean[:, None] * np.sqrt(probability)  # between the models
    column_means = np.empty(design.width)
    for place, fit in zip(places, fits, strict=True):
        column_means[place] = fit.column_means
    return replace(
        fits[0],
        design=design,
        mean=mean,
        covariance=Covariance(root),
        hat=side_by_side([fit.hat for fit in fits]),
        term_edf=probability @ np.array([fit.term_edf for fit in fits]),
        components=_by_rank([fit.components for fit in fits], probability),
        column_means=column_means,
    )


def _by_rank(tables: Sequence[Components], probability: FloatArray) -> Components:
    """Average the first components, the second ones, and so on.

    A candidate without a j-th component gives it no edf, and has no say in its other columns.
    """
    longest = max(tables, key=lambda table: len(table.edf))
    totals = np.zeros((5, len(longest.edf)))
    for (eigenvalue, t, edf, sd, _, _), weight in zip(tables, probability, strict=True):
        totals[:, : len(t)] += weight * np.array([t**0, eigenvalue, abs(t), edf, edf**2 + sd**2])
    present, eigenvalue, t, edf, second_moment = totals
    sd = np.sqrt(np.maximum(second_moment - edf**2, 0))
    term = np.concatenate([tables[0].term, longest.term[len(tables[0].term) :]])
    return Components(eigenvalue / present, t / present, edf, sd, term, longest.shrunk)
