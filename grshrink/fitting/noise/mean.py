"""From the fit that steered the prior to an estimate of the mean.

The steering weights alone would miss the mean in two ways. Skewed errors are wild on one side only.
And an additive model is seldom exactly right: weights then fit the quiet rows at the cost of the
loud ones, which make up most of the error. So the rows are fitted once more, with the prior held
fixed.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, column_sums
from grshrink_formulas import Design, Rows, Table

from ...algebra.sparse import side_by_side
from ...priors import constants
from ...problem import Posterior
from ...reduction.residuals import chunk_rows, weights_of
from .steering import Standardised, Steering, Weighting
from .tails import one_sidedness


class Excess(NamedTuple):
    """What is cut from the wild rows, to be shared among all."""

    bound: float
    mean: float = 0.0
    error: float = 0.0  #: the standard error of `mean`

    @classmethod
    def of(cls, rows: Rows, weighting: Weighting, bound: float) -> "Excess":
        """Average the standardised errors' parts beyond ±`bound`, so far as they are a tail."""
        size = chunk_rows(weighting.fit.design.row_cost)
        total, squares, deviations = rows.reduce(
            partial(_beyond, weighting, bound), operator.add, size
        )
        kept = one_sidedness(total, squares)
        return cls(bound, kept * total / deviations, float(np.sqrt(kept * squares)) / deviations)


def _beyond(weighting: Weighting, bound: float, table: Table) -> FloatArray:
    _, precisions, errors = weighting.standardised(table)
    deviations = weights_of(table) / np.sqrt(precisions)
    excess = (errors - errors.clip(-bound, bound)) * deviations
    return np.array([excess.sum(), excess @ excess, deviations.sum()])


def _working(
    weighting: Weighting, excess: Excess, power: float, level: float, table: Table
) -> FloatArray:
    return _pairs(weighting.standardised(table), weights_of(table), excess, power, level)


def _pairs(
    standardised: Standardised, own: FloatArray, excess: Excess, power: float, level: float
) -> FloatArray:
    """Give responses with the wild rows' excess shared out, and weights with v to this `power`."""
    mean, precisions, errors = standardised
    pulled = errors.clip(-excess.bound, excess.bound) + excess.mean
    weights = own * (precisions / own) ** power / level
    return np.array([mean + pulled / np.sqrt(precisions), weights]).T


def estimate_mean(steered: Posterior, current: Steering) -> tuple[Posterior, Steering]:
    """Refit under the prior of `steered`. Also give the round that has the new weights."""
    assert current.weighting is not None
    problem, table = steered.problem, current.working.plain.sample
    weighting = replace(current.weighting, fit=steered.linear.without_leverage())
    bound = weighting.tails.gross
    excess = Excess(bound) if np.isinf(bound) else Excess.of(problem.rows, weighting, bound)
    standardised = weighting.standardised(table)
    refitted = partial(
        _refitted, steered, replace(current, weighting=weighting), excess, standardised
    )
    # Whitening needs the errors to have one variance, so a series takes full weights or none.
    whole = weighting.variance is None or current.correlation
    last = refitted(1.0 if whole else constants.VARIANCE_POWER)
    if weighting.variance:
        gains = last.misses(table) - (unweighted := refitted(0.0)).misses(table)
        if gains.sum() > constants.UNWEIGHTED_GAIN * np.sqrt(len(gains)) * gains.std():
            last = unweighted
    posterior, final = last.posterior, last.final
    covariance = posterior.covariance
    if covariance.levels and final.power < 1:
        covariance = replace(covariance, levels=covariance.levels.scaled(_level_scales(last)))
    if excess.error:  # what is shared moves the fit as a response of one sd at every row would
        pulls = weights_of(table) / final.variances / np.sqrt(standardised[1])
        moved = posterior.hat @ (column_sums(posterior.design.blocks(table), pulls) @ posterior.hat)
        covariance = covariance.widened(moved[:, None] * excess.error * problem.nobs / len(table))
    return replace(posterior, covariance=covariance), final


class _Refit(NamedTuple):
    posterior: Posterior
    final: Steering
    function: Callable[[Table], FloatArray]  #: gives the working rows of plain ones
    pairs: FloatArray  #: what it gives for the sample

    def misses(self, table: Table) -> FloatArray:
        """Give the sample's squared left-out errors."""
        (response, weights), fit = self.pairs.T, self.posterior.linear
        if self.final.correlation or len(table) < self.posterior.problem.nobs / 4:
            fit = fit.without_leverage()
        left_out = fit.influence(replace(table, response=response, weights=weights), rough=True)
        return np.nan_to_num(weights_of(table) * left_out[:, 1] ** 2)


def _refitted(
    steered: Posterior, current: Steering, excess: Excess, standardised: Standardised, power: float
) -> _Refit:
    """Weight by the variances to this `power`. `standardised` is of the sample."""
    assert current.weighting is not None
    plain = current.working.plain
    own, size = weights_of(plain.sample), chunk_rows(steered.design.row_cost)
    variances = own / standardised[1]
    level = float(np.mean(variances ** (1 - power)))  # keeps σ, and so the prior, as they were
    function = partial(_working, current.weighting, excess, power, level)
    pairs = _pairs(standardised, own, excess, power, level)
    if not power and np.isinf(excess.bound):
        independent, level, pairs = plain, 1.0, pairs * [1, level]
    elif plain.rows.in_memory and len(own) == plain.rows.nobs:
        independent = plain.given(*pairs.T)
    else:
        independent = plain.reweighted(function, plain.shift, size)
    final = replace(
        current, independent=independent, variances=level * variances**power, trust=1.0, power=power
    ).correlated(current.correlation)
    posterior = steered.refitted(replace(steered.problem, working=final.working))
    return _Refit(posterior, final, function, pairs)


def _level_scales(refit: _Refit) -> FloatArray:
    """Say by what to multiply each eliminated effect's own error, as its rows are loud or quiet.

    The sandwich does this for the other coefficients.
    """
    posterior, weighting = refit.posterior, refit.final.weighting
    assert weighting is not None and posterior.covariance.levels is not None
    summarise = partial(_information, posterior.design, weighting, refit.function)
    size = chunk_rows(posterior.design.row_cost)
    assumed, actual = posterior.problem.rows.reduce(summarise, operator.add, size)
    from_rows = np.minimum(
        assumed * posterior.covariance.levels.variances() / posterior.sigma**2, 1
    )
    return np.asarray(np.sqrt(1 + from_rows * (actual / np.where(assumed > 0, assumed, 1) - 1)))


def _information(
    design: Design, weighting: Weighting, function: Callable[[Table], FloatArray], table: Table
) -> FloatArray:
    """Give the variance of each raw column's score: if the weights were precisions, and in fact."""
    weights, squares = function(table)[:, 1], side_by_side(design.blocks(table)).power(2)
    return np.asarray(np.array([weights, weights**2 / weighting.standardised(table)[1]]) @ squares)
