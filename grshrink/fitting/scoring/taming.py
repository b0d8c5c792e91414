"""Keeping noise that the family understates from steering the default prior.

A skewed response has rows many standard deviations above their mean, and overdispersion often
grows with the mean. A prior that can be rough anywhere would take both for signal, and grow its
bases to reach it. So the bases and variances are learnt with loud stretches of the predictor
weighted down and wild rows pulled in, at the dispersion that the rows really have. The prior is
then held, and fitted to the rows as they are, so the estimating equations stay the family's.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ...problem import Problem
from ...reduction.residuals import weights_of
from ...reduction.working import WorkingRows
from .predictors import Observed, PerRow, response_of

#: The standard deviations to which a wild row is pulled in. One such row alone gains less than a
#: finer basis costs, while the rows of a real peak are many, and are climbed to round by round.
_WILD = 4.0
#: Loudness is judged in bins of the predictor: at most this many, of about this many rows.
_MOST_BINS, _BIN_ROWS = 16, 60
#: A bin is as loud as its mean square less this many standard errors, which one row cannot raise.
_SURE = 2.0


@dataclass(frozen=True, eq=False)
class TamedRows(WorkingRows):
    """Working rows of which some have been pulled in or weighted down."""

    loudest: float = 1.0  #: the most that a weight was divided by


class _Loudness(NamedTuple):
    """The variance of the working residuals over the dispersion, along the predictor."""

    centres: FloatArray
    values: FloatArray

    def weights(self, weights: FloatArray, predictor: FloatArray) -> FloatArray:
        return weights / np.interp(predictor, self.centres, self.values)


def tamed(problem: Problem, predictor: PerRow, edf: float) -> Problem:
    """Tame a problem on the working rows at `predictor`, if it needs that."""
    working, nobs = problem.working, problem.rows.nobs
    observed = Observed(working.rows)
    level, second, squares = observed.total(_moments, predictor) / nobs
    sigma = problem.sigma or float(np.sqrt(squares * nobs / max(nobs - edf, 1)))
    reach = 2 * np.sqrt(max(second - level**2, 1e-12))
    edges = level + np.linspace(-reach, reach, min(nobs // _BIN_ROWS + 1, _MOST_BINS) + 1)
    count, squares, fourths, wild = observed.total(partial(_binned, edges, sigma), predictor)
    count = np.maximum(count, 1)
    errors = np.sqrt(np.maximum(fourths - squares**2 / count, 0))
    values = np.maximum((squares - _SURE * errors) / count * (count >= _BIN_ROWS / 4), 1)
    if not (wild.any() or values.max() > 1):
        return problem
    loudness = _Loudness((edges[1:] + edges[:-1]) / 2, values)
    rows = working.rows.transform(partial(_quietened, loudness, _WILD * sigma, predictor))
    tame = TamedRows(
        rows, working.shift, working.parent, working.information, working.tilted, values.max()
    )
    return replace(problem, working=tame, sigma=sigma)


def _moments(response: FloatArray, weights: FloatArray, predictor: FloatArray) -> FloatArray:
    return np.array([predictor.sum(), predictor @ predictor, weights @ (response - predictor) ** 2])


def _binned(
    edges: FloatArray,
    sigma: float,
    response: FloatArray,
    weights: FloatArray,
    predictor: FloatArray,
) -> FloatArray:
    bins, squares = (
        edges[1:-1].searchsorted(predictor),
        weights * ((response - predictor) / sigma) ** 2,
    )
    parts = None, squares, squares**2, squares > _WILD**2
    return np.array([np.bincount(bins, part, len(edges) - 1) for part in parts], dtype=np.float64)


def _quietened(loudness: _Loudness, limit: float, predictor: PerRow, table: Table) -> Table:
    centre = predictor(table)
    weights = loudness.weights(weights_of(table), centre)
    reach = limit / np.sqrt(weights)
    response = np.clip(response_of(table), centre - reach, centre + reach)
    return replace(table, response=response, weights=weights)
