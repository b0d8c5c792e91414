"""The posterior of a shrinkage weight under a Beta prior, in closed form.

Let m canonical components share one weight w ~ Beta(a, b). With c = b + m/2 and z half the
sum of their squared t statistics, equation (2.9) of Denison & George (2012) becomes

    p(w | data) ∝ w^(a - 1) (1 - w)^(c - 1) exp(z w),

whose integral is B(a, c) M(a, a + c, z), M being Kummer's function. No one way of evaluating M
is accurate everywhere, so each element takes one of three: scipy's for moderate arguments, the
asymptotic series once z dwarfs a and c, and the power series in the gap between them, which only
opens when a or c is large.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, gammaln, hyp1f1

from grshrink_bases.blocks import FloatArray

_Columns = tuple[FloatArray, FloatArray, FloatArray, FloatArray]

_ASYMPTOTIC_ORDERS = np.arange(1.0, 25.0)
_NUMERATOR_STEPS = np.array([[1.0], [0.0], [1.0]])
_DENOMINATOR_STEPS = np.array([[1.0], [1.0], [2.0]])


class WeightMoments(NamedTuple):
    """The posterior of shrinkage weights, element by element.

    Attributes
    ----------
    shrinkage
        E w, equation (2.10).
    complement
        E(1 - w), accurate even when E w rounds to one.
    variance
        Var w.
    log_bayes_factor
        The log evidence for the components against their being zero, at a known σ.
    """

    shrinkage: FloatArray
    complement: FloatArray
    variance: FloatArray
    log_bayes_factor: FloatArray


def beta_moments(
    a: ArrayLike, b: ArrayLike, t_squared: ArrayLike, size: ArrayLike = 1
) -> WeightMoments:
    """Return the posterior moments and the Bayes factor of w ~ Beta(a, b).

    Parameters
    ----------
    a, b
        The prior's shapes, from 1e-15 to 1e6.
    t_squared
        The sum of t² over the components that share w; finite and not negative.
    size
        How many components share w, m ≥ 1.

    Returns
    -------
    WeightMoments
        Four arrays of the arguments' broadcast shape.

    Examples
    --------
    The horseshoe's posterior mean at t = 1, 2 and 3:

    >>> t = np.array([1.0, 2.0, 3.0])
    >>> t * beta_moments(0.5, 0.5, t**2).shrinkage
    array([0.37973195, 1.06252912, 2.21011591])
    """
    shape = np.broadcast(a, b, t_squared, size).shape
    arguments = np.empty((4, *shape))
    arguments[0], arguments[1], arguments[2], arguments[3] = a, b, t_squared, size
    a, b, t_squared, size = arguments.reshape(4, -1)
    c, z = b + size / 2, t_squared / 2

    # Beyond this each term of the asymptotic series is at most about a quarter of the last.
    far = z >= 4 * (a + c + 20) + a * c
    # Beyond this scipy's error, magnified in the variance, can pass 1e-10.
    near = ~far & ((z <= 30) | (a + c <= 10.6))
    columns = np.empty((4, z.size))
    for method, chosen in (_direct, near), (_asymptotic, far):
        if chosen.any():
            columns[:, chosen] = method(a[chosen], c[chosen], z[chosen])
    for i in np.flatnonzero(~(near | far)):
        columns[:, i] = _power_series(a[i], c[i], z[i])
    columns[3] -= betaln(a, b)
    return WeightMoments(*columns.reshape(4, *shape))


def beta_mode(a: float, b: float, t_squared: ArrayLike, size: ArrayLike = 1) -> FloatArray:
    """Return the posterior mode of w ~ Beta(a, b), equation (2.11).

    For a < 1 the density is unbounded at zero. As in the paper, the mode is then the local
    maximum inside the interval where there is one, and zero where there is not.

    Parameters
    ----------
    a, b
        The prior's shapes, with b > 1/2.
    t_squared, size
        As for `beta_moments`.

    Examples
    --------
    >>> beta_mode(1, 1, [0.5, 4.0])
    array([0.  , 0.75])
    """
    z = np.asarray(t_squared, dtype=float) / 2
    left, right = a - 1, b + np.asarray(size) / 2 - 1
    # The turning points solve z w² - slope w - left = 0, and the larger one is the maximum.
    slope = z - left - right
    discriminant = slope**2 + 4 * z * left
    root = np.sqrt(np.maximum(discriminant, 0))
    # Of the two forms of that root, take the one whose terms have the same sign.
    numerator = np.where(slope > 0, slope + root, 2 * left)
    denominator = np.where(slope > 0, 2 * z, root - slope)
    inside = (discriminant >= 0) & (numerator > 0) & (numerator <= denominator * (1 + 1e-12))
    mode = np.divide(numerator, denominator, out=np.zeros(inside.shape), where=inside)
    return np.asarray(np.minimum(mode, 1))


def _direct(a: FloatArray, c: FloatArray, z: FloatArray) -> _Columns:
    """Return E w, E(1 - w), Var w and the log integral from three values of M."""
    total = a + c
    kummer = hyp1f1(a + _NUMERATOR_STEPS, total + _DENOMINATOR_STEPS, z)
    kept, removed = a * kummer[0], c * kummer[1]
    whole = kept + removed  # (a + c) M(a, a + c, z), as w + (1 - w) = 1
    shrinkage, complement = kept / whole, removed / whole
    product = a * c / (total + 1) * kummer[2] / whole  # E w(1 - w)
    log_integral = betaln(a, c) + np.log(whole / total)
    return shrinkage, complement, shrinkage * complement - product, log_integral


def _asymptotic(a: FloatArray, c: FloatArray, z: FloatArray) -> _Columns:
    """Expand w^(a - 1) about w = 1, making 1 - w a signed mixture of Gamma(c + k, rate z)."""
    k = _ASYMPTOTIC_ORDERS
    terms = np.cumprod((c[:, None] + (k - 1)) * (k - a[:, None]) / k / z[:, None], axis=1)
    whole = 1 + terms.sum(axis=1)
    order = terms @ k / whole
    spread = terms @ k**2 / whole - order**2
    complement = (c + order) / z
    log_integral = gammaln(c) + z - c * np.log(z) + np.log(whole)
    return 1 - complement, complement, (complement + spread / z) / z, log_integral


def _power_series(a: float, c: float, z: float) -> tuple[float, float, float, float]:
    """Expand exp(z w), making w a mixture of Beta(a + k, c), and keep the k that matter."""
    slope = z - a - c
    peak = (slope + np.sqrt(slope**2 + 4 * a * z)) / 2
    reach = 15 * np.sqrt(z)
    k = np.arange(max(np.floor(peak - reach), 0), peak + reach)
    steps = np.log(z * (a + k) / ((a + c + k) * (k + 1)))
    log_terms = np.concatenate([[0], np.cumsum(steps[:-1])])
    largest = log_terms.argmax()
    terms = np.exp(log_terms - log_terms[largest])
    share = terms / terms.sum()

    kept, removed = (a + k) / (a + c + k), c / (a + c + k)
    shrinkage, complement = share @ kept, share @ removed
    variance = share @ (kept * removed / (a + c + k + 1) + (removed - complement) ** 2)
    top = k[largest]
    log_top = betaln(a + top, c) + top * np.log(z) - gammaln(top + 1)
    return shrinkage, complement, variance, log_top + np.log(terms.sum())
