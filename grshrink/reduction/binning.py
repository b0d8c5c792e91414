"""Residuals summed over fine cells of each smooth's variable, to show what a basis cannot see."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design, Table

from .residuals import LinearFit
from .working import WorkingRows

_CHUNK_ROWS = 2**15
#: Beyond this many rows a share of them is read, but never less than one in `_THINNEST`.
_ENOUGH_ROWS, _THINNEST = 2**15, 8
_SCRAMBLER = 1_000_003
#: Keeps evenly spaced values off the cells' edges, where rounding would decide.
_OFF_GRID = 0.001_7


def binned_residuals(
    working: WorkingRows, fit: LinearFit, positions: Sequence[int], cells: int
) -> FloatArray:
    """Sum the weights and the weighted residuals over equal cells of each smooth's range.

    Parameters
    ----------
    positions
        Of smooths of one variable. A periodic one's cells divide its period.
    cells
        A power of two.

    Returns
    -------
    (levels, 2, cells)
        With an entry for each smooth, or for each level of its ``by``.
    """
    one_in = thinning(working.rows.nobs)
    summarise = partial(_sums, fit.design, working.residuals(fit), positions, cells, one_in)
    return working.rows.reduce(summarise, operator.add, _CHUNK_ROWS * one_in)


def thinning(nobs: int) -> int:
    """Say for how many of the rows one is read."""
    return min(1 << max((nobs // _ENOUGH_ROWS).bit_length() - 1, 0), _THINNEST)


def _cells(design: Design, position: int, table: Table, count: int) -> IntArray:
    """Count how many of `count` equal steps across its range a smooth's variable has gone."""
    basis = design.terms[position].basis
    assert basis is not None
    steps = basis.progress(design.arguments(position, table)[:, 0]) * count
    steps += _OFF_GRID
    return steps.astype(np.intp)


def _sums(
    design: Design,
    whitened: Callable[[Table], FloatArray],
    positions: Sequence[int],
    cells: int,
    one_in: int,
    table: Table,
) -> FloatArray:
    if one_in > 1:  # rows are picked by their values, so their order does not matter
        keys = sum(_cells(design, position, table, _SCRAMBLER) for position in positions)
        table = table[np.flatnonzero(keys & (one_in - 1) == 0)]
    weights = table.weights
    residuals = whitened(table) * (1 if weights is None else np.sqrt(weights))
    sums = []
    for position in positions:
        term, cell = design.terms[position], _cells(design, position, table, cells) & (cells - 1)
        for by in term.categories:
            cell += table.labels[by.slot].codes.astype(np.intp) * cells
        pair = [np.bincount(cell, each, term.copies * cells) for each in (weights, residuals)]
        sums.append(np.reshape(pair, (2, term.copies, cells)).swapaxes(0, 1))
    return np.concatenate(sums, dtype=np.float64)
