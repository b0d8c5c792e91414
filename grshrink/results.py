"""A fitted model, with statsmodels' names."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from numbers import Integral
from textwrap import shorten
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import GRShrinkError, unknown

from . import effects, inference, intervals, prediction, priors
from .blas import one_thread
from .posterior import Posterior
from .prediction import Prediction, Query
from .record import Findings, Record
from .report import Summary

if TYPE_CHECKING:
    from .model import GRShrink

T = TypeVar("T")


class ModelNames(NamedTuple):
    """What is left of ``results.model`` once the rows are gone."""

    formula: str | None
    endog_names: str
    exog_names: list[str]


class Results:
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

    def __init__(self, record: Record, findings: Findings | None = None) -> None:
        self.record = record
        self.posterior: Posterior | None = None
        self.prior: priors.Prior | None = None
        self._model: GRShrink | None = None
        self._findings = findings

    @classmethod
    def of(cls, posterior: Posterior, prior: priors.Prior, model: "GRShrink | None") -> "Results":
        results = cls(Record.of(posterior, priors.label(prior), prior.shrinks))
        results.posterior, results.prior, results._model = posterior, prior, model
        return results

    def __repr__(self) -> str:
        what = self.record.design.formula or self.record.design.response_name
        return (
            f"<Results {shorten(what, 60, placeholder=' ...')}; {self.record.prior}; "
            f"{self.nobs} rows, edf {self.edf:.2f}, R-squared {self.rsquared:.3f}>"
        )

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = self.__dict__["record"].tables if "record" in self.__dict__ else {}
        if name in tables:
            return pd.DataFrame(tables[name], copy=True)
        if hasattr(type(self), name):
            return object.__getattribute__(self, name)  # type: ignore[no-any-return]
        public = [each for each in dir(self) if not each.startswith("_")]
        raise AttributeError(unknown("attribute", name, public).partition(" Choose")[0])

    def __dir__(self) -> list[str]:
        tables = self.record.tables if "record" in self.__dict__ else ()
        return [*super().__dir__(), *tables]

    # The fit as a whole

    @property
    def model(self) -> "GRShrink | ModelNames":
        design = self.record.design
        return self._model or ModelNames(
            design.formula, design.response_name, list(design.parameter_names)
        )

    @property
    def nobs(self) -> int:
        return self.record.nobs

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the sum over `terms`, and over `components`."""
        return float(self.record.term_edf.sum())

    @property
    def df_resid(self) -> float:
        return self.nobs - self.edf

    @property
    def df_model(self) -> float:
        return self.edf - self.record.centred

    @property
    def scale(self) -> float:
        """σ², as given or estimated."""
        return self.record.sigma**2

    @property
    def ssr(self) -> float:
        return self.record.residual_squares

    @property
    def rsquared(self) -> float:
        total = self.record.total_squares
        return 1 - self.ssr / total if total > self.nobs * 1e-4 * self.scale else 0.0

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - self.record.centred) / max(
            self.df_resid, 1e-9
        )

    @property
    def llf(self) -> float:
        """The log likelihood at the fitted coefficients, maximised over σ as statsmodels' is."""
        variance = max(self.ssr / self.nobs, np.finfo(np.float64).tiny)
        return float(self.record.log_weights - self.nobs * (np.log(2 * np.pi * variance) + 1)) / 2

    @property
    def aic(self) -> float:
        return 2 * self.edf - 2 * self.llf

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs)) * self.edf - 2 * self.llf

    @property
    def log_evidence(self) -> float | None:
        """The log marginal likelihood, where the prior defines one."""
        return self.record.log_evidence

    @property
    def ar1(self) -> float:
        """The correlation between successive errors: as given, as estimated, or 0."""
        return self.record.ar1 or 0.0

    @property
    def findings(self) -> Findings:
        if self._findings is None:
            self._findings = self._with_rows("its tests", inference.assess)
        return self._findings

    @property
    def terms(self) -> pd.DataFrame:
        """A row per term: its columns and edf, and a test that it has no effect."""
        record, findings = self.record, self.findings
        columns = {
            "columns": record.term_columns,
            "edf": record.term_edf,
            "shrunk": record.term_shrunk,
            "statistic": findings.term_statistic,
            "df": findings.term_dof,
            "pvalue": findings.term_pvalue,
        }
        return pd.DataFrame(columns, pd.Index(self._term_names, name="term"))

    @property
    def components(self) -> pd.DataFrame:
        """A row per canonical component. Its edf is the paper's w, with posterior sd `sd`."""
        components = self.record.components
        columns = components._asdict() | {"term": np.array(self._term_names)[components.term]}
        return pd.DataFrame(columns).rename_axis("component")

    @property
    def _term_names(self) -> list[str]:
        return [term.name for term in self.record.design.terms]

    @property
    def best_model(self) -> "Results":
        """Under ``mix``, the most probable single basis, as a fit of its own."""
        best = self._with_rows("best_model", lambda posterior: posterior.best)
        if best is None or self.prior is None:
            raise GRShrinkError("Only a formula with mix() has a best model to pick out.")
        return Results.of(best, self.prior, None)

    # Coefficients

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

        return t_test(self, r_matrix)

    def wald_test(self, r_matrix: Any, *, use_f: bool = True, scalar: bool = True) -> Any:
        """Test some linear constraints jointly. The statistic is always a scalar."""
        from .contrasts import wald_test

        return wald_test(self, r_matrix, use_f)

    f_test = wald_test

    def sample(self, size: int = 1000, exog: Any = None, *, seed: int = 0) -> Any:
        """Draw from the posterior, a draw to a row: coefficients, or the mean at `exog`."""
        if not isinstance(size, Integral) or size < 1:
            raise GRShrinkError(f"size must be a positive whole number, not {size!r}.")
        design, draws = self.record.design, intervals.sample(self.record, size, seed)
        if exog is None:
            return self._labelled(design.report(draws)).T
        query = self._query("sample", exog)
        return query.labelled(query.map(partial(prediction.fitted, design, draws), size)).T

    @property
    def draws(self) -> dict[str, FloatArray]:
        """A sampler's output by (chain, draw, ...), for ``arviz.from_dict(posterior=...)``."""
        record = self.record
        if record.draws is None:
            raise GRShrinkError(f"{record.prior} runs no chains. sample() gives posterior draws.")
        params = record.design.report(record.draws.reshape(-1, len(record.mean)).T).T
        traces = {name: trace.copy() for name, trace in record.traces.items()}
        return {"params": params.reshape(*record.draws.shape[:2], -1), **traces}

    # Rows

    def _with_rows(self, what: str, function: Callable[[Posterior], T]) -> T:
        if self.posterior is None:
            raise GRShrinkError(
                f"This model was saved, or its data removed, and {what} needs the training rows. "
                "Pass data where the method takes it, or fit again."
            )
        with one_thread(min(self.nobs, len(self.record.mean))):
            return function(self.posterior)

    def _query(self, what: str, data: Any, **options: Any) -> Query:
        """Prepare `data` for a method, or else the training rows."""
        design = self.record.design
        if data is not None:
            new = design.new_rows(data, **options)
            return Query(new.rows, new.index, new.complete)
        if options.get("offset") is not None or options.get("weights") is not None:
            raise GRShrinkError(f"{what} takes offset= and weights= only with new data.")
        rows = self._with_rows(what, lambda posterior: posterior.problem.statistics.rows)
        return Query(rows, rows.index)

    def _per_row(self, function: Callable[..., FloatArray], query: Query) -> Any:
        design = self.record.design
        compute = partial(function, design, self.record.mean)
        return query.labelled(query.map(compute, prediction.evaluation_cost(design)))

    def predict(self, exog: Any = None, *, offset: Any = None) -> Any:
        """Predict the mean for each row of `exog`: NaN where one of its values is missing."""
        return self._per_row(prediction.fitted, self._query("predict", exog, offset=offset))

    def get_prediction(
        self, exog: Any = None, *, weights: Any = None, offset: Any = None
    ) -> Prediction:
        """Predict with intervals. Those for new observations take the new rows' `weights`."""
        query = self._query("get_prediction", exog, offset=offset, weights=weights)
        return Prediction(self.record, query)

    def residuals(self, data: Any = None, *, pearson: bool = False) -> Any:
        """Give the response less its prediction, on the training rows or on `data`.

        With `pearson`, each is divided by its row's standard deviation, σ over root weight.
        """
        query = self._query("resid", data, response=True)
        if pearson:
            return self._per_row(prediction.weighted_residuals, query) / self.record.sigma
        return self._per_row(prediction.residuals, query)

    @property
    def resid_pearson(self) -> Any:
        return self.residuals(pearson=True)

    @property
    def fittedvalues(self) -> Any:
        return self._per_row(prediction.fitted, self._query("fittedvalues", None))

    @property
    def resid(self) -> Any:
        return self.residuals()

    @property
    def leverage(self) -> Any:
        """The weight of each row's response in its own fitted value, the shrinkage held fixed."""
        values = self._with_rows("leverage", inference.leverage)
        return self._query("leverage", None).labelled(values, "leverage")

    @property
    def resid_loo(self) -> Any:
        """Approximate leave-one-out residuals: the shrinkage is held fixed, not refitted."""
        values = self._with_rows("resid_loo", inference.loo_residuals)
        return self._query("resid_loo", None).labelled(values, "approximate_loo_residual")

    def concurvity(self) -> pd.DataFrame:
        """Tabulate how nearly the other terms can stand in for each term, from 0 to 1."""
        return self._with_rows("concurvity", inference.concurvity)

    def remove_data(self) -> None:
        """Drop the training rows. Summaries, predictions and partial effects still work."""
        self._findings = self.findings
        self.posterior = self._model = None

    # Presentation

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
        from .summary import summarise

        return summarise(self, components, alpha)

    def plot(self, terms: Any = None, **options: Any) -> Any:
        """Draw a panel for each term's partial effect. See `grshrink.plots.partial_effects`."""
        from .plots import partial_effects

        return partial_effects(self, terms, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without its rows, to a file that `grshrink.load` reads."""
        from .persistence import save

        save(self, path)
