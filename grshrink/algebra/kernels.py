"""Compiled loops over many levels or rows. Imported on first use, as numba is slow to load."""

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.jit import kernel


@kernel
def level_products(blocks: FloatArray, values: FloatArray, out: FloatArray) -> None:
    """Multiply each level's `values` (levels, size, k) by its block, or by the one block for all.

    `out` may be `values`.
    """
    levels, size, count = values.shape
    given = np.empty((size, count))
    for level in range(levels):
        own = level if len(blocks) > 1 else 0
        for a in range(size):
            for column in range(count):
                given[a, column] = values[level, a, column]
        for a in range(size):
            factor = blocks[own, a, 0]
            for column in range(count):
                out[level, a, column] = factor * given[0, column]
            for b in range(1, size):
                factor = blocks[own, a, b]
                if factor != 0:
                    for column in range(count):
                        out[level, a, column] += factor * given[b, column]


@kernel
def add_row_products(
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    run_starts: IntArray,
    runs: FloatArray,
    total: FloatArray,
) -> None:
    """Add to `total` a compressed sparse matrix, transposed, times banded rows.

    `total` has three spare columns for runs that overhang.
    """
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            at, value = np.uint64(columns[cell]), values[cell]
            for band in range(len(run_starts)):
                first = np.uint64(run_starts[band, row])
                for offset in range(4):
                    total[at, first + np.uint64(offset)] += value * runs[band, row, offset]
