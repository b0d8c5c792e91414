"""Arithmetic on a small block for each level of a group, all the levels at once."""

from typing import NamedTuple

import numpy as np
import scipy  # its sparse module then loads on first use

from grshrink_bases.blocks import COMPILED_ROWS, FloatArray

from .sparse import Sparse


class Extent(NamedTuple):
    """How many levels a term has, and how many effects each has."""

    levels: int
    size: int

    @property
    def width(self) -> int:
        return self.levels * self.size


def diagonal_blocks(matrix: Sparse, start: int, extent: Extent) -> FloatArray:
    blocks, size = np.empty((*extent, extent.size)), extent.size
    for gap in range(size):
        band = matrix.diagonal(gap)[start:]
        for at in range(size - gap):
            blocks[:, at, at + gap] = blocks[:, at + gap, at] = band[at::size][: extent.levels]
    return blocks


def block_diagonal(blocks: FloatArray) -> Sparse:
    places = np.arange(len(blocks) + 1)
    return scipy.sparse.bsr_array((np.ascontiguousarray(blocks), places[:-1], places)).tocsr()


def multiply_levels(blocks: FloatArray, values: FloatArray, out: FloatArray) -> None:
    """Multiply each level's `values` (levels, size, k) by its block, or by the one block for all.

    `out` may be `values`.
    """
    if blocks.shape[1] == 1:
        np.multiply(blocks, values, out=out)
    elif len(values) < COMPILED_ROWS:
        np.matmul(blocks, values, out=out)
    else:
        from .kernels import level_products

        level_products(np.ascontiguousarray(blocks), np.ascontiguousarray(values), out)


def outer_sum(values: FloatArray) -> FloatArray:
    """Sum the products of `values` (levels, size, k) over levels and columns: (size, size)."""
    if values.shape[1] > 3:
        return np.asarray(np.tensordot(values, values, ((0, 2), (0, 2))))
    rows = values.swapaxes(0, 1)
    lower = np.zeros((len(rows), len(rows)))
    for a, b in zip(*np.tril_indices(len(rows)), strict=True):
        lower[a, b] = lower[b, a] = np.einsum("lk,lk->", rows[a], rows[b])
    return lower


def inverse_factors(blocks: FloatArray) -> FloatArray:
    """Invert the lower Cholesky factor of I plus each of `blocks`, all levels at once."""
    size = blocks.shape[1]
    work = np.zeros((size, 2 * size, len(blocks)))
    work[:, :size] = blocks.transpose(1, 2, 0)
    for at in range(size):
        # No pivot of I plus a Gram matrix is below 1, whatever rounding says.
        work[at, at], work[at, size + at] = np.maximum(work[at, at], 0) + 1, 1
        row = work[at, at : size + at + 1]
        row /= np.sqrt(row[0])
        work[at + 1 :, at : size + at + 1] -= row[1 : size - at, None] * row
    return np.ascontiguousarray(work[:, size:].transpose(2, 0, 1))
