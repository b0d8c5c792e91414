"""How much each row pulls on its own fitted value, with the shrinkage held fixed."""

from functools import partial

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, dense
from grshrink_bases.errors import DataError
from grshrink_formulas import Table

from ..algebra.covariance import squared_lengths
from ..fitting.fit import Fit
from ..reduction.correlation import Errors, positions_in
from ..reduction.residuals import chunk_rows
from ..reduction.rowwise import ALONE, LinearFit


def leverage(fit: Fit) -> FloatArray:
    """Give the diagonal (n,) of the smoother, which sums to the edf."""
    return _influence(fit)[:, 0]


def loo_residuals(fit: Fit) -> FloatArray:
    """Give each response less the mean fitted without its row: NaN if that has no solution."""
    return _influence(fit)[:, 1]


def _influence(fit: Fit) -> FloatArray:
    errors = fit.errors
    if not errors.rows.in_memory:
        raise DataError("Leverage and leave-one-out residuals are for data in memory, not Dask.")
    function = partial(_correlated if errors.rho else _independent, errors, LinearFit.of(fit))
    return errors.rows.map(function, chunk_rows(fit.hat.shape[1]))


def _independent(errors: Errors, fit: LinearFit, table: Table) -> FloatArray:
    chunk = errors.read(fit.design, table)
    leverages = squared_lengths(fit.loadings(chunk))
    residuals = fit.residuals(chunk) / dense(chunk.blocks[-2])[:, 0]
    return np.column_stack([leverages, residuals / _unless_alone(1 - leverages)])


def _correlated(errors: Errors, fit: LinearFit, table: Table) -> FloatArray:
    """Leave a row out by giving it a coefficient of its own.

    With Q the errors' precision and L the loadings, that coefficient is
    (Q e)ᵢ / (Q − Q L L' Q)ᵢᵢ, and it moves the row's fitted value by its leverage times as much.
    """

    def values(positions: IntArray) -> FloatArray:
        chunk = errors.at(fit.design, positions)
        return np.column_stack([fit.residuals(chunk), fit.loadings(chunk)])

    positions, rho = positions_in(table), errors.rho
    neighbours = errors.neighbours[:, positions]
    present, own = neighbours != positions, values(positions)
    diagonal = (1 + rho**2 * (present.sum(axis=0) - 1)) / (1 - rho**2)
    beside = sum(values(side) * has[:, None] for side, has in zip(neighbours, present, strict=True))
    precise = diagonal[:, None] * own - rho / (1 - rho**2) * beside
    leverages = np.einsum("ij,ij->i", own[:, 1:], precise[:, 1:])
    shifts = precise[:, 0] / _unless_alone(diagonal - squared_lengths(precise[:, 1:]))
    root_weights = dense(errors.at(fit.design, positions).blocks[-2])[:, 0]
    return np.column_stack([leverages, (own[:, 0] + leverages * shifts) / root_weights])


def _unless_alone(information: FloatArray) -> FloatArray:
    return np.where(information > ALONE, information, np.nan)
