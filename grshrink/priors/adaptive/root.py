"""A normal prior whose covariance is diagonal but for a few blocks, and its canonical form."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray

from ...algebra.covariance import Covariance
from ...algebra.decomposition import decompose
from ...canonical.form import Canonical
from ...problem.estimate import Estimate
from ...problem.problem import Problem


class PriorRoot(NamedTuple):
    """A root R of the prior's covariance over σ²: `scales`, but for some square `blocks`."""

    scales: FloatArray
    blocks: tuple[tuple[slice, FloatArray], ...]

    def canonical(self, problem: Problem) -> Canonical:
        """Find the canonical form of X R. Its estimates leave the blocks to `turn_back`."""
        X, scales = problem.X.copy(), self.scales.copy()
        for columns, block in self.blocks:
            X[:, columns], scales[columns] = X[:, columns] @ block, 1
        return Canonical.of(problem, scales, X)

    def _times(self, coefficients: FloatArray) -> FloatArray:
        product = coefficients.copy()
        for columns, block in self.blocks:
            product[columns] = block @ coefficients[columns]
        return product

    def turn_back(self, estimate: Estimate) -> Estimate:
        """Express an estimate from `canonical` on the problem's own columns."""
        if not self.blocks:
            return estimate
        covariance = self._written_out(estimate.covariance)
        return replace(
            estimate,
            mean=self._times(estimate.mean),
            covariance=replace(covariance, root=self._times(covariance.root)),
            smoother=estimate.smoother._replace(hat=self._times(estimate.smoother.hat)),
        )

    def _written_out(self, covariance: Covariance) -> Covariance:
        """Move to the root all the variance of the blocks' coefficients that no row informs."""
        if covariance.diagonal is None or covariance.deflation is None:
            return covariance
        deviations = np.sqrt(covariance.diagonal)[:, None]
        seen = covariance.deflation / deviations
        inside = np.r_[tuple(columns for columns, _ in self.blocks)]
        own, outside = np.zeros((len(seen), len(inside))), seen.copy()
        own[inside, np.arange(len(inside))], outside[inside] = 1, 0
        reach = np.hstack([decompose(outside).left, own])
        uninformed = reach - seen @ (seen.T @ reach)
        root = np.hstack([covariance.root, deviations * uninformed])
        return Covariance(root, covariance.diagonal, deviations * reach)
