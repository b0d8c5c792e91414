"""Residuals summed over fine cells of each smooth's variable, to show what a basis cannot see."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from grshrink_bases.blocks import FloatArray, multiply, shape
from grshrink_formulas import Design, Rows, Table

_CHUNK_ROWS = 2**15


def binned_residuals(
    design: Design, rows: Rows, coefficients: FloatArray, positions: Sequence[int], cells: int
) -> FloatArray:
    """Sum the weights and the weighted residuals over equal cells of each smooth's range.

    Parameters
    ----------
    coefficients : (p,)
        Of the raw columns.
    positions
        Of smooths of one variable. A periodic one's cells divide its period.
    cells
        A power of two.

    Returns
    -------
    (len(positions), 2, cells)
    """
    summarise = partial(_sums, design, coefficients, positions, cells)
    return np.asarray(rows.reduce(summarise, np.add, _CHUNK_ROWS))


def _sums(
    design: Design, coefficients: FloatArray, positions: Sequence[int], cells: int, table: Table
) -> FloatArray:
    residuals, start = design.response(table) + design.response_shift, 0
    for block in design.blocks(table):
        residuals -= multiply(block, coefficients[start : (start := start + shape(block)[1])])
    if (weights := design.weights(table)) is not None:
        residuals *= weights
    sums = np.empty((len(positions), 2, cells))
    for position, pair in zip(positions, sums, strict=True):
        basis = design.terms[position].basis
        assert basis is not None
        ((low, high),) = basis.limits
        x = design.arguments(position, table)[:, 0]
        cell = ((x - low) * (cells / (high - low))).astype(np.intp) & (cells - 1)
        pair[0], pair[1] = np.bincount(cell, weights, cells), np.bincount(cell, residuals, cells)
    return sums
