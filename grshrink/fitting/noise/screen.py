"""Finding the variables along which the size of the errors changes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from grshrink_bases import Periodic, Smooth
from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design, Table, Term
from grshrink_formulas.terms.intercept import InterceptTerm
from grshrink_formulas.terms.smooth import SmoothTerm
from grshrink_formulas.terms.term import Numbers

from ...priors import constants
from .errors import Errors
from .model import Variance

FITTED = "fitted mean"
#: The screen compares the errors' sizes in halves, quarters and sixteenths of each variable.
_BINS = (2, 4, 16)


def _candidates(design: Design, table: Table, offset: bool) -> dict[str, Term | Numbers]:
    """List a design's factors and single numbers, and the fitted mean if it adds to them."""
    numbers: dict[str, Term | Numbers] = {}
    others: dict[str, Term | Numbers] = {}
    for term in design.terms:
        if isinstance(term.basis, Periodic):
            others[term.name] = replace(term, numbers=(), categories=())
        elif term.plain and len(term.order) == len(term.categories) == 1:
            others[term.name] = term
        elif term.plain or term.basis:
            numbers |= {axis.name: axis for axis in term.axes if len(axis.suffixes) == 1}
    found = numbers | others
    if offset or not len(found) == len(design.terms) - 1 == 1:
        found[FITTED] = Numbers(FITTED, ("",), len(table.numbers) - 1)
    return found


def _pvalues(sizes: FloatArray, candidates: list[Term | Numbers], table: Table) -> FloatArray:
    """Test that standardised `sizes` have one mean in every level or bin of each candidate."""
    pvalues, binned, values = np.ones(len(candidates)), [], []
    for at, each in enumerate(candidates):
        if isinstance(each, Numbers):
            values.append(each.values(table)[:, 0])
        elif isinstance(each.basis, Periodic):
            values.append(each.values(table)[:, 0] % each.basis.period)
        else:
            codes = table.labels[each.categories[0].slot].codes
            pvalues[at] = np.fmin(_tested(np.bincount(codes), np.bincount(codes, sizes)), 1)
            continue
        binned.append(at)
    if binned:
        cells = _bins(np.array(values))
        finest = np.array([[np.bincount(c, w, _BINS[-1]) for c in cells] for w in (None, sizes)])
        tests = np.array([_tested(*finest.reshape(2, len(cells), n, -1).sum(3)) for n in _BINS])
        pvalues[binned] = np.fmin(np.fmin.reduce(tests) * np.isfinite(tests).sum(axis=0), 1)
    return pvalues


def _tested(counts: NDArray[Any], sums: NDArray[Any]) -> FloatArray:
    """Compare the cells along the last axis. It is NaN where they are too few, or too small."""
    dof = np.count_nonzero(counts, axis=-1) - 1
    dof = np.where((dof > 0) & (counts.sum(axis=-1) >= 5 * dof), dof, np.nan)
    return np.asarray(special.chdtrc(dof, (sums**2 / np.maximum(counts, 1)).sum(axis=-1)))


def _bins(values: FloatArray) -> IntArray:
    """Put each row of `values` in equally full bins, and tied ones in the same."""
    cells, ranks = np.zeros(values.shape, np.uint8), np.arange(1, _BINS[-1]) * values.shape[1]
    for edges in np.sort(values)[:, ranks // _BINS[-1]].T:
        cells += (values > edges[:, None]).view(np.uint8)
    return cells


def screened(
    design: Design, errors: Errors, bound: float, redundancy: float, earlier: Variance | None
) -> Design | None:
    """Make a design of the variables along which the errors' size changes, if it clearly does.

    A term of the `earlier` variance is used again, unless its variable has moved.
    """
    grain = 1e-7 * np.ptp(errors.mean) or 1.0  # fitted values that differ only by rounding are tied
    mean = errors.mean.min() + grain * np.rint((errors.mean - errors.mean.min()) / grain)
    table = Variance.table_for(errors.table, mean, False)
    informed = errors.informed
    table = table if informed.all() else table[np.flatnonzero(informed)]
    sizes = np.abs(errors.values[informed]).clip(max=bound)
    if not sizes.std() > 1e-9 * sizes.mean():
        return None
    sizes = (sizes - sizes.mean()) / (sizes.std() * redundancy**0.5)
    candidates = _candidates(design, table, errors.table.offset is not None)
    if errors.echo > constants.ECHO:  # the extreme fitted values would be the large errors' own
        candidates.pop(FITTED, None)
    pvalues = dict(zip(candidates, _pvalues(sizes, [*candidates.values()], table), strict=True))
    if not pvalues or min(pvalues.values()) > constants.FALSE_ALARM / len(pvalues):
        return None
    terms: list[Term] = [InterceptTerm("Intercept")]
    bar = constants.ADMITTED / max(len(pvalues) / 20, 1)
    ranked = sorted((name != FITTED, value, name) for name, value in pvalues.items() if value < bar)
    size = min(constants.VARIANCE_SPLINES, 3 + len(sizes) // constants.VARIANCE_ROWS)
    made = {term.name: term for term in earlier.design.terms} if earlier else {}
    for name in sorted(name for *_, name in ranked[: constants.VARIANCE_TERMS + 1]):
        each = candidates[name]
        if name in made and name != FITTED:
            each = made[name]
        elif isinstance(each, Numbers):
            values = np.sort(each.values(table)[:, 0])
            inner = values[constants.VARIANCE_EDGE : -constants.VARIANCE_EDGE]
            basis = (
                Smooth(k=size).learn([np.unique(inner if np.ptp(inner) else values)]).without_data()
            )
            each = SmoothTerm(name=name, basis=basis, arguments=(each,))
        elif isinstance(each.basis, Periodic):
            each = replace(
                each, name=name, basis=replace(each.basis, k=size).fit(each.values(table)[:, 0])
            )
        terms.append(each)
    return replace(design, terms=tuple(terms))
