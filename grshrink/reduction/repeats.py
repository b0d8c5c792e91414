"""AR(1) errors where some rows share a moment: they share its error, and each adds its own.

A row's own error has the share ν of the variance (the *nugget*). The rows' deviations from their
moment's mean are then independent, with variance ν. A mean of k rows is the AR(1) process plus
noise of variance ν / k. Taking φ times the mean before from each leaves a moving average, whose
covariance is tridiagonal, and its Cholesky factor finishes the whitening. That is the Kalman
filter, written so that LAPACK runs it.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its sparse module then loads on first use
from scipy import linalg
from scipy.linalg import lapack

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Design, Table

from ..algebra.decomposition import coordinates, eigh, triangular
from ..algebra.sparse import side_by_side
from .correlation import Correlated, left_out, positions_in
from .passes import Chunk
from .residuals import LinearFit, chunk_rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Repeated(Correlated):
    """Rows of which several may share a moment."""

    nugget: float
    #: For each design, the moments' means and a root of the deviations, which every ρ and ν share.
    splits: dict[Hashable, tuple[FloatArray, FloatArray]]

    @cached_property
    def _correlations(self) -> FloatArray:
        return self.timeline.correlations(self.rho)

    @cached_property
    def _noise(self) -> FloatArray:
        return self.nugget / self.timeline.sizes

    @cached_property
    def _factor(self) -> FloatArray:
        """The lower Cholesky factor of the moving average's covariance, as bands (2, m)."""
        phi, noise = self._correlations, self._noise
        variances = (1 - self.nugget) * (1 - phi**2) + noise + phi**2 * np.roll(noise, 1)
        bands = np.array([variances, -np.roll(phi, -1) * noise])
        return np.asarray(linalg.cholesky_banded(bands, lower=True))

    def _innovations(self, means: FloatArray) -> FloatArray:
        """Whiten the moments' `means` (m, k)."""
        steps = np.array(means, order="F")
        steps[1:] -= self._correlations[1:, None] * means[:-1]
        return np.asarray(lapack.dtbtrs(self._factor, steps, uplo="L", overwrite_b=1)[0])

    def _shared(self, means: FloatArray) -> FloatArray:
        """Give what whitening adds to each row of a moment, once it has divided the row by √ν."""
        roots = np.sqrt(self.timeline.sizes)[:, None]
        return np.asarray(self._innovations(means) / roots - means / np.sqrt(self.nugget))

    @property
    def log_determinant(self) -> float:
        sizes = self.timeline.sizes
        within = (sizes - 1).sum() * np.log(self.nugget)
        return float(within + np.log(self._factor[0] ** 2 * sizes).sum())

    def whitened(self, values: FloatArray) -> FloatArray:
        shared = self._shared(self.timeline.means(values)[:, None])[self.timeline.moment, 0]
        return np.asarray(values / np.sqrt(self.nugget) + shared)

    def state(self, errors: FloatArray) -> tuple[FloatArray, FloatArray]:
        means, deviations, noise = self.timeline.means(errors), self._factor[0], self._noise
        surprises = self._innovations(means[:, None])[:, 0] / deviations
        return means - noise * surprises, 1 - self.nugget - noise * (1 - noise / deviations**2)

    def _split(self, design: Design) -> tuple[FloatArray, FloatArray]:
        """The deviations' cross-products are all the rows' less the means'.

        They are subtracted in the rows' orthonormal coordinates, so no condition number is squared.
        """
        if (key := self.key(design)) not in self.splits:
            sizes, root = self.timeline.sizes[:, None], self.inner.statistic(design).root
            sums = np.zeros((len(sizes), design.width + 2))
            for table in self.rows.table.chunks(chunk_rows(design.row_cost)):
                at = positions_in(table)
                cells = np.ones(len(at)), (self.timeline.moment[at], np.arange(len(at)))
                moments = scipy.sparse.csr_array(cells, (len(sizes), len(at)))
                part = (moments @ side_by_side(self._weighted(design, at).blocks)).tocoo()
                sums[part.row, part.col] += part.data
            between = coordinates(root, triangular(sums / np.sqrt(sizes)))
            shares, turn = eigh(between.T @ between)
            within = (turn * np.sqrt(np.maximum(1 - shares, 0))).T @ root
            self.splits[key] = np.asfortranarray(sums / sizes), within
        return self.splits[key]

    def _moved(self, scale: float, shifts: FloatArray, design: Design, table: Table) -> Chunk:
        """Scale some rows, and add to each its moment's row of `shifts`."""
        at = positions_in(table)
        rows = scale * self._weighted(design, at).weighted() + shifts[self.timeline.moment[at]]
        return Chunk([rows[:, :-2], rows[:, -2:-1], rows[:, -1:]], None)

    def _read(self, design: Design, table: Table) -> Chunk:
        if (key := ("shared", self.key(design))) not in self._known:
            self._known[key] = self._shared(self._split(design)[0])
        return self._moved(self.nugget**-0.5, self._known[key], design, table)

    def _root(self, design: Design) -> FloatArray:
        means, within = self._split(design)
        return triangular(np.vstack([within / np.sqrt(self.nugget), self._innovations(means)]))

    def influence(self, fit: LinearFit) -> FloatArray:
        fit = fit.written_out()
        timeline, nugget, table = self.timeline, self.nugget, self.inner.rows.table
        errors, sizes = self.inner.all_residuals(fit), timeline.sizes
        means = np.column_stack(
            [timeline.means(errors), self._split(fit.design)[0][:, :-2] @ fit.hat]
        )
        # The means' precision times the means, and its diagonal, by the filter run backwards.
        backward = lapack.dtbtrs(self._factor, self._innovations(means), uplo="L", trans="T")[0]
        onward = np.roll(self._correlations, -1)
        pulls = (backward - onward[:, None] * np.roll(backward, -1, axis=0)) / sizes[:, None]
        ratios = self._factor[1] / self._factor[0]
        recursion = np.array([-(np.roll(ratios, 1) ** 2), np.ones(len(ratios))])
        inverse = linalg.solve_banded((0, 1), recursion, self._factor[0] ** -2)
        diagonal = inverse + np.roll(inverse, -1) * onward * (onward + 2 * ratios)
        diagonal = diagonal / sizes**2 + (1 - 1 / sizes) / nugget

        def influence(chunk: Table) -> FloatArray:
            at = positions_in(chunk)
            moment, loadings = (
                timeline.moment[at],
                fit.loadings(self._weighted(fit.design, at).blocks[:-2]),
            )
            precise = (np.column_stack([errors[at], loadings]) - means[moment]) / nugget + pulls[
                moment
            ]
            return left_out(errors[at], loadings, precise, diagonal[moment], table[at].weights)

        return self.rows.map(influence, chunk_rows(fit.hat.shape[1]))
