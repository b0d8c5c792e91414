"""A fit as an R object."""

from pathlib import Path
from typing import Any

import numpy as np

from ..results import FitResults
from .session import evaluate

_SCRIPT = Path(__file__).with_name("export.R")


def to_r(results: FitResults) -> Any:
    """Copy a fit into R, as a list of class "grshrink".

    R's ``coef``, ``vcov``, ``fitted``, ``residuals``, ``nobs``, ``df.residual``,
    ``sigma``, ``deviance``,
    ``family``, ``logLik``, ``AIC``, ``summary`` and ``print`` work on it. A fit that has no rows,
    such as a loaded one, has NULL for its fitted values and residuals, which are on the
    response's scale.

    Returns
    -------
    rpy2.robjects.ListVector
    """
    design, rows = results.record.design, None
    if results.posterior is not None and results.posterior.problem.rows.in_memory:
        index = results.posterior.problem.rows.index
        rows = {
            "fitted": results.fittedvalues,
            "residuals": results.resid,
            "predictors": results.predict(which="linear"),
            "labels": None if index is None else index.map(str),
        }
    return evaluate(
        "source(script, local = TRUE); as_grshrink(fit, rows)",
        script=str(_SCRIPT),
        rows=rows,
        fit={
            "names": design.parameter_names,
            "table": np.column_stack(
                [results.params, results.bse, results.tvalues, results.pvalues]
            ),
            "vcov": np.asarray(results.cov_params()),
            "term.tests": results.terms.reset_index(),
            "components": results.components,
            "prior": results.record.prior,
            "sigma": results.scale**0.5,
            "edf": results.edf,
            "nobs": results.nobs,
            "df.residual": results.df_resid,
            "r.squared": results.rsquared,
            "loglik": results.llf,
            "loglik.df": results.edf
            + results.record.goodness.extra_parameters
            + _has_scale(results),
            "known.scale": bool(np.isinf(results.record.sigma_dof)) and not results.family.linear,
            "deviance": results.deviance,
            "null.deviance": results.null_deviance,
            "family": {
                "family": results.family.name,
                "link": results.family.link,
                **results.family.parameters,
            },
            "text": str(results.summary()),
        },
    )


def _has_scale(results: FitResults) -> bool:
    """Whether R would count the dispersion as a parameter: it does unless theory makes it 1."""
    return not results.family.discrete and results.family.dispersion != 1
