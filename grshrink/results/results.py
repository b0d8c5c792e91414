"""A fitted model, with statsmodels' names."""

from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd

from grshrink_bases.errors import GRShrinkError

from ..reduction.residuals import fitted
from . import effects, intervals, random
from .coefficients import CoefficientResults
from .query import forecasting
from .report import Summary
from .rows import RowResults
from .summary import summarise


class GrownModel:
    """A model, with the names of the columns that one fit grew its bases to."""

    def __init__(self, model: Any, exog_names: list[str]) -> None:
        self._model, self.exog_names = model, exog_names

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)

    def __repr__(self) -> str:
        return repr(self._model)


class FitResults(CoefficientResults, RowResults):
    """All that a fit can compute, whether or not it still has its rows."""

    @property
    def model(self) -> Any:
        """The `GRShrink` that was fitted, or its `ModelNames` once the rows are gone.

        Its ``exog_names`` are those of `params`, even if a basis has grown.
        """
        model, names = super().model, list(self.record.design.parameter_names)
        return model if model.exog_names == names else GrownModel(model, names)

    @property
    def variances(self) -> pd.DataFrame:
        """The sd of each random component and of the residual, with 95% limits."""
        return random.variances(self.record)

    @property
    def correlations(self) -> pd.DataFrame:
        """The correlations between the components of each random term, with 95% limits."""
        return random.correlations(self.record)

    @property
    def random_effects(self) -> pd.DataFrame:
        """Each level's predicted effects, with their standard errors and 95% limits."""
        return random.random_effects(self.record)

    def sample(self, size: int = 1000, exog: Any = None, *, seed: int = 0) -> Any:
        """Draw from the posterior, a draw to a row: coefficients, or the mean at `exog`."""
        if not isinstance(size, Integral) or size < 1:
            raise GRShrinkError(f"size must be a positive whole number, not {size!r}.")
        design, draws = self.record.extrapolation.design, intervals.sample(self.record, size, seed)
        if exog is None:
            return self._labelled(design.report(draws)).T
        query = forecasting(self.record, self._query("sample", exog))
        return query.labelled(query.map(partial(fitted, design, draws), size)).T

    def partial_effect(
        self, term: str, data: Any = None, *, points: int | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Tabulate a term's contribution to the mean, with pointwise and simultaneous bands.

        It is evaluated at `data`, or else on a grid with `points` along each variable, and is
        centred to average zero over the training rows.
        """
        return effects.tabulate(self.record, term, data, points, alpha)

    def derivative(
        self,
        term: str,
        data: Any = None,
        *,
        order: int = 1,
        along: str | None = None,
        points: int | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Tabulate a smooth's first or second derivative, as `partial_effect` does its value.

        For a smooth of two variables, `along` names one. Along a date, the unit is a day.
        """
        if order not in (1, 2):
            raise GRShrinkError(f"order must be 1 or 2, not {order!r}.")
        return effects.tabulate(self.record, term, data, points, alpha, order, along)

    def partial_residuals(self, term: str, data: Any = None) -> pd.DataFrame:
        """Tabulate a term's effect plus the residual, on the training rows or on `data`."""
        query = self._query("partial_residuals", data, response=True)
        return effects.partial_residuals(self.record, term, query)

    def summary(self, *, components: int | None = 10, alpha: float = 0.05) -> Summary:
        """Summarise, with the leading `components` (None for all, or 0) and 1 − alpha intervals."""
        return summarise(self, components, alpha)
