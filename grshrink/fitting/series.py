"""Choosing the correlation between successive errors, and the variable that it runs along."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases import Periodic, Smooth
from grshrink_bases.blocks import IntArray
from grshrink_bases.errors import DataError, GRShrinkError

from .. import priors
from ..problem import Posterior
from ..problem.problem import Problem
from ..reduction.correlation import Whitened
from ..reduction.residuals import chunk_rows, evaluation_cost
from ..reduction.working import WorkingRows
from .mixing import mix_position

#: The gain in log evidence for which zero is given up.
CLEAR_GAIN = 4.0
#: Standard errors of residual autocorrelation below which no search is worth making. A short
#: series gets a lower bar, since a curve can absorb most of its correlation.
_SUSPECT, _SHORT = 2.0, 400
#: The search's first point, its step and its range, all in artanh ρ.
_START, _STEP, _LARGEST = 2, 0.35, 10


class Axis(NamedTuple):
    """An order of the rows, and the smooths whose variable gives it."""

    name: str
    order: IntArray
    terms: tuple[int, ...] = ()


def axes(problem: Problem) -> list[Axis]:
    """List the distinct orders that the regular variables give. Dates exclude other numbers."""
    design = problem.design
    regular = [at for at, term in enumerate(design.terms) if term.regular]
    regular = [at for at in regular if design.terms[at].is_time[0]] or regular
    found: dict[bytes, Axis] = {}
    for at in sorted(regular, key=lambda at: design.terms[at].name):
        order = np.argsort(design.arguments(at, problem.rows.table)[:, 0], kind="stable")
        axis = Axis(design.terms[at].argument_names[0], order)
        axis = found.setdefault(order.tobytes(), axis)
        found[order.tobytes()] = axis._replace(terms=(*axis.terms, at))
    return list(found.values())


class Correlation(NamedTuple):
    """The correlation between neighbours in `order`, and what the summary says of it."""

    order: IntArray | None = None
    rho: float = 0.0
    notes: Mapping[str, str] = {}

    def working(self, inner: WorkingRows) -> WorkingRows:
        return (
            inner
            if self.order is None or not self.rho
            else Whitened.along(inner, self.order, self.rho)
        )


def settle(prior: priors.Prior, problem: Problem, ar1: Any) -> tuple[Correlation, Posterior | None]:
    """Settle the correlation. Also give the fit if one was made on the way."""
    automatic = isinstance(ar1, str) and ar1 == "auto"
    given = isinstance(ar1, Real) and not isinstance(ar1, bool) and abs(float(ar1)) < 1
    if not (automatic or given or ar1 is None):
        raise GRShrinkError(f'ar1 must be "auto", None or a number between -1 and 1, not {ar1!r}.')
    regular = [term.name for term in problem.design.terms if term.regular]
    if not ar1 or (automatic and not (regular and prior.shrinks)):
        return Correlation(), None
    if not problem.rows.in_memory:
        why = f"{regular[0]} runs along a series, so ar1={ar1!r}" if automatic else "ar1"
        raise DataError(
            f"{why} needs the rows in order, which Dask does not give. Pass ar1=None to treat "
            "the errors as independent, or fit in memory."
        )
    along = axes(problem) or [Axis("the rows", np.arange(problem.nobs))]
    judged, posterior, axis = problem, None, along[0]
    if automatic or len(along) > 1:
        judged = flexible(problem, along)
    if automatic:
        default = priors.NAMED["adaptive"]
        independent = default.posterior(judged)
        axis, rho = estimate(judged, independent, along)
        if not rho and prior == default and judged is problem:
            posterior = independent
    else:
        rho = float(ar1)
        if len(along) > 1:
            each = (evidence_at(judged, a.order, rho) for a in along)
            axis = along[int(np.argmax(list(each)))]
    how = "given" if given else "estimated" if rho else "no clear evidence of any"
    note = f"correlation {rho:.3g} along {axis.name} ({how})"
    return Correlation(axis.order, rho, {"AR(1)": note}), posterior


def log_evidence(posterior: Posterior) -> float | None:
    """Give the evidence as a density of the same residual contrasts, whatever the correlation.

    `Problem.posterior` spreads the log determinant evenly over the rows, and whitening also
    changes the volume that the unshrunk columns span. Both are put right here.
    """
    problem = posterior.problem
    if posterior.log_evidence is None or problem.working.parent is None:
        return posterior.log_evidence
    plain = problem.working.plain.statistic(problem.design)
    spanned = plain.columns @ problem.unshrunk_columns.coding.lift(problem.fixed.inverse)
    lacking = (problem.statistic.log_weights - plain.log_weights) * (1 - problem.dof / problem.nobs)
    return posterior.log_evidence + float(lacking + np.linalg.slogdet(spanned.T @ spanned)[1]) / 2


def flexible(problem: Problem, along: list[Axis]) -> Problem:
    """Let the curves along each axis grow, so that a lack of fit is not taken for correlation."""
    design, mixed = problem.design, mix_position(problem.design)
    chosen = {at for axis in along for at in axis.terms} | ({mixed} if mixed is not None else set())
    bases = {}
    for at in chosen:
        basis = design.terms[at].basis
        if isinstance(basis, Periodic | Smooth) and basis.k is None:
            continue
        free = Periodic(period=basis.period) if isinstance(basis, Periodic) else Smooth()
        bases[at] = free.fit(design.arguments(at, problem.rows.table)[:, 0])
    if not bases and not chosen & problem.unshrunk:
        return problem
    return replace(problem.with_bases(bases), unshrunk=problem.unshrunk - chosen)


def evidence_at(problem: Problem, order: IntArray, rho: float) -> float:
    """Give the default prior's log evidence when the correlation is `rho`."""
    problem = replace(problem, working=Correlation(order, rho).working(problem.working))
    found = log_evidence(priors.NAMED["adaptive"].posterior(problem))
    assert found is not None
    return found


def estimate(problem: Problem, independent: Posterior, along: list[Axis]) -> tuple[Axis, float]:
    """Find the axis and correlation with most evidence: zero, unless another is clearly better.

    `independent` is the default prior's fit of `problem` with no correlation.
    """
    assert independent.log_evidence is not None
    best, most = (along[0], 0.0), independent.log_evidence + CLEAR_GAIN
    for axis in along:
        if _suspicion(independent, axis) > _SUSPECT * min(np.sqrt(problem.nobs / _SHORT), 1):
            rho, evidence = _climb(
                partial(evidence_at, problem, axis.order), independent.log_evidence
            )
            if evidence > most:
                best, most = (axis, rho), evidence
    return best


def _suspicion(posterior: Posterior, axis: Axis) -> float:
    """Standardise the residuals' autocorrelation, allowing for what smoothing takes from it."""
    problem, size = posterior.problem, chunk_rows(evaluation_cost(posterior.design))
    residuals = problem.rows.map(problem.working.residuals(posterior.linear), size)[axis.order]
    squares, left = residuals @ residuals, problem.nobs - posterior.term_edf.sum()
    if squares <= problem.nobs * (1e3 * problem.least_sigma) ** 2 or left < 1:
        return 0.0
    taken = (posterior.term_edf[list(axis.terms)].sum() + 1) / left
    return float((residuals[1:] @ residuals[:-1] / squares + taken) * np.sqrt(left))


def _climb(evidence: Callable[[float], float], at_zero: float) -> tuple[float, float]:
    """Walk uphill in artanh ρ, then fit parabolas. Give ρ, to three places, and its evidence."""

    def rho_at(steps: float) -> float:
        return round(float(np.tanh(steps * _STEP)), 3)

    @cache
    def height(steps: float) -> float:
        return evidence(rho_at(steps)) if rho_at(steps) else at_zero

    best: float = _START
    while best > 1 and height(best - 1) > height(best):
        best -= 1
    while best < _LARGEST and height(best + 1) > height(best):
        best += 1
    for width in 1, 0.25:
        below, here, above = height(best - width), height(best), height(best + width)
        if (bend := 2 * here - below - above) > 0:
            vertex = best + width * float(np.clip((above - below) / (2 * bend), -1, 1))
            best = max(vertex, best, key=height)
        if height(best) <= at_zero:
            break
    return rho_at(best), height(best)
