"""What the summary says."""

from numbers import Integral

import numpy as np

from grshrink_bases.errors import GRShrinkError

from .coefficients import CoefficientResults
from .report import Section, Summary


def summarise(results: CoefficientResults, components: int | None, alpha: float) -> Summary:
    if components is not None and not (isinstance(components, Integral) and components >= 0):
        raise GRShrinkError(f"components must be a count, or None for all, not {components!r}.")
    record, findings = results.record, results.findings
    about = [("Formula", record.design.formula)] if record.design.formula else []
    about += [("Prior", record.prior), *record.notes.items()]
    coefficients = _coefficients(results, alpha)
    diagnostics = [
        (name, _pvalue(value) if name.endswith(" p") else _fixed(value, 3))
        for name, value in findings.diagnostics.items()
    ]
    tables = [
        Section("", (), about, "ll"),
        _in_two_columns("", _fit_statistics(results)),
        _terms(results),
        _components(results, components),
        coefficients,
        _in_two_columns("Residuals", diagnostics),
    ]
    notes = []
    if "unshrunk" in coefficients.header:
        notes.append(
            "* Shrunk. 'unshrunk' is the estimate with the term left unshrunk, which is what "
            "the p-value tests."
        )
    if findings.aliased:
        notes.append(
            f"Aliased: {', '.join(findings.aliased)}. These terms are constant or collinear, so "
            "the data do not determine their separate effects."
        )
    title = f"Shrinkage regression of {record.design.response_name}"
    return Summary(title, [table for table in tables if table.rows], notes)


def _number(value: float, digits: int = 4) -> str:
    """Show `digits` significant digits, without an exponent unless the value is extreme."""
    if np.isnan(value):
        return ""
    if value == 0 or not 1e-3 <= abs(value) < 1e7:
        return f"{value:.{digits - 2}e}" if value else "0"
    return f"{value:.{max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"


def _estimate(value: float, se: float, lower: float, upper: float) -> list[str]:
    """Show an estimate and its interval to enough digits to tell them apart."""
    digits = 4 if not se or abs(value) < 100 * se else min(int(np.log10(abs(value) / se)) + 3, 7)
    return [_number(value, digits), _number(se), _number(lower, digits), _number(upper, digits)]


def _fixed(value: float, places: int) -> str:
    if np.isnan(value):
        return ""
    return f"{value:z.{places}f}" if abs(value) < 1e7 else f"{value:.2e}"


def _pvalue(value: float) -> str:
    return "<0.001" if value < 0.001 else _fixed(value, 3)


def _in_two_columns(title: str, pairs: list[tuple[str, str]]) -> Section:
    half = (len(pairs) + 1) // 2
    right = [*pairs[half:], ("", "")]
    return Section(title, (), [(*pairs[j], *right[j]) for j in range(half)], "lrlr")


def _fit_statistics(results: CoefficientResults) -> list[tuple[str, str]]:
    record = results.record
    evidence = record.log_evidence
    return [
        ("Observations", str(record.nobs)),
        ("Incomplete rows dropped", str(record.dropped)),
        ("Effective df", _fixed(results.edf, 2)),
        ("Residual df", _fixed(results.df_resid, 2)),
        (
            "Sigma (given)" if record.sigma_given else "Sigma",
            _number(record.sigma),
        ),
        (
            "R-squared" if record.goodness.centred else "R-squared (uncentred)",
            _fixed(results.rsquared, 3),
        ),
        ("Adjusted R-squared", _fixed(results.rsquared_adj, 3)),
        ("Log likelihood", _fixed(results.llf, 2)),
        ("AIC", _fixed(results.aic, 2)),
        *([] if evidence is None else [("Log evidence", _fixed(evidence, 2))]),
    ]


def _terms(results: CoefficientResults) -> Section:
    record, findings = results.record, results.findings
    rows = [
        (
            term.name,
            str(record.term_columns[j]),
            "yes" if record.term_shrunk[j] else "no",
            _fixed(record.term_edf[j], 2),
            _fixed(findings.term_statistic[j], 2),
            _pvalue(findings.term_pvalue[j]),
        )
        for j, term in enumerate(record.design.terms)
    ]
    rows.append(("Total", str(record.term_columns.sum()), "", _fixed(results.edf, 2), "", ""))
    header = ("term", "columns", "shrunk", "edf", "F", "p-value")
    return Section("Effective degrees of freedom by term", header, rows, "lrrrrr")


def _components(results: CoefficientResults, count: int | None) -> Section:
    terms = results.record.design.terms
    eigenvalue, t, edf, sd, term, shrunk = results.record.components
    free = int((~shrunk).sum())
    shown = range(free, len(t))[:count]
    rows = [(f"{free} unshrunk", "", "", "", _fixed(free, 2), "")] if free else []
    rows += [
        (
            str(j - free + 1),
            terms[term[j]].name,
            _number(eigenvalue[j]),
            _fixed(t[j], 2),
            _fixed(edf[j], 2),
            _fixed(sd[j], 2),
        )
        for j in shown
    ]
    if len(rest := edf[free + len(shown) :]):
        rows.append((f"{len(rest)} more", "", "", "", _fixed(rest.sum(), 2), ""))
    rows.append(("Total", "", "", "", _fixed(edf.sum(), 2), ""))
    header = ("component", "mostly", "eigenvalue", "t", "edf", "sd")
    return Section("Effective degrees of freedom by canonical component", header, rows, "llrrrr")


def _coefficients(results: CoefficientResults, alpha: float) -> Section:
    record, design = results.record, results.record.design
    numbers = np.column_stack([results.params, results.bse, results.conf_int(alpha)])
    findings, rows = results.findings, []
    plain = [j for j, term in enumerate(design.terms) if term.parametric]
    any_shrunk = bool(record.term_shrunk[plain].any())
    for position in plain:
        shrunk, columns = record.term_shrunk[position], design.parameter_slices[position]
        for j in range(columns.start, columns.stop):
            name = design.parameter_names[j] + (" *" if shrunk else "")
            beside = [_number(findings.unshrunk[j]) if shrunk else ""] if any_shrunk else []
            rows.append((name, *_estimate(*numbers[j]), *beside, _pvalue(findings.pvalues[j])))
    bounds = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
    header = ("", "coef", "std err", *bounds, *["unshrunk"] * any_shrunk, "p-value")
    return Section("Coefficients", header, rows, "l" + "r" * (len(header) - 1))
