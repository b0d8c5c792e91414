"""Tests of linear constraints on the coefficients, returned as statsmodels returns its own."""

from typing import Any

import numpy as np
from patsy import DesignInfo, PatsyError
from statsmodels.stats.contrast import ContrastResults

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import FormulaError

from ..inference.significance import wald
from .record import Record


def _constrain(record: Record, given: Any) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give the constrained combinations' estimates, hypothesised values and covariance."""
    design = record.design
    try:
        constraint = DesignInfo(design.parameter_names).linear_constraint(given)
    except (PatsyError, ValueError) as error:
        raise FormulaError(f"Cannot read the constraint: {error}") from None
    mean, covariance = record.mean, record.covariance

    def combine(raw: FloatArray) -> FloatArray:
        return np.asarray(constraint.coefs @ design.report(raw))

    matrix = covariance.matrix(combine)
    if not (matrix.diagonal() > 0).all():
        raise FormulaError(f"The data say nothing about {given!r}: its columns are constant.")
    return combine(mean), constraint.constants[:, 0], matrix


def t_test(record: Record, given: Any) -> Any:
    effect, value, covariance = _constrain(record, given)
    sd = np.sqrt(covariance.diagonal())
    return ContrastResults(effect=effect, t=(effect - value) / sd, sd=sd, df_denom=record.sigma_dof)


def wald_test(record: Record, given: Any, use_f: bool) -> Any:
    effect, value, covariance = _constrain(record, given)
    statistic, rank, _ = wald(effect - value, covariance, record.sigma_dof)
    if use_f and np.isfinite(dof := record.sigma_dof):
        return ContrastResults(F=statistic, df_denom=dof, df_num=rank)
    chi2 = statistic * rank
    return ContrastResults(
        chi2=chi2, df_denom=rank, statistic=chi2, distribution="chi2", dist_args=(rank,)
    )
