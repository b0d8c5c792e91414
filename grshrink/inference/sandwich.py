"""Covariances that assume nothing of the errors' variances, or of their ties within clusters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.linalg import lapack

from grshrink_bases.blocks import Block, FloatArray, IntArray, dense_all, multiply_all
from grshrink_bases.errors import DataError, GRShrinkError, PriorError, unknown
from grshrink_formulas import Design, Rows, Table

from .. import priors
from ..algebra.covariance import Covariance, squared_lengths
from ..algebra.decomposition import coordinates, eigh, triangular
from ..fitting.fit import Fit
from ..problem import Posterior
from ..problem.problem import Problem
from ..reduction.levels import Elimination
from ..reduction.passes import Chunk, reduce_rows
from ..reduction.residuals import ALONE, LinearFit, chunk_rows
from ..reduction.working import SAMPLE_ROWS, WorkingRows

_Reader: TypeAlias = Callable[[Design, Table], tuple[Chunk, list[Block], FloatArray]]

COV_TYPES = ("nonrobust", "HC3", "cluster")


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The residuals of a fit as evidence of its errors' covariance: HC3, or else by `clusters`."""

    working: WorkingRows
    fit: LinearFit
    sigma: float
    edf: float
    shrinks: bool
    clusters: IntArray | None = None  #: (n,) labels from 0
    _meats: dict[Design, FloatArray] = field(default_factory=dict, repr=False)

    def meat(self, design: Design, elimination: Elimination | None = None) -> FloatArray:
        """Estimate the covariance of X'y, for the raw columns X of `design`, as a root (p, k).

        With an `elimination` it is that of X'V⁻¹y, whose share from the effects is the model's.
        """
        if design not in self._meats:
            u: FloatArray = np.empty((0, design.width))
            read = self._read
            if elimination:
                u = elimination.spherical(elimination.sums.columns[:, :-2])
                only = replace(design, terms=elimination.groups.terms)
                effects = elimination.factor.each_level(elimination.factor.roots, u)
                read = partial(_less_effects, read, self.working.reader, only, effects)
            if self.clusters is None:
                scores = partial(_hc3_scores, read, self.fit, self.sigma, self.shrinks)
                root = reduce_rows(design, self.working.rows, scores).columns
            else:
                root = self._cluster_scores(read, design, self.clusters)
            root = triangular(np.vstack([root, self.sigma * u]))
            self._meats[design] = root.T
        return self._meats[design]

    @cached_property
    def _read(self) -> _Reader:
        return partial(_read, self.working.reader, self.working.residuals(self.fit), self.fit)

    def _cluster_scores(self, read: _Reader, design: Design, clusters: IntArray) -> FloatArray:
        """Reduce the clusters' X'e to a root (k, p), with the small-sample correction.

        Least squares takes statsmodels' factor. A smooth can bend to whole clusters, which that
        does not allow for, so a shrunk fit takes the jackknife's residuals instead.
        """
        root: FloatArray = np.empty((0, design.width))
        for rows in self._batches(read, design, clusters):
            columns, loadings, residuals = np.split(rows, [design.width, -1], axis=2)
            if self.shrinks:
                residuals = _left_out(loadings, residuals)
            root = triangular(np.vstack([root, (columns * residuals).sum(axis=1)]))
        nobs, count = len(clusters), clusters.max() + 1
        factor = 1 if self.shrinks else count / (count - 1) * (nobs - 1) / max(nobs - self.edf, 1)
        return np.asarray(root * np.sqrt(factor))

    def _batches(self, read: _Reader, design: Design, clusters: IntArray) -> Iterator[FloatArray]:
        """Stack clusters of one size as (clusters, rows, columns + loadings + residual).

        A large cluster comes alone, shortened to rows with the same cross-products.
        """
        table, budget = self.working.rows.table, chunk_rows(design.width + self.fit.hat.shape[1])

        def rows_at(positions: IntArray) -> FloatArray:
            chunk, own, residuals = read(design, table[positions])
            return np.column_stack([chunk.weighted()[:, :-2], self.fit.loadings(own), residuals])

        sizes = np.bincount(clusters)[clusters]
        order = np.lexsort([clusters, sizes])
        for alike in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
            size = int(sizes[alike[0]])
            step = max(budget // size, 1) * size
            for batch in np.split(alike, range(step, len(alike), step)):
                parts = map(rows_at, np.split(batch, range(budget, len(batch), budget)))
                rows = reduce(lambda one, other: triangular(np.vstack([one, other])), parts)
                yield rows.reshape(len(batch) // size, -1, rows.shape[1])

    def covariance(self, posterior: Posterior) -> Covariance:
        """Swap the part of the posterior covariance that is due to noise for its estimate.

        The rest, which is zero under least squares, allows for the bias of shrinkage.
        """
        problem, hat, covariance = posterior.problem, posterior.hat, posterior.covariance
        if widening := problem.widening:
            hat, covariance = hat[widening.others], widening.narrowed(covariance)
        design = problem.design if widening else posterior.design
        columns = (problem.statistic if widening else problem.working.statistic(design)).columns
        root = hat @ (hat.T @ self.meat(design, problem.elimination))
        if self.shrinks:
            root = np.hstack([root, _less(covariance.root, self.sigma * hat @ (columns @ hat).T)])
        covariance = replace(covariance, root=triangular(root.T).T)
        if not widening:
            return covariance
        return replace(
            widening.covariance(covariance, self.sigma), levels=posterior.covariance.levels
        )

    def noise(self, problem: Problem) -> FloatArray:
        """Estimate the covariance of the errors in the rows of `problem`, as a root (r, k)."""
        meat = self.meat(problem.design, problem.elimination)
        return coordinates(problem.statistic.columns, meat.T).T


def _read(
    reader: Callable[[Design, Table], Chunk],
    whitened: Callable[[Table], FloatArray],
    fit: LinearFit,
    design: Design,
    table: Table,
) -> tuple[Chunk, list[Block], FloatArray]:
    """Give the weighted columns of `design`, and the fit's own columns and residuals."""
    table = table if table.memory else table.remembering()
    own = reader(fit.design, table).unweighted()
    chunk = own if design is fit.design else reader(design, table).unweighted()
    return chunk, own.blocks[:-2], whitened(table)


def _less_effects(
    read: _Reader,
    reader: Callable[[Design, Table], Chunk],
    only: Design,
    effects: FloatArray,
    design: Design,
    table: Table,
) -> tuple[Chunk, list[Block], FloatArray]:
    """Take from the columns what the `effects` of the terms in `only` fit of them, giving V⁻¹X."""
    (blocks, _), own, residuals = read(design, table)
    fitted = multiply_all(reader(only, table).unweighted().blocks[:-2], effects)
    return Chunk([dense_all(blocks[:-2]) - fitted, *blocks[-2:]], None), own, residuals


def _hc3_scores(
    read: _Reader, fit: LinearFit, sigma: float, rough: bool, design: Design, table: Table
) -> Chunk:
    """Weight each row by the square of its residual over 1 − leverage.

    The residual of a row that is fitted by itself says nothing, so σ stands in for it.
    """
    chunk, own, residuals = read(design, table)
    rest = 1 - fit.leverages(own, rough=rough)
    return Chunk(chunk.blocks, np.where(rest > ALONE, residuals / rest.clip(ALONE), sigma) ** 2)


def _left_out(loadings: FloatArray, residuals: FloatArray) -> FloatArray:
    """Give each cluster's residuals (G, m, 1) from a fit without it: (I − L L')⁻¹ e."""
    rows, width = loadings.shape[1:]
    turned = loadings.swapaxes(1, 2)
    if rows <= width:
        return np.linalg.solve((1 + ALONE) * np.eye(rows) - loadings @ turned, residuals)
    shifts = np.linalg.solve((1 + ALONE) * np.eye(width) - turned @ loadings, turned @ residuals)
    return np.asarray(residuals + loadings @ shifts)


def _less(whole: FloatArray, part: FloatArray) -> FloatArray:
    """Find a root of ``whole @ whole.T − part @ part.T``, with nothing below zero."""
    lengths = np.sqrt(squared_lengths(whole))[:, None]
    lengths[lengths == 0] = 1
    scaled = whole / lengths
    factor, order, rank, _ = lapack.dpstrf(scaled @ scaled.T, tol=1e-13, lower=1)
    if not rank:
        return whole
    factor, order = np.tril(factor[:, :rank]), order - 1
    shares = linalg.solve_triangular(factor[:rank], (part / lengths)[order[:rank]], lower=True)
    squares, turn = eigh(shares @ shares.T)
    root = factor @ turn * np.sqrt(np.maximum(1 - squares, 0))
    return np.asarray(root[order.argsort()] * lengths)


def clusters_of(rows: Rows, cov_type: str, groups: Any) -> IntArray | None:
    """Check the options of `GRShrink.fit`, and number each row's cluster if there are any."""
    if not isinstance(cov_type, str) or cov_type not in COV_TYPES:
        raise GRShrinkError(unknown("cov_type", cov_type, COV_TYPES))
    if (cov_type == "cluster") != (groups is not None):
        raise GRShrinkError('cov_type="cluster" and groups=, each row\'s cluster, go together.')
    if groups is None:
        return None
    if not rows.in_memory:
        raise DataError('cov_type="cluster" needs each cluster\'s rows together: not for Dask.')
    clusters, labels = pd.factorize(rows.align(groups, "groups"))
    if len(labels) < 2:
        raise DataError("groups puts every row in one cluster. It takes at least two.")
    return clusters


def robust(fit: Fit, cov_type: str, clusters: IntArray | None) -> Fit:
    """Give `fit` the covariance that `cov_type` names, or the sandwich that its weights need."""
    if cov_type == "nonrobust" and not fit.empirical:
        return fit
    if fit.draws is not None:
        raise PriorError(
            f"{priors.label(fit.prior)} takes its intervals from posterior draws, which assume "
            f"equal and independent errors, so it cannot give cov_type={cov_type!r}. Pass "
            "weights, or use a prior that does not sample, such as the default."
        )
    edf = float(fit.term_edf.sum())
    linear = fit.linear
    if cov_type == "nonrobust" and fit.problem.nobs > max(SAMPLE_ROWS, 100 * edf):
        linear = linear.without_leverage()  # which is then slight, and costs more than the fit
    sandwich = Sandwich(fit.problem.working, linear, fit.sigma, edf, fit.prior.shrinks, clusters)
    note = "HC3" if clusters is None else f"clustered, in {clusters.max() + 1} groups"
    dof = fit.sigma_dof if clusters is None else float(clusters.max())
    return replace(
        fit,
        covariance=sandwich.covariance(fit),
        sigma_dof=dof if fit.prior.shrinks else np.inf,  # statsmodels takes normal quantiles
        cov_type=cov_type,
        cluster_count=None if clusters is None else int(clusters.max()) + 1,
        error_root=sandwich.noise,
        best=fit.best and robust(fit.best, cov_type, clusters),
        notes=fit.notes if cov_type == "nonrobust" else {**fit.notes, "Covariance": note},
    )
