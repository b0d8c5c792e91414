"""The usual statistics of the residuals, from one pass whose chunks can be merged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ..fitting.fit import Fit
from ..reduction.residuals import LinearFit, chunk_rows, linear_predictor, shifted

LABELS = ("Durbin-Watson", "Skew", "Kurtosis", "Jarque-Bera p", "Breusch-Pagan p")


class _Run(NamedTuple):
    """Consecutive rows, with e the residual and f the fitted value."""

    products: FloatArray  #: (4, 4) cross-products of 1, e, e² and f
    steps: float  #: the sum of squared differences of e
    ends: FloatArray  #: the first and the last e, or nothing for no rows


def diagnostics(fit: Fit) -> dict[str, float]:
    """Describe the weighted residuals, whitened and in order if the rows are a series.

    The test of unequal variance is Koenker's form, against the fitted values. Everything is
    NaN when the residuals are only rounding error. Other families get none of this, as their
    residuals are not meant to be normal.
    """
    if not fit.family.linear:
        return {}
    working, nobs = fit.pearson, fit.problem.nobs
    unit = np.sqrt(working.squares(fit.linear) / nobs)
    if not unit > fit.problem.faintest_noise or nobs < 3:
        return dict.fromkeys(LABELS, np.nan)
    rows = working.rows if fit.order is None else working.rows.take(fit.order)
    summarise = partial(_summarise, working.residuals(fit.linear), fit.linear, unit)
    products, steps, _ = rows.reduce(summarise, _join, chunk_rows(fit.design.row_cost))
    moments = products / nobs
    mean, second, third, fourth = moments[0, 1], moments[0, 2], moments[1, 2], moments[2, 2]
    spread = moments - np.outer(moments[0], moments[0])
    variance = spread[1, 1] if spread[1, 1] > 1e-8 * second else np.nan
    skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    varies = (spread.diagonal() > 1e-12 * moments.diagonal())[2:].all()
    varies &= fit.goodness.deviance < (1 - 1e-12) * fit.goodness.null_deviance
    breusch_pagan = nobs * spread[2, 3] ** 2 / (spread[2, 2] * spread[3, 3]) if varies else np.nan
    values = (
        steps / products[1, 1],
        skew,
        kurtosis,
        special.chdtrc(2, nobs * (skew**2 / 6 + (kurtosis - 3) ** 2 / 24)),
        special.chdtrc(1, breusch_pagan),
    )
    return dict(zip(LABELS, map(float, values), strict=True))


def _summarise(
    whitened: Callable[[Table], FloatArray], fit: LinearFit, unit: float, table: Table
) -> _Run:
    design, residuals = fit.design, whitened(table) / unit
    level = 0.0 if design.intercept is None else fit.mean[design.slices[design.intercept].start]
    fitted = linear_predictor(design, shifted(design, fit.mean, level), table) / unit
    columns = np.array([np.ones_like(fitted), residuals, residuals**2, fitted])
    steps = np.diff(residuals)
    return _Run(columns @ columns.T, float(steps @ steps), np.append(residuals[:1], residuals[-1:]))


def _join(one: _Run, other: _Run) -> _Run:
    if not (len(one.ends) and len(other.ends)):
        return one if len(one.ends) else other
    steps = one.steps + other.steps + float(other.ends[0] - one.ends[1]) ** 2
    return _Run(one.products + other.products, steps, np.array([one.ends[0], other.ends[1]]))
