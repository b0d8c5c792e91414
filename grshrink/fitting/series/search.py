"""Choosing the correlation of a series' errors by its evidence under the default prior.

A flexible curve and a correlated error explain the same thing, runs of like residuals, and a fit
with independent errors has already given them to the curve. So the search starts again from stiff
bases, finds ρ there, and only then lets them grow. Independence is kept unless it clearly loses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from grshrink_bases import Periodic, Smooth
from grshrink_bases.blocks import FloatArray, Mask

from ...priors import constants
from ...priors.adaptive.prior import hyperprior_for
from ...priors.normal.hierarchy import Hierarchy
from ...problem import Posterior, Problem
from ...reduction.correlation import Markov
from ...reduction.repeats import Repeated
from ...reduction.working import WorkingRows
from ..mixing import mix_position
from .climbing import climb
from .timelines import Layout

#: The search's first point, its step and its range, all in artanh ρ.
_START, _STEP, _LARGEST = 0.7, 0.35, 3.8
#: Beyond this the errors drift as a random walk does, and the bands have no more to learn of it.
_DRIFTING = 2.0
_LEAST_NUGGET, _RATIOS = 1e-4, (-16.0, 10.0)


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
    changes the volume that the unshrunk columns span. Both are put right here, and so is the huge
    variance that stands for an eliminated factor's flat prior.
    """
    if found is None or (problem.working.parent is None and not problem.elimination):
        return found
    found += _volume(problem, 1 - problem.dof / problem.nobs)
    if problem.elimination and not problem.fits_levels:
        plain = problem.working.plain
        found -= _volume(
            problem if problem.working is plain else replace(problem, working=plain), 1
        )
    return found


def _volume(problem: Problem, share: float) -> float:
    plain = problem.working.plain.statistic(problem.design)
    spanned = plain.columns @ problem.unshrunk_columns.coding.lift(problem.fixed.inverse)
    lacking = (problem.statistic.log_weights - plain.log_weights) * share
    return float(lacking + np.linalg.slogdet(spanned.T @ spanned)[1]) / 2


def evidence_of(posterior: Posterior) -> float:
    found = log_evidence(posterior.problem, posterior.log_evidence)
    assert found is not None
    return found


def doubtful(correlation: Correlation, inner: WorkingRows) -> WorkingRows | None:
    """Whiten `inner` by a higher ρ, for the error in its estimate, unless that hardly matters."""
    steps = np.isfinite(correlation.layout.timeline.gaps).sum()
    shift = min(constants.DOUBT / (steps * (1 - correlation.rho**2)), constants.MOST_DOUBT)
    if shift < constants.LEAST_DOUBT or (angle := np.arctanh(correlation.rho) + shift) > _DRIFTING:
        return None
    return replace(correlation, rho=float(np.tanh(angle))).working(inner)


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
    """Keep the layouts along which the residuals of a fit with independent errors are alike."""
    residuals, kept = independent.problem.working.all_residuals(independent.linear), []
    for layout in along:
        timeline = layout.timeline
        scores = timeline.means(residuals) * np.sqrt(timeline.sizes)
        found = surprise(
            independent,
            layout.terms,
            scores,
            np.isfinite(timeline.gaps),
            float(residuals @ residuals),
        )
        if found > constants.SUSPECT * min(np.sqrt(len(scores) / constants.SHORT_SERIES), 1):
            kept.append(layout)
    return kept


def surprise(
    fit: Posterior, terms: Sequence[int], scores: FloatArray, linked: Mask, total: float
) -> float:
    """Say by how many standard errors residuals are more alike in time than independent ones.

    `scores` are each moment's sum over the root of its rows, `linked` marks the moments that follow
    another, and `total` is the rows' sum of squares. Their autocorrelation is standardised, with
    allowance for what the smooths of time, `terms`, take from it. Where many rows share moments, so
    is the ratio of the variances between and within those.
    """
    nobs, edf, count, squares = fit.problem.nobs, fit.term_edf, len(scores), scores @ scores
    own = edf[list(terms)].sum() + 1
    left = count - own - (edf.sum() - own) * count / nobs
    if left < 1 or not squares or total <= nobs * fit.problem.faintest_noise**2:
        return 0.0
    lagged = scores[1:] @ (scores[:-1] * linked[1:]) / squares / linked.mean()
    found = float((lagged + own / left) * np.sqrt(left * linked.mean()))
    if nobs - count < constants.NOISE_DOF:
        return found
    if not total > squares:  # the repeats are copies
        return np.inf
    ratio = squares / left / ((total - squares) / (nobs - count))
    return max(found, -float(special.ndtri(special.fdtrc(left, nobs - count, ratio))))


def most_probable(problem: Problem, along: Sequence[Correlation], *, given: bool) -> Correlation:
    """Find the best layout and its parameters on `problem`'s bases, from these starting points.

    `problem` has independent errors. If ρ is `given`, it stays as it is.
    """
    found = (Evidence(problem).maximised(start, given) for start in along)
    return max(found, key=lambda pair: pair[1])[0]


def _unseen(fit: Hierarchy, independent: WorkingRows) -> float:
    """Charge a correlation whose errors would vary far more than the residuals do.

    A free curve takes up the errors' slow drift, so the evidence hardly tells ρ = 0.9 from 0.999,
    though their σ differ tenfold.
    """
    problem = fit.problem
    if len(fit.pooled) or problem.elimination or problem.sigma:
        return 0.0
    draft = problem.posterior(fit.estimate())
    independent.statistic(problem.design)  # so that the squares take no pass
    seen = constants.SEEN_ERRORS * independent.squares(draft.linear) / problem.nobs
    return constants.UNSEEN_COST * float(np.log(max(draft.sigma**2 / (seen + 1e-300), 1)))


class Evidence:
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
        found = log_evidence(problem, fit.log_evidence + weights) or 0.0
        return found - _unseen(fit, self.problem.working) if correlation.rho > 0.5 else found

    def maximised(self, start: Correlation, given: bool) -> tuple[Correlation, float]:
        """Climb along artanh ρ, in turns with the log of a step's variance over a row's own.

        The data tell those two nearly apart, as they do not ρ and the nugget.
        """
        repeats, height = start.layout.timeline.has_repeats, -np.inf
        rho, nugget = start.rho or float(np.tanh(_START)), start.nugget or 0.5
        angle, ratio = float(np.arctanh(rho)), float(np.log((1 - rho**2) * (1 / nugget - 1)))

        def at(angle: float, ratio: float) -> Correlation:
            found = rho if given else max(round(float(np.tanh(angle)), 4), 1e-4)
            own = special.expit(np.log(1 - found**2) - ratio).clip(_LEAST_NUGGET, 1 - _LEAST_NUGGET)
            return replace(start, rho=found, nugget=float(own) * repeats)

        def along_angle(x: float) -> float:
            return self.of(at(x, ratio))

        def along_ratio(x: float) -> float:
            return self.of(at(angle, x))

        share = 1 / 3 if start.rho and not given else 1.0  # of a step, as the top is then near
        for _ in range(3 if repeats and not given else 1):
            before, moved = height, angle
            if repeats:
                ratio, height = climb(along_ratio, ratio, 2 * _STEP, share, _RATIOS)
                if given or height < before + 1:
                    break
            if not given:
                angle, height = climb(along_angle, angle, _STEP, share, (0, _LARGEST))
            if abs(angle - moved) < share * _STEP:
                break
            share = 1 / 3
        best = at(angle, ratio)
        return best, self.of(best) if np.isinf(height) else height
