"""The summary's two tables of effective degrees of freedom."""

from ..coefficients import CoefficientResults
from ..report import Section
from .cells import decimals, pvalue_cell, significant


def terms_section(results: CoefficientResults) -> Section:
    record, findings = results.record, results.findings
    rows = [
        (
            term.name,
            str(record.term_columns[j]),
            "yes" if record.term_shrunk[j] else "no",
            decimals(record.term_edf[j], 2),
            decimals(findings.term_statistic[j], 2),
            pvalue_cell(findings.term_pvalue[j]),
        )
        for j, term in enumerate(record.design.terms)
    ]
    for at, level, edf, statistic, _, pvalue in (
        () if findings.by_level is None else findings.by_level[::-1]
    ):
        term = record.design.terms[int(at)]
        label = f"  {term.by}[{term.levels[int(level)]}]"
        cells = decimals(edf, 2), decimals(statistic, 2), pvalue_cell(pvalue)
        rows.insert(int(at) + 1, (label, "", "", *cells))
    rows.append(("Total", str(record.term_columns.sum()), "", decimals(results.edf, 2), "", ""))
    header = ("term", "columns", "shrunk", "edf", "F", "p-value")
    return Section(
        "Effective degrees of freedom by term, and tests without shrinkage", header, rows, "lrrrrr"
    )


def components_section(results: CoefficientResults, count: int | None) -> Section:
    terms = results.record.design.terms
    eigenvalue, t, edf, sd, term, shrunk = results.record.components
    free = int((~shrunk).sum())
    shown = range(free, len(t))[:count]
    rows = [(f"{free} unshrunk", "", "", "", decimals(free, 2), "")] if free else []
    rows += [
        (
            str(j - free + 1),
            terms[term[j]].name,
            significant(eigenvalue[j]),
            decimals(t[j], 2),
            decimals(edf[j], 2),
            decimals(sd[j], 2),
        )
        for j in shown
    ]
    if len(rest := edf[free + len(shown) :]):
        rows.append((f"{len(rest)} more", "", "", "", decimals(rest.sum(), 2), ""))
    rows.append(("Total", "", "", "", decimals(edf.sum(), 2), ""))
    header = ("component", "mostly", "eigenvalue", "t", "edf", "sd")
    return Section("Effective degrees of freedom by canonical component", header, rows, "llrrrr")
