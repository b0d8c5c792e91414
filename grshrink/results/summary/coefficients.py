"""The summary's tables of coefficients. Each row's numbers come from one estimator."""

from collections.abc import Iterable

import numpy as np

from grshrink_bases.blocks import FloatArray

from ..coefficients import CoefficientResults
from ..report import Section
from .cells import estimate_cells, pvalue_cell


def coefficient_sections(results: CoefficientResults, alpha: float) -> list[Section]:
    """Tabulate the plain coefficients, then those that are shrunk as they would be if not."""
    record, design = results.record, results.record.design
    names, slices = design.parameter_names, design.parameter_slices
    shrunk = {
        j: bool(record.term_shrunk[at])
        for at, term in enumerate(design.terms)
        if term.parametric and not term.levelwise
        for j in range(slices[at].start, slices[at].stop)
    }
    fitted = np.column_stack(
        [results.params, results.bse, results.conf_int(alpha), results.pvalues]
    )
    free = np.column_stack(
        [
            results.unshrunk_params,
            results.unshrunk_bse,
            results.unshrunk_conf_int(alpha),
            results.unshrunk_pvalues,
        ]
    )
    for at, term in enumerate(design.terms):
        if term.name in results.findings.aliased and not record.term_shrunk[at]:
            fitted[slices[at], -1] = free[slices[at], -1]  # an arbitrary share has no test
    own = ((names[j] + " *" * shrunk[j], fitted[j]) for j in shrunk)
    freed = ((names[j], free[j]) for j in shrunk if shrunk[j] and not np.isnan(free[j, 0]))
    return [
        _section("Coefficients" + " (* shrunk)" * any(shrunk.values()), own, alpha),
        _section("The shrunk coefficients, estimated without shrinkage", freed, alpha),
    ]


def _section(title: str, rows: Iterable[tuple[str, FloatArray]], alpha: float) -> Section:
    header = ("", "coef", "std err", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]", "p-value")
    cells = [(name, *estimate_cells(*row[:-1]), pvalue_cell(row[-1])) for name, row in rows]
    return Section(title, header, cells, "lrrrrr")
