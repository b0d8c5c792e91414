"""The fit in which terms are tested: plain terms unshrunk, and the rest at fixed variances.

A term under test never has a prior. The other shrunk terms are random effects, so that they
make the errors correlated, and every test is one of generalised least squares.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from grshrink_bases import Mix
from grshrink_bases.blocks import FloatArray, IntArray

from .. import priors
from ..algebra.covariance import squared_lengths
from ..algebra.decomposition import Decomposition, decompose, triangular
from ..canonical.form import ENOUGH_DOF
from ..fitting.fit import Fit
from ..fitting.mixing import mix_position
from ..problem.problem import Problem


class Conditioned(NamedTuple):
    """Columns and a response, whitened for the random effects that are not among them."""

    columns: FloatArray  #: (r', k)
    response: FloatArray  #: (r',)
    #: (r', r) the map from the problem's rows to these, if it is needed; otherwise (r', 0).
    transform: FloatArray

    def absorbing(self, effects: FloatArray) -> "Conditioned":
        """Whiten for further `effects` (r', m), whose coefficients have variance σ²."""
        if not effects.size:
            return self
        factor = triangular(np.vstack([effects.T, np.eye(len(effects))]))
        return Conditioned(*(_solve(factor, part) for part in self))

    def shortened(self) -> "Conditioned":
        """Drop the rows that the columns and response do not need."""
        count = self.columns.shape[1]
        if len(self.columns) <= count + 1:
            return self
        factor = linalg.qr(np.column_stack(self), mode="r", check_finite=False)[0][: count + 1]
        return Conditioned(factor[:, :count], factor[:, count], factor[:, count + 1 :])


def _solve(factor: FloatArray, values: FloatArray) -> FloatArray:
    if not values.size:
        return values
    return np.asarray(linalg.solve_triangular(factor, values, trans="T", check_finite=False))


@dataclass(frozen=True, eq=False)
class Reference:
    """A problem whose unshrunk terms are the free ones, and the prior for its other columns."""

    problem: Problem
    deviations: FloatArray  #: (q,) over σ
    #: (r, k) a root of the errors' covariance, if that is not σ² I.
    noise: FloatArray | None = None

    @classmethod
    def of(cls, fit: Fit) -> "Reference":
        """Free as many terms as the rows allow, short of those that are meant to be shrunk.

        The rest take the default prior's variances, whichever prior was fitted: a cruder one
        would let the effects that it shrinks too far leak into their neighbours' tests.
        """
        problem, variances = _without_mix(fit.tested), fit.tested_variances
        terms = problem.design.terms
        everything = frozenset(range(len(terms)))
        enough = max(min(ENOUGH_DOF, (problem.nobs - 1) // 2), 1) if fit.prior.shrinks else 1
        flexible = problem is not fit.tested or any(
            term.exchangeable or (term.basis is not None and term.basis.orthogonal)
            for term in terms
        )
        if not fit.prior.shrinks or (variances is None and not flexible):
            freed = _freeing(problem, everything)
            if freed.dof >= enough:
                return cls._with_noise(fit, freed, np.empty(0))
        plain = {at for at, term in enumerate(fit.design.terms) if term.plain}
        freed = _freeing(problem, problem.unshrunk | plain)
        if freed.dof - fit.term_edf[list(everything - freed.unshrunk)].sum() < enough:
            freed = _freeing(problem, problem.unshrunk)
        if not len(freed.term):
            return cls._with_noise(fit, freed, np.empty(0))
        if variances is None:
            default = priors.NAMED["adaptive"].drafting().posterior(freed)
            problem = freed = default.problem
            variances = default.estimate.variances
            assert variances is not None
        kept = ~np.isin(problem.term, list(freed.unshrunk))
        return cls._with_noise(fit, freed, np.sqrt(variances[kept]))

    @classmethod
    def _with_noise(cls, fit: Fit, problem: Problem, deviations: FloatArray) -> "Reference":
        return cls(problem, deviations, fit.error_root(problem) if fit.error_root else None)

    def _start(self, columns: FloatArray, response: FloatArray, *, projected: bool) -> Conditioned:
        count, left = len(columns), self.problem.fixed.left
        if self.noise is None:
            return Conditioned(columns, response, np.empty((count, 0)))
        return Conditioned(columns, response, np.eye(count) - projected * left @ left.T)

    @cached_property
    def free(self) -> tuple[Conditioned, Decomposition]:
        """The free columns given all the random effects, and their decomposition.

        Its `right` spans their rows, as the singular vectors would, but is not those vectors.
        """
        problem = self.problem
        given = self._start(
            problem.unshrunk_columns.values, problem.statistic.response, projected=False
        )
        if not self.deviations.size:
            return given, problem.fixed
        given = given.absorbing(problem.shrunk_columns.values * self.deviations)
        left, values, _, inverse = decompose(given.columns @ problem.fixed.inverse)
        inverse = problem.fixed.inverse @ inverse
        return given, Decomposition(left, values, problem.fixed.right, inverse)

    @cached_property
    def sigma(self) -> float:
        """σ as given, or else its restricted maximum likelihood estimate."""
        given, (left, *_) = self.free
        residuals = given.response - left @ (given.response @ left)
        estimate = float(np.sqrt(residuals @ residuals / max(self.problem.dof, 1)))
        return self.problem.sigma or max(estimate, self.problem.least_sigma)

    def covariance(self, given: Conditioned, directions: FloatArray) -> FloatArray:
        """Give the covariance over σ² of ``directions.T @ given.response``, allowing for `noise`.

        The directions (r', k) are orthonormal. The random effects' share stays as it is.
        """
        assert self.noise is not None
        rows = directions.T @ given.transform
        noise = rows @ self.noise / self.sigma
        return np.asarray(np.eye(len(rows)) - rows @ rows.T + noise @ noise.T)

    def variances(self, given: Conditioned, weights: FloatArray) -> FloatArray:
        """Give the variance over σ² of each entry of ``weights @ given.response``."""
        variances = squared_lengths(weights)
        if self.noise is None:
            return variances
        rows = weights @ given.transform
        effects = np.maximum(variances - squared_lengths(rows), 0)
        return np.asarray(effects + squared_lengths(rows @ self.noise) / self.sigma**2)

    def all_shrunk(self, chosen: IntArray) -> Conditioned:
        """Give the `chosen` shrunk columns given every random effect, their own included."""
        problem = self.problem
        given = self._start(problem.X[:, chosen], problem.y, projected=True)
        return given.absorbing(problem.X * self.deviations)

    def each_shrunk(self, positions: list[int]) -> Iterator[tuple[int, Conditioned]]:
        """Give the columns of each of these shrunk terms, given all the other terms."""
        problem = self.problem
        if positions:
            given = self._start(problem.X, problem.y, projected=True)
            yield from self._halves(given, np.arange(len(problem.term)), positions)

    def _halves(
        self, given: Conditioned, columns: IntArray, positions: list[int]
    ) -> Iterator[tuple[int, Conditioned]]:
        """Absorb the columns of other terms, then split: all terms cost little more than one."""
        own = np.isin(self.problem.term[columns], positions)
        effects = given.columns[:, ~own] * self.deviations[columns[~own]]
        given = given._replace(columns=given.columns[:, own]).absorbing(effects).shortened()
        if len(positions) == 1:
            yield positions[0], given
            return
        for half in positions[: len(positions) // 2], positions[len(positions) // 2 :]:
            yield from self._halves(given, columns[own], half)


def _freeing(problem: Problem, terms: frozenset[int]) -> Problem:
    if terms == problem.unshrunk and not problem.per_level:
        return problem
    return replace(problem, unshrunk=terms, per_level=False)


def _without_mix(problem: Problem) -> Problem:
    """Stand in for ``mix`` with a candidate that the response had no part in choosing."""
    position = mix_position(problem.design)
    if position is None:
        return problem
    mix = problem.design.terms[position].basis
    assert isinstance(mix, Mix)
    richest = max(mix.candidates, key=lambda b: (-b.powers, len(b.sites), b.knots == "quantile"))
    return problem.with_bases({position: richest})
