"""Covariances that assume nothing of the errors' variances, or of their ties within clusters."""

from dataclasses import dataclass, field, replace

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design, Table

from ..covariance import Covariance, squared_lengths
from ..decomposition import decompose
from ..posterior import Posterior
from ..prediction import chunk_rows
from ..problem import Problem
from ..reduction import Chunk, reduce_rows, triangular
from .rowwise import ALONE, LinearFit
from .serial import Errors, scaled


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The residuals of a fit as evidence of its errors' covariance: HC3, or else by `clusters`."""

    errors: Errors
    fit: LinearFit
    sigma: float
    edf: float
    clusters: IntArray | None = None  #: (n,) labels from 0
    _meats: dict[Design, FloatArray] = field(default_factory=dict, repr=False)

    def meat(self, design: Design) -> FloatArray:
        """Estimate the covariance of X'y, for the raw columns X of `design`, as a root (p, k)."""
        if design not in self._meats:
            if self.clusters is None:
                root = reduce_rows(design, self.errors.rows, self._scores).root
            else:
                root = self._cluster_totals(design, self.clusters)
            self._meats[design] = root[:, :-2].T
        return self._meats[design]

    def _scores(self, design: Design, table: Table) -> Chunk:
        """Multiply each row by its residual, which HC3 divides by 1 − leverage.

        The residual of a row that is fitted by itself says nothing, so σ stands in for it.
        """
        chunk = self.errors.read(self.fit.design, table)
        residuals = self.fit.residuals(chunk)
        if self.clusters is None:
            rest = 1 - squared_lengths(self.fit.loadings(chunk))
            residuals = np.where(rest > ALONE, residuals / np.maximum(rest, ALONE), self.sigma)
        if design is not self.fit.design:
            chunk = self.errors.read(design, table)
        return scaled(chunk, residuals)

    def _cluster_totals(self, design: Design, clusters: IntArray) -> FloatArray:
        """Reduce each cluster's total score, times Stata's small-sample factor."""
        nobs, count, table = len(clusters), clusters.max() + 1, self.errors.rows.table
        order, size = np.argsort(clusters, kind="stable"), chunk_rows(design.width)
        root: FloatArray = np.empty((0, design.width + 2))
        unfinished: dict[int, FloatArray] = {}  # the last cluster may go on in the next chunk
        for positions in np.split(order, range(size, nobs, size)):
            labels, starts = np.unique(clusters[positions], return_index=True)
            totals = np.add.reduceat(self._scores(design, table[positions]).weighted(), starts)
            totals[0] += unfinished.pop(labels[0], 0)
            root = triangular(np.vstack([root, *unfinished.values(), totals[:-1]]))
            unfinished = {labels[-1]: totals[-1]}
        factor = count / (count - 1) * (nobs - 1) / max(nobs - self.edf, 1)
        return np.asarray(np.vstack([root, *unfinished.values()]) * np.sqrt(factor))

    def covariance(self, posterior: Posterior) -> Covariance:
        """Swap the part of the posterior covariance that is due to noise for its estimate.

        The rest, which is zero under least squares, allows for the bias of shrinkage.
        """
        design, hat, covariance = posterior.design, posterior.hat, posterior.covariance
        columns = posterior.problem.statistics.of(design).columns
        bias = _less(covariance.root, self.sigma * hat @ (columns @ hat).T)
        root = np.hstack([hat @ (hat.T @ self.meat(design)), bias])
        return replace(covariance, root=triangular(root.T).T)

    def noise(self, problem: Problem) -> FloatArray:
        """Estimate the covariance of the errors in the rows of `problem`, as a root (r, k)."""
        columns = problem.statistic.columns
        lengths = np.sqrt(squared_lengths(columns.T))
        lengths[lengths == 0] = 1
        left, _, _, inverse = decompose(columns / lengths)
        return np.asarray(left @ (inverse.T @ (self.meat(problem.design) / lengths[:, None])))


def _less(whole: FloatArray, part: FloatArray) -> FloatArray:
    """Find a root of ``whole @ whole.T − part @ part.T``, with nothing below zero."""
    lengths = np.sqrt(squared_lengths(whole))[:, None]
    lengths[lengths == 0] = 1
    left, _, right, inverse = decompose(whole / lengths)
    if not right.size:
        return whole
    shares = right.T @ inverse @ (left.T @ (part / lengths))
    squares, turn = np.linalg.eigh(shares @ shares.T)
    return np.asarray(whole @ right @ turn * np.sqrt(np.maximum(1 - squares, 0)))
