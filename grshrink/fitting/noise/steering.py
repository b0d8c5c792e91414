"""The rounds in which the default prior learns its bases and variances beside the noise.

A prior that can be rough anywhere explains any noise that it does not expect as signal. So each row
is weighted by the variance that the last round's errors show, and a wild row is pulled in.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ...priors import constants
from ...priors.normal.growth import smooth_width
from ...problem import Posterior, Problem
from ...reduction.residuals import LinearFit, chunk_rows, residuals, weights_of
from ...reduction.working import WorkingRows
from ..reweighting import Reweighting
from ..series.search import Correlation
from .errors import Errors
from .model import Noise, Variance
from .screen import screened
from .tails import Tails
from .variance import Starts, learn_variance

#: Some rows' fitted values, their precisions, and their residuals times the root of that.
Standardised = tuple[FloatArray, FloatArray, FloatArray]


@dataclass(frozen=True, eq=False)
class Weighting:
    """How the rows of one fit were judged. Called on a table, it gives the working rows."""

    fit: LinearFit
    variance: Variance | None = None
    tails: Tails = field(default_factory=Tails)
    starts: Starts = field(default_factory=dict)  #: for learning the variance again

    def standardised(self, table: Table) -> Standardised:
        assert table.response is not None
        errors = residuals(self.fit.design, self.fit.mean, table)
        mean = table.response - errors
        precisions = weights_of(table) / Noise(self.variance).variances(table, mean)
        return mean, precisions, errors * np.sqrt(precisions)

    def __call__(self, table: Table) -> FloatArray:
        mean, precisions, errors = self.standardised(table)
        response = mean + errors * self.tails.kept(errors) / np.sqrt(precisions)
        return np.column_stack([response, precisions * self.tails.trust(errors)])


@dataclass(frozen=True, eq=False)
class Steering(Reweighting):
    """One round. `variances`, `kept` and `trust` are those of the plain rows' sample."""

    independent: WorkingRows  #: the working rows before any whitening
    correlation: Correlation | None = None
    learns: bool = True  #: whether the noise is to be learnt, or only the bases grown
    only_wild: bool = False  #: whether the variance is held constant for now
    weighting: Weighting | None = None  #: None while the noise is constant
    variances: FloatArray | float = 1.0
    kept: FloatArray | float = 1.0
    trust: FloatArray | float = 1.0
    power: float = 1.0  #: of the noise's variances, in `variances`
    count: int = 0
    provisional: bool = True  #: whether the bases have little room
    afresh: bool = True  #: whether they start again
    _judged: list["Judgement"] = field(default_factory=list, init=False, repr=False)

    def correlated(self, correlation: Correlation | None) -> Self:
        working = correlation.working(self.independent) if correlation else self.independent
        return replace(self, working=working, correlation=correlation)

    @property
    def variance(self) -> Variance | None:
        return self.weighting.variance if self.weighting else None

    @property
    def has_wild_rows(self) -> bool:
        return self.weighting is not None and np.isfinite(self.weighting.tails.wild)

    @property
    def redundancy(self) -> float:
        return self.correlation.redundancy if self.correlation else 1.0

    def posed(self, problem: Problem, earlier: Posterior | None) -> Problem:
        room = smooth_width(problem.design) + constants.PROVISIONAL_GROWTH
        problem = replace(problem, room=room if self.provisional else None)
        return super().posed(problem, None if self.afresh else earlier)

    def judge(self, posterior: Posterior) -> "Judgement":
        if not (self._judged and self._judged[0].posterior is posterior):
            self._judged[:] = [Judgement(replace(self), posterior)]
        return self._judged[0]

    def sees_spike(self, posterior: Posterior) -> bool:
        """Whether a first fit has bent so far to one row that the row's error looks small."""
        if not (self.learns and self.provisional and smooth_width(posterior.design)):
            return False
        if self.weighting or not has_noise_to_see(posterior):
            return False
        errors = self.judge(posterior).errors
        return bool((errors.information[errors.informed] < constants.SPIKE).any())

    def after(self, posterior: Posterior) -> Self | None:
        if not self.learns or self.count >= constants.NOISE_ROUNDS:
            return None
        judgement = self.judge(posterior)
        if (change := judgement.change) < constants.NOISE_SETTLED:
            return None
        variances, kept, trust = judgement.rows
        return replace(
            self,
            independent=judgement.working(),
            weighting=judgement.weighting,
            variances=variances,
            kept=kept,
            trust=trust,
            count=self.count + 1,
            afresh=self.provisional and change > constants.NOISE_UPSET,
        ).correlated(self.correlation)


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the errors of a fit to the `current` round say of the noise."""

    current: Steering
    posterior: Posterior

    @cached_property
    def errors(self) -> Errors:
        """Of the sample. Leverages matter only while a column has few rows."""
        current, fit = self.current, self.posterior.linear
        plain = current.working.plain
        crowded = plain.rows.nobs < 30 * fit.design.width or current.weighting is not None
        if current.working is not current.independent or not crowded:
            fit = fit.without_leverage()
        return Errors.of(fit, plain.sample, current.variances, current.trust, far_levels=True)

    @cached_property
    def weighting(self) -> Weighting | None:
        """The variance and the tails: None for one variance and no wild row."""
        current, posterior = self.current, self.posterior
        if not has_noise_to_see(posterior):
            return None
        problem, errors, edf = posterior.problem, self.errors, posterior.term_edf.sum()
        leverage, least, variance = max(edf, 1) / problem.nobs, problem.faintest_noise, None
        informed, standardised = errors.informed, errors.contradicted
        if np.count_nonzero(informed) < constants.NOISE_DOF:
            return None
        tails, redundancy = Tails.of(standardised[informed], leverage, least), current.redundancy
        starts = current.weighting.starts if current.weighting else {}
        varies = not current.only_wild and tails.scale > least
        if varies and (
            design := screened(problem.design, errors, tails.wild, redundancy, current.variance)
        ):
            variance, starts = learn_variance(
                design, errors, current.variances, leverage, redundancy, starts
            )
            standardised = standardised / np.sqrt(variance.of(errors.table, errors.mean))
        if variance or current.correlation:
            # Under a strong correlation, a whole series can lie far from its mean.
            least = posterior.sigma if current.correlation else least
            tails = Tails.of(standardised[informed], leverage, least)
        wild = tails.are_reached(standardised, problem.nobs - edf)
        if len(informed) < problem.nobs:  # a wild row outside the sample shows in σ
            margin = 1 + 4 * np.sqrt(redundancy / len(informed))
            wild |= current.has_wild_rows or posterior.sigma > margin * tails.scale
        if not (variance or wild):
            return None
        fit = posterior.linear.without_leverage()
        return Weighting(fit, variance, tails if wild else Tails(tails.scale), starts)

    @cached_property
    def rows(self) -> tuple[FloatArray | float, FloatArray | float, FloatArray | float]:
        """The sample's variances, the share of each error that is kept, and each row's trust."""
        if (weighting := self.weighting) is None:
            return 1.0, 1.0, 1.0
        variances = Noise(weighting.variance).variances(self.errors.table, self.errors.mean)
        standardised = self.errors.contradicted / np.sqrt(variances)
        return variances, weighting.tails.kept(standardised), weighting.tails.trust(standardised)

    @property
    def change(self) -> float:
        """How far another round would move the fit, in about its standard errors."""
        current, weighting, errors = self.current, self.weighting, self.errors
        if weighting is None:  # a fit that is exact without its wild rows stays so
            exact = self.posterior.sigma <= self.posterior.problem.faintest_noise
            return 0.0 if current.weighting is None or exact else np.inf
        if np.isfinite(weighting.tails.wild) and current.weighting is None:
            return np.inf
        (variances, kept, _), scale = self.rows, weighting.tails.scale
        usual = max(self.posterior.term_edf.sum(), 1) / self.posterior.problem.nobs
        pulled = ((kept - current.kept) * errors.values / scale) ** 2 / variances
        return max(
            float(np.std(np.log(current.variances / variances))),
            float(pulled @ np.maximum((1 - errors.information) / usual, 1) / len(pulled)) ** 0.5,
            abs(np.log(current.weighting.tails.scale / scale)) if current.weighting else 0.0,
        )

    def working(self) -> WorkingRows:
        """Give the next round's rows, before any whitening."""
        plain, table = self.current.working.plain, self.errors.table
        if self.weighting is None:
            return plain
        if len(table) < plain.rows.nobs:
            size = chunk_rows(self.posterior.design.row_cost)
            return plain.reweighted(self.weighting, plain.shift, size)
        assert table.response is not None  # every row can be judged by its left-out error
        variances, kept, trust = self.rows
        response = table.response - (1 - kept) * self.errors.left_out
        return plain.given(response, trust / variances * weights_of(table))


def has_noise_to_see(posterior: Posterior) -> bool:
    """Whether the fit leaves enough of the errors to model them."""
    problem = posterior.problem
    dof = problem.nobs - posterior.term_edf.sum()
    return bool(
        dof >= max(constants.NOISE_DOF, problem.nobs / 4)
        and posterior.sigma > problem.faintest_noise
    )
