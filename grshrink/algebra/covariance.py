"""A covariance matrix held in factors, so that wide models never form it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy  # its sparse module then loads on first use
from numpy.lib.stride_tricks import sliding_window_view

from grshrink_bases.blocks import Block, FloatArray, IntArray, dense_all, multiply_all
from grshrink_bases.errors import DataError

from .sparse import SparseRoot

#: A linear map of coefficients, applied to each column of a (p, k) matrix.
Linear: TypeAlias = Callable[[FloatArray], FloatArray]

_BATCH, _LARGEST_MATRIX = 512, 12_000
#: The size of root from which `Covariance.compact` acts, the share of an average effect's variance
#: that it may drop, and the columns that it always keeps.
_MANY_LINKS, _NEGLIGIBLE_LINKS, _KEPT_LINKS = 2**20, 1e-4, 3
_SAMPLED_EFFECTS = 2**14


@dataclass(frozen=True)
class Covariance:
    """``root @ root.T + diag(diagonal) − deflation @ deflation.T``, plus what `levels` holds.

    The middle two come together, when the data leave many directions uninformed and the prior's
    variance remains there. With S = ``deflation / sqrt(diagonal)``, S S' projects onto the
    directions that were seen.
    """

    root: FloatArray  #: (p, k)
    diagonal: FloatArray | None = None  #: (p,)
    deflation: FloatArray | None = None  #: (p, j)
    #: What is unknown of random effects once all the other coefficients are known.
    levels: SparseRoot | None = None
    #: (p,) more variance for each coefficient, as any one may be far larger than it looks. Not all
    #: can be, so it counts for coefficients and effects, and not for whole rows.
    singly: FloatArray | None = None

    def scaled(self, scales: FloatArray) -> "Covariance":
        """Give the covariance of the coefficients times `scales` (p,)."""
        column, levels = scales[:, None], self.levels and self.levels.scaled(scales)
        singly = None if self.singly is None else self.singly * scales**2
        if self.diagonal is None or self.deflation is None:
            return Covariance(self.root * column, levels=levels, singly=singly)
        diagonal = self.diagonal * scales**2
        return Covariance(self.root * column, diagonal, self.deflation * column, levels, singly)

    def of_some(self, chosen: IntArray) -> "Covariance":
        """Give the covariance of the `chosen` coefficients."""
        diagonal, deflation, singly = (
            None if each is None else each[chosen]
            for each in (self.diagonal, self.deflation, self.singly)
        )
        levels = self.levels and self.levels.of_some(chosen)
        return Covariance(self.root[chosen], diagonal, deflation, levels, singly)

    def moved(self, kept: FloatArray, first: int, weights: FloatArray) -> "Covariance":
        """Scale the coefficients by `kept`, and add to the `first` their sum under `weights`.

        A sum over eliminated levels that the rest have lost is independent of those.
        """
        scaled, unit = self.scaled(kept), np.eye(len(kept), 1, -first)
        scaled.root[first] += weights @ self.root
        if not (self.levels and scaled.levels):
            return scaled
        reach = scipy.sparse.csr_array(unit) @ scipy.sparse.csr_array([weights @ self.levels.reach])
        levels = replace(scaled.levels, reach=scaled.levels.reach + reach)
        return replace(scaled, levels=levels).widened(
            unit * np.linalg.norm(weights @ self.levels.own)
        )

    def widened(self, *roots: FloatArray) -> "Covariance":
        """Add ``root @ root.T`` for each of `roots` (p, ·)."""
        return replace(self, root=np.hstack([self.root, *roots]))

    def compact(self) -> "Covariance":
        """With very many random effects, drop the least of their links to the other coefficients.

        Those are then known so well that each adds about 1 / levels to an effect's variance. The
        links that matter to sums over the levels are kept.
        """
        if self.levels is None or self.root.size < _MANY_LINKS:
            return self
        own = self.levels.variances()
        rows = np.flatnonzero(own)
        rows = rows[:: len(rows) // _SAMPLED_EFFECTS | 1]
        links = self.root[rows] / np.sqrt(own[rows, None])
        sizes, turn = np.linalg.eigh(links.T @ links)
        dropped = int(np.searchsorted(sizes.cumsum() / len(rows), _NEGLIGIBLE_LINKS))
        dropped = min(dropped, max(len(sizes) - _KEPT_LINKS, 0))
        if 2 * dropped < len(sizes):
            return self
        root, others = np.zeros(self.root.shape), np.flatnonzero(own == 0)
        root[:, dropped:], root[others] = self.root @ turn[:, dropped:], self.root[others] @ turn
        return replace(self, root=root)

    def _factors(self, linear: Linear, levelwise: bool = False) -> Iterator[tuple[int, FloatArray]]:
        """Yield signs and factors F such that what `linear` sees is the signed sum of F F'."""
        yield 1, self.root
        if self.levels and linear(self.levels.sample(1, np.random.default_rng(0))).any():
            yield from ((1, factor) for factor in self.levels.factors(levelwise=levelwise))
        if parts := [each for each in (self.diagonal, self.singly) if each is not None]:
            uninformed = np.flatnonzero(diagonal := np.sum(parts, axis=0))
            for batch in np.split(uninformed, range(_BATCH, len(uninformed), _BATCH)):
                factor = np.zeros((len(diagonal), len(batch)))
                factor[batch, np.arange(len(batch))] = np.sqrt(diagonal[batch])
                yield 1, factor
        if self.deflation is not None:
            yield -1, self.deflation

    def matrix(self, linear: Linear) -> FloatArray:
        """Form the covariance matrix of ``linear(coefficients)``."""
        if self.levels and (count := len(linear(self.root[:, :1]))) > _LARGEST_MATRIX:
            raise DataError(
                f"A covariance matrix of {count:,} coefficients is over the limit of "
                f"{_LARGEST_MATRIX:,}. Use bse, or t_test and f_test for combinations of a few."
            )
        images = ((sign, linear(factor)) for sign, factor in self._factors(linear))
        return np.asarray(sum(sign * (image @ image.T) for sign, image in images))

    def variances(self, linear: Linear, *, levelwise: bool = False) -> FloatArray:
        """Give the variance of each entry of ``linear(coefficients)``.

        `levelwise` promises that no entry combines two levels of random terms, and takes time that
        is linear in their number.
        """
        factors = self._factors(linear, levelwise)
        total = sum(sign * squared_lengths(linear(factor)) for sign, factor in factors)
        return np.asarray(np.maximum(total, 0))

    def of_rows(self, *blocks: Block) -> FloatArray:
        """Give the variance of each row of `blocks`, side by side, times the coefficients."""
        total = squared_lengths(multiply_all(blocks, self.root))
        if self.levels:
            total += self.levels.of_rows(blocks)
        if self.diagonal is None or self.deflation is None:
            return total
        rows = dense_all(blocks)
        uninformed = rows**2 @ self.diagonal - squared_lengths(rows @ self.deflation)
        return np.asarray(total + np.maximum(uninformed, 0))

    def of_effects(self, rows: FloatArray) -> FloatArray:
        """As `of_rows`, for `rows` that each ask about one term or variable."""
        return self.of_rows(rows) + (0 if self.singly is None else rows**2 @ self.singly)

    def row_sampler(
        self, size: int, rng: np.random.Generator
    ) -> Callable[[Sequence[Block]], FloatArray]:
        """Make `size` draws, and give the map from rows' blocks to their values, (n, size).

        No level's effects are written out. Each reads its own stretch of one stream of normals.
        """
        levels = self.levels
        if levels is None or self.diagonal is not None:
            return partial(multiply_all, coefficients=self.sample(size, rng))
        normals = rng.standard_normal((self.root.shape[1], size))
        crossed = levels.crossed @ rng.standard_normal((len(levels.crossed), size))
        stream = sliding_window_view(rng.standard_normal(levels.own.shape[1] + size), size)

        def at(blocks: Sequence[Block]) -> FloatArray:
            rows = levels.at_rows(blocks)
            used = np.unique(rows.own.indices)
            effects = rows.own[:, used] @ stream[used] + rows.reach @ crossed
            return np.asarray(multiply_all(blocks, self.root) @ normals + effects)

        return at

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        """Draw from the normal distribution with mean zero and this covariance: (p, size)."""
        draws = self.root @ rng.standard_normal((self.root.shape[1], size))
        if self.levels:
            draws += self.levels.sample(size, rng)
        if self.diagonal is None or self.deflation is None:
            return draws
        deviations = np.sqrt(self.diagonal)[:, None]
        normals = rng.standard_normal((len(deviations), size))
        seen = self.deflation / np.where(deviations > 0, deviations, 1)
        return np.asarray(draws + deviations * normals - self.deflation @ (seen.T @ normals))


def squared_lengths(rows: FloatArray) -> FloatArray:
    """Sum the squares along each row of a matrix."""
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
