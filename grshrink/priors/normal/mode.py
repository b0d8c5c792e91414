"""The most probable prior variances of a regression.

The log variances are g = centre + F θ, where θ is standard normal. Each step of Newton's method
factors and inverts a matrix of all the columns. Where those fall into many small blocks, as the
levels of a ``by`` do, most of the way is first made block by block, at little cost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray

from .evidence import Cavity, Conditional, Regression, Summed

MAX_STEPS = 200
#: The most that one step may change any log variance.
_REACH = 4.0
#: A step takes as long as one of its calls of numpy would on matrices of this order, cubed.
_OVERHEAD = 1e6
#: The size of F from which its zeros are worth skipping.
_DENSE = 10_000
_MAX_SWEEPS = 4
#: Of Fisher's information. Scoring alone can creep for a hundred steps.
_SHARES = 0.3, 0.6, 1.0

#: Adjacent columns, and the entries of θ that move those alone.
Span = tuple[slice, slice]


class Mode(NamedTuple):
    """Where `maximise` stopped."""

    theta: FloatArray  #: (h,)
    information: FloatArray  #: (h, h) Fisher's, plus the prior's
    conditional: Conditional
    converged: bool

    def log_occam(self, some: slice) -> float:
        """Give Laplace's charge against the evidence for having fitted `some` of θ."""
        factor = lapack.dpotrf(self.information[some, some])[0]
        return float(-self.theta[some] @ self.theta[some] / 2 - np.log(factor.diagonal()).sum())


class _Point(NamedTuple):
    theta: FloatArray
    fit: Conditional

    @property
    def height(self) -> float:
        return float(self.fit.log_evidence - self.theta @ self.theta / 2)


def maximise(
    regression: Regression,
    centre: FloatArray,
    features: FloatArray,
    theta: FloatArray,
    tolerance: float,
    blocks: Sequence[Span] = (),
) -> Mode:
    """Find θ's mode from `theta`, until a step promises less than `tolerance`.

    `features` (q, h) is F. The `blocks` cover θ from some entry to its last, in order.
    """
    sizes = np.array([columns.stop - columns.start for columns, _ in blocks], dtype=np.float64)
    sweeps = len(blocks) > 1 and 1.5 * (3 * sizes**3 + _OVERHEAD).sum() < len(features) ** 3
    sparse = len(blocks) > 1 and (sweeps or features.size > _DENSE)
    search = _Search(regression, centre, features, tolerance, blocks if sparse else ())
    point = search.at(theta)
    while np.isinf(point.fit.squares) and np.abs(point.theta).max() > 1e-3:
        point = search.at(0.8 * point.theta)
    point, converged = search.climbed(search.swept(point) if sweeps else point)
    return Mode(point.theta, search.information(point.fit), point.fit, converged)


class _Search(NamedTuple):
    regression: Regression
    centre: FloatArray
    features: FloatArray
    tolerance: float
    blocks: Sequence[Span] = ()

    def at(self, theta: FloatArray) -> _Point:
        return _Point(theta, self.regression.given(self.centre + self.features @ theta))

    def information(self, fit: Conditional) -> FloatArray:
        return self._with_prior(fit.smoother**2, 0.5)

    def _with_prior(self, matrix: FloatArray, factor: float) -> FloatArray:
        """Give I + `factor` × F' `matrix` F, for a symmetric matrix."""
        product = self._times(self._times(matrix).T)
        product *= factor
        product.flat[:: len(product) + 1] += 1
        return product

    def _times(self, matrix: FloatArray) -> FloatArray:
        """Give F' `matrix`, skipping the zeros of F."""
        if not self.blocks:
            return self.features.T @ matrix
        spans = (slice(None), slice(self.blocks[0][1].start)), *self.blocks
        return np.vstack(
            [self.features[columns, own].T @ matrix[columns] for columns, own in spans]
        )

    def climbed(self, point: _Point) -> tuple[_Point, bool]:
        """Take Newton's steps, and say whether they converged.

        With S = I − H⁻¹ and v = u / σ, the log evidence has gradient F'(v² − diag S) / 2 and Fisher
        information F'(S ∘ S)F / 2.
        """
        likelihood, features, tolerance = self.regression.likelihood, self.features, self.tolerance
        for _ in range(MAX_STEPS):
            theta, fit = point
            smoother = fit.smoother
            scores = fit.mean / likelihood.variance(fit.squares) ** 0.5
            slopes = (scores**2 - smoother.diagonal()) / 2
            gradient = slopes @ features - theta
            curvature = 2 * scores * scores[:, None]
            curvature -= smoother
            curvature *= smoother
            curvature.flat[:: len(curvature) + 1] -= 2 * slopes
            observed = self._with_prior(curvature, 0.5)
            if likelihood.sigma is None:
                pull = scores**2 @ features
                observed -= pull * (pull[:, None] / (2 * likelihood.dof))
            step = self._step(fit, observed, gradient)
            gain, change = gradient @ step / 2, np.abs(features @ step).max()
            length = _REACH / max(change, _REACH)
            while gain * length > tolerance / 100 and gain > tolerance:
                trial = self.at(theta + length * step)
                if trial.height > point.height:
                    point = trial
                    break
                length /= 3
            else:  # nothing is left to gain, or nothing that rounding lets us see
                return point, True
        return point, False

    def _step(self, fit: Conditional, observed: FloatArray, gradient: FloatArray) -> FloatArray:
        """Solve for Newton's step, with as little of Fisher's information as makes it climb."""
        _, step, indefinite = lapack.dposv(observed, gradient)
        towards = self.information(fit) - observed if indefinite else observed
        for share in _SHARES if indefinite else ():
            _, step, indefinite = lapack.dposv(observed + share * towards, gradient)
            if not indefinite:
                break
        return np.asarray(step)

    def swept(self, point: _Point) -> _Point:
        """Move every block to its own mode, as if the others stayed, for as long as that gains."""
        for _ in range(_MAX_SWEEPS):
            theta, promised = point.theta.copy(), 0.0
            for columns, own in self.blocks:
                if cavity := Cavity.of(point.fit, columns):
                    alone = Summed(*cavity[:3], self.regression.likelihood)
                    features = self.features[columns, own]
                    search = _Search(alone, -features @ theta[own], features, self.tolerance / 10)
                    end = search.climbed(start := search.at(theta[own].copy()))[0]
                    theta[own], promised = end.theta, promised + end.height - start.height
            if not promised > self.tolerance or not (trial := self.at(theta)).height > point.height:
                break
            gained, point = trial.height - point.height, trial
            if abs(gained - promised) < 0.1:  # the blocks hardly moved one another
                break
        return point
