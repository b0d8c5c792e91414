"""A fit's values on a chunk of rows."""

import numpy as np

from grshrink_bases.blocks import FloatArray, multiply_all
from grshrink_formulas import Design, Table

_CHUNK_ROWS, _CHUNK_CELLS = 2**15, 2**20


def linear_predictor(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    """Multiply a chunk's raw columns by `coefficients`, (p,) or (p, k)."""
    return multiply_all(design.blocks(table), coefficients)


def fitted(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    """Add the offset to the linear predictor."""
    values, offset = linear_predictor(design, coefficients, table), design.offset(table)
    return values if offset is None else (values.T + offset).T


def shifted(design: Design, coefficients: FloatArray) -> FloatArray:
    """Adapt `coefficients` (p,) to the response less its shift, which loses fewer digits."""
    moved = coefficients.copy()
    if design.intercept is not None:
        moved[design.slices[design.intercept]] -= design.response_shift
    return moved


def residuals(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    return design.response(table) - linear_predictor(design, shifted(design, coefficients), table)


def weighted_residuals(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    """Give residuals times the roots of their weights, which all have variance σ²."""
    errors, weights = residuals(design, coefficients, table), design.weights(table)
    return errors if weights is None else errors * np.sqrt(weights)


def chunk_rows(cells_per_row: int) -> int:
    """Choose how many rows to take at a time."""
    return min(max(_CHUNK_CELLS // max(cells_per_row, 1), 64), _CHUNK_ROWS)


def evaluation_cost(design: Design) -> int:
    """Roughly count the numbers held for one row while its columns are evaluated."""
    return sum(term.row_cost for term in design.terms)
