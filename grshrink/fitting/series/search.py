"""Choosing the correlation of a series' errors by its evidence under the default prior.

A flexible curve and a correlated error explain the same thing, runs of like residuals, and a fit
with independent errors has already given them to the curve. So the search starts again from stiff
bases, finds ρ there, and only then lets them grow. Independence is kept unless it clearly loses.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from grshrink_bases import Periodic, Smooth

from ...priors import constants
from ...priors.adaptive.prior import hyperprior_for
from ...priors.normal.hierarchy import Hierarchy
from ...problem import Posterior, Problem
from ...reduction.correlation import Markov
from ...reduction.repeats import Repeated
from ...reduction.working import WorkingRows
from ..mixing import mix_position
from .timelines import Layout

#: The search's first point, its step and its range, all in artanh ρ.
_START, _STEP, _LARGEST = 0.7, 0.35, 3.8
_LEAST_NUGGET = 1e-4


@dataclass(frozen=True, eq=False)
class Correlation:
    """A layout with the parameters of its errors."""

    layout: Layout
    rho: float = 0.0
    nugget: float = 0.0  #: the share of the variance that is a row's own, where rows share times

    def working(self, inner: WorkingRows, splits: dict[Any, Any] | None = None) -> WorkingRows:
        """Whiten `inner`. Calls with the same `inner` and layout may share `splits`."""
        timeline = self.layout.timeline
        if not self.rho:
            return inner
        if not timeline.has_repeats:
            return Markov.of(inner, timeline, self.rho)
        splits = {} if splits is None else splits
        return Repeated.of(inner, timeline, self.rho, nugget=self.nugget, splits=splits)

    @property
    def redundancy(self) -> float:
        """Roughly, how many rows say as much of the errors' size as one independent row does."""
        timeline = self.layout.timeline
        phi = float(np.mean(timeline.correlations(self.rho) ** 2))
        alike = (timeline.sizes**2).sum() / len(timeline.moment) * (1 + phi) / (1 - phi)
        return 1 + (1 - self.nugget) ** 2 * float(alike - 1) * bool(self.rho)


def log_evidence(problem: Problem, found: float | None) -> float | None:
    """Make evidence a density of the same residual contrasts, whatever the working rows.

    `Problem.posterior` spreads the log determinant evenly over the rows, and reweighting also
    changes the volume that the unshrunk columns span. Both are put right here.
    """
    if found is None or (problem.working.parent is None and not problem.elimination):
        return found
    plain = problem.working.plain.statistic(problem.design)
    spanned = plain.columns @ problem.unshrunk_columns.coding.lift(problem.fixed.inverse)
    lacking = (problem.statistic.log_weights - plain.log_weights) * (1 - problem.dof / problem.nobs)
    return found + float(lacking + np.linalg.slogdet(spanned.T @ spanned)[1]) / 2


def evidence_of(posterior: Posterior) -> float:
    found = log_evidence(posterior.problem, posterior.log_evidence)
    assert found is not None
    return found


def flexible(problem: Problem, along: Sequence[Layout]) -> Problem:
    """Let the curves of time grow, so that a lack of fit is not taken for correlation."""
    design, mixed = problem.design, mix_position(problem.design)
    chosen = {at for each in along for at in each.terms} | ({mixed} if mixed is not None else set())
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


def suspected(independent: Posterior, along: Sequence[Layout]) -> list[Layout]:
    """Keep the layouts along which the residuals of a fit with independent errors are alike.

    Their autocorrelation is standardised, with allowance for what smoothing takes from it. Where
    rows share times, so is the ratio of the variances between and within those.
    """
    problem = independent.problem
    residuals, edf = problem.working.all_residuals(independent.linear), independent.term_edf
    if residuals @ residuals <= problem.nobs * (1e3 * problem.least_sigma) ** 2:
        return []
    kept = []
    for layout in along:
        timeline, own = layout.timeline, edf[list(layout.terms)].sum() + 1
        scores, linked = (
            timeline.means(residuals) * np.sqrt(timeline.sizes),
            np.isfinite(timeline.gaps),
        )
        count, squares = len(scores), scores @ scores
        left = count - own - (edf.sum() - own) * count / problem.nobs
        if left < 1 or not squares:
            continue
        lagged = scores[1:] @ (scores[:-1] * linked[1:]) / squares / linked.mean()
        surprise = (lagged + own / left) * np.sqrt(left * linked.mean())
        if (within := residuals @ residuals - squares) > 0 and timeline.has_repeats:
            ratio = squares / left / (within / (problem.nobs - count))
            surprise = max(surprise, (ratio - 1) / np.sqrt(2 / left + 2 / (problem.nobs - count)))
        elif timeline.has_repeats:  # the repeats are copies
            surprise = np.inf
        if surprise > constants.SUSPECT * min(np.sqrt(count / constants.SHORT_SERIES), 1):
            kept.append(layout)
    return kept


def most_probable(problem: Problem, along: Sequence[Correlation], *, given: bool) -> Correlation:
    """Find the best layout and its parameters on `problem`'s bases, from these starting points.

    `problem` has independent errors. If ρ is `given`, it stays as it is.
    """
    found = (_Evidence(problem).maximised(start, given) for start in along)
    return max(found, key=lambda pair: pair[1])[0]


class _Evidence:
    """The evidence for each correlation along one layout. Each fit starts where the last ended."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.start, self.splits = problem, problem.start, dict[Any, Any]()

    def of(self, correlation: Correlation) -> float:
        working = correlation.working(self.problem.working, self.splits)
        problem = replace(self.problem, working=working)
        fit = Hierarchy.fit(problem, hyperprior_for(problem), self.start)
        self.start, problem = fit.start, fit.problem
        self.problem = replace(self.problem, design=problem.design)
        weights = problem.statistic.log_weights * problem.dof / (2 * problem.nobs)
        return log_evidence(problem, fit.log_evidence + weights) or 0.0

    def maximised(self, best: Correlation, given: bool) -> tuple[Correlation, float]:
        def with_rho(angle: float) -> Correlation:
            return replace(best, rho=max(round(float(np.tanh(angle)), 4), 1e-4))

        def with_nugget(logit: float) -> Correlation:
            return replace(best, nugget=float(special.expit(logit)))

        repeats, height = best.layout.timeline.has_repeats, -np.inf
        best = replace(
            best, rho=best.rho or float(np.tanh(_START)), nugget=best.nugget or repeats / 2
        )
        for _ in range(3 if repeats and not given else 1):
            before = height
            if repeats:
                reach = -special.logit(_LEAST_NUGGET)
                start = special.logit(best.nugget)
                logit, height = _climb(lambda x: self.of(with_nugget(x)), start, 0.7, -reach, reach)
                best = with_nugget(logit)
            if not given:
                start = np.arctanh(best.rho)
                angle, height = _climb(lambda x: self.of(with_rho(x)), start, _STEP, 0, _LARGEST)
                best = with_rho(angle)
            if height < before + 1:
                break
        return best, self.of(best) if np.isinf(height) else height


def _climb(
    function: Callable[[float], float], start: float, step: float, low: float, high: float
) -> tuple[float, float]:
    """Walk uphill from `start`, then fit parabolas. Give the best point in range, and its value."""

    @cache
    def known(x: float) -> float:
        return function(x)

    def height(x: float) -> float:
        return known(round(min(max(x, low), high), 9))

    best = start
    for direction in step, -step:
        while height(best) < height(best + direction):
            best += direction
    for width in step, step / 4:
        below, here, above = height(best - width), height(best), height(best + width)
        if (bend := 2 * here - below - above) > 0:
            vertex = best + width * float(np.clip((above - below) / (2 * bend), -1, 1))
            best = max(vertex, best, key=height)
    return min(max(best, low), high), height(best)
