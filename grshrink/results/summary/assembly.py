"""The summary's sections, in order, and its notes."""

from numbers import Integral

from grshrink_bases.errors import GRShrinkError

from ..coefficients import CoefficientResults
from ..report import Section, Summary
from .cells import decimals, in_two_columns, pvalue_cell
from .coefficients import coefficient_sections
from .edf import components_section, terms_section
from .overall import fit_statistics, ratios_section
from .variances import variance_notes, variances_section


def summarise(
    results: CoefficientResults, components: int | None, alpha: float, ratios: bool
) -> Summary:
    if components is not None and not (isinstance(components, Integral) and components >= 0):
        raise GRShrinkError(f"components must be a count, or None for all, not {components!r}.")
    record, findings = results.record, results.findings
    about = [("Formula", record.design.formula)] if record.design.formula else []
    about += [("Prior", record.prior), *record.notes.items()]
    diagnostics = [
        (name, pvalue_cell(value) if name.endswith(" p") else decimals(value, 3))
        for name, value in findings.diagnostics.items()
    ]
    tables = [
        Section("", (), about, "ll"),
        in_two_columns("", fit_statistics(results)),
        terms_section(results),
        *coefficient_sections(results, alpha),
        *([ratios_section(results, alpha)] if ratios else []),
        variances_section(record),
        *([] if components == 0 else [components_section(results, components)]),
        in_two_columns("Residuals", diagnostics),
    ]
    notes = variance_notes(record)
    if record.term_shrunk.any():
        notes.append(
            "A term's F and p-value test that it has no effect, given the other terms, with the "
            "term itself left unshrunk. A coefficient's p-value goes with the interval beside it."
        )
    notes += [
        f"In {term.name}, {term.by} was read as a number, whose slope the curve is. If its values "
        f"are codes of groups, write by=C({term.by}) for a curve each."
        for term in record.design.terms
        if term.by_is_codes
    ]
    if findings.aliased:
        notes.append(
            f"Aliased: {', '.join(findings.aliased)}. These terms are constant or collinear, so "
            "the data do not determine their separate effects."
        )
    title = f"Shrinkage regression of {record.design.response_name}"
    return Summary(title, [table for table in tables if table.rows], notes)
