"""The model: a design, its rows, and the statistics that fits under any prior share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from patsy import EvalEnvironment

from grshrink_bases.errors import GRShrinkError, PriorError, unknown
from grshrink_formulas import Design, Rows, Table, prepare, prepare_arrays

from . import families, inference, priors, progress
from .algebra.blas import one_thread
from .fitted import Results
from .fitting import driver, grouped
from .fitting.gaussian import ErrorOptions
from .fitting.mixing import mix_position
from .fitting.noise.stated import noise_design
from .priors.normal.growth import starting
from .problem.problem import Problem
from .reduction.working import SAMPLE_ROWS, WorkingRows
from .results.intervals import check_seed

_OPTIONS = ("family", "weights", "offset", "missing", "standardize", "unshrunk")
_FIT_OPTIONS = ("prior", "sigma", "cov_type", "groups", "ar1", "series", "noise", "seed")
_FROM_MGCV = {
    "rho": "use fit(ar1=...)",
    "method": "the prior decides how smoothness is chosen; fit('ridge') is the nearest to REML",
    "select": "the default prior can already shrink any smooth to nothing",
    "discrete": "every fit is fast without rounding the data",
    "cov_kwds": "use fit(cov_type='cluster', groups=...)",
}


class GRShrink:
    """A generalized linear or additive model, to be fitted with shrinkage.

    Parameters
    ----------
    endog : (n,) array or Series
    exog : (n, p) array or data frame
        No intercept is added. A constant column is one, and is never shrunk.
    family : a name in `grshrink.families.NAMED`, or a family of ours or of statsmodels
        The response's distribution and link. By default it is Gaussian.
    weights : (n,) array or Series, optional
        Precisions: a row's variance is σ² over its weight. Rows of weight 0 are left out.
        For a binomial proportion they are its trials.
    offset : (n,) array or Series, optional
        A part of the linear predictor that is known.
    missing : "drop" or "raise"
    standardize : bool
        Whether to scale the columns before shrinking them, so that units do not matter.
    unshrunk : "auto" or a list of term names
        The terms that are never shrunk. Under the default prior, "auto" means the plain terms
        beside a smooth, while they have at most one column per ten rows; otherwise, none.

    Examples
    --------
    >>> from grshrink import datasets
    >>> model = GRShrink.from_formula("accel ~ cubic(times, k=12)", datasets.load_mcycle())
    >>> round(model.fit("ols").edf, 6)
    13.0
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        family: Any = None,
        weights: Any = None,
        offset: Any = None,
        missing: str = "drop",
        standardize: bool = True,
        unshrunk: str | Sequence[str] = "auto",
        **others: Any,
    ) -> None:
        _refuse(others, _OPTIONS)
        design, rows = prepare_arrays(
            endog, exog, weights=weights, offset=offset, missing=missing, **response_options(family)
        )
        self._start(design, rows, family, standardize, unshrunk)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        subset: Any = None,
        eval_env: int | EvalEnvironment = 0,
        keep: str | Sequence[str] = (),
        family: Any = None,
        weights: Any = None,
        offset: Any = None,
        missing: str = "drop",
        standardize: bool = True,
        unshrunk: str | Sequence[str] = "auto",
        **others: Any,
    ) -> Self:
        """Make a model from a formula and a data frame.

        Parameters
        ----------
        formula : str
            In patsy's language, with ``s``, ``cubic``, ``thin_plate``, ``mix``, ``random`` and
            ``.`` for every other column. It is Python code: take none from strangers.
        data : pandas, polars, pyarrow, Dask or rpy2 data frame, or a dict of arrays
            The model copies the columns that it uses, and keeps nothing else.
        subset : boolean mask or index labels, optional
        eval_env : int or patsy.EvalEnvironment
            How many frames above the caller to look for names that are not columns.
        keep : column names, optional
            Columns outside the formula to copy as well, so that a pickled model's ``fit`` can
            still name them.
        weights, offset : column name, array or Series, optional
        family, missing, standardize, unshrunk
            As for the class.
        """
        _refuse(others, ("subset", "eval_env", "keep", *_OPTIONS))
        namespace = callers(eval_env).namespace
        with progress.shown("Reading the data"):
            design, rows = prepare(
                formula,
                data,
                namespace=namespace,
                weights=weights,
                offset=offset,
                subset=subset,
                keep=[keep] if isinstance(keep, str) else keep,
                missing=missing,
                **response_options(family),
            )
        model = cls.__new__(cls)
        model._start(design, rows, family, standardize, unshrunk)
        return model

    def _start(
        self,
        design: Design,
        rows: Rows,
        family: Any,
        standardize: bool,
        unshrunk: str | Sequence[str],
    ) -> None:
        if not isinstance(standardize, bool | np.bool_):
            raise GRShrinkError(f"standardize must be True or False, not {standardize!r}.")
        self.design = design
        self.family = families.resolve("gaussian" if family is None else family)
        self._hints = _family_hint(design) if family is None else {}
        self.standardize = bool(standardize)
        if rows.in_memory and rows.nobs <= SAMPLE_ROWS:
            rows = rows.transform(Table.remembering)
        self._working = WorkingRows(rows, design.response_shift)
        self._named: set[int] | None = None
        if not (isinstance(unshrunk, str) and unshrunk == "auto"):
            if not isinstance(unshrunk, Iterable):
                raise GRShrinkError(f'unshrunk must be "auto" or a list, not {unshrunk!r}.')
            names = [unshrunk] if isinstance(unshrunk, str) else unshrunk
            self._named = {design.find(name) for name in names}

    def __repr__(self) -> str:
        what = self.design.formula or f"{len(self.design.terms)} columns"
        return f"<GRShrink {what}; {self.nobs} rows>"

    @property
    def formula(self) -> str | None:
        return self.design.formula

    @property
    def nobs(self) -> int:
        return self._working.rows.nobs

    @property
    def endog_names(self) -> str:
        return self.design.response_name

    @property
    def exog_names(self) -> list[str]:
        return list(self.design.parameter_names)

    def fit(
        self,
        prior: str | priors.Prior | None = None,
        *,
        sigma: float | None = None,
        cov_type: str = "nonrobust",
        groups: Any = None,
        ar1: float | str | None = "auto",
        series: str | None = None,
        noise: str = "auto",
        seed: int = 0,
        **others: Any,
    ) -> Results:
        """Fit the model. The same call gives the same numbers.

        Parameters
        ----------
        prior : a name in `grshrink.priors.NAMED`, or an object from `grshrink.priors`
            By default "adaptive", or Beta(1, 0.25) for a formula with ``mix``.
        sigma : float, optional
            The standard deviation of the errors, or the root of the dispersion, if it is known.
        cov_type : "nonrobust", "HC3" or "cluster"
        groups : array, Series or the name of a column
            Each row's cluster, for ``cov_type="cluster"``.
        ar1 : float, None or "auto"
            The correlation between errors one step of time apart. "auto" estimates it when a
            smooth's variable is a date or on a grid, and keeps zero unless the data demand more.
        series : column name, optional
            What tells a panel's series apart. By default it is sought among the formula's factors.
        noise : "auto", "constant" or a formula for the log variance, such as "~ s(age) + sex"
            "auto" lets the data decide under the default prior, and is "constant" under the others.
        seed : int
            For the priors that sample.
        """
        _refuse(others, _FIT_OPTIONS)
        if prior is None:
            prior = "adaptive" if mix_position(self.design) is None else priors.Beta(1, 0.25)
        prior = priors.resolve(prior)
        if sigma is not None and not (isinstance(sigma, Real) and 0 < float(sigma) < np.inf):
            raise PriorError(f"sigma must be a positive number, not {sigma!r}.")
        check_seed(seed)
        working, options = self._working, ErrorOptions(ar1, series, noise)
        if sigma is None and self.family.linear and self.family.dispersion:
            sigma = self.family.dispersion**0.5
        if self.family.linear and not (isinstance(noise, str) and noise in ("auto", "constant")):
            namespace = callers(0).namespace
            design, rows = noise_design(working.rows, noise, sigma, namespace)
            working, options = WorkingRows(rows, working.shift), options._replace(noise=design)
        problem = Problem(
            working,
            starting(self.design, self.nobs)
            if prior.fits_variances
            else self.design.supported_by(self.nobs),
            self._unshrunk(prior),
            self.standardize,
            None if sigma is None else float(sigma),
            int(seed),
        )
        clusters = inference.clusters_of(self._working.rows, cov_type, groups)
        problem = grouped.posed(
            prior, problem, linear=self.family.linear, clustered=clusters is not None
        )
        with one_thread(min(self.nobs, problem.design.width)), progress.shown("Fitting"):
            posterior = inference.robust(
                driver.fit(prior, problem, self.family, options), cov_type, clusters
            )
            if self._hints:
                posterior = replace(posterior, notes={**posterior.notes, **self._hints})
            return Results.of(posterior, self)

    def _unshrunk(self, prior: priors.Prior) -> frozenset[int]:
        design, chosen = self.design, self._named or set()
        if self._named is None and prior.frees_plain_terms:
            plain = {j for j, term in enumerate(design.terms) if term.plain}
            if plain and any(term.basis is not None or term.exchangeable for term in design.terms):
                slices = design.parameter_slices
                if sum(slices[j].stop - slices[j].start for j in plain) <= self.nobs / 10:
                    chosen = plain
        return frozenset(chosen if design.intercept is None else {design.intercept, *chosen})


def callers(eval_env: int | EvalEnvironment) -> EvalEnvironment:
    """Capture the names of whoever called our caller. From R, no Python frame did."""
    try:
        return EvalEnvironment.capture(eval_env, reference=2)
    except (AttributeError, ValueError):
        if eval_env != 0:
            raise
        return EvalEnvironment([])


def response_options(family: Any) -> dict[str, Any]:
    """Tell ``prepare`` how to read and check a response of this family."""
    chosen = families.resolve("gaussian" if family is None else family)
    return {} if chosen.linear else {"binary": chosen.binary, "check": chosen.check}


def _family_hint(design: Design) -> dict[str, str]:
    """Name the family that suits a response of 0s and 1s, or of counts that come near zero."""
    assert design.support is not None
    (low, high, whole), name = design.support, design.response_name
    if whole and (low, high) == (0, 1):
        return {"Family": f"Gaussian, but {name} is 0 or 1, which family='binomial' suits"}
    if whole and 0 <= low <= min(10, high / 10) and high > low:
        suited = "family='poisson' or 'negative_binomial'"
        return {"Family": f"Gaussian, but {name} looks like a count, which {suited} suits"}
    return {}


def _refuse(options: dict[str, Any], valid: Sequence[str]) -> None:
    """Raise for the first option that is not in `valid`, saying what was probably meant."""
    for name in options:
        if name in _FROM_MGCV:
            raise GRShrinkError(f"There is no option {name}: {_FROM_MGCV[name]}.")
        if name in _FIT_OPTIONS:
            raise GRShrinkError(f"{name} is an option of fit(), not of the model.")
        if name in _OPTIONS:
            raise GRShrinkError(f"{name} is an option of the model, not of fit().")
        raise GRShrinkError(unknown("option", name, valid))
