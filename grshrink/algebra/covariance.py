"""A covariance matrix held in factors, so that wide models never form it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from grshrink_bases.blocks import Block, FloatArray, IntArray, dense_all, multiply_all

#: A linear map of coefficients, applied to each column of a (p, k) matrix.
Linear: TypeAlias = Callable[[FloatArray], FloatArray]

_BATCH = 512


@dataclass(frozen=True)
class Covariance:
    """``root @ root.T + diag(diagonal) − deflation @ deflation.T``.

    The last two come together, when the data leave many directions uninformed and the prior's
    variance remains there. With S = ``deflation / sqrt(diagonal)``, S S' projects onto the
    directions that were seen.
    """

    root: FloatArray  #: (p, k)
    diagonal: FloatArray | None = None  #: (p,)
    deflation: FloatArray | None = None  #: (p, j)

    def scaled(self, scales: FloatArray) -> "Covariance":
        """Give the covariance of the coefficients times `scales` (p,)."""
        column = scales[:, None]
        if self.diagonal is None or self.deflation is None:
            return Covariance(self.root * column)
        return Covariance(self.root * column, self.diagonal * scales**2, self.deflation * column)

    def of_some(self, chosen: IntArray) -> "Covariance":
        """Give the covariance of the `chosen` coefficients."""
        if self.diagonal is None or self.deflation is None:
            return Covariance(self.root[chosen])
        return Covariance(self.root[chosen], self.diagonal[chosen], self.deflation[chosen])

    def widened(self, *roots: FloatArray) -> "Covariance":
        """Add ``root @ root.T`` for each of `roots` (p, ·)."""
        return Covariance(np.hstack([self.root, *roots]), self.diagonal, self.deflation)

    def _factors(self) -> Iterator[tuple[int, FloatArray]]:
        """Yield signs and factors F such that the matrix is the signed sum of each F F'."""
        yield 1, self.root
        if self.diagonal is not None and self.deflation is not None:
            width = len(self.diagonal)
            for first in range(0, width, _BATCH):
                batch = np.arange(first, min(first + _BATCH, width))
                factor = np.zeros((width, len(batch)))
                factor[batch, batch - first] = np.sqrt(self.diagonal[batch])
                yield 1, factor
            yield -1, self.deflation

    def matrix(self, linear: Linear) -> FloatArray:
        """Form the covariance matrix of ``linear(coefficients)``."""
        images = ((sign, linear(factor)) for sign, factor in self._factors())
        return np.asarray(sum(sign * (image @ image.T) for sign, image in images))

    def variances(self, linear: Linear) -> FloatArray:
        """Give the variance of each entry of ``linear(coefficients)``."""
        total = sum(sign * squared_lengths(linear(factor)) for sign, factor in self._factors())
        return np.asarray(np.maximum(total, 0))

    def of_rows(self, *blocks: Block) -> FloatArray:
        """Give the variance of each row of `blocks`, side by side, times the coefficients."""
        total = squared_lengths(multiply_all(blocks, self.root))
        if self.diagonal is None or self.deflation is None:
            return total
        rows = dense_all(blocks)
        uninformed = rows**2 @ self.diagonal - squared_lengths(rows @ self.deflation)
        return np.asarray(total + np.maximum(uninformed, 0))

    def sample(self, size: int, rng: np.random.Generator) -> FloatArray:
        """Draw from the normal distribution with mean zero and this covariance: (p, size)."""
        draws = self.root @ rng.standard_normal((self.root.shape[1], size))
        if self.diagonal is None or self.deflation is None:
            return draws
        deviations = np.sqrt(self.diagonal)[:, None]
        normals = rng.standard_normal((len(deviations), size))
        seen = self.deflation / np.where(deviations > 0, deviations, 1)
        return np.asarray(draws + deviations * normals - self.deflation @ (seen.T @ normals))


def squared_lengths(rows: FloatArray) -> FloatArray:
    """Sum the squares along each row of a matrix."""
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
