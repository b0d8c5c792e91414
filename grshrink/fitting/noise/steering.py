"""The rounds in which the default prior learns its bases and variances beside the noise.

A prior that can be rough anywhere explains any noise that it does not expect as signal. So each row
is weighted by the variance that the last round's errors show, and a wild row by far less.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ...priors import constants
from ...priors.normal.growth import smooth_width
from ...problem import Posterior, Problem
from ...reduction.residuals import LinearFit, chunk_rows, evaluation_cost, residuals
from ...reduction.sampling import as_rows
from ...reduction.working import WorkingRows
from ..reweighting import Reweighting
from ..series.search import Correlation
from .errors import Errors, has_wild_rows, robust_scale, trust
from .model import Noise, Variance
from .variance import learn_variance, screened


@dataclass(frozen=True, eq=False)
class Weighting:
    """How the rows of one fit were judged. Called on a table, it gives the working rows."""

    fit: LinearFit
    variance: Variance | None = None
    scale: float = 1.0  #: the sd of the rows that are not wild, where the variance is 1
    bound: float = np.inf  #: the size of error, in the same units, from which a row is wild

    def standardised(self, table: Table) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give the rows' fitted values, their precisions, and their residuals times its root."""
        assert table.response is not None
        errors = residuals(self.fit.design, self.fit.mean, table)
        mean = table.response - errors
        precisions = (1 if table.weights is None else table.weights) / Noise(
            self.variance
        ).variances(table, mean)
        return mean, precisions, errors * np.sqrt(precisions)

    def __call__(self, table: Table) -> FloatArray:
        _, precisions, errors = self.standardised(table)
        weights = precisions if np.isinf(self.bound) else precisions * trust(errors, self.bound)
        assert table.response is not None
        return np.column_stack([table.response, weights])


@dataclass(frozen=True, eq=False)
class Steering(Reweighting):
    """One round. `variances` and `trust` are those of the plain rows' sample."""

    independent: WorkingRows  #: the working rows before any whitening
    correlation: Correlation | None = None
    learns: bool = True  #: whether the noise is to be learnt, or only the bases grown
    only_wild: bool = False  #: whether the variance is held constant for now
    weighting: Weighting | None = None  #: None while the noise is constant
    variances: FloatArray | float = 1.0
    trust: FloatArray | float = 1.0
    power: float = 1.0  #: of the noise's variances, in `variances`
    count: int = 0
    provisional: bool = True  #: whether the bases have little room
    afresh: bool = True  #: whether they start again
    _judged: list[tuple[FloatArray, Errors]] = field(default_factory=list, init=False, repr=False)

    def correlated(self, correlation: Correlation | None) -> Self:
        working = correlation.working(self.independent) if correlation else self.independent
        return replace(self, working=working, correlation=correlation)

    @property
    def variance(self) -> Variance | None:
        return self.weighting.variance if self.weighting else None

    @property
    def charge(self) -> float:
        """What the log evidence owes for the choice of wild rows."""
        share = float(np.mean(np.asarray(self.trust) < 1))
        return self.working.rows.nobs * float(special.entr(share) + special.entr(1 - share))

    @property
    def redundancy(self) -> float:
        return self.correlation.redundancy if self.correlation else 1.0

    def posed(self, problem: Problem, earlier: Posterior | None) -> Problem:
        room = smooth_width(problem.design) + constants.PROVISIONAL_GROWTH
        problem = replace(problem, room=room if self.provisional else None)
        return super().posed(problem, None if self.afresh else earlier)

    def errors(self, posterior: Posterior) -> Errors:
        """Judge the sample. Leverages matter only while a column has few rows."""
        fit, plain = posterior.linear, self.working.plain
        if self._judged and self._judged[0][0] is fit.mean:
            return self._judged[0][1]
        crowded = plain.rows.nobs < 30 * fit.design.width or self.weighting is not None
        if self.working is not self.independent or not crowded:
            fit = fit.without_leverage()
        self._judged[:] = [(fit.mean, Errors.of(fit, plain.sample, self.variances, self.trust))]
        return self._judged[0][1]

    def after(self, posterior: Posterior) -> Self | None:
        if not self.learns or self.count >= constants.NOISE_ROUNDS:
            return None
        following = self.relearnt(posterior)
        weights = [each.trust / each.variances for each in (self, following)]
        ratios = np.log(np.clip(weights[1], 1e-8, None) / np.clip(weights[0], 1e-8, None))
        change = max(
            np.std(ratios), np.max(np.abs(np.sqrt(self.trust) - np.sqrt(following.trust))) / 2
        )
        if change < constants.NOISE_SETTLED and (self.weighting is None) == (
            following.weighting is None
        ):
            return None
        upset = self.provisional and (self.weighting is None or change > constants.NOISE_UPSET)
        return replace(following, count=self.count + 1, afresh=upset)

    def relearnt(self, posterior: Posterior) -> Self:
        """Give the round that the errors of `posterior` call for."""
        plain, problem = self.working.plain, posterior.problem
        dof = problem.nobs - posterior.term_edf.sum()
        constant = replace(self, independent=plain, weighting=None, variances=1.0, trust=1.0)
        if not has_noise_to_see(posterior):
            return constant.correlated(self.correlation)
        errors = self.errors(posterior)
        informed = errors.information > 0
        scale, bound = robust_scale(errors.values[informed], problem.nobs)
        variance = None
        variances: FloatArray = np.ones(len(informed))
        if (
            not self.only_wild
            and scale > 1e3 * problem.least_sigma
            and (design := screened(problem.design, errors, bound, self.redundancy))
        ):
            variance = learn_variance(design, errors, problem.nobs, self.redundancy)
            variances = variance.of(errors.table, errors.mean)
        standardised = errors.values / np.sqrt(variances)
        scale, bound = robust_scale(standardised[informed], problem.nobs)
        # Under a strong correlation, a whole series can lie far from its mean.
        floor = posterior.sigma if self.correlation else 1e3 * problem.least_sigma
        wild = has_wild_rows(standardised, max(scale, floor), dof)
        if len(informed) < problem.nobs:  # a wild row outside the sample shows in σ
            wild |= self.weighting is not None or posterior.sigma > scale * (
                1 + 4 / np.sqrt(len(informed) / self.redundancy)
            )
        if variance is None and not wild:
            return self if self.weighting is None else constant.correlated(self.correlation)
        bound = max(bound, constants.WILD * floor) if wild else np.inf
        weighting = Weighting(posterior.linear.without_leverage(), variance, scale, bound)
        shares = trust(standardised, bound) if wild else 1.0
        if len(informed) == problem.nobs:
            table = errors.table
            weights = shares / variances * (1 if table.weights is None else table.weights)
            rows = plain.rows if plain.rows.in_memory else as_rows(table)
            working = WorkingRows(
                rows.transform(partial(replace, weights=weights)), plain.shift, plain
            )
        else:
            working = plain.reweighted(
                weighting, plain.shift, chunk_rows(evaluation_cost(problem.design))
            )
        following = replace(
            self, independent=working, weighting=weighting, variances=variances, trust=shares
        )
        return following.correlated(self.correlation)


def has_noise_to_see(posterior: Posterior) -> bool:
    """Whether the fit leaves enough of the errors to model them."""
    problem = posterior.problem
    dof = problem.nobs - posterior.term_edf.sum()
    return bool(
        dof >= max(constants.NOISE_DOF, problem.nobs / 4)
        and posterior.sigma > 1e3 * problem.least_sigma
    )
