"""Each row's error as the other rows see it, and the shape of those errors."""

from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_formulas import Table

from ...priors import constants
from ...reduction.residuals import ALONE, LinearFit, residuals, weights_of
from .model import SCORES


class Errors(NamedTuple):
    """Leave-one-out residuals, scaled to have the variance σ² v of the errors themselves."""

    table: Table
    mean: FloatArray  #: the fitted values
    left_out: FloatArray  #: the residuals before that scaling
    values: FloatArray
    #: The share of each that is the row's own error, and not the fit's: 0 for a row fitted alone.
    information: FloatArray
    #: Whether other rows can contradict it. If not, its error may as well be the curve's.
    informed: Mask

    @property
    def contradicted(self) -> FloatArray:
        """The `values` of the `informed` rows, and zero for the others."""
        return self.values * self.informed

    @property
    def echo(self) -> float:
        """The share of the fitted values' variance that comes from each row's own error."""
        assert self.table.response is not None
        own = (self.left_out - self.table.response + self.mean) * self.informed
        return float(own.var() / (self.mean.var() or 1))

    @classmethod
    def of(
        cls,
        fit: LinearFit,
        table: Table,
        variances: FloatArray | float = 1.0,
        trust: FloatArray | float = 1.0,
        *,
        far_levels: bool = False,
    ) -> "Errors":
        """Judge the rows of a fit that gave them these `variances`, and `trust` times that weight.

        A fit can pass through an outlier and leave it a small residual, but not a small one here.
        With `far_levels`, the random effects need not be normal either.
        """
        weights = weights_of(table)
        blocks = fit.design.blocks(table)
        full = fit.leverages(blocks, rough=True) * weights / variances
        left = (1 - trust * full).clip(ALONE)
        errors, alone = residuals(fit.design, fit.mean, table), left <= ALONE
        values = errors * np.sqrt(weights / (left * (left + full))) * ~alone
        information = left / (left + full) * ~alone
        if far_levels and fit.levels and not alone.all():
            # A far error may be the level's as much as the row's, so the row answers for its share.
            own = left / (left + fit.levels.of_rows(blocks) * weights / variances)
            usual = 4 * np.median(np.abs(values / np.sqrt(variances))[~alone]) * np.sqrt(variances)
            near = values.clip(-usual, usual)
            values = near + (values - near) * own
        assert table.response is not None
        informed = ~(alone | _isolated(table, information))
        return cls(table, table.response - errors, errors / left, values, information, informed)


def _isolated(table: Table, information: FloatArray) -> Mask:
    """Mark the rows that are nearly fitted alone because they lie far out in some variable.

    One that has neighbours is so fitted only by a spike.
    """
    isolated = information < constants.ISOLATED
    if isolated.any():
        low, high = np.quantile(table.numbers, [0.25, 0.75], axis=1)[..., None]
        beyond = np.maximum(low - table.numbers[:, isolated], table.numbers[:, isolated] - high)
        isolated[isolated] = ((beyond > constants.FAR_OUT * (high - low)) & (high > low)).any(
            axis=0
        )
    return isolated


def shape_of(errors: FloatArray, redundancy: float) -> FloatArray | None:
    """Give the quantiles of standardised `errors` at `SCORES`, unless they pass for normal.

    The test is Jarque and Bera's, of errors pulled in to the wild bound, so that it holds its level
    in small samples. Where the rows run out, the quantiles go on as a normal tail of the same scale
    would.
    """
    count, centred = len(errors), errors - errors.mean()
    pulled = (centred / (centred.std() or 1)).clip(-constants.WILD, constants.WILD)
    squares = pulled * pulled
    skew, kurtosis = (
        squares @ pulled / count,
        count * (squares @ squares) / (squares.sum() + 1e-150) ** 2 - 3,
    )
    statistic = count / redundancy * (skew**2 / 6 + kurtosis**2 / 24)
    if special.chdtrc(2, statistic) > constants.FALSE_ALARM / 2:
        return None
    reach = min(-special.ndtri(2 / count), SCORES[-1])
    inside = SCORES.clip(-reach, reach)
    quantiles = np.quantile(errors, special.ndtr(inside), method="weibull")
    return np.asarray(
        quantiles + (SCORES - inside) * (quantiles - np.median(errors)) / reach * np.sign(SCORES)
    )
