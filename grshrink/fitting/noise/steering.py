"""The rounds in which the default prior learns its bases and variances beside the noise.

A prior that can be rough anywhere explains any noise that it does not expect as signal. So each row
is weighted by the variance that the last round's errors show, and a wild row is pulled in.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ...priors import constants
from ...priors.normal.growth import smooth_width
from ...problem import Posterior, Problem
from ...reduction.residuals import LinearFit, chunk_rows, evaluation_cost, residuals, weights_of
from ...reduction.sampling import as_rows
from ...reduction.working import WorkingRows
from ..reweighting import Reweighting
from ..series.search import Correlation
from .errors import Errors
from .model import Noise, Variance
from .tails import Tails
from .variance import learn_variance, screened


@dataclass(frozen=True, eq=False)
class Weighting:
    """How the rows of one fit were judged. Called on a table, it gives the working rows."""

    fit: LinearFit
    variance: Variance | None = None
    tails: Tails = field(default_factory=Tails)

    def standardised(self, table: Table) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give the rows' fitted values, their precisions, and their residuals times its root."""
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
    _judged: list[tuple[FloatArray, Errors]] = field(default_factory=list, init=False, repr=False)

    def correlated(self, correlation: Correlation | None) -> Self:
        working = correlation.working(self.independent) if correlation else self.independent
        return replace(self, working=working, correlation=correlation)

    @property
    def variance(self) -> Variance | None:
        return self.weighting.variance if self.weighting else None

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
        errors = Errors.of(fit, plain.sample, self.variances, self.trust, far_levels=True)
        self._judged[:] = [(fit.mean, errors)]
        return self._judged[0][1]

    def after(self, posterior: Posterior) -> Self | None:
        if not self.learns or self.count >= constants.NOISE_ROUNDS:
            return None
        following = self.relearnt(posterior)
        if self.weighting is None or following.weighting is None:
            change = 0.0 if self.weighting is following.weighting else np.inf
        else:
            scales = self.weighting.tails.scale / following.weighting.tails.scale
            change = max(
                float(np.std(np.log(self.variances / following.variances))),
                float(np.max(np.abs(self.kept - following.kept))),
                abs(np.log(scales)),
            )
        if change < constants.NOISE_SETTLED:
            return None
        upset = self.provisional and change > constants.NOISE_UPSET
        return replace(following, count=self.count + 1, afresh=upset)

    def relearnt(self, posterior: Posterior) -> Self:
        """Give the round that the errors of `posterior` call for."""
        plain = self.working.plain
        weighting = self._weighting(posterior) if has_noise_to_see(posterior) else None
        if weighting is None:
            constant = replace(
                self, independent=plain, weighting=None, variances=1.0, kept=1.0, trust=1.0
            )
            return constant.correlated(self.correlation) if self.weighting else self
        errors = self.errors(posterior)
        table, variances = (
            errors.table,
            Noise(weighting.variance).variances(errors.table, errors.mean),
        )
        standardised = errors.values / np.sqrt(variances)
        kept, trust = weighting.tails.kept(standardised), weighting.tails.trust(standardised)
        if len(table) == plain.rows.nobs:  # so every row can be judged by its left-out error
            assert table.response is not None
            response = table.response - (1 - kept) * errors.left_out
            weights = trust / variances * weights_of(table)
            rows = plain.rows if plain.rows.in_memory else as_rows(table)
            rows = rows.transform(partial(replace, response=response, weights=weights))
            working = WorkingRows(rows, plain.shift, plain)
        else:
            size = chunk_rows(evaluation_cost(posterior.design))
            working = plain.reweighted(weighting, plain.shift, size)
        return replace(
            self,
            independent=working,
            weighting=weighting,
            variances=variances,
            kept=kept,
            trust=trust,
        ).correlated(self.correlation)

    def _weighting(self, posterior: Posterior) -> Weighting | None:
        """Learn the variance and the tails: None for one variance and no wild row."""
        problem, errors, edf = posterior.problem, self.errors(posterior), posterior.term_edf.sum()
        leverage, least, variance = max(edf, 1) / problem.nobs, 1e3 * problem.least_sigma, None
        informed, standardised = errors.information > 0, errors.values
        tails = Tails.of(standardised[informed], leverage, least)
        if not self.only_wild and tails.scale > least:
            design = screened(problem.design, errors, tails.wild, self.redundancy)
            variance = (
                learn_variance(design, errors, self.variances, leverage, self.redundancy)
                if design
                else None
            )
        if variance:
            standardised = standardised / np.sqrt(variance.of(errors.table, errors.mean))
        if variance or self.correlation:
            # Under a strong correlation, a whole series can lie far from its mean.
            tails = Tails.of(
                standardised[informed], leverage, posterior.sigma if self.correlation else least
            )
        wild = tails.are_reached(standardised, problem.nobs - edf)
        if len(informed) < problem.nobs:  # a wild row outside the sample shows in σ
            margin = 1 + 4 * np.sqrt(self.redundancy / len(informed))
            wild |= self.weighting is not None or posterior.sigma > margin * tails.scale
        if not (variance or wild):
            return None
        return Weighting(
            posterior.linear.without_leverage(), variance, tails if wild else Tails(tails.scale)
        )


def has_noise_to_see(posterior: Posterior) -> bool:
    """Whether the fit leaves enough of the errors to model them."""
    problem = posterior.problem
    dof = problem.nobs - posterior.term_edf.sum()
    return bool(
        dof >= max(constants.NOISE_DOF, problem.nobs / 4)
        and posterior.sigma > 1e3 * problem.least_sigma
    )
