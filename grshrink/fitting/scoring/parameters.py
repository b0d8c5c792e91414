"""Estimating a family's own parameters, and overdispersion, at given means.

Fitted means are nearer the responses than true ones are. Laplace's approximation to the evidence
allows for that by its term −½ log |X'WX + penalty|, which moves with a parameter as edf / 2 times
the log of the mean working weight does. With `edf` 0 the estimates are maximum likelihood.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray

from ...families import Family, Parameter
from ...families.counts import Counted
from .predictors import Observed, PerRow

_MAX_STEPS = 40
#: In the logs of the parameters: the step of the differences, and the longest step of the search.
_DIFFERENCE, _REACH = 4e-4, 2.0
#: Standard errors by which counts must be overdispersed: chance does that once in 500 fits.
_DEMANDED = 3.0


def to_estimate(given: Family) -> list[str]:
    """Name the parameters that the likelihood must supply."""
    names = [name for name in given.estimated if getattr(given, name) is None]
    return [] if names == ["dispersion"] and given.has_moments else names


def first_guess(given: Family, observed: Observed, centre: float) -> Family:
    """Fill in what is to be estimated, for responses whose mean is `centre`."""
    values = {name: given.estimated[name].start for name in to_estimate(given)}
    if "dispersion" in values:
        squares = observed.total(partial(_squares, centre))
        values["dispersion"] = float(squares) / observed.rows.nobs or 1.0
    return _with_values(given, values, centre)


def _squares(centre: float, response: FloatArray, weights: FloatArray) -> FloatArray:
    return np.asarray(weights @ (response - centre) ** 2)


def _with_values(family: Family, values: Mapping[str, Any], centre: float) -> Family:
    """Set parameters. The dispersion is given as the variance that it makes at the `centre`.

    Unlike the dispersion itself, that need not move when a Tweedie power does.
    """
    changes: dict[str, Any] = {name: float(value) for name, value in values.items()}
    family = replace(family, **changes)
    if "dispersion" not in values:
        return family
    return replace(family, dispersion=family.scale / float(family.variance(np.array(centre))))


def maximise(
    family: Family,
    ranges: Mapping[str, Parameter],
    observed: Observed,
    predictor: PerRow,
    centre: float,
    edf: float,
    tolerance: float,
) -> tuple[Family, float]:
    """Take Newton's steps, a pass each, until one is under `tolerance` squared standard errors.

    Also give the squared length of the first, which says how far off `family` was.
    """
    names, (low, _, high) = list(ranges), np.log(list(ranges.values())).T
    unit_variance = float(family.variance(np.array(centre)))
    logs = np.log([getattr(family, n) * (unit_variance if n == "dispersion" else 1) for n in names])
    logs = logs.clip(low, high)

    def at(point: FloatArray) -> Family:
        return _with_values(family, dict(zip(names, np.exp(point), strict=True)), centre)

    unit = np.eye(len(names))
    pairs = [one + other for one, other in combinations(unit, 2)]
    stencil = _DIFFERENCE * np.array([0 * logs, *unit, *-unit, *pairs, *-np.array(pairs)])
    best, height, first = logs, -np.inf, None
    for _ in range(_MAX_STEPS):
        trials = [at(logs + shift) for shift in stencil]
        likelihoods, weights = observed.total(partial(_heights, trials, edf > 0), predictor).T
        heights = likelihoods - edf / 2 * np.log(weights)
        if not (np.isfinite(heights).all() and heights[0] >= height):
            logs = (logs + best) / 2
            if np.abs(logs - best).max() < _DIFFERENCE:
                break
            continue
        best, height = logs, heights[0]
        gradient, curvature = _derivatives(heights, len(names))
        free = ~((logs <= low) & (gradient < 0) | (logs >= high) & (gradient > 0))
        values, vectors = np.linalg.eigh(curvature[free][:, free])
        slopes, step = gradient[free] @ vectors, np.zeros(len(names))
        step[free] = vectors @ (
            slopes / np.maximum(np.abs(values), np.abs(slopes) / _REACH + 1e-300)
        )
        logs, length = (logs + step).clip(low, high), float(gradient @ step)
        first = length if first is None else first
        if length < tolerance:
            best = logs
            break
    return at(best), first or 0.0


def _heights(
    trials: Sequence[Family],
    restricted: bool,
    response: FloatArray,
    weights: FloatArray,
    predictor: FloatArray,
) -> FloatArray:
    """Give each trial's log likelihood, and its total working weight if that is needed."""
    mean, totals = trials[0].mean(predictor), np.ones((len(trials), 2))
    for total, family in zip(totals, trials, strict=True):
        total[0] = family.log_likelihood(response, mean, weights).sum()
        if restricted:
            total[1] = weights @ family.scoring(response, predictor, mean)[1] / family.scale
    return totals


def _derivatives(heights: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Give the gradient and minus the Hessian, from the heights on `maximise`'s stencil."""
    rises = heights[1:] - heights[0]
    up, down = rises[: 2 * count].reshape(2, count)
    along = up + down
    hessian, across = np.diag(along), rises[2 * count :].reshape(2, -1).sum(axis=0)
    for (i, j), both in zip(combinations(range(count), 2), across, strict=True):
        hessian[i, j] = hessian[j, i] = (both - along[i] - along[j]) / 2
    return (up - down) / (2 * _DIFFERENCE), -hessian / _DIFFERENCE**2


class Overdispersion(NamedTuple):
    """How much more counts vary than their family says."""

    estimate: float
    demanded: bool  #: whether chance cannot explain that
    rows: float  #: how many rows' worth of evidence there is

    @classmethod
    def of(
        cls, family: Counted, observed: Observed, predictor: PerRow, edf: float
    ) -> "Overdispersion":
        """Test by the score, and estimate by Pearson's statistic as Fletcher (2012) corrects it."""
        score, room, squares, skew, count = observed.total(partial(_excess, family), predictor)
        if not room > 0:
            return cls(1.0, False, 0.0)
        left = max(1 - edf / observed.rows.nobs, 1e-3)
        estimate = squares / (count * left) / max(1 + skew / count, 0.1)
        surprise = (score + room * (1 - left)) / np.sqrt(2 * room * left)
        return cls(float(estimate), bool(surprise > _DEMANDED and estimate > 1), float(room))


def _excess(
    family: Counted, response: FloatArray, weights: FloatArray, predictor: FloatArray
) -> FloatArray:
    mean, sizes = family.mean(predictor), family.sizes(weights)
    scores, room = family.excess(response, mean, sizes)
    repeats = weights / sizes * (room > 0)
    squares = sizes * (response - mean) ** 2 / family.variance(mean)
    skews = squares - 1 - scores
    return np.array([scores.sum(), room.sum(), repeats @ squares, repeats @ skews, repeats.sum()])
