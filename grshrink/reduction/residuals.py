"""A fit's values on a chunk of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import Block, FloatArray, multiply_all, shape, squared_products
from grshrink_bases.errors import DataError
from grshrink_formulas import Design, Table
from grshrink_formulas.limits import MAX_CROSSED_EFFECTS

from ..algebra.covariance import squared_lengths
from ..algebra.sparse import SparseRoot

_CHUNK_ROWS, _CHUNK_CELLS = 2**15, 2**20
#: A row whose leverage is within this of 1 is fitted by a coefficient of its own.
ALONE = 1e-9


def linear_predictor(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    """Multiply a chunk's raw columns by `coefficients`, (p,) or (p, k)."""
    return multiply_all(design.blocks(table), coefficients)


def fitted(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    """Add the offset to the linear predictor."""
    values, offset = linear_predictor(design, coefficients, table), table.offset
    return values if offset is None else (values.T + offset).T


def weights_of(table: Table) -> FloatArray:
    return np.ones(len(table)) if table.weights is None else table.weights


def net_response(table: Table, shift: float) -> FloatArray:
    """Give the response less the offset and `shift`."""
    assert table.response is not None
    return (table.response if table.offset is None else table.response - table.offset) - shift


def shifted(design: Design, coefficients: FloatArray, shift: float) -> FloatArray:
    """Adapt `coefficients` (p,) to the response less `shift`, which loses fewer digits."""
    moved = coefficients.copy()
    if design.intercept is not None:
        moved[design.slices[design.intercept]] -= shift
    return moved


def residuals(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    shift = 0.0 if design.intercept is None else coefficients[design.slices[design.intercept].start]
    moved = shifted(design, coefficients, shift)
    return net_response(table, shift) - linear_predictor(design, moved, table)


def weighted_residuals(design: Design, coefficients: FloatArray, table: Table) -> FloatArray:
    """Give residuals times the roots of their weights, which all have variance σ²."""
    errors, weights = residuals(design, coefficients, table), table.weights
    return errors if weights is None else errors * np.sqrt(weights)


def chunk_rows(cells_per_row: int) -> int:
    """Choose how many rows to take at a time."""
    return min(max(_CHUNK_CELLS // max(cells_per_row, 1), 64), _CHUNK_ROWS)


class LinearFit(NamedTuple):
    """A fit with its shrinkage held fixed: all that a worker needs beside its rows."""

    design: Design
    mean: FloatArray  #: (p,)
    hat: FloatArray  #: (p, j) with coefficients = hat @ hat.T @ X.T @ W @ y
    levels: SparseRoot | None = None  #: further columns of `hat`, for eliminated terms

    def without_leverage(self) -> "LinearFit":
        return self._replace(hat=self.hat[:, :0], levels=None)

    def written_out(self) -> "LinearFit":
        """Move `levels` into `hat`."""
        if self.levels is None:
            return self
        if self.levels.own.shape[1] + len(self.levels.crossed) > MAX_CROSSED_EFFECTS:
            raise DataError(
                f"With correlated errors, leverages are for at most {MAX_CROSSED_EFFECTS:,} "
                "random effects."
            )
        return self._replace(hat=np.hstack([self.hat, *self.levels.factors()]), levels=None)

    def leverages(self, blocks: Sequence[Block], *, rough: bool = False) -> FloatArray:
        """Give the smoother's diagonal for rows of weight 1: if `rough`, to half the digits."""
        if rough and self.hat.size:
            leverages = squared_products(blocks, self.hat)
        else:
            leverages = squared_lengths(self.loadings(blocks))
        return leverages + self.levels.of_rows(blocks) if self.levels else leverages

    def loadings(self, blocks: Sequence[Block]) -> FloatArray:
        """Give L (n, j), such that L L' is the smoother for rows of weight 1, less `levels`."""
        if not self.hat.size:
            return np.empty((shape(blocks[0])[0], 0))
        return multiply_all(blocks, self.hat)

    def influence(self, table: Table, *, rough: bool = False) -> FloatArray:
        """Give the leverages and leave-one-out residuals, (n, 2), of independent rows."""
        leverages = self.leverages(self.design.blocks(table), rough=rough)
        leverages *= 1 if table.weights is None else table.weights
        errors = residuals(self.design, self.mean, table)
        return np.column_stack([leverages, errors / unless_alone(1 - leverages)])


def unless_alone(information: FloatArray) -> FloatArray:
    """Give NaN for the rows about which the others say nothing."""
    return np.where(information > ALONE, information, np.nan)
