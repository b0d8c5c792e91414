"""The table of fits side by side: a data frame of numbers that prints as a journal's table."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError

from ..report import Summary
from ..results import FitResults
from .criteria import evidence_obstacle, likelihood_obstacle
from .layout import side_by_side
from .nesting import nested_test

#: A column with a longer name is headed by its number.
_LONGEST_HEADING = 16
_CRITERIA = {"AIC": likelihood_obstacle, "log evidence": evidence_obstacle}


class Comparison(pd.DataFrame):
    """What `compare` returns. Anything selected or computed from it is a plain data frame."""

    _metadata: ClassVar[list[str]] = ["_legends", "_notes"]
    _legends: list[str]
    _notes: list[str]

    def _report(self) -> Summary:
        headings = _headings(self.columns)
        legends = [f"{a}: {b}" for a, b in zip(headings, self._legends, strict=False)]
        table = side_by_side(self, headings)
        return Summary("", [table], [*legends, *self._notes], table.width)

    def as_text(self) -> str:
        return self._report().as_text()

    def as_html(self) -> str:
        return self._report().as_html()

    def as_latex(self) -> str:
        """Render as one tabular that needs no package, and its notes."""
        return self._report().as_latex()

    def as_csv(self) -> str:
        return self._report().as_csv()

    def __repr__(self) -> str:
        try:
            return self.as_text()
        except (AttributeError, LookupError, TypeError, ValueError):  # it was reshaped in place
            return super().__repr__()

    def _repr_html_(self) -> Any:
        return self.as_html()


def compare(results: Iterable[FitResults] | Mapping[str, FitResults]) -> Comparison:
    """Set fits side by side, a column each.

    Parameters
    ----------
    results
        A dict with names of your own, or a list. A list's columns are named after the priors if
        those tell the fits apart, and otherwise after the formulas.

    Returns
    -------
    Comparison
        A data frame that prints as a table for a paper, and has ``as_text``, ``as_html``,
        ``as_latex`` and ``as_csv``. Its sections of rows are "fit"; the "edf" of each term; the
        "coef" and "std err" of each plain coefficient; the "p-value" of each other term; and, if
        any fits are nested, the "test" of each against the nearest such fit before it. NaN marks
        what a fit lacks, and criteria that cannot be compared, of which a warning gives the reason.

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
    names = list(results) if isinstance(results, Mapping) else _names(fits)
    linear = any(fit.record.family.linear for fit in fits)
    described = [_describe(fit, linear) | _test(fit, fits[:at]) for at, fit in enumerate(fits)]
    sections = {
        section: pd.concat([each[section] for each in described], axis=1, keys=names)
        for section in described[0]
    }
    reasons = _obstacles(fits, names, sections["fit"])
    sections["fit"].loc[list(reasons)] = np.nan
    table = Comparison(pd.concat({key: rows for key, rows in sections.items() if len(rows)}))
    table._legends, table._notes = list(map(_legend, fits)), []
    for reason in dict.fromkeys(reasons.values()):
        criteria = " and ".join(name for name in reasons if reasons[name] == reason)
        table._notes.append(f"Withheld: {criteria}, because {reason}.")
        warnings.warn(table._notes[-1], stacklevel=2)
    return table


def _describe(results: FitResults, linear: bool) -> "dict[str, pd.Series[float]]":
    design = results.record.design
    plain = [
        column
        for term, columns in zip(design.terms, design.parameter_slices, strict=True)
        if term.parametric and not term.levelwise
        for column in range(columns.start, columns.stop)
    ]
    names = [design.parameter_names[column] for column in plain]
    fit = {
        "rows": results.nobs,
        "edf": results.edf,
        "sigma" if linear else "dispersion": results.scale**0.5 if linear else results.scale,
        "R-squared" if linear else "deviance explained": results.rsquared,
        "AIC": results.aic,
        "log evidence": results.log_evidence,
    }
    terms = results.terms.rename_axis(None)
    return {
        "fit": pd.Series(fit, dtype=float),
        "edf": terms["edf"],
        "coef": pd.Series(np.asarray(results.params)[plain], names),
        "std err": pd.Series(np.asarray(results.bse)[plain], names),
        "p-value": terms["pvalue"][[not term.parametric for term in design.terms]],
    }


def _test(results: FitResults, earlier: list[FitResults]) -> "dict[str, pd.Series[float]]":
    for at in reversed(range(len(earlier))):
        if test := nested_test(earlier[at], results):
            return {"test": pd.Series([at + 1.0, *test], ["against", "F", "df", "p-value"])}
    return {"test": pd.Series(dtype=float)}


def _obstacles(fits: list[FitResults], names: list[str], overall: pd.DataFrame) -> dict[str, str]:
    """Give, for each criterion, the first reason that the fits which have it cannot be compared."""
    reasons: dict[str, str] = {}
    for criterion, obstacle in _CRITERIA.items():
        having = np.flatnonzero(overall.loc[criterion].notna())
        for at in having[1:]:
            if reason := obstacle(fits[having[0]], fits[at]):
                reasons.setdefault(criterion, f"{names[having[0]]!r} and {names[at]!r} {reason}")
    return reasons


def _names(fits: list[FitResults]) -> list[str]:
    """Name fits by prior or else by formula, adding its position to a name that is repeated."""
    priors = [fit.record.prior for fit in fits]
    formulas = [fit.record.design.formula or fit.record.prior for fit in fits]
    names = max(priors, formulas, key=lambda each: len(set(each)))
    counts = Counter(names)
    return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(names, 1)]


def _headings(names: "Sequence[Hashable] | pd.Index[Any]") -> list[str]:
    words = list(map(str, names))
    if any("~" in word and len(word) > _LONGEST_HEADING for word in words):
        return [f"({at})" for at in range(1, len(words) + 1)]
    return words


def _legend(results: FitResults) -> str:
    record, design = results.record, results.record.design
    parametric = [term.parametric for term in design.terms]
    about = [design.formula or design.response_name, f"prior {record.prior}"]
    about += ["coefficients shrunk"] * bool(record.term_shrunk[parametric].any())
    about += [f"{record.cov_type} standard errors"] * (record.cov_type != "nonrobust")
    return "; ".join(about)
