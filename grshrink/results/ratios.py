"""Odds ratios, rate ratios and their like: the plain coefficients, exponentiated."""

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError

from .coefficients import CoefficientResults


def ratio_table(results: CoefficientResults, alpha: float) -> pd.DataFrame:
    """Tabulate each plain coefficient's ratio, its interval and its p-value."""
    family, design = results.family, results.record.design
    if family.ratio is None:
        raise GRShrinkError(
            f"Under the {family.link} link a coefficient is not the log of a ratio. "
            "marginal_effects() gives effects on the response's scale."
        )
    plain = [
        column
        for term, span in zip(design.terms, design.parameter_slices, strict=True)
        if term.plain
        for column in range(span.start, span.stop)
    ]
    with np.errstate(over="ignore"):  # a separated term's interval has no end
        ratios = np.exp(np.column_stack([results.params, results.conf_int(alpha)]))
    values = np.column_stack([ratios, results.pvalues])
    columns = ["ratio", "lower", "upper", "pvalue"]
    return pd.DataFrame(values, design.parameter_names, columns).iloc[plain]
