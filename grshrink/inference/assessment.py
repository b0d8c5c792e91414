"""The tests and unshrunk estimates that the summary prints."""

from dataclasses import dataclass, field, replace

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask
from grshrink_formulas import Design

from ..algebra.covariance import squared_lengths
from ..algebra.decomposition import eigh, svd
from ..fitting.fit import Fit
from .by_level import free_levels, level_edf, shrunk_levels
from .findings import Findings
from .levels import eliminated_tests
from .marginality import with_free_margins
from .overlap import INVOLVED, aliased
from .reference import Conditioned, Reference
from .residuals import diagnostics
from .sample import Sample
from .significance import Scores, Test, f_test, nested, tail, wald
from .variation import Variation

#: The share of its length that the other terms must leave a column for it to be tested.
_REMNANT = 1e-7
#: The probability from which a cycle counts in its smooth's test. Its period was picked to fit, so
#: a doubtful one would reject too often. About one in a hundred series with no cycle reaches this.
_SURE = 0.8


@dataclass(frozen=True)
class _TestTable:
    """The findings while they are filled in: NaN until then."""

    design: Design
    residual_dof: float
    tests: FloatArray  #: (terms, 3) the fields of `Test`
    coefficients: FloatArray  #: (2, parameters) estimates and standard errors
    by_level: dict[tuple[int, int], Test] = field(default_factory=dict)  #: by term and level

    def enter(self, tested: Design, terms: list[int], values: FloatArray) -> None:
        """Copy these terms' entries from `values` (2, ·), which are for the design `tested`."""
        for at in terms:
            source, target = tested.parameter_slices[at], self.design.parameter_slices[at]
            if source.stop - source.start == target.stop - target.start:
                self.coefficients[:, target] = values[:, source]


def assess(fit: Fit) -> Findings:
    """Test each term and coefficient with its term left unshrunk."""
    design, reference = fit.design, Reference.of(fit)
    problem = reference.problem
    dof = np.inf if problem.sigma is not None else max(problem.dof, 1)
    if (reference.deviations.size or problem.elimination) and problem.sigma is None:
        dof = min(dof, fit.sigma_dof)
    table = _TestTable(
        design,
        fit.sigma_dof if fit.error_root else dof,
        np.full((len(design.terms), 3), np.nan),
        np.full((2, len(design.parameter_names)), np.nan),
    )
    _free_terms(table, reference)
    _lone_columns(table, reference)
    _shrunk_terms(table, reference)
    names = aliased(fit)
    residual_dofs = np.full(len(design.parameter_names), table.residual_dof)
    for at in _as_fitted(table, fit, names):
        residual_dofs[design.parameter_slices[at]] = fit.sigma_dof
    if variation := Variation.of(fit):
        residual_dofs = _with_few_levels(table, variation, residual_dofs)
    for at, test in eliminated_tests(reference):
        table.tests[at] = test
    estimates, errors = table.coefficients
    squares = (estimates / np.where(errors > 0, errors, np.nan)) ** 2
    pvalues = tail(squares, np.ones(1), residual_dofs)
    if design.intercept is not None:
        first = design.parameter_slices[design.intercept].start
        table.tests[design.intercept] = squares[first], 1, pvalues[first]
    return Findings(
        term_statistic=table.tests[:, 0],
        term_dof=table.tests[:, 1],
        term_pvalue=table.tests[:, 2],
        unshrunk=estimates,
        unshrunk_bse=errors,
        pvalues=pvalues,
        unshrunk_dof=residual_dofs,
        sample=Sample.of(fit.problem.rows),
        by_level=_by_level(table, fit),
        aliased=names,
        diagnostics=diagnostics(fit),
    )


def _by_level(table: _TestTable, fit: Fit) -> FloatArray | None:
    rows = [
        (at, level, edf, *table.by_level.get((at, level), Test()))
        for at, term in enumerate(fit.design.terms)
        if term.basis and term.categories
        for level, edf in enumerate(level_edf(fit, at))
    ]
    return np.array(rows) if rows else None


def _with_few_levels(table: _TestTable, variation: Variation, dofs: FloatArray) -> FloatArray:
    """Lower the `dofs` of coefficients that rest on random terms' variances, and their terms'."""
    design = table.design
    dofs = np.minimum(dofs, variation.dof(design.report, design.width, dofs.max()))
    for at, (term, span) in enumerate(zip(design.terms, design.parameter_slices, strict=True)):
        if term.plain and span.stop > span.start:
            table.tests[at, 2] = tail(table.tests[at, 0], table.tests[at, 1], dofs[span].min())
    return dofs


def _free_terms(table: _TestTable, reference: Reference) -> None:
    """Estimate the free terms together, and test each by what is lost in dropping it."""
    problem, sigma = reference.problem, reference.sigma
    design, columns = problem.design, problem.unshrunk_columns
    given, (left, _, right, inverse) = reference.free
    if not left.size:
        return
    scores = given.response @ left
    raw = columns.coding.lift(inverse)
    mean = raw @ scores
    if design.intercept is not None:
        mean[design.slices[design.intercept]] += problem.statistic.shift
    variances = _variances(reference, given, design.report(raw), left)
    values = np.array([design.report(mean), sigma * np.sqrt(variances)])
    determined = squared_lengths(right) > 1 - INVOLVED
    unknown = set(columns.term[~determined].tolist())
    known = [at for at in problem.unshrunk if at not in unknown]
    if reference.deviations.size:
        known = [at for at in known if at != design.intercept]
    table.enter(design, known, values)

    counts = np.bincount(columns.term, minlength=len(design.terms))
    lone = (counts[columns.term] == 1) & determined
    errors = sigma * np.sqrt(_variances(reference, given, inverse[lone], left))
    _enter_lone(table, columns.term[lone], inverse[lone] @ scores, errors)
    for at in np.flatnonzero(counts > 1).tolist():
        own = columns.term == at
        weights = inverse[own]
        if at in unknown:
            shares, turn = eigh(right[own] @ right[own].T)
            weights = turn[:, shares > 1 - INVOLVED].T @ weights
        directions = np.linalg.qr(weights.T)[0]
        table.tests[at] = _whole_test(table, reference, given, left @ directions)
        if design.terms[at].basis and design.terms[at].categories:
            for level, directions in free_levels(reference, at):
                table.by_level[at, level] = _whole_test(table, reference, given, directions)


def _variances(
    reference: Reference, given: Conditioned, weights: FloatArray, directions: FloatArray
) -> FloatArray:
    """Give the variances over σ² of ``weights @ directions.T @ given.response``."""
    if reference.noise is None:
        return squared_lengths(weights)
    return reference.variances(given, weights @ directions.T)


def _enter_lone(
    table: _TestTable, terms: IntArray, estimates: FloatArray, errors: FloatArray
) -> None:
    squares, ones = (estimates / np.where(errors > 0, errors, np.nan)) ** 2, np.ones(len(terms))
    table.tests[terms] = np.column_stack([squares, ones, tail(squares, ones, table.residual_dof)])


def _whole_test(
    table: _TestTable, reference: Reference, given: Conditioned, directions: FloatArray
) -> Test:
    """Test all the orthonormal `directions` (r', k) at once."""
    t = given.response @ directions / reference.sigma
    if reference.noise is None or not len(t):
        return f_test(t, table.residual_dof)
    variances, turn = eigh(reference.covariance(given, directions))
    kept = variances > 1e-11 * max(variances[-1], 1e-3)
    return f_test(t @ turn[:, kept] / np.sqrt(variances[kept]), table.residual_dof)


def _lone_columns(table: _TestTable, reference: Reference) -> None:
    """Free each shrunk plain column in turn, where there is no room to free them all.

    Its generalised least-squares estimate is the same whether or not its own prior variance is
    counted among the errors', so one whitening serves every column.
    """
    problem = reference.problem
    design, coding = problem.design, problem.shrunk_columns.coding
    terms = problem.term[: len(coding.plain)]
    lone = np.bincount(terms, minlength=1)[terms] == 1
    chosen = np.flatnonzero(lone & problem.X[:, : len(terms)].any(axis=0))
    if not len(chosen):
        return
    given = reference.all_shrunk(chosen)
    weights = given.columns.T / squared_lengths(given.columns.T)[:, None]
    variances = reference.variances(given, weights) - reference.deviations[chosen] ** 2
    values = np.array([weights @ given.response, reference.sigma * np.sqrt(variances.clip(min=0))])
    _enter_lone(table, terms[chosen], *values)
    alone = _without_interactions(design)
    firsts = np.array([span.start for span in table.design.parameter_slices])[terms[chosen]]
    table.coefficients[:, firsts] = (
        np.where(alone[terms[chosen]], values, np.nan) * coding.scales[chosen]
    )


def _without_interactions(design: Design) -> Mask:
    """Mark the terms whose reported coefficients owe nothing to another term's."""
    factors = [
        term for term in design.terms if term.plain and term.categories and len(term.order) > 1
    ]
    names = ({*t.argument_names, *(each.name for each in t.categories)} for t in design.terms)
    return np.array([not any(own < set(other.order) for other in factors) for own in names])


def _shrunk_terms(table: _TestTable, reference: Reference) -> None:
    """Test the smooths and random effects, and any factors that could not all be freed."""
    problem = reference.problem
    design, coding = problem.design, problem.shrunk_columns.coding
    counts = np.bincount(problem.term, minlength=len(design.terms))
    positions = [
        at
        for at in np.flatnonzero(counts).tolist()
        if counts[at] > 1 or not design.terms[at].columnwise
    ]
    for at in [at for at in positions if design.terms[at].basis]:
        if (freed := with_free_margins(reference, at)) is not reference:
            positions.remove(at)
            _enter_smooth(table, freed, *next(freed.each_shrunk([at])))
    for at, given in reference.each_shrunk(positions):
        term, own = design.terms[at], problem.term == at
        if term.basis is not None:
            _enter_smooth(table, reference, at, given)
            continue
        least = _least(reference, own)
        left, values, right = svd(given.columns)
        left, inverse = left[:, values > least], right[:, values > least] / values[values > least]
        if term.exchangeable:
            table.tests[at] = nested(_scores(table, reference, given, left), len(values))
            continue
        table.tests[at] = _whole_test(table, reference, given, left)
        if inverse.shape[1] == counts[at] and _without_interactions(design)[at]:
            working = np.zeros((len(own), counts[at]))
            working[own] = inverse
            weights = design.report(coding.lift(working))
            errors = reference.sigma * np.sqrt(_variances(reference, given, weights, left))
            table.enter(design, [at], np.array([weights @ (given.response @ left), errors]))


def _least(reference: Reference, own: Mask) -> float:
    lengths = squared_lengths(reference.problem.shrunk_columns.values.T[own])
    return _REMNANT * float(np.sqrt(lengths.max()))


def _enter_smooth(table: _TestTable, reference: Reference, at: int, given: Conditioned) -> None:
    own = reference.problem.term == at
    table.tests[at] = _smooth_test(table, reference, own, given)
    if reference.problem.design.terms[at].categories:
        for level, some, part in shrunk_levels(reference, at, given):
            table.by_level[at, level] = _smooth_test(table, reference, some, part)


def _smooth_test(table: _TestTable, reference: Reference, own: Mask, given: Conditioned) -> Test:
    """Order a smooth's components, its polynomial first and the rest by eigenvalue, and test."""
    problem = reference.problem
    trends = np.array([group.role.trend for group in problem.groups])[problem.group]
    sure = np.array([group.probability >= _SURE for group in problem.groups])[problem.group]
    polynomial = trends[own]
    directions, sizes = np.empty((len(given.response), 0)), []
    for columns in given.columns[:, polynomial], given.columns[:, ~polynomial & sure[own]]:
        if columns.size:
            left, values, _ = svd(columns - directions @ (directions.T @ columns))
            directions = np.hstack([directions, left[:, values > _least(reference, own)]])
        sizes.append(directions.shape[1])
    unit = sizes[0] or 2 * len({problem.groups[at].copy for at in problem.group[own]})
    return nested(_scores(table, reference, given, directions), unit)


def _scores(
    table: _TestTable, reference: Reference, given: Conditioned, directions: FloatArray
) -> Scores:
    problem, response = reference.problem, given.response
    squares = max(float(response @ response), problem.dof * problem.faintest_noise**2)
    scores = Scores(response @ directions, problem.sigma, squares, problem.dof)
    if reference.noise is None:
        return scores
    return scores._replace(
        sigma=reference.sigma,
        covariance=reference.covariance(given, directions),
        covariance_dof=table.residual_dof,
    )


def _as_fitted(table: _TestTable, fit: Fit, aliases: tuple[str, ...]) -> list[int]:
    """Test the plain terms that the fit left unshrunk in the fit itself, and list them.

    Their p-values then agree with their intervals. So does the intercept's, unless the
    reference gave it an estimate with every term free.
    """
    design, unshrunk = fit.design, fit.problem.unshrunk
    plain = [at for at, term in enumerate(design.terms) if term.plain]
    chosen = [at for at in plain if at in unshrunk and design.terms[at].name not in aliases]
    many = fit.problem.eliminates.intersection(plain)
    chosen = chosen if fit.prior.shrinks else [*many]
    for at in set(chosen) - many:
        span = np.arange(design.width)[design.slices[at]]
        root = fit.covariance.root[span]
        table.tests[at] = wald(fit.mean[span], root @ root.T, fit.sigma_dof)
    if design.intercept is not None:
        missing = np.isnan(table.coefficients[0, design.parameter_slices[design.intercept]]).all()
        if missing or many or (fit.prior.shrinks and unshrunk.issuperset(plain)):
            chosen.append(design.intercept)
    if chosen:
        variances = replace(
            fit.covariance, levels=fit.covariance.levels if many else None
        ).variances(design.report, levelwise=True)
        values = [design.report(fit.mean), np.sqrt(variances)]
        table.enter(design, chosen, np.array(values))
    return chosen
