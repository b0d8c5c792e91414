"""The summary's table of coefficients."""

import numpy as np

from ..coefficients import CoefficientResults
from ..report import Section
from .cells import estimate_cells, pvalue_cell, significant


def coefficients_section(results: CoefficientResults, alpha: float) -> Section:
    record, design = results.record, results.record.design
    numbers = np.column_stack([results.params, results.bse, results.conf_int(alpha)])
    findings, rows = results.findings, []
    plain = [j for j, term in enumerate(design.terms) if term.parametric]
    any_shrunk = bool(record.term_shrunk[plain].any())
    for position in plain:
        shrunk, columns = record.term_shrunk[position], design.parameter_slices[position]
        for j in range(columns.start, columns.stop):
            name = design.parameter_names[j] + (" *" if shrunk else "")
            beside = [significant(findings.unshrunk[j]) if shrunk else ""] if any_shrunk else []
            rows.append(
                (name, *estimate_cells(*numbers[j]), *beside, pvalue_cell(findings.pvalues[j]))
            )
    bounds = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
    header = ("", "coef", "std err", *bounds, *["unshrunk"] * any_shrunk, "p-value")
    return Section("Coefficients", header, rows, "l" + "r" * (len(header) - 1))
