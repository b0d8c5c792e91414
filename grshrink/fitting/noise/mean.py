"""From the fit that steered the prior to an estimate of the mean.

The steering weights alone would miss the mean in two ways. Skewed errors are wild on one side only.
And an additive model is seldom exactly right: weights then fit the quiet rows at the cost of the
loud ones, which make up most of the error. So the rows are fitted once more, with the prior held
fixed.
"""

import operator
import os
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Rows, Table

from ...problem import Posterior
from ...reduction.residuals import chunk_rows, evaluation_cost
from .steering import Steering, Weighting


class Excess(NamedTuple):
    """What is cut from the wild rows, to be shared among all."""

    mean: float
    error: float  #: the standard error of `mean`

    @classmethod
    def of(cls, rows: Rows, weighting: Weighting, bound: float) -> "Excess":
        """Average the standardised errors' parts beyond ±`bound`, and shrink by Mallows' rule.

        A lone outlier, or symmetric ones, then leave nothing to share, and a skewed tail nearly
        all.
        """
        size = chunk_rows(evaluation_cost(weighting.fit.design))
        total, squares, deviations = rows.reduce(
            partial(_beyond, weighting, bound), operator.add, size
        )
        kept = max(1 - squares / total**2, 0) if total else 0.0
        return cls(kept * total / deviations, float(np.sqrt(kept * squares)) / deviations)


def _beyond(weighting: Weighting, bound: float, table: Table) -> FloatArray:
    _, precisions, errors = weighting.standardised(table)
    deviations = (1 if table.weights is None else table.weights) / np.sqrt(precisions)
    excess = (errors - errors.clip(-bound, bound)) * deviations
    return np.array([excess.sum(), excess @ excess, deviations.sum()])


def _working(
    weighting: Weighting, bound: float, shared: float, power: float, level: float, table: Table
) -> FloatArray:
    """Give responses with the wild rows' excess shared out, and weights with v to this `power`."""
    mean, precisions, errors = weighting.standardised(table)
    own = 1 if table.weights is None else table.weights
    response = mean + (errors.clip(-bound, bound) + shared) / np.sqrt(precisions)
    return np.column_stack([response, own * (precisions / own) ** power / level])


def estimate_mean(steered: Posterior, current: Steering) -> tuple[Posterior, Steering]:
    """Refit under the prior of `steered`. Also give the round that has the new weights.

    No row may move its own fitted value by more than about a standard error. The power is the one
    with least leave-one-out error, unless a higher one is within a standard error of that.
    """
    assert steered.refit is not None and current.weighting is not None
    problem, plain = steered.problem, current.working.plain
    weighting = replace(current.weighting, fit=steered.linear.without_leverage())
    leverage = steered.term_edf.sum() / problem.nobs
    bound = max(
        weighting.bound,
        float(os.environ.get("KAPPA", 1)) * weighting.scale / np.sqrt(leverage + 1e-300),
    )
    excess = Excess(0.0, 0.0) if np.isinf(bound) else Excess.of(plain.rows, weighting, bound)
    table, size = plain.sample, chunk_rows(evaluation_cost(problem.design))
    own = 1 if table.weights is None else table.weights
    variances = own / weighting.standardised(table)[1]
    powers = (
        (1.0, 0.5, 0.0) if weighting.variance and current.working is current.independent else (1.0,)
    )
    if "GAMMA" in os.environ:
        powers = (float(os.environ["GAMMA"]),)
    fits: list[tuple[Posterior, Steering]] = []
    losses = []
    for power in powers:
        level = float(np.mean(variances ** (1 - power)))
        function = partial(_working, weighting, bound, excess.mean, power, level)
        independent = plain.reweighted(function, plain.shift, size)
        final = replace(
            current,
            independent=independent,
            variances=level * variances**power,
            trust=1.0,
            power=power,
        )
        final = final.correlated(current.correlation)
        same = power == 1 and np.isinf(bound)
        fits.append(
            (steered if same else steered.refit(replace(problem, working=final.working)), final)
        )
        if len(powers) > 1:
            response, weights = function(table).T
            left_out = fits[-1][0].linear.influence(
                replace(table, response=response, weights=weights)
            )
            losses.append(np.nan_to_num(own * left_out[:, 1] ** 2))
    chosen = 0
    if losses:
        gaps = np.array(losses) - min(losses, key=np.sum)
        chosen = int(
            np.argmax(
                gaps.sum(axis=1)
                <= float(os.environ.get("SE", 1)) * np.sqrt(len(table)) * gaps.std(axis=1)
            )
        )
    posterior, final = fits[chosen]
    if excess.error:  # what is shared moves the fit as a response of one sd at every row would
        blocks = posterior.design.blocks(table)
        pulls = np.sqrt(variances * own) / final.variances @ posterior.linear.loadings(blocks)
        moved = posterior.hat @ pulls * (excess.error * problem.nobs / len(table))
        posterior = replace(posterior, covariance=posterior.covariance.widened(moved[:, None]))
    return posterior, final
