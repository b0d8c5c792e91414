"""Tests of linear constraints on the coefficients, returned as statsmodels returns its own."""

from typing import Any

import numpy as np
from patsy import DesignInfo, PatsyError
from statsmodels.stats.contrast import ContrastResults

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import FormulaError

from ..algebra.covariance import Linear
from ..inference.significance import wald
from .marginals import Marginals
from .record import Record


class TTest(ContrastResults):  # type: ignore[misc]
    """T tests whose p-values and intervals are those of the fit's own distribution."""

    def __init__(self, marginals: Marginals, null: FloatArray) -> None:
        effect, sd, dof, _ = self._marginals = marginals
        super().__init__(effect=effect, t=marginals.t(null), sd=sd, df_denom=np.min(dof))
        self.pvalue = np.squeeze(marginals.pvalues(null))

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        return self._marginals.interval(alpha)


def _constrain(record: Record, given: Any) -> tuple[Linear, Marginals, FloatArray]:
    """Give the map to the constrained combinations, their estimates and their null values."""
    design = record.design
    try:
        constraint = DesignInfo(design.parameter_names).linear_constraint(given)
    except (PatsyError, ValueError) as error:
        raise FormulaError(f"Cannot read the constraint: {error}") from None

    def combine(raw: FloatArray) -> FloatArray:
        return np.asarray(constraint.coefs @ design.report(raw))

    marginals = Marginals.of(record, combine)
    if not (marginals.se > 0).all():
        raise FormulaError(f"The data say nothing about {given!r}: its columns are constant.")
    return combine, marginals, constraint.constants[:, 0]


def t_test(record: Record, given: Any) -> TTest:
    return TTest(*_constrain(record, given)[1:])


def wald_test(record: Record, given: Any, use_f: bool | None) -> Any:
    combine, marginals, null = _constrain(record, given)
    least = float(np.min(marginals.dof))
    use_f = bool(np.isfinite(least)) if use_f is None else use_f
    dof = (least if record.variation else _denominator_dof(record)) if use_f else np.inf
    statistic, rank, pvalue = wald(
        marginals.estimate - null, record.covariance.matrix(combine), dof
    )
    if use_f:
        test = ContrastResults(F=statistic, df_denom=dof, df_num=rank)
    else:
        chi2 = statistic * rank
        test = ContrastResults(
            chi2=chi2, df_denom=rank, statistic=chi2, distribution="chi2", dist_args=(rank,)
        )
    is_t_test = len(null) == 1 and marginals.draws is not None
    test.pvalue = np.float64(marginals.pvalues(null)[0] if is_t_test else pvalue)
    return test


def _denominator_dof(record: Record) -> float:
    """Where intervals take normal quantiles, statsmodels' F still counts rows, or clusters."""
    if np.isfinite(record.sigma_dof) or (record.sigma_given and record.cov_type == "nonrobust"):
        return record.sigma_dof
    if record.cluster_count:
        return record.cluster_count - 1
    return record.nobs - float(record.term_edf.sum())
