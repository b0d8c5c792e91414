"""How well a family's model fits: its deviance beside the null model's, likelihood and evidence."""

from dataclasses import replace
from functools import partial

import numpy as np

from grshrink_bases.blocks import FloatArray

from ...families import Family
from ...problem import Posterior
from ..fit import Goodness
from .predictors import Observed, PerRow, offset_of
from .steps import possible_mean

_MAX_STEPS = 100


def goodness(posterior: Posterior, family: Family, predictor: PerRow, centre: float) -> Goodness:
    """Measure the fit whose linear `predictor` is given. NaN if any of its means is impossible."""
    observed, centred = Observed(posterior.problem.rows), posterior.problem.spans_constant()
    offset = PerRow(offset_of)
    level = _null_level(family, observed, offset, centre) if centred else 0.0
    deviance, null, likelihood = observed.total(partial(_sums, family, level), predictor, offset)
    return Goodness(float(deviance), float(null), centred, float(likelihood))


def _sums(
    family: Family,
    level: float,
    response: FloatArray,
    weights: FloatArray,
    predictor: FloatArray,
    offset: FloatArray,
) -> FloatArray:
    mean = possible_mean(family, predictor)
    deviance = family.deviance(response, mean)
    rise = family.misfit(response, family.mean(offset + level)) - family.misfit(response, mean)
    likelihood = family.log_likelihood(response, mean, weights).sum()
    return np.array([weights @ deviance, weights @ (deviance + rise), likelihood])


def _null_level(family: Family, observed: Observed, offset: PerRow, centre: float) -> float:
    """Fit a constant beside the offset, by the secant method, halving any step that does harm."""
    level = best = float(family.predictor(np.array(centre)))
    least, last_score = np.inf, 0.0
    for count in range(_MAX_STEPS):
        sums = observed.total(partial(_null_sums, family, level), offset)
        misfit, score, information, offsets = sums.tolist()
        if not count and offsets:
            level = best = level - offsets / observed.rows.nobs
        elif not misfit <= least:
            level = (level + best) / 2
        elif score**2 <= 1e-12 * information * family.scale:
            return level
        else:
            secant = (last_score - score) / (level - best) if level != best else 0.0
            best, least, last_score = level, misfit, score
            level += score / (secant if secant > 0 else information)
            continue
        if count and abs(level - best) <= 1e-9 * abs(best):
            break
    return best


def _null_sums(
    family: Family, level: float, response: FloatArray, weights: FloatArray, offset: FloatArray
) -> FloatArray:
    mean = possible_mean(family, offset + level)
    parts = family.misfit(response, mean), *family.scoring(response, offset + level, mean)
    return np.array([*(weights @ part for part in parts), offset.sum()])


def log_evidence(posterior: Posterior, log_likelihood: float) -> float | None:
    """Turn the working regression's evidence into Laplace's approximation to the family's.

    Both are a likelihood at the fit times the same Occam factor, so one likelihood is swapped
    for the other. The unshrunk coefficients' flat prior is scaled on the plain rows.
    """
    problem, variance = posterior.problem, posterior.sigma**2
    if posterior.log_evidence is None:
        return None
    contrasts = posterior.log_evidence - problem.statistic.log_weights * problem.dof / (
        2 * problem.nobs
    )
    working = (
        -(problem.nobs * np.log(2 * np.pi * variance) + posterior.working_squares / variance) / 2
    )
    plain = replace(problem, working=problem.working.plain, eliminates=frozenset()).fixed.values
    volume = np.log(plain).sum() - np.log(problem.fixed.values).sum()
    if problem.elimination:
        volume -= problem.elimination.factor.log_determinant / 2
    return float(contrasts - working + log_likelihood + volume)
