"""From the fit that steered the prior to an estimate of the mean.

The steering weights alone would miss the mean in two ways. Skewed errors are wild on one side only.
And an additive model is seldom exactly right: weights then fit the quiet rows at the cost of the
loud ones, which make up most of the error. So the rows are fitted once more, with the prior held
fixed.
"""

import operator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Rows, Table

from ...priors import constants
from ...problem import Posterior
from ...reduction.residuals import chunk_rows, evaluation_cost, weights_of
from .steering import Steering, Weighting
from .tails import one_sidedness


class Excess(NamedTuple):
    """What is cut from the wild rows, to be shared among all."""

    bound: float
    mean: float = 0.0
    error: float = 0.0  #: the standard error of `mean`

    @classmethod
    def of(cls, rows: Rows, weighting: Weighting, bound: float) -> "Excess":
        """Average the standardised errors' parts beyond ±`bound`, so far as they are a tail."""
        size = chunk_rows(evaluation_cost(weighting.fit.design))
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
    """Give responses with the wild rows' excess shared out, and weights with v to this `power`."""
    mean, precisions, errors = weighting.standardised(table)
    own = weights_of(table)
    pulled = errors.clip(-excess.bound, excess.bound) + excess.mean
    weights = own * (precisions / own) ** power / level
    return np.column_stack([mean + pulled / np.sqrt(precisions), weights])


def estimate_mean(steered: Posterior, current: Steering) -> tuple[Posterior, Steering]:
    """Refit under the prior of `steered`. Also give the round that has the new weights."""
    assert current.weighting is not None
    problem, table = steered.problem, current.working.plain.sample
    weighting = replace(current.weighting, fit=steered.linear.without_leverage())
    bound = weighting.tails.gross
    excess = Excess(bound) if np.isinf(bound) else Excess.of(problem.rows, weighting, bound)
    current = replace(current, weighting=weighting)
    if weighting.variance is None:
        posterior, final, _ = _refitted(steered, current, excess, 1.0)
    else:
        # Whitening needs the errors to have one variance, so a series takes full weights or none.
        power = 1.0 if current.correlation else constants.VARIANCE_POWER
        weighted = _refitted(steered, current, excess, power)
        unweighted = _refitted(steered, current, excess, 0.0)
        gains = weighted[2] - unweighted[2]
        clear = gains.sum() > constants.UNWEIGHTED_GAIN * np.sqrt(len(gains)) * gains.std()
        posterior, final, _ = unweighted if clear else weighted
    if not excess.error:
        return posterior, final
    # What is shared moves the fit as a response of one sd at every row would.
    own = weights_of(table)
    pulls = own / final.variances / np.sqrt(weighting.standardised(table)[1])
    moved = posterior.hat @ (pulls @ posterior.linear.loadings(posterior.design.blocks(table)))
    moved *= excess.error * problem.nobs / len(table)
    return replace(posterior, covariance=posterior.covariance.widened(moved[:, None])), final


def _refitted(
    steered: Posterior, current: Steering, excess: Excess, power: float
) -> tuple[Posterior, Steering, FloatArray]:
    """Weight by the variances to this `power`. Also give the sample's squared left-out errors."""
    assert current.weighting is not None
    plain, weighting = current.working.plain, current.weighting
    table, size = plain.sample, chunk_rows(evaluation_cost(steered.design))
    own = weights_of(table)
    variances = own / weighting.standardised(table)[1]
    level = float(np.mean(variances ** (1 - power)))  # keeps σ, and so the prior, as they were
    function = partial(_working, weighting, excess, power, level)
    final = replace(
        current,
        independent=plain.reweighted(function, plain.shift, size),
        variances=level * variances**power,
        trust=1.0,
        power=power,
    ).correlated(current.correlation)
    posterior = steered.refitted(replace(steered.problem, working=final.working))
    response, weights = function(table).T
    fit = posterior.linear.without_leverage() if current.correlation else posterior.linear
    left_out = fit.influence(replace(table, response=response, weights=weights))
    return posterior, final, np.nan_to_num(own * left_out[:, 1] ** 2)
