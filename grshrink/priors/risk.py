"""The shrinkage function and the risk of a componentwise rule (Denison & George, section 3.3)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, PriorError

from .base import ComponentRule, Prior
from .registry import NAMED, resolve
from .rules import CommonRule, OrthogonalBayes

#: A prior, its name, or the user's own W: an even function from an array of t to weights.
Rule: TypeAlias = str | Prior | Callable[[FloatArray], FloatArray]

_REACH = 9  # standard deviations, beyond which the normal density is below 1e-17
_HUGE = 1e100  # every weight has reached its limit, and t² is still finite
_LARGEST = 1e6  # for larger μ, W(t) t - μ is lost in rounding


def shrinkage_function(rule: Rule, t: ArrayLike) -> FloatArray:
    """Give W(t), the weight by which `rule` multiplies a component with this t statistic.

    Examples
    --------
    >>> shrinkage_function("grn", [0, 1, 3])
    array([0. , 0.5, 0.9])
    """
    return _weight_of(rule)(_finite(t, "t").clip(-_HUGE, _HUGE))


def theoretical_risk(rule: Rule, mu: ArrayLike) -> FloatArray:
    """Give E (W(t) t - μ)² for t ~ N(μ, 1): one term of the predictive risk, equation (3.3).

    Least squares has risk 1 at every μ. A model's risk is the sum over its components.

    Parameters
    ----------
    rule
        A componentwise prior, its name, or an even function W of an array of t.
    mu
        The components' true sizes in standard errors, √λ α / σ. The result has this shape.

    Examples
    --------
    >>> theoretical_risk("grn", [0, 3]).round(3)
    array([0.467, 1.245])
    """
    from scipy.integrate import quad_vec

    weight, given = _weight_of(rule), _finite(mu, "mu")
    size = np.abs(given).ravel()
    if not size.size:
        return given
    if size.max() > _LARGEST:
        raise DataError(f"mu must lie within ±{_LARGEST:g}, but reaches {size.max():g}.")
    both_signs = np.stack([size, -size])

    def loss(t: float) -> FloatArray:
        errors = weight(np.array([t])) * t - both_signs
        return np.asarray((errors**2 * np.exp(-((t - both_signs) ** 2) / 2)).sum(axis=0))

    # Integrating over t, not t - μ, keeps a rule's jumps in the same place for every μ.
    edges = np.unique(np.maximum(np.round(size)[:, None] + np.arange(-_REACH, _REACH + 1), 0))
    integral = quad_vec(loss, 0, edges[-1], points=edges, epsrel=1e-10, norm="max")[0]
    return np.asarray(integral / np.sqrt(2 * np.pi)).reshape(given.shape)


def _weight_of(rule: Rule) -> Callable[[FloatArray], FloatArray]:
    if callable(rule) and not isinstance(rule, type):
        return rule
    prior = resolve(rule)
    if not isinstance(prior, ComponentRule) or isinstance(prior, CommonRule):
        able = [
            name
            for name, named in NAMED.items()
            if isinstance(named, ComponentRule) and not isinstance(named, CommonRule)
        ]
        raise PriorError(
            f"Under {rule!r} a component's weight depends on the other components, so there is "
            f"no W(t). These have one: {', '.join(able)} and any Beta(a, b)."
        )
    if prior == OrthogonalBayes():
        raise PriorError("With no rows to set c, give it yourself: priors.OrthogonalBayes(c=200).")
    return lambda t: prior.shrinkage(t.ravel() ** 2, np.ones(t.size), 0).mean.reshape(t.shape)


def _finite(values: ArrayLike, name: str) -> FloatArray:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise DataError(f"{name} must hold finite numbers only.")
    return array.astype(np.float64)
