"""How the prior variances of a problem's groups hang together, and their most probable values."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.errors import ConvergenceWarning

from ...algebra.covariance import squared_lengths
from ...problem.columns import Group
from ...problem.problem import Problem
from ...reduction.passes import triangular
from . import evidence
from .evidence import Likelihood, Mode, Regression

#: The standard deviation of a factor's level about the level that all factors share.
_FACTOR_SD = 2.0
#: A search starts with each group's signal at this share of the noise, row for row.
_START = 0.1
#: The prior mean of the level of a smooth's knots. That of any other level is zero.
_KNOTS_LEVEL = 2.0


class Hyperprior(NamedTuple):
    """Log variance = level + `profile` × the group's features @ θ.

    A level is the log of a group's whole prior signal, |X β|² / σ². Its prior is normal.
    """

    level_sd: float
    profile: float  #: 0 gives all of a group's columns one variance
    pools_factors: bool  #: whether factors take the plain columns' variance
    tolerance: float  #: for the log posterior


class Member(NamedTuple):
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
    members: tuple[Member, ...]
    mode: Mode

    @classmethod
    def fit(
        cls,
        problem: Problem,
        hyperprior: Hyperprior,
        earlier: "Hierarchy | None" = None,
        pattern: FloatArray | None = None,
        afresh: Collection[int] = (),
    ) -> "Hierarchy":
        """Maximise, starting from an `earlier` fit, perhaps on coarser bases.

        The terms at the positions `afresh` take nothing from the earlier fit. The pooled
        columns' variances are in proportion to `pattern`, and by default equal.
        """
        is_pooled = np.array([_is_pooled(group, hyperprior) for group in problem.groups], bool)
        lengths = squared_lengths(problem.X.T)
        pooled = np.flatnonzero(is_pooled[problem.group] & (lengths > 0))
        shares = np.ones(len(pooled)) if pattern is None else pattern
        shares = shares / (lengths[pooled] @ shares or 1.0)
        root = triangular((problem.X[:, pooled] * np.sqrt(shares)).T).T
        if not len(pooled):  # a column of zeros spares all else the case of no columns
            root = np.zeros((len(root), 1))
        own = np.flatnonzero(~is_pooled[problem.group])
        X = np.concatenate([root, problem.X[:, own]], axis=1)

        groups = [group for group, p in zip(problem.groups, is_pooled, strict=True) if not p]
        members, features, theta = _layout(groups, root.shape[1], hyperprior, problem.dof)
        theta[0] *= bool(len(pooled))
        if earlier is not None:
            _carry_over(earlier, members, theta, afresh)
        likelihood = Likelihood.of(problem)
        regression = Regression(X, problem.y, likelihood)
        centre = np.zeros(X.shape[1])
        for member in members:
            centre[member.columns] = -np.log(regression.gram.diagonal()[member.columns].sum() or 1)
            centre[member.columns] += _KNOTS_LEVEL * (member.group.role.rough)
        mode = evidence.maximise(regression, centre, features, theta, hyperprior.tolerance)

        fitted, variances = mode.conditional.scales**2, np.ones(len(problem.group))
        variances[pooled], variances[own] = fitted[0] * shares, fitted[root.shape[1] :]
        return cls(problem, likelihood, pooled, variances, members, mode)

    @property
    def log_evidence(self) -> float:
        """The marginal likelihood with θ integrated out, by Laplace's approximation."""
        return self.mode.conditional.log_evidence + self.mode.log_occam(slice(None))

    def notes(self) -> dict[str, str]:
        """Say in the summary, and by a warning, if the search stopped short."""
        if self.mode.converged:
            return {}
        text = f"The prior's variances had not converged after {evidence.MAX_STEPS} steps."
        warnings.warn(text, ConvergenceWarning, stacklevel=2)
        return {"Convergence": text}


def _is_pooled(group: Group, hyperprior: Hyperprior) -> bool:
    if group.role.contrasts:
        return hyperprior.pools_factors or len(group.features) == 1
    return group.role.single


def _layout(
    groups: list[Group], pooled: int, hyperprior: Hyperprior, dof: int
) -> tuple[tuple[Member, ...], FloatArray, FloatArray]:
    """Place `groups` after `pooled` columns, and give F and a first θ.

    θ opens with the pooled columns' level and the level that the other factors share.
    """
    members, column, entry = [], pooled, 2
    for group in groups:
        size, count = group.features.shape
        columns = slice(column, column := column + size)
        theta = slice(entry, entry := entry + 1 + count * bool(hyperprior.profile))
        members.append(Member(group, columns, theta))
    features, start = np.zeros((column, entry)), np.zeros(entry)
    level = np.log(_START * max(dof, 1)) / hyperprior.level_sd
    features[:pooled, 0], start[0] = hyperprior.level_sd, level
    for group, columns, theta in members:
        if group.role.contrasts:
            features[columns, 1], start[1] = hyperprior.level_sd, level
            features[columns, theta.start] = _FACTOR_SD
        else:
            features[columns, theta.start], start[theta.start] = hyperprior.level_sd, level
        if group.role.rough:
            # At this level a third of the bends are fitted, which leads to any rough mode.
            rough = (4 * np.log(len(group.features) / 3) - _KNOTS_LEVEL) / hyperprior.level_sd
            start[theta.start] = max(level, rough)
        if hyperprior.profile:
            features[columns, theta.start + 1 : theta.stop] = hyperprior.profile * group.features
    return tuple(members), features, start


def _carry_over(
    earlier: Hierarchy, members: tuple[Member, ...], theta: FloatArray, afresh: Collection[int]
) -> None:
    """Copy a mode into `theta`. A finer basis's features begin with the coarser one's."""
    theta[:2] = earlier.mode.theta[:2]
    for old, new in zip(earlier.members, members, strict=True):
        if new.group.term in afresh:
            continue
        values = earlier.mode.theta[old.theta][: new.theta.stop - new.theta.start]
        theta[new.theta][: len(values)] = values
