"""The numbers and text that an R object of class "grshrink" holds."""

import pickle
from typing import Any

import numpy as np
import pandas as pd

from ..results import FitResults


def describe(results: FitResults) -> dict[str, Any]:
    """Give what ``as_grshrink`` in class.R makes an R object of."""
    design, goodness = results.record.design, results.record.goodness
    estimates = results.params, results.bse, results.tvalues, results.pvalues
    plain = np.zeros(len(design.parameter_names), bool)
    for term, own in zip(design.terms, design.parameter_slices, strict=True):
        plain[own] = term.parametric
    smooths = results.terms[[not term.parametric for term in design.terms]]
    # R counts the dispersion as a parameter, unless theory makes it 1.
    has_scale = not results.family.discrete and results.family.dispersion != 1
    return {
        "table": table(pd.DataFrame(np.column_stack(estimates), list(design.parameter_names))),
        "plain": plain,
        "smooths": table(
            smooths[["edf", "df", "statistic", "pvalue"]].set_axis(
                ["edf", "Ref.df", "F", "p-value"], axis=1
            )
        ),
        "term.tests": table(results.terms.reset_index()),
        "components": table(results.components),
        "rows": _rows(results),
        "prior": results.record.prior,
        "sigma": results.scale**0.5,
        "edf": results.edf,
        "nobs": results.nobs,
        "df.residual": results.df_resid,
        "r.squared": results.rsquared,
        "adjusted": results.rsquared_adj,
        "loglik": results.llf,
        "loglik.df": results.edf + goodness.extra_parameters + has_scale,
        "known.scale": bool(np.isinf(results.record.sigma_dof)) and not results.family.linear,
        "deviance": results.deviance,
        "null.deviance": results.null_deviance,
        "family": {
            "family": results.family.name,
            "link": results.family.link,
            **results.family.parameters,
        },
        "text": str(results.summary()),
        "pickle": bytearray(pickle.dumps(results)),
    }


def table(frame: pd.DataFrame) -> dict[str, Any]:
    columns = {str(name): column.to_numpy() for name, column in frame.items()}
    return {"rows": frame.index.map(str).to_numpy(), "columns": columns}


def _rows(results: FitResults) -> dict[str, Any] | None:
    if results.posterior is None or not results.posterior.problem.rows.in_memory:
        return None
    columns = {
        "fitted.values": results.fittedvalues,
        "residuals": results.resid,
        "linear.predictors": results.predict(which="linear"),
    }
    arrays = {name: np.asarray(each) for name, each in columns.items()}
    index = results.posterior.problem.rows.index
    return {"rows": None if index is None else index.map(str).to_numpy(), "columns": arrays}
