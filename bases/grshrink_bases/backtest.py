"""Forecasting a fitted curve by what would have worked on the curve itself.

A spline's slope at the edge of the data says little about what lies further out than its last
few knots, and nothing if it is wiggly. So for each distance d there are a few candidate forecasts:
the least-squares line, and the mean, of a last stretch of the curve whose length goes with d.
Each is tried from earlier origins, at the same distance, against the curve itself. The forecast
is the weighted average of them that would have missed least. What that average missed, and how far
the candidates disagree now, make a variance that the coefficients' covariance knows nothing of.

For given weights a forecast is linear in the curve. On a straight line the lines never miss, so
they take all the weight and no variance is added.

A place on the curve is given by its *depth*: 0 at the edge, and 1 at the data's other end.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import constants as c
from .blocks import FloatArray, IntArray
from .bsplines import BSplines

#: A miss under this share of the curve's size is rounding error, and decides nothing.
_ROUNDING = 1e-9
_GOLDEN = (np.sqrt(5) - 1) / 2


class Forecast(NamedTuple):
    """A curve beyond its edge, as a spline in the distance from there."""

    splines: BSplines
    #: (splines, sites): the coefficients of the change since the edge, from the values at the sites
    changes: FloatArray
    sd: FloatArray  #: (splines,): the coefficients of the added standard deviation


def forecast(
    depths: FloatArray, curves: FloatArray, variance: Callable[[FloatArray], FloatArray]
) -> Forecast:
    """Weigh the candidates at distances that double, and join their averages by a spline.

    Parameters
    ----------
    depths : (sites,)
        Rising from 0 to 1. The second is near enough to the edge to give the tangent.
    curves : (sites, s)
        The values there of one curve, or of several that are to share the weights.
    variance
        Gives the posterior variance (m,) of combinations (m, sites) of a curve's values.
    """
    doublings = np.ceil(np.log2(c.FARTHEST / depths[2]))
    splines = BSplines(np.append(0, c.FARTHEST / 2 ** np.arange(doublings, -1, -1)))
    # These are the coefficients of the distance itself, so forecasts made there keep a line.
    _, first, *rest = splines.inner_knots.mean(axis=0)
    distances, (edge, near) = np.array(rest), np.eye(2, len(depths))
    tried = np.minimum(distances, c.LONGEST_TRIAL)
    candidates, growth = _candidates(depths, distances) - edge, (distances / tried)[:, None] ** 2

    misses = _misses(depths, curves, tried)
    unsure = variance(candidates.reshape(-1, len(depths))).reshape(misses.shape[:2]) / growth
    unsure[distances > tried] = unsure[np.argmax(distances > tried)]
    weights = _weights(misses, unsure, (_ROUNDING * np.abs(curves).max()) ** 2 + 1e-300)[:, None]

    average = weights @ candidates
    apart = (((candidates - average) @ curves) ** 2).mean(axis=2, keepdims=True)
    added = ((weights @ misses) ** 2).mean(axis=2) * growth
    added += c.DISAGREEMENT * (weights @ apart)[:, 0]
    changes = np.vstack([0 * edge, (edge - near) * first / depths[1], average[:, 0]])
    # A band must not narrow with distance, though an average over a window is surer than the edge.
    added = np.minimum.accumulate(added[::-1])[::-1]
    known = variance(changes + edge - 1 / len(depths))
    total = np.maximum.accumulate(known + np.append([0, 0], added))
    return Forecast(splines, changes, np.append([0, 0], np.sqrt(total - known)[2:]))


def _weights(misses: FloatArray, unsure: FloatArray, least: float) -> FloatArray:
    """Find the weights (distances, candidates), none negative, whose average misses least.

    This is Bates and Granger's combination of forecasts, drawn towards weights in inverse
    proportion to each candidate's own squared miss and posterior variance, `unsure`.
    """
    products = misses @ misses.swapaxes(1, 2) / misses.shape[2]
    own, identity = products.diagonal(axis1=1, axis2=2) + least, np.eye(misses.shape[1])
    unsure = np.minimum(unsure, c.MOST_UNCERTAINTY * own)
    products += identity * (unsure + c.CAUTION * (own + unsure))[:, None]
    scales = np.sqrt(own.min(axis=1, keepdims=True) / own)
    products /= np.sqrt(own[:, None]) * np.sqrt(own[:, :, None])
    kept = np.ones(own.shape, dtype=bool)
    while True:
        system = np.where(kept[:, None] & kept[:, :, None], products, identity)
        weights = scales * np.linalg.solve(system, (scales * kept)[..., None])[..., 0]
        if not (weights < 0).any():
            return np.asarray(weights / weights.sum(axis=1, keepdims=True))
        kept &= weights > 0


def _windows(
    origins: FloatArray, distances: FloatArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """Give `count` depths in each window behind each origin, and the weights of its line there.

    The line is evaluated at `distances` ahead of the `origins`. Both are (..., 1, 1), and the
    results (..., windows, count).
    """
    lengths = np.minimum(distances * np.array(c.WINDOWS)[:, None], 1 - origins)
    steps = (np.arange(count) + 0.5) / count - 0.5
    line = 1 / count - (0.5 + distances / lengths) * steps / (steps @ steps)
    return origins + lengths * (steps + 0.5), line


def _between(depths: FloatArray, places: FloatArray) -> tuple[IntArray, FloatArray]:
    """Find the site before each of `places`, and the share of the way to the next."""
    rank = np.interp(places, depths, np.arange(len(depths)))
    before = np.minimum(rank.astype(np.intp), len(depths) - 2)
    return before, rank - before


def _candidates(depths: FloatArray, distances: FloatArray) -> FloatArray:
    """Write the lines, then the means, as weights on the sites: (distances, candidates, sites)."""
    count = len(depths)
    places, line = _windows(np.zeros(1), distances[:, None, None], count)
    before, share = _between(depths, np.concatenate([places, places], axis=1))
    weights = np.concatenate([line, np.full(line.shape, 1 / count)], axis=1)
    cells = (before + np.arange(0, before.size, count).reshape(len(distances), -1, 1)).ravel()
    total = np.bincount(cells, (weights * (1 - share)).ravel(), before.size)
    total += np.bincount(cells + 1, (weights * share).ravel(), before.size)
    return total.reshape(before.shape).astype(np.float64, copy=False)


def _misses(depths: FloatArray, curves: FloatArray, distances: FloatArray) -> FloatArray:
    """Try each candidate from each origin on each curve: (distances, candidates, trials)."""

    def at(places: FloatArray) -> FloatArray:
        return np.array([np.interp(places, depths, curve) for curve in curves.T])

    # A forecast serves for a doubling of distance, so its trials are scattered over that too.
    # At one distance they could match the phase of a cycle, and seem better than they are.
    counts = np.arange(c.ORIGINS)[:, None, None] + 0.5
    ahead = distances[:, None, None, None] * 2 ** (counts * _GOLDEN % 1 - 0.5)
    earliest = np.minimum(c.HISTORY * ahead, 1 - np.minimum(ahead, 1 - ahead) / 2)
    origins = ahead * (earliest / ahead) ** (counts / c.ORIGINS)
    places, line = _windows(origins, ahead, c.WINDOW_POINTS)
    values = at(places)
    forecasts = np.concatenate([(values * line).sum(axis=-1), values.mean(axis=-1)], axis=-1)
    misses = forecasts - at((origins - ahead)[..., 0])
    return np.asarray(misses.transpose(1, 3, 0, 2).reshape(len(distances), misses.shape[3], -1))
