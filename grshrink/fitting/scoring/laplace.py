"""What the working regression leaves out of the uncertainty, where a family has random terms.

It takes its weights as fixed. But a larger variance spreads the linear predictor, which changes the
weights, and calls for larger coefficients to fit the same rows. So the variances are less certain
than it says, and the coefficients share in that. Both are measured by moving each variance a
little, weighting the rows again, and differencing the slopes of Laplace's approximation.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from grshrink_bases.blocks import FloatArray

from ...priors.normal.covariances import (
    by_term,
    definite,
    derivatives,
    framed,
    joint_directions,
    roots_of,
)
from ...priors.normal.reml import with_roots
from ...problem import Posterior
from .predictors import PerRow
from .rounds import Scoring

#: In the terms' frames: the step of the differences, and a variance that is on the boundary.
_STEP, _ZERO = 1e-3, 1e-6
#: The observed information is trusted within these multiples of the expected one.
_TRUSTED = (0.1, 2.0)


def with_variance_errors(posterior: Posterior, current: Scoring) -> Posterior:
    """Widen `posterior`, the fit on which the `current` round settled."""
    problem, sigma = posterior.problem, posterior.sigma
    if not (problem.widening and problem.working.tilted):
        return posterior
    widening, groups = problem.widening, problem.widening.elimination.groups
    mean, hat = posterior.mean[widening.others], posterior.hat[widening.others]
    covariances = framed(groups, widening.elimination.factor.roots)
    joint, directions = linalg.block_diag(*covariances), joint_directions(groups)
    if np.linalg.eigvalsh(joint)[0] < _ZERO:  # where the curvature says nothing of the spread
        return posterior

    def slopes(covariances: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give the variances' gradient and information, and the score along `hat`."""
        moved = with_roots(problem, groups, roots_of(groups, covariances))
        assert moved.widening is not None
        fit = posterior.linear._replace(mean=moved.widening.mean(mean))
        again = current.at(PerRow.predictor(problem.rows, fit)).as_it_is(moved).widening
        assert again is not None
        elimination = again.elimination
        residual, root = np.append(again.residual(mean), 1), elimination.sums.columns[:, :-2] @ hat
        score = root.T @ elimination.squares[:-1] @ residual / sigma
        return *derivatives(groups, elimination, residual, root, sigma, np.inf), score

    # A step that adds to a covariance adds to both its variances too, and so stays valid.
    steps = (
        directions + directions @ directions * (np.einsum("haa->h", directions) == 0)[:, None, None]
    )
    steps *= _STEP * (1 + np.abs(np.tensordot(steps, joint)))[:, None, None]
    gradient, expected, score = slopes(covariances)
    found = [slopes(by_term(groups, joint + step)) for step in steps]
    undone = np.linalg.inv(
        np.tensordot(directions, steps, ((1, 2), (1, 2))) / directions.sum((1, 2))[:, None]
    )
    observed = np.column_stack([each[0] - gradient for each in found]) @ undone
    pulls = np.column_stack([each[2] - score for each in found]) @ undone
    observed = (observed + observed.T) / 2 - 2 * pulls.T @ pulls
    ratios, axes = linalg.eigh(observed, definite(expected, joint, directions))
    errors = axes * np.sqrt(2 / ratios.clip(*_TRUSTED))
    wider = widening.root(sigma * hat @ pulls @ errors)
    return replace(
        posterior, covariance=posterior.covariance.widened(wider), variance_errors=errors
    )
