"""The distribution of a new response, when its linear predictor is known only as a normal.

Its distribution function is the family's, averaged over that normal by quadrature. A quantile is
found by the secant method on normal scores, which are nearly straight, inside a bracket.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from grshrink_bases.blocks import FloatArray, IntArray

from .base import Family

#: Gauss-Hermite's rule serves while the predictor's doubt is under this share of the response's
#: spread. Beyond that the family's distribution function is a step, which needs a fine grid.
_SLIGHT = 0.5
_GRID = np.linspace(-5, 5, 81)
_RULES = hermegauss(5), (_GRID, np.exp(-(_GRID**2) / 2))
#: After the first of these numbers of steps, every other one halves the bracket.
_SECANT_STEPS, _MAX_STEPS = 8, 200
_TINY = 1e-15


def possible_means(family: Family, predictor: FloatArray) -> FloatArray:
    """Invert the link, taking a predictor beyond its range to the nearest mean that can be."""
    low, high = family.limits
    if family.link in ("sqrt", "inverse", "inverse_squared"):
        predictor = np.maximum(predictor, 1e-50)
    return np.clip(family.mean(predictor), low + 1e-100, high - _TINY)


def quantiles(
    family: Family, levels: FloatArray, predictor: FloatArray, se: FloatArray, weights: FloatArray
) -> FloatArray:
    """Give the quantiles (n, k) at `levels` (k,), for predictors (n,) with standard errors `se`."""
    mean = possible_means(family, predictor)
    step = family.spacing(weights) if family.discrete else 1 / weights
    own = np.sqrt(family.scale * family.variance(mean) * step)
    doubt = (
        np.abs(possible_means(family, predictor + se) - possible_means(family, predictor - se)) / 2
    )
    found, spread = np.full((len(mean), len(levels)), np.nan), np.hypot(own, doubt)
    slight = (doubt < _SLIGHT * own) & (doubt < _SLIGHT * (mean - family.limits[0]))
    for rows, (nodes, masses) in zip((slight, ~slight & np.isfinite(spread)), _RULES, strict=True):
        means = possible_means(family, predictor[rows] + nodes[:, None] * se[rows])
        cdf = partial(_mixed, family, means, masses / masses.sum(), weights[rows])
        for column, level in enumerate(levels):
            found[rows, column] = _quantile(
                family, cdf, level, mean[rows], spread[rows], step[rows]
            )
    return found


def _mixed(
    family: Family,
    means: FloatArray,
    masses: FloatArray,
    weights: FloatArray,
    values: FloatArray,
    rows: IntArray,
) -> FloatArray:
    repeated = (np.tile(each, len(masses)) for each in (values, weights[rows]))
    chances = family.cdf(next(repeated), means[:, rows].ravel(), next(repeated))
    return np.asarray(masses @ chances.reshape(len(masses), -1))


def _quantile(
    family: Family,
    cdf: Callable[[FloatArray, IntArray], FloatArray],
    level: float,
    mean: FloatArray,
    spread: FloatArray,
    step: FloatArray,
) -> FloatArray:
    """Find the least value whose `cdf` reaches `level`, on a scale that has no limits."""
    (low, high), every = family.limits, np.arange(len(mean))
    if family.discrete:
        counts = _root(
            lambda at, rows: cdf(at * step[rows], rows), level, mean / step, spread / step, True
        )
        return np.minimum(counts * step, high)
    if np.isinf(low):
        return _root(cdf, level, mean, spread, False)

    def value(at: FloatArray) -> FloatArray:
        above = np.exp(at.clip(-700, 700)) if np.isinf(high) else (high - low) * special.expit(at)
        return np.asarray(low + above)

    found = np.full(len(mean), low)
    every = every[cdf(found, every) < level]
    below, above = mean[every] - low, 1.0 if np.isinf(high) else high - mean[every]
    width = np.minimum(spread[every] / (below * above), 3)
    found[every] = value(
        _root(
            lambda at, rows: cdf(value(at), every[rows]), level, np.log(below / above), width, False
        )
    )
    return found


def _root(
    cdf: Callable[[FloatArray, IntArray], FloatArray],
    level: float,
    centre: FloatArray,
    spread: FloatArray,
    whole: bool,
) -> FloatArray:
    """Solve for each row, starting as if it were normal. `whole` keeps to the numbers 0, 1, ..."""
    score, rows, found = special.ndtri(level), np.arange(len(centre)), np.empty(len(centre))
    low, high = np.full(len(rows), -1 if whole else -np.inf), np.full(len(rows), np.inf)
    at, last, last_miss = centre + score * spread, centre * np.nan, centre * np.nan
    for count in range(_MAX_STEPS):
        if not len(rows):
            break
        at = np.clip(np.rint(at), low + 1, high - 1) if whole else at
        miss = special.ndtri(np.clip(cdf(at, rows), 0, 1)) - score
        reached = miss >= -1e-12
        low, high = np.where(reached, low, at), np.where(reached, at, high)
        found[rows] = high if whole else at
        with np.errstate(all="ignore"):
            run = (at - last) / (miss - last_miss) if count else spread[rows]
            reach = spread[rows] * 2.0**count
            guess = at - np.clip(miss * run, -4 * reach, 4 * reach)
            safe = np.where(np.isinf(high - low), at - np.sign(miss) * reach, (low + high) / 2)
        trusted = (low < guess) & (guess < high) & (count < _SECANT_STEPS or count % 2 == 0)
        last, last_miss, at = at, miss, np.where(trusted, guess, safe)
        if whole:
            going = high - low > np.maximum(1, 1e-12 * low)
        else:
            going = (np.abs(miss) > 1e-9) & (high - low > 1e-12 * (np.abs(last) + spread[rows]))
        rows, at, last, last_miss = rows[going], at[going], last[going], last_miss[going]
        low, high = low[going], high[going]
    return found


def chances_around(
    family: Family, response: FloatArray, mean: FloatArray, weights: FloatArray
) -> FloatArray:
    """Give the chances (n, 2) of a value below each response, and of one no greater."""
    upper = family.cdf(response, mean, weights)
    if family.discrete:
        lower = family.cdf(response - family.spacing(weights), mean, weights)
    else:
        lower = np.where(response > family.limits[0], upper, 0)
    return np.column_stack([lower, upper])


def normal_scores(chances: FloatArray, seed: int) -> FloatArray:
    """Draw randomised quantile residuals (Dunn & Smyth, 1996) from `chances_around`."""
    lower, upper = chances.T
    uniform = lower + np.random.default_rng(seed).uniform(size=len(lower)) * (upper - lower)
    return np.asarray(special.ndtri(np.clip(uniform, _TINY, 1 - _TINY)))
