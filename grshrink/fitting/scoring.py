"""Fisher scoring: a family's likelihood as a series of weighted regressions."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ..families import Family
from ..problem import Posterior
from ..reduction.residuals import LinearFit, chunk_rows, evaluation_cost, fitted
from .reweighting import Reweighting

#: The rounds stop once a step is this small, in squared standard errors.
_SETTLED = 1e-8


@dataclass(frozen=True, eq=False)
class Scoring(Reweighting):
    """A family's working rows at the linear predictor of `fit`."""

    family: Family
    fit: LinearFit | None = None  #: None in the first round

    def after(self, posterior: Posterior) -> Self | None:
        if self.family.linear:
            return None
        fit, size = posterior.linear, chunk_rows(evaluation_cost(posterior.design))
        change = self.fit and self.working.squares(self.fit) - posterior.working_squares
        if change is not None and abs(change) < _SETTLED * posterior.sigma**2:
            return None
        working = self.working.reweighted(partial(_working, self.family, fit), 0.0, size)
        return replace(self, working=working, fit=fit)


def _working(family: Family, fit: LinearFit, table: Table) -> FloatArray:
    assert table.response is not None
    pairs = family.working(table.response, fitted(fit.design, fit.mean, table))
    pairs[:, 1] *= 1 if table.weights is None else table.weights
    return pairs
