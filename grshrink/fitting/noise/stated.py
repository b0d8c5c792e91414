"""A log variance that the user gives as a formula, fitted by restricted maximum likelihood.

With h a row's leverage, r² / (1 − h) is close to a gamma variable whose mean is its variance. One
step of that gamma regression, with weights 1 − h, alternates with the fit of the mean. At rest this
solves the REML equations (Verbyla, 1993).
"""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import FormulaError, GRShrinkError
from grshrink_formulas import Design, Rows, Table, beside

from ...priors import Adaptive, constants
from ...problem import Posterior, Problem
from ...reduction.residuals import LinearFit, chunk_rows, shifted
from ...reduction.working import WorkingRows
from ..mixing import mix_position
from ..shapes import inequalities_of
from .errors import Errors
from .model import Noise, Variance
from .steering import Steering, Weighting

#: The rounds stop when the log variances move by less than this, in root mean square.
_SETTLED = 1e-5
#: A squared error counts as at most this many variances, so that one row cannot upset a step.
_LONGEST_STEP = 100.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Stated(Steering):
    """One round under a stated formula, whose `design` reads each table's side."""

    design: Design
    start: tuple[FloatArray, ...] = ()

    def sees_spike(self, posterior: Posterior) -> bool:
        return False

    def after(self, posterior: Posterior) -> Self | None:
        if self.only_wild or posterior.sigma <= posterior.problem.faintest_noise:
            return None
        plain, fit = self.working.plain, posterior.linear
        fit = fit if self.working is self.independent else fit.without_leverage()
        earlier = self.variance
        step = partial(_step, fit, earlier, posterior.sigma)
        rows = plain.reweighted(step, 0.0, chunk_rows(fit.hat.shape[1])).rows.transform(_side)
        free = frozenset(at for at, term in enumerate(self.design.terms) if term.parametric)
        problem = Problem(WorkingRows(rows, 0.0), self.design, free, start=self.start, room=1)
        logs = Adaptive().posterior(problem)
        edf = float(logs.term_edf.sum()) - 1
        variance = Variance(self.design, logs.mean, (-50.0, 50.0), edf, asked=True)
        size = chunk_rows(self.design.row_cost)
        sums = plain.rows.reduce(partial(_sums, variance, earlier), operator.add, size)
        average, moved, squared = sums / plain.rows.nobs
        if squared - moved**2 < _SETTLED**2 and earlier:
            return None
        floor = np.log(constants.LEAST_VARIANCE**3)
        variance = Variance(
            self.design,
            shifted(self.design, logs.mean, np.log(average)),
            (floor, -floor),
            edf,
            True,
        )
        weighting = Weighting(fit.without_leverage(), variance)
        working = plain.reweighted(weighting, plain.shift, chunk_rows(fit.design.row_cost))
        following = replace(
            self,
            independent=working,
            weighting=weighting,
            variances=variance.of(plain.sample, np.empty(0)),
            afresh=self.count < 2,
            count=self.count + 1,
            start=logs.estimate.start,
        )
        return following.correlated(self.correlation)


def _step(fit: LinearFit, variance: Variance | None, sigma: float, table: Table) -> FloatArray:
    """Give the working response and weights. The first step is on logs, to cross any range."""
    variances = Noise(variance).variances(table, np.empty(0))
    errors = Errors.of(fit, table, variances)
    ratios = (errors.values / sigma) ** 2 / variances
    if variance is None:
        response = np.log(ratios + constants.LEAST_VARIANCE)
    else:
        response = np.log(variances) + ratios.clip(max=_LONGEST_STEP) - 1
    return np.column_stack([response, errors.information.clip(1e-12)])


def _side(table: Table) -> Table:
    assert table.side is not None
    return replace(table.side, response=table.response, weights=table.weights)


def _sums(variance: Variance, earlier: Variance | None, table: Table) -> FloatArray:
    new, old = (Noise(each).variances(table, np.empty(0)) for each in (variance, earlier))
    moves = np.log(new / old)
    return np.array([new.sum(), moves.sum(), moves @ moves])


def noise_design(
    rows: Rows, formula: object, sigma: float | None, namespace: Mapping[str, Any]
) -> tuple[Design, Rows]:
    """Check a formula for the log variance, learn it, and set its tables beside the `rows`."""
    if not (isinstance(formula, str) and formula.lstrip().startswith("~")):
        raise GRShrinkError(
            f'noise must be "auto", "constant" or a formula such as "~ s(x)", not {formula!r}.'
        )
    if sigma is not None:
        raise GRShrinkError("sigma= says that the noise is known, so it takes no noise= formula.")
    design, rows = beside(rows, formula, namespace=namespace)
    if design.intercept is None or mix_position(design) is not None:
        raise FormulaError("A formula for the noise keeps its intercept, and takes s() for mix().")
    if inequalities_of(design):
        raise FormulaError("A formula for the noise takes no shape=, which is for the mean.")
    return design, rows
