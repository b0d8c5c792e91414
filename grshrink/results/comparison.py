"""Fits side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError

from .results import FitResults


def compare(results: Iterable[FitResults] | Mapping[str, FitResults]) -> pd.DataFrame:
    """Set fits side by side, a column each.

    Parameters
    ----------
    results
        A list, whose columns are named after the priors, or a dict with names of your own.

    Returns
    -------
    DataFrame
        Four sections of rows: "fit", the "edf" of each term, and the "coef" and "std err" of each
        plain coefficient. NaN marks what a fit lacks. AIC and evidence are comparable only on the
        same rows and response, and evidence only with the same terms unshrunk.

    Examples
    --------
    >>> from grshrink import GRShrink, datasets
    >>> model = GRShrink.from_formula("medv ~ lstat + age + indus", datasets.load_boston())
    >>> compare([model.fit("ols"), model.fit("grp")]).loc["fit", "rows"]
    ols    506.0
    grp    506.0
    Name: (fit, rows), dtype: float64
    """
    given = results.values() if isinstance(results, Mapping) else results
    fits = list(given) if isinstance(given, Iterable) else []
    if not fits or not all(isinstance(fit, FitResults) for fit in fits):
        raise GRShrinkError("compare takes a list or dict of the results that fit() returns.")
    names = list(results) if isinstance(results, Mapping) else [fit.record.prior for fit in fits]
    described = [_describe(fit) for fit in fits]
    sections = {
        section: pd.concat([each[section] for each in described], axis=1, keys=_distinct(names))
        for section in described[0]
    }
    return pd.concat(sections)


def _describe(results: FitResults) -> "dict[str, pd.Series[float]]":
    design = results.record.design
    plain = [
        column
        for term, columns in zip(design.terms, design.parameter_slices, strict=True)
        if term.parametric
        for column in range(columns.start, columns.stop)
    ]
    names = [design.parameter_names[column] for column in plain]
    fit = {
        "rows": results.nobs,
        "edf": results.edf,
        "sigma": results.scale**0.5,
        "R-squared": results.rsquared,
        "AIC": results.aic,
        "log evidence": results.log_evidence,
    }
    return {
        "fit": pd.Series(fit, dtype=float),
        "edf": pd.Series(results.record.term_edf, [term.name for term in design.terms]),
        "coef": pd.Series(np.asarray(results.params)[plain], names),
        "std err": pd.Series(np.asarray(results.bse)[plain], names),
    }


def _distinct(names: list[str]) -> list[str]:
    """Add its position to each name that is repeated."""
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]
