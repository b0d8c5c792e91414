"""The summary's sections, in order, and its notes."""

from numbers import Integral

from grshrink_bases.errors import GRShrinkError

from ..coefficients import CoefficientResults
from ..report import Section, Summary
from .cells import decimals, in_two_columns, pvalue_cell
from .coefficients import coefficients_section
from .edf import components_section, terms_section
from .overall import fit_statistics


def summarise(results: CoefficientResults, components: int | None, alpha: float) -> Summary:
    if components is not None and not (isinstance(components, Integral) and components >= 0):
        raise GRShrinkError(f"components must be a count, or None for all, not {components!r}.")
    record, findings = results.record, results.findings
    about = [("Formula", record.design.formula)] if record.design.formula else []
    about += [("Prior", record.prior), *record.notes.items()]
    coefficients = coefficients_section(results, alpha)
    diagnostics = [
        (name, pvalue_cell(value) if name.endswith(" p") else decimals(value, 3))
        for name, value in findings.diagnostics.items()
    ]
    tables = [
        Section("", (), about, "ll"),
        in_two_columns("", fit_statistics(results)),
        terms_section(results),
        components_section(results, components),
        coefficients,
        in_two_columns("Residuals", diagnostics),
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
