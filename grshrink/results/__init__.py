"""A fitted model, with statsmodels' names."""

import os
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pandas as pd

from grshrink_bases.errors import GRShrinkError

from .. import effects, intervals, prediction, priors
from ..inference import Fit
from ..record import Record
from ..report import Summary
from .coefficients import CoefficientResults
from .rows import RowResults

if TYPE_CHECKING:
    from ..model import GRShrink


class Results(CoefficientResults, RowResults):
    """What ``model.fit()`` and ``grshrink.load()`` return.

    A prior's own tables are attributes too: ``models`` under ``mix`` and "bma", for example.

    Attributes
    ----------
    record : Record
        The numbers behind everything here.
    posterior : Posterior or None
        The same with the rows that gave it. None after `remove_data` or a load, as is `prior`
        after a load.
    """

    @classmethod
    def of(cls, posterior: Fit, prior: priors.Prior, model: "GRShrink | None") -> "Results":
        results = cls(Record.of(posterior, priors.label(prior)))
        results.posterior, results.prior, results._model = posterior, prior, model
        return results

    @property
    def best_model(self) -> "Results":
        """Under ``mix``, the most probable single basis, as a fit of its own."""
        best = self._with_rows("best_model", lambda posterior: posterior.best)
        if best is None or self.prior is None:
            raise GRShrinkError("Only a formula with mix() has a best model to pick out.")
        return Results.of(best, self.prior, None)

    def sample(self, size: int = 1000, exog: Any = None, *, seed: int = 0) -> Any:
        """Draw from the posterior, a draw to a row: coefficients, or the mean at `exog`."""
        if not isinstance(size, Integral) or size < 1:
            raise GRShrinkError(f"size must be a positive whole number, not {size!r}.")
        design, draws = self.record.design, intervals.sample(self.record, size, seed)
        if exog is None:
            return self._labelled(design.report(draws)).T
        query = self._query("sample", exog)
        return query.labelled(query.map(partial(prediction.fitted, design, draws), size)).T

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
        """Summarise, with the leading `components` (None for all) and 1 − alpha intervals."""
        from ..summary import summarise

        return summarise(self, components, alpha)

    def plot(self, terms: Any = None, **options: Any) -> Any:
        """Draw a panel for each term's partial effect. See `grshrink.plots.partial_effects`."""
        from ..plots import partial_effects

        return partial_effects(self, terms, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without its rows, to a file that `grshrink.load` reads."""
        from ..persistence import save

        save(self, path)
