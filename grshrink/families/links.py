"""Links: the maps from a response's mean to the linear predictor."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

Map: TypeAlias = Callable[[FloatArray], FloatArray]

#: Probabilities stay this far from 0 and 1, and means within exp(± the second), so that their
#: variances are positive and finite.
_EDGE, _LARGEST = 1e-15, 200.0


class Link(NamedTuple):
    """A link g, its inverse, and that inverse's derivative, dμ/dη, given η and μ."""

    predictor: Map
    mean: Map
    slope: Callable[[FloatArray, FloatArray], FloatArray]
    ratio: str | None = None  #: what exp(coefficient) compares, if it is a ratio


def _exp(predictor: FloatArray) -> FloatArray:
    return np.exp(np.clip(predictor, -_LARGEST, _LARGEST))


def _positive(predictor: FloatArray) -> FloatArray:
    return np.where(predictor > 0, predictor, np.nan)


def _probability(quantile: Map, cdf: Map, density: Map) -> Link:
    """Make the link whose inverse is a distribution function."""
    return Link(
        quantile,
        lambda eta: np.clip(cdf(eta), _EDGE, 1 - _EDGE),
        lambda eta, _: np.maximum(density(eta), _EDGE),
    )


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, _: np.ones_like(eta)),
    "log": Link(np.log, _exp, lambda _, mu: mu, "mean"),
    "logit": Link(
        lambda mu: np.log(mu / (1 - mu)),
        lambda eta: 1 / (1 + np.exp(-np.clip(eta, np.log(_EDGE), -np.log(_EDGE)))),
        lambda _, mu: mu * (1 - mu),
        "odds",
    ),
    "probit": _probability(
        special.ndtri, special.ndtr, lambda eta: _exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
    ),
    "cloglog": _probability(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta - _exp(eta)),
    )._replace(ratio="hazard"),
    "loglog": _probability(
        lambda mu: -np.log(-np.log(mu)),
        lambda eta: _exp(-_exp(-eta)),
        lambda eta: _exp(-eta - _exp(-eta)),
    ),
    "cauchit": _probability(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: np.arctan2(1, -eta) / np.pi,
        lambda eta: 1 / (np.pi * (1 + eta**2)),
    ),
    "sqrt": Link(np.sqrt, lambda eta: _positive(eta) ** 2, lambda eta, _: 2 * eta),
    "inverse": Link(lambda mu: 1 / mu, lambda eta: 1 / _positive(eta), lambda _, mu: -(mu**2)),
    "inverse_squared": Link(
        lambda mu: mu**-2.0, lambda eta: _positive(eta) ** -0.5, lambda _, mu: -(mu**3) / 2
    ),
}
