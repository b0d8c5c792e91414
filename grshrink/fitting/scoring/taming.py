"""Keeping a few wild rows from steering the default prior.

A skewed response has rows many standard deviations above their mean. A prior that can be rough
anywhere would take each for a spike, and grow its basis to reach it. So the bases and variances
are learnt with such rows pulled in, though at the dispersion that the rows really have. The prior
is then held, and fitted to the rows as they are, so that it is still the mean that is estimated.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ...problem import Problem
from ...reduction.working import WorkingRows
from .predictors import Observed, PerRow, response_of, weights_of

#: The standard deviations to which a wild row is pulled in. One such row alone gains less than a
#: finer basis costs, while the rows of a real peak are many, and are climbed to round by round.
WILD = 4.0


class TamedRows(WorkingRows):
    """Working rows of which some have been pulled in."""


def tamed(problem: Problem, predictor: PerRow, edf: float) -> Problem:
    """Pull in the wild rows of a problem on the working rows at `predictor`, if it has any."""
    working, sigma = problem.working, problem.sigma
    observed = Observed(working.rows)
    if sigma is None:
        squares = float(observed.total(_squares, predictor))
        sigma = np.sqrt(squares / max(working.rows.nobs - edf, 1))
    if not observed.total(partial(_wild_rows, WILD * sigma), predictor):
        return problem
    rows = working.rows.transform(partial(_pulled_in, WILD * sigma, predictor))
    tame = TamedRows(rows, working.shift, working.parent, working.information, working.tilted)
    return replace(problem, working=tame, sigma=sigma)


def _squares(response: FloatArray, weights: FloatArray, predictor: FloatArray) -> FloatArray:
    return np.asarray(weights @ (response - predictor) ** 2)


def _wild_rows(
    limit: float, response: FloatArray, weights: FloatArray, predictor: FloatArray
) -> FloatArray:
    return np.asarray(np.count_nonzero(weights * (response - predictor) ** 2 > limit**2))


def _pulled_in(limit: float, predictor: PerRow, table: Table) -> Table:
    centre, reach = predictor(table), limit / np.sqrt(weights_of(table))
    return replace(table, response=np.clip(response_of(table), centre - reach, centre + reach))
