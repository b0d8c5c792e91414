"""How the variance changes: a screen of the variables, then an additive model of its log."""

from dataclasses import replace

import numpy as np
from scipy import special

from grshrink_bases import Periodic, Smooth
from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Design, Table, Term
from grshrink_formulas.terms.intercept import InterceptTerm
from grshrink_formulas.terms.smooth import SmoothTerm
from grshrink_formulas.terms.term import Numbers

from ...priors import Adaptive, constants
from ...problem import Problem
from ...reduction.residuals import linear_predictor, shifted
from ...reduction.sampling import as_rows
from ...reduction.working import WorkingRows
from .errors import Errors
from .model import Variance
from .tails import Tails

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


def _pvalue(sizes: FloatArray, candidate: Term | Numbers, table: Table) -> float:
    """Test that standardised `sizes` have one mean in every level or bin of a candidate."""
    if isinstance(candidate, Numbers):
        cells = _bins(candidate.values(table)[:, 0])
    elif isinstance(candidate.basis, Periodic):
        cells = _bins(candidate.values(table)[:, 0] % candidate.basis.period)
    else:
        cells = table.labels[candidate.categories[0].slot].codes
    binned = isinstance(candidate, Numbers) or candidate.basis is not None
    finest = np.array([np.bincount(cells, each, _BINS[-1]) for each in (None, sizes)])
    pvalues = []
    for counts, sums in (
        [finest.reshape(2, n, -1).sum(axis=2) for n in _BINS] if binned else [finest]
    ):
        if (dof := np.count_nonzero(counts) - 1) and len(sizes) >= 5 * dof:
            pvalues.append(special.chdtrc(dof, sums**2 @ (1 / np.maximum(counts, 1))))
    return float(min(pvalues, default=1) * max(len(pvalues), 1))


def _bins(values: FloatArray) -> IntArray:
    """Put `values` in equally full bins, and tied ones in the same."""
    edges = np.sort(values)[np.arange(1, _BINS[-1]) * len(values) // _BINS[-1]]
    return np.asarray((values > edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8), np.intp)


def screened(design: Design, errors: Errors, bound: float, redundancy: float) -> Design | None:
    """Make a design of the variables along which the errors' size changes, if it clearly does."""
    grain = 1e-7 * np.ptp(errors.mean) or 1.0  # fitted values that differ only by rounding are tied
    mean = errors.mean.min() + grain * np.rint((errors.mean - errors.mean.min()) / grain)
    table = Variance.table_for(errors.table, mean, False)
    informed = errors.information > 0
    table = table if informed.all() else table[np.flatnonzero(informed)]
    sizes = np.abs(errors.values[informed]).clip(max=bound)
    if not sizes.std() > 1e-9 * sizes.mean():
        return None
    sizes = (sizes - sizes.mean()) / (sizes.std() * redundancy**0.5)
    candidates = _candidates(design, table, errors.table.offset is not None)
    pvalues = {name: _pvalue(sizes, each, table) for name, each in candidates.items()}
    if min(pvalues.values()) > constants.FALSE_ALARM / len(pvalues):
        return None
    terms: list[Term] = [InterceptTerm("Intercept")]
    bar = constants.ADMITTED / max(len(pvalues) / 20, 1)
    ranked = sorted((name != FITTED, value, name) for name, value in pvalues.items() if value < bar)
    for name in sorted(name for *_, name in ranked[: constants.VARIANCE_TERMS + 1]):
        each, size = candidates[name], constants.VARIANCE_SPLINES
        if isinstance(each, Numbers):
            basis = Smooth(k=size).fit(each.values(table)).without_data()
            each = SmoothTerm(name=name, basis=basis, arguments=(each,))
        elif isinstance(each.basis, Periodic):
            each = replace(
                each, name=name, basis=replace(each.basis, k=size).fit(each.values(table)[:, 0])
            )
        terms.append(each)
    return replace(design, terms=tuple(terms))


def learn_variance(
    design: Design, errors: Errors, earlier: FloatArray | float, leverage: float, redundancy: float
) -> Variance:
    """Fit the log variance on `design`, by a few steps of a gamma regression's Fisher scoring.

    The first step regresses the logs of the squared errors, which crosses a wide range of variances
    at once; the `earlier` variances say what is negligible there. The later ones pull gross errors
    in, so that no single row makes a loud stretch.
    """
    table = Variance.table_for(errors.table, errors.mean, False)
    table, informed = replace(table, weights=errors.information.clip(1e-6)), errors.information > 0
    unit = Tails.of(errors.values[informed], leverage).scale
    values = errors.values / unit
    response = np.log(values**2 + constants.QUIET * np.minimum(earlier, 1))
    start: tuple[FloatArray, ...] = ()
    for _ in range(constants.VARIANCE_STEPS):
        working = WorkingRows(as_rows(replace(table, response=response)), float(response.mean()))
        problem = Problem(working, design, frozenset({0}), start=start)
        if redundancy > 1:
            problem = replace(problem, sigma=float(response.std() * redundancy**0.5) or None)
        fit = Adaptive().posterior(problem)
        logs, start = linear_predictor(design, fit.mean, table), fit.estimate.start
        ratios = values / np.exp(logs / 2)
        squares = np.minimum(np.abs(ratios), Tails.of(ratios[informed], leverage).gross) ** 2
        level = squares[informed].mean() + 1e-150
        response = logs + np.log(level) + squares / level - 1
    low, high = np.quantile(logs, [constants.VARIANCE_TRIM, 1 - constants.VARIANCE_TRIM])
    average = np.log(np.mean(np.exp(logs.clip(low, high))))
    least = np.log(max(_rounding(errors.table) / unit**2, constants.LEAST_VARIANCE))
    limits = min(max(low - average, least), 0), high - average
    edf = float(fit.term_edf.sum()) - 1
    return Variance(design, shifted(design, fit.mean, average), limits, edf)


def _rounding(table: Table) -> float:
    """Give the variance of rounding to the response's steps: a run of equal counts has no less."""
    assert table.response is not None
    steps = np.diff(np.unique(table.response))
    weight = 1 if table.weights is None else np.median(table.weights)
    return float(np.median(steps) ** 2 * weight / 12) if len(steps) else 0.0
