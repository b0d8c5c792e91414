"""The part of the results that concerns the coefficients."""

from functools import cached_property
from typing import Any

import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import GRShrinkError

from .marginals import Marginals
from .overall import OverallResults


class CoefficientResults(OverallResults):
    """Estimates, intervals and tests, labelled if the data were."""

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return pd.Index(list(self.record.design.parameter_names))

    def _labelled(self, values: FloatArray, columns: Any = None) -> Any:
        if not self.record.design.labelled:
            return values.copy()
        names = self._names.copy()
        if values.ndim == 1:
            return pd.Series(values, names, copy=True)
        return pd.DataFrame(values, names, columns, copy=True)

    @cached_property
    def _marginals(self) -> Marginals:
        return Marginals.of(self.record, self.record.design.report, levelwise=True)

    @property
    def _unshrunk(self) -> Marginals:
        findings = self.findings
        dof = self.record.sigma_dof if findings.unshrunk_dof is None else findings.unshrunk_dof
        return Marginals(findings.unshrunk, findings.unshrunk_bse, dof)

    @property
    def params(self) -> Any:
        """The coefficients, in the units and contrasts of the formula."""
        return self._labelled(self.record.design.report(self.record.mean))

    @property
    def bse(self) -> Any:
        return self._labelled(self._marginals.se)

    @property
    def tvalues(self) -> Any:
        return self._labelled(self._marginals.t())

    @property
    def pvalues(self) -> Any:
        """For each coefficient, the least alpha at which `conf_int` leaves out zero."""
        return self._labelled(self._marginals.pvalues())

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Give each coefficient's credible interval, at level 1 − alpha."""
        return self._labelled(self._marginals.interval(alpha))

    @property
    def unshrunk_params(self) -> Any:
        """Each coefficient with its term left unshrunk, or NaN where that has no solution."""
        return self._labelled(self.findings.unshrunk)

    @property
    def unshrunk_bse(self) -> Any:
        return self._labelled(self.findings.unshrunk_bse)

    @property
    def unshrunk_pvalues(self) -> Any:
        """Tests that each of `unshrunk_params` is zero."""
        return self._labelled(self.findings.pvalues)

    def unshrunk_conf_int(self, alpha: float = 0.05) -> Any:
        """Give a confidence interval about each of `unshrunk_params`, at level 1 − alpha."""
        return self._labelled(self._unshrunk.interval(alpha))

    def cov_params(self) -> Any:
        design = self.record.design
        matrix = self.record.covariance.matrix(design.report)
        return self._labelled(matrix, list(design.parameter_names))

    def t_test(self, r_matrix: Any) -> Any:
        """Test each of some linear constraints, such as ``"x1 = x2, x3 = 1"``."""
        from .contrasts import t_test

        return t_test(self.record, r_matrix)

    def wald_test(self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True) -> Any:
        """Test some linear constraints jointly. The statistic is always a scalar.

        By default it is F where `t_test` uses Student's t, and χ² where that uses the normal.
        """
        from .contrasts import wald_test

        return wald_test(self.record, r_matrix, use_f)

    def f_test(self, r_matrix: Any, *, use_f: bool = True, scalar: bool = True) -> Any:
        """Test some linear constraints jointly, by F."""
        return self.wald_test(r_matrix, use_f=use_f)

    @property
    def draws(self) -> dict[str, FloatArray]:
        """A sampler's output by (chain, draw, ...), for ``arviz.from_dict(posterior=...)``."""
        record = self.record
        if record.draws is None:
            raise GRShrinkError(f"{record.prior} runs no chains. sample() gives posterior draws.")
        params = record.design.report(record.draws.reshape(-1, len(record.mean)).T).T
        traces = {name: trace.copy() for name, trace in record.traces.items()}
        return {"params": params.reshape(*record.draws.shape[:2], -1), **traces}
