"""A fitted model, with statsmodels' names."""

from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd

from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Data, as_series

from ..reduction.residuals import fitted
from . import contributions, effects, intervals, margins, random
from .coefficients import CoefficientResults
from .levels import Levels
from .query import forecasting
from .ratios import ratio_table
from .report import Summary
from .rows import RowResults
from .scenarios import Scenario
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
        predictors = query.map(partial(fitted, design, draws), size)
        return query.labelled(self.record.family.mean(predictors)).T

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
        """Tabulate a term's effect plus the working residual, on the training rows or `data`."""
        query = self._query("partial_residuals", data, response=True)
        return effects.partial_residuals(self.record, term, query)

    def difference(
        self,
        term: str,
        a: Any,
        b: Any,
        data: Any = None,
        *,
        which: str = "linear",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Tabulate level `a`'s curve less level `b`'s, for a smooth with a factor ``by``.

        The levels' main effect is included, and the columns are those of `partial_effect`. With
        ``which="mean"`` it is the difference in the mean response, with the other terms at their
        averages and no offset.
        """
        return Levels.of(self.record, term, data).difference(a, b, which, alpha)

    def marginal_effects(
        self,
        variables: Any = None,
        *,
        data: Any = None,
        by: Any = None,
        at: Any = None,
        offset: Any = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Tabulate how the mean response moves with each variable, on average over the rows.

        A number has a slope, through every term and offset that reads it. A factor, or a column
        of 0 and 1, has a contrast of each level with the first.

        Parameters
        ----------
        variables : a column's name, a list of them, or a dict of the values to contrast
            By default, all that the terms read but random groups and factors of over 1,000 levels.
        data : data frame, optional
            The rows to average over, in place of the training rows. Each counts equally.
        by : a column's name, or a list of them
            Average within each group of rows that share these columns' values.
        at : dict
            Set columns to a value, or to each of a list, in every row.
        offset : as for `predict`
        """
        query = self._query("marginal_effects", data, offset=offset)
        scenario = Scenario.of(self.record.design, query, data)
        names = [] if by is None else [by] if isinstance(by, str) else by
        if not (isinstance(names, list | tuple) and all(isinstance(x, str) for x in names)):
            raise GRShrinkError("by must be the name of a column, or a list of names.")
        groups = scenario.frame[[]].copy()
        for name in names:
            if name in scenario.frame:
                groups[name] = scenario.frame[name]
            elif data is None:
                groups[name] = query.rows.column(name)
            else:
                groups[name] = as_series(Data(data).read([name])[name])[query.complete].array
        return margins.marginal_effects(self.record, scenario, variables, groups, at, alpha)

    def grid(
        self, *variables: str, at: Any = None, data: Any = None, points: int | None = None
    ) -> pd.DataFrame:
        """Make rows to predict, which cross the ranges or levels of some columns.

        The other columns are at their medians and most common levels, among the training rows or
        `data`, unless the dict `at` gives a value or a list of them.
        """
        return self._scenario("grid", data).grid(variables, at, points)

    def _scenario(self, what: str, data: Any) -> Scenario:
        query = self._query(what, data, offset=None if data is None else 0.0)
        return Scenario.of(self.record.design, query, data)

    def contributions(self, exog: Any = None, *, offset: Any = None) -> pd.DataFrame:
        """Tabulate each term's part of the linear predictor. Each row adds up to it.

        Terms are centred as in `partial_effect`. An offset has a column of its own, as has what a
        forecast carries over from its series' last residual.
        """
        query = self._query("contributions", exog, offset=offset)
        return contributions.contributions(self.record, query)

    def design_matrix(self, exog: Any = None) -> Any:
        """Give the matrix that `params` multiplies: the linear predictor, less any offset."""
        query = self._query("design_matrix", exog, offset=None if exog is None else 0.0)
        matrix, design = contributions.design_matrix(self.record, query), self.record.design
        if not design.labelled:
            return matrix
        return pd.DataFrame(matrix, query.index, list(design.parameter_names), copy=False)

    def ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate exp(coefficient) for the plain terms: odds or rate ratios, by the link."""
        return ratio_table(self, alpha)

    def summary(
        self, *, components: int | None = 10, alpha: float = 0.05, ratios: bool = False
    ) -> Summary:
        """Summarise, with the leading `components` (None for all, or 0) and 1 − alpha intervals.

        With `ratios`, the table of `ratios` is shown as well.
        """
        return summarise(self, components, alpha, ratios)
