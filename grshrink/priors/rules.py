"""The rivals of Beta shrinkage in Denison & George, sections 3.2 and 3.3."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy.special import expit

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import PriorError, unknown

from ..canonical.form import Canonical, Shrinkage
from ..kummer import beta_moments
from ..problem import Posterior
from ..problem.problem import Problem
from .base import ComponentRule, Counterpart


def grn(t_squared: FloatArray) -> FloatArray:
    """Hoerl and Kennard's rule: the best weight if the least-squares estimate were the truth."""
    return t_squared / (1 + t_squared)


def gri1(t_squared: FloatArray) -> FloatArray:
    """`grn` applied again, to its own estimate."""
    return grn(grn(t_squared) ** 2 * t_squared)


def gri(t_squared: FloatArray) -> FloatArray:
    """Hemmerle's limit of repeating `grn`, in a form in which nothing cancels."""
    return np.where(t_squared > 4, (1 + np.sqrt(1 - 4 / np.maximum(t_squared, 4))) / 2, 0)


def grp(t_squared: FloatArray) -> FloatArray:
    """Keep a component whole if that lowers Mallows' Cp, and otherwise drop it."""
    return np.where(t_squared > 2, 1.0, 0.0)


def grc(t_squared: FloatArray) -> FloatArray:
    """Mallows' continuous rule."""
    return 1 - 1 / np.maximum(t_squared, 1)


_RULES: dict[str, Callable[[FloatArray], FloatArray]] = {
    rule.__name__: rule for rule in (grn, gri1, gri, grp, grc)
}


def _without_posterior(shrinkage: FloatArray, mean_t_squared: FloatArray) -> Shrinkage:
    """Give w t the mean squared error that it has when nothing is assumed of the truth.

    The truth is then N(t, 1), so that error is 1 + (1 - w)² t². A component that is shrunk to
    zero is thus no better known than under least squares.
    """
    return Shrinkage(shrinkage, spread=1 + (1 - shrinkage) ** 2 * mean_t_squared)


@dataclass(frozen=True)
class LeastSquares(ComponentRule):
    """No shrinkage: ``"ols"``, the paper's LSE."""

    enough_dof: ClassVar[int] = 1

    @property
    def shrinks(self) -> bool:
        return False

    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        return Shrinkage(np.ones_like(t_squared))

    def in_r(self, posterior: Posterior) -> Counterpart | None:
        rule = super().in_r(posterior)
        return rule and rule._replace(description="lm", function="refit_lm")


@dataclass(frozen=True)
class GeneralizedRidge(ComponentRule):
    """A classical rule that sets each weight from its own t (section 3.3).

    Tied components share the weight of their mean t².

    Parameters
    ----------
    rule
        "grn", "gri1", "gri", "grp" or "grc".
    """

    rule: str = "grn"

    def __post_init__(self) -> None:
        if self.rule not in list(_RULES):
            raise PriorError(unknown("rule", self.rule, _RULES))

    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        mean_t_squared = t_squared / sizes
        return _without_posterior(_RULES[self.rule](mean_t_squared), mean_t_squared)


@dataclass(frozen=True)
class OrthogonalBayes(ComponentRule):
    """Each component is zero or has a g-prior, at even odds (section 3.3).

    Parameters
    ----------
    c
        The g-prior's variance, as a multiple of the least-squares estimate's. By default, the
        number of rows.
    """

    c: float | None = None

    def __post_init__(self) -> None:
        if self.c is not None and not (isinstance(self.c, Real) and 0 < float(self.c) < np.inf):
            raise PriorError(f"OrthogonalBayes's c must be a positive number, not {self.c!r}.")

    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        c = nobs if self.c is None else self.c
        kept = c / (1 + c)
        log_odds = (kept * t_squared - sizes * np.log1p(c)) / 2
        mean = kept * expit(log_odds)
        return Shrinkage(
            mean,
            variance=mean * kept * expit(-log_odds),
            log_bayes_factor=np.logaddexp(0, log_odds) - np.log(2),
        )

    def in_r(self, posterior: Posterior) -> Counterpart | None:
        return ComponentRule.in_r(replace(self, c=self.c or posterior.problem.nobs), posterior)


@dataclass(frozen=True)
class CommonRule(ComponentRule):
    """A rule under which all components share one weight, so `shrinkage` sees a single set."""

    def canonical(self, problem: Problem) -> Canonical:
        canonical = Canonical.of(problem)
        return replace(canonical, ties=np.zeros_like(canonical.ties))


@dataclass(frozen=True)
class Strawderman(CommonRule):
    """Strawderman's minimax prior: one weight w ~ Beta(1, 1 - d) for all (section 3.2).

    Parameters
    ----------
    d
        In [0, 1). From 0.5 up, the estimator is minimax for five components or more.
    """

    d: float = 0.5

    def __post_init__(self) -> None:
        if not (isinstance(self.d, Real) and 0 <= float(self.d) < 1):
            raise PriorError(f"Strawderman's d must be at least 0 and below 1, not {self.d!r}.")

    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        mean, _, variance, log_bayes_factor = beta_moments(1, 1 - self.d, t_squared, sizes)
        return Shrinkage(mean, variance, log_bayes_factor=log_bayes_factor)


@dataclass(frozen=True)
class JamesStein(CommonRule):
    """The positive part of 1 - (p - 2)/Σt², with no shrinkage below three components."""

    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        shrinkage = np.where(sizes > 2, grc(t_squared / np.maximum(sizes - 2, 1)), 1)
        return _without_posterior(shrinkage, t_squared / sizes)
