"""How the prior variances of a problem's groups hang together, and their most probable values.

Each group of columns has a variance, as a random effect does, and a smooth's may also drift along
its knots. The logs of all these are linear in θ, which is standard normal a priori, so that weak
data leave them moderate. This module lays out that linear map, and `mode` finds the best θ.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray, IntArray

from ... import progress
from ...algebra.covariance import Covariance, squared_lengths
from ...algebra.decomposition import decompose_gram, triangular
from ...problem.columns import Group
from ...problem.estimate import Estimate, Smoother
from ...problem.problem import Problem
from ...reduction.levels import stand_ins
from .. import constants
from . import reml
from .evidence import Likelihood, Regression
from .mode import Mode, Span, maximise

_MAX_TURNS = 100
#: The least share of the largest eigenvalue that a Gram matrix resolves.
_RESOLVED = 1e-13


class Hyperprior(NamedTuple):
    """Log variance = level + `profile` × the group's features @ θ.

    A level is the log of a group's whole prior signal, |X β|² / σ². Its prior is normal.
    """

    level_sd: float
    profile: float  #: 0 gives all of a group's columns one variance
    pools_factors: bool  #: whether factors take the plain columns' variance
    tolerance: float  #: for the log posterior


class FittedGroup(NamedTuple):
    """A group with a level of its own, and its place among the fitted columns and in θ."""

    group: Group
    columns: slice
    theta: slice  #: the level, then the profile


@dataclass(frozen=True)
class Hierarchy:
    """A problem's prior variances at their posterior mode.

    The `pooled` columns share one level, so the fit stands a root of their outer product in
    for them. That keeps it small however many there are.
    """

    problem: Problem
    likelihood: Likelihood
    pooled: IntArray  #: columns of the problem
    variances: FloatArray  #: (q,) over σ²
    members: tuple[FittedGroup, ...]
    mode: Mode

    @classmethod
    def fit(
        cls,
        problem: Problem,
        hyperprior: Hyperprior,
        start: Sequence[FloatArray] = (),
        pattern: FloatArray | None = None,
        afresh: Collection[int] = (),
    ) -> "Hierarchy":
        """Maximise, from the `start` of an earlier fit, perhaps on other weights or coarser bases.

        The terms at the positions `afresh` take nothing from the earlier fit. The pooled
        columns' variances are in proportion to `pattern`, and by default equal. Without one, the
        covariances of any eliminated terms are fitted too, in turns with the rest.
        """
        if not problem.fits_levels or pattern is not None:
            return cls._held(problem, hyperprior, start, pattern, afresh)
        begun = reml.started(problem)
        fit, cold = cls._held(begun, hyperprior, start, None, afresh), begun is not problem
        # Few levels leave a variance so vague that a small gain still moves it visibly.
        levels = min(each.term.copies for each in stand_ins(problem.design).values())
        tolerance = hyperprior.tolerance * float(np.clip(levels / 1000, 0.01, 1))
        for _ in range(_MAX_TURNS):
            ascent = reml.maximise(fit.problem, fit.variances, tolerance)
            if ascent.problem is not fit.problem:
                # At guessed covariances the search may have taken the groups for noise, or signal.
                start, afresh = (start, afresh) if cold else (fit.start, ())
                fit, cold = cls._held(ascent.problem, hyperprior, start, None, afresh), False
            if ascent.gain < hyperprior.tolerance or not len(fit.variances):
                break
        settled = ascent.converged and (ascent.gain < constants.TOLERANCE or not len(fit.variances))
        return replace(fit, mode=fit.mode._replace(converged=fit.mode.converged and settled))

    @classmethod
    def _held(
        cls,
        problem: Problem,
        hyperprior: Hyperprior,
        start: Sequence[FloatArray],
        pattern: FloatArray | None,
        afresh: Collection[int],
    ) -> "Hierarchy":
        is_pooled = np.array([_is_pooled(group, hyperprior) for group in problem.groups], bool)
        lengths = squared_lengths(problem.X.T)
        pooled = np.flatnonzero(is_pooled[problem.group] & (lengths > 0))
        shares = np.ones(len(pooled)) if pattern is None else pattern
        shares = shares / (lengths[pooled] @ shares or 1.0)
        root = triangular((problem.X[:, pooled] * np.sqrt(shares)).T).T
        if not len(pooled):  # a column of zeros spares all else the case of no columns
            root = np.zeros((len(root), 1))
        own = np.flatnonzero(~is_pooled[problem.group])
        X = np.hstack([root, problem.X[:, own] if is_pooled.any() else problem.X])

        groups = [group for group, p in zip(problem.groups, is_pooled, strict=True) if not p]
        members, features, theta = _layout(groups, root.shape[1], hyperprior, problem.dof)
        theta[0] *= bool(len(pooled))
        places = [slice(2), *(each.theta for each in members)]
        terms = [None, *(each.group.term for each in members)]
        for place, term, values in zip(places, terms, start, strict=False):
            if term not in afresh:  # a finer basis's features begin with the coarser one's
                theta[place][: len(values)] = values[: place.stop - (place.start or 0)]
        likelihood = Likelihood.of(problem)
        regression = Regression(X, problem.y, likelihood)
        if len(pooled) > 1 and not (members and start):
            theta[0] = _best_level(root, problem.y, likelihood, hyperprior.level_sd)
        centre = np.zeros(X.shape[1])
        for member in members:
            centre[member.columns] = -np.log(regression.gram.diagonal()[member.columns].sum() or 1)
            centre[member.columns] += constants.KNOTS_LEVEL * (member.group.role.rough)
        progress.report(f"choosing the prior for {len(problem.group):,} columns")
        mode = maximise(regression, centre, features, theta, hyperprior.tolerance, _blocks(members))

        fitted, variances = mode.conditional.scales**2, np.ones(len(problem.group))
        variances[pooled], variances[own] = fitted[0] * shares, fitted[root.shape[1] :]
        return cls(problem, likelihood, pooled, variances, members, mode)

    @property
    def start(self) -> tuple[FloatArray, ...]:
        """The mode's shared levels, then each group's own part of it."""
        return self.mode.theta[:2], *(self.mode.theta[each.theta] for each in self.members)

    @cached_property
    def log_evidence(self) -> float:
        """The marginal likelihood with θ integrated out, by Laplace's approximation."""
        return self.mode.conditional.log_evidence + self.mode.log_occam(slice(None))

    def estimate(self) -> Estimate:
        """Give the fit at the mode, with no covariance or components. No column may be pooled."""
        fit, problem = self.mode.conditional, self.problem
        own = np.r_[(slice(0, 0), *(each.group.columns for each in self.members))]
        mean, edf = np.zeros((2, len(self.variances)))
        hat, nothing = np.zeros((len(mean), len(own))), np.empty(0)
        hat[own] = (lapack.dtrtri(fit.factor, lower=1)[0] * fit.scales)[1:, 1:].T
        mean[own], edf[own] = (fit.scales * fit.mean)[1:], fit.shrinkage(slice(1, None))
        return Estimate(
            mean=mean,
            covariance=Covariance(hat[:, :0]),
            smoother=Smoother(hat, edf, nothing, hat[:, :0], nothing, nothing, nothing),
            sigma=problem.sigma or self.likelihood.variance(fit.squares) ** 0.5,
            log_evidence=self.log_evidence,
            variances=self.variances,
            start=self.start,
            notes=self.notes(),
        )

    def notes(self) -> dict[str, str]:
        """Say in the summary if the search stopped short."""
        if self.mode.converged:
            return {}
        return {"Convergence": "The search for the prior's variances had not converged."}


def _is_pooled(group: Group, hyperprior: Hyperprior) -> bool:
    if group.role.contrasts:
        return hyperprior.pools_factors or len(group.features) == 1
    return group.role.single


def _best_level(X: FloatArray, y: FloatArray, likelihood: Likelihood, level_sd: float) -> float:
    """Find on a grid the most probable level, over `level_sd`, of the columns `X` alone.

    Nearly collinear columns, such as a spectrum's, can give it several modes that lie far apart.
    """
    left, values, _, _ = decompose_gram(X, _RESOLVED)[0]
    levels = np.arange(-10, -np.log(_RESOLVED), 0.25)
    signals = np.exp(levels)[:, None] * values**2
    squares = np.maximum(y @ y - (signals / (1 + signals)) @ (y @ left) ** 2, _RESOLVED * y @ y)
    evidence = likelihood.log_evidence(np.log1p(signals).sum(axis=1), squares)
    return float(levels[np.argmax(evidence - (levels / level_sd) ** 2 / 2)]) / level_sd


def _blocks(members: Sequence[FittedGroup]) -> list[Span]:
    """Join the groups of each curve."""
    curves = ([*each] for _, each in groupby(members, lambda m: (m.group.term, m.group.copy)))
    return [
        (slice(c[0].columns.start, c[-1].columns.stop), slice(c[0].theta.start, c[-1].theta.stop))
        for c in curves
    ]


def _layout(
    groups: list[Group], pooled: int, hyperprior: Hyperprior, dof: int
) -> tuple[tuple[FittedGroup, ...], FloatArray, FloatArray]:
    """Place `groups` after `pooled` columns, and give F and a first θ.

    θ opens with the pooled columns' level and the level that the other factors share.
    """
    members, column, entry = [], pooled, 2
    for group in groups:
        size, count = group.features.shape
        columns = slice(column, column := column + size)
        theta = slice(entry, entry := entry + 1 + count * bool(hyperprior.profile))
        members.append(FittedGroup(group, columns, theta))
    features, start = np.zeros((column, entry)), np.zeros(entry)
    level = np.log(constants.START_SIGNAL * max(dof, 1)) / hyperprior.level_sd
    features[:pooled, 0], start[0] = hyperprior.level_sd, level
    for group, columns, theta in members:
        if group.role.contrasts:
            features[columns, 1], start[1] = hyperprior.level_sd, level
            features[columns, theta.start] = constants.FACTOR_SD
        else:
            features[columns, theta.start], start[theta.start] = hyperprior.level_sd, level
        if group.role.rough:
            bends = constants.START_BENDS * len(group.features)  # their edf goes as signal ** (1/4)
            rough = (4 * np.log(bends) - constants.KNOTS_LEVEL) / hyperprior.level_sd
            start[theta.start] = max(level, rough)
        if hyperprior.profile:
            freedom = hyperprior.profile if group.role.rough else 1.0
            features[columns, theta.start + 1 : theta.stop] = freedom * group.features
    return tuple(members), features, start
