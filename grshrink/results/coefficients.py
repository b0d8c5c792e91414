"""The part of the results that concerns the coefficients."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import GRShrinkError

from . import intervals
from .overall import OverallResults


class CoefficientResults(OverallResults):
    """Estimates, intervals and tests, labelled if the data were."""

    def _labelled(self, values: FloatArray, columns: Any = None) -> Any:
        design = self.record.design
        if not design.labelled:
            return values.copy()
        names = list(design.parameter_names)
        if values.ndim == 1:
            return pd.Series(values, names, copy=True)
        return pd.DataFrame(values, names, columns, copy=True)

    @cached_property
    def _params(self) -> FloatArray:
        return self.record.design.report(self.record.mean)

    @cached_property
    def _bse(self) -> FloatArray:
        return np.sqrt(self.record.covariance.variances(self.record.design.report))

    @property
    def _tvalues(self) -> FloatArray:
        return np.divide(self._params, self._bse, np.zeros_like(self._bse), where=self._bse > 0)

    @property
    def params(self) -> Any:
        """The coefficients, in the units and contrasts of the formula."""
        return self._labelled(self._params)

    @property
    def bse(self) -> Any:
        return self._labelled(self._bse)

    @property
    def tvalues(self) -> Any:
        return self._labelled(self._tvalues)

    @property
    def pvalues(self) -> Any:
        """Tests of each coefficient with its term left unshrunk.

        Where that gives no estimate, as for the columns of ``s(x)``, they come from `tvalues`.
        """
        tested = self.findings.pvalues
        plain = 2 * special.stdtr(self.record.sigma_dof, -np.abs(self._tvalues))
        return self._labelled(np.where(np.isnan(tested), plain, tested))

    @property
    def unshrunk_params(self) -> Any:
        """Each coefficient with its term left unshrunk, or NaN where that has no solution."""
        return self._labelled(self.findings.unshrunk)

    @property
    def unshrunk_bse(self) -> Any:
        return self._labelled(self.findings.unshrunk_bse)

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Give each coefficient's credible interval, at level 1 − alpha."""
        record = self.record
        if (draws := intervals.pooled_draws(record)) is not None:
            return self._labelled(intervals.from_draws(record.design.report(draws), alpha))
        return self._labelled(intervals.pointwise(record, self._params, self._bse, alpha))

    def cov_params(self) -> Any:
        design = self.record.design
        matrix = self.record.covariance.matrix(design.report)
        return self._labelled(matrix, list(design.parameter_names))

    def t_test(self, r_matrix: Any) -> Any:
        """Test each of some linear constraints, such as ``"x1 = x2, x3 = 1"``."""
        from .contrasts import t_test

        return t_test(self.record, r_matrix)

    def wald_test(self, r_matrix: Any, *, use_f: bool = True, scalar: bool = True) -> Any:
        """Test some linear constraints jointly. The statistic is always a scalar."""
        from .contrasts import wald_test

        return wald_test(self.record, r_matrix, use_f)

    f_test = wald_test

    @property
    def draws(self) -> dict[str, FloatArray]:
        """A sampler's output by (chain, draw, ...), for ``arviz.from_dict(posterior=...)``."""
        record = self.record
        if record.draws is None:
            raise GRShrinkError(f"{record.prior} runs no chains. sample() gives posterior draws.")
        params = record.design.report(record.draws.reshape(-1, len(record.mean)).T).T
        traces = {name: trace.copy() for name, trace in record.traces.items()}
        return {"params": params.reshape(*record.draws.shape[:2], -1), **traces}
