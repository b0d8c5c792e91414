"""The part of the results that describes a fit as a whole."""

from collections.abc import Callable
from dataclasses import replace
from textwrap import shorten
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError, unknown

from .. import inference, priors, progress
from ..algebra.blas import one_thread
from ..families import Family
from ..fitting.fit import Fit
from ..inference import Findings
from .record import Record

T = TypeVar("T")


class ModelNames(NamedTuple):
    """What is left of ``results.model`` once the rows are gone."""

    formula: str | None
    endog_names: str
    exog_names: list[str]


class OverallResults:
    """Sizes, measures of fit, and the tables of terms and components."""

    def __init__(self, record: Record, findings: Findings | None = None) -> None:
        self.record = record
        self.posterior: Fit | None = None
        self.prior: priors.Prior | None = None
        self._model: Any = None
        self._findings = findings

    def __repr__(self) -> str:
        what = self.record.design.formula or self.record.design.response_name
        share = "R-squared" if self.family.linear else f"{self.family.name} deviance explained"
        return (
            f"<Results {shorten(what, 60, placeholder=' ...')}; {self.record.prior}; "
            f"{self.nobs} rows, edf {self.edf:.2f}, {share} {self.rsquared:.3f}>"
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

    def _with_rows(self, what: str, function: Callable[[Fit], T]) -> T:
        if self.posterior is None:
            raise GRShrinkError(
                f"This model was saved, or its data removed, and {what} needs the training rows. "
                "Pass data where the method takes it, or fit again."
            )
        with one_thread(min(self.nobs, len(self.record.mean))), progress.shown(f"Finding {what}"):
            return function(self.posterior)

    def remove_data(self) -> None:
        """Drop the training rows. Summaries, predictions and partial effects still work."""
        self._findings = self.findings
        self.posterior = self._model = None
        design = self.record.design
        bases = {j: term.basis.without_data() for j, term in enumerate(design.terms) if term.basis}
        self.record = replace(self.record, design=design.with_bases(bases))

    @property
    def model(self) -> Any:
        """The `GRShrink` that was fitted, or its `ModelNames` once the rows are gone."""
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
        return self.edf - self.record.goodness.centred

    @property
    def scale(self) -> float:
        """σ², or another family's dispersion, as given or estimated."""
        return float(self.record.sigma**2)

    @property
    def family(self) -> Family:
        """The family, with the parameters that were estimated."""
        return self.record.family

    @property
    def deviance(self) -> float:
        return self.record.goodness.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance of a constant beside the offset."""
        return self.record.goodness.null_deviance

    @property
    def ssr(self) -> float:
        """The sum of the squared deviance residuals."""
        return self.record.goodness.deviance

    @property
    def rsquared(self) -> float:
        """The share of the null deviance that is explained."""
        total = self.record.goodness.null_deviance
        return 1 - self.ssr / total if total > self.nobs * 1e-4 * self.scale else 0.0

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - self.record.goodness.centred) / max(
            self.df_resid, 1e-9
        )

    @property
    def llf(self) -> float:
        """The log likelihood at the fitted coefficients. A Gaussian one is maximised over σ."""
        return self.record.goodness.log_likelihood

    @property
    def _parameter_count(self) -> float:
        return self.edf + self.record.goodness.extra_parameters

    @property
    def aic(self) -> float:
        return 2 * self._parameter_count - 2 * self.llf

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs)) * self._parameter_count - 2 * self.llf

    @property
    def log_evidence(self) -> float | None:
        """The log marginal likelihood, where the prior defines one."""
        return self.record.log_evidence

    @property
    def ar1(self) -> float:
        """The correlation between successive errors: as given, as estimated, or 0."""
        return self.record.ar1 or 0.0

    @property
    def cov_type(self) -> str:
        return self.record.cov_type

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
    def terms_by_level(self) -> pd.DataFrame:
        """A row per level of each smooth with a factor ``by``: its edf, and a test of its curve."""
        terms, found = self.record.design.terms, self.findings.by_level
        found = np.empty((0, 6)) if found is None else found
        labels = [(terms[at].name, terms[at].levels[j]) for at, j in found[:, :2].astype(int)]
        index = pd.MultiIndex.from_tuples(labels, names=["term", "level"])
        return pd.DataFrame(found[:, 2:], index, ["edf", "statistic", "df", "pvalue"])

    @property
    def components(self) -> pd.DataFrame:
        """A row per canonical component. Its edf is the paper's w, with posterior sd `sd`."""
        components = self.record.components
        columns = components._asdict() | {"term": np.array(self._term_names)[components.term]}
        return pd.DataFrame(columns).rename_axis("component")

    @property
    def _term_names(self) -> list[str]:
        return [term.name for term in self.record.design.terms]
