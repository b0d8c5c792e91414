"""The test that a larger fit has nothing that a smaller one lacks.

Without shrinkage it is the analysis of deviance. With it, a fall in deviance has no exact
distribution, and it has none at all for dependent errors, so the larger fit's own tests of the
added terms are used wherever they answer the question.
"""

import numpy as np

from grshrink_formulas import Term

from ...inference.significance import Test, tail, wald
from ..overall import OverallResults
from ..record import Record
from .bends import bend_test
from .criteria import likelihood_obstacle, same_family


def nested_test(one: OverallResults, other: OverallResults) -> Test | None:
    """Test the smaller of two fits against the larger. None if they have no such test."""
    forward, backward = _within(one.record, other.record), _within(other.record, one.record)
    if forward == backward or likelihood_obstacle(one, other):
        return None
    small, large = (one, other) if forward else (other, one)
    record, kept = large.record, set(map(_key, small.record.design.terms))
    terms = record.design.terms
    added = [at for at, term in enumerate(terms) if _key(term) not in kept]
    independent = _has_independent_errors(small.record) and _has_independent_errors(record)
    if independent and not record.term_shrunk.any():
        return _deviance_test(small, large)
    if kept <= set(map(_key, terms)):
        if len(added) > 1 and all(terms[at].plain and not record.term_shrunk[at] for at in added):
            return _wald_test(record, added)
        if len(added) == 1 or not (independent and all(terms[at].plain for at in added)):
            return _term_tests(large, added)
    columns = sum(record.term_columns[at] for at in added if terms[at].plain)
    if independent:
        return _deviance_test(small, large, columns)
    lines = [term for term in small.record.design.terms if term.columnwise]
    bent = (
        terms[at].by is None and any(_is_special_case(x, terms[at]) for x in lines) for at in added
    )
    return _least([bend_test(record, at) for at in added]) if added and all(bent) else None


def _key(term: Term) -> tuple[str, ...]:
    return tuple(sorted(term.order)) or (term.name,)


def _within(small: Record, large: Record) -> bool:
    """Whether `large` is the same kind of fit, and can reproduce each term of `small`."""
    offsets = [
        (each.design.encoder.offset, {offset.name for offset in each.design.encoder.offsets})
        for each in (small, large)
    ]
    if small.prior != large.prior or offsets[0] != offsets[1] or not same_family(small, large):
        return False
    known = {_key(term): term for term in large.design.terms}
    return all(
        _same_columns(term, known[_key(term)])
        if _key(term) in known
        else any(_is_special_case(term, each) for each in large.design.terms)
        for term in small.design.terms
    )


def _same_columns(one: Term, other: Term) -> bool:
    """Tell apart columns that share only a name, as those of two arrays do."""
    return len(one.bounds) == len(other.bounds) and np.allclose(
        sorted(one.bounds), sorted(other.bounds), rtol=1e-9, atol=0
    )


def _is_special_case(term: Term, smooth: Term) -> bool:
    """Whether `term` is a line that `smooth` can bend, or one curve that it has for each level."""
    if smooth.basis is None or smooth.numbers or term.argument_names != smooth.argument_names:
        return False
    if term.basis is None:
        return term.columnwise and term.width == 1 and not getattr(smooth.basis, "period", None)
    return term.by is None and smooth.name.startswith(term.name.removesuffix(")"))


def _has_independent_errors(record: Record) -> bool:
    grouped = any(term.exchangeable for term in record.design.terms)
    return (
        record.cov_type == "nonrobust"
        and not record.ar1
        and not grouped
        and not record.noise.variance
    )


def _deviance_test(small: OverallResults, large: OverallResults, least_dof: int = 1) -> Test:
    """Refer the fall in deviance to its expected value: a weight w explains 2w − w² of noise.

    Shrunk columns' weights were chosen by the same noise, so each is charged in full: `least_dof`.
    """
    record = large.record
    spent = [(w := each.record.components.edf) @ (2 - w) for each in (small, large)]
    dof = max(float(spent[1] - spent[0]), float(least_dof), 1.0)
    if small.record.family == record.family:
        gain = (small.record.goodness.deviance - record.goodness.deviance) / record.sigma**2
    else:
        gain = 2 * (large.llf - small.llf)
    statistic = max(gain, 0.0) / dof
    return Test(statistic, dof, float(tail(np.array(statistic), np.array(dof), record.sigma_dof)))


def _wald_test(record: Record, positions: list[int]) -> Test:
    design = record.design
    chosen = np.r_[*(design.parameter_slices[at] for at in positions)]
    covariance = record.covariance.matrix(lambda raw: design.report(raw)[chosen])
    return wald(design.report(record.mean)[chosen], covariance, record.sigma_dof)


def _term_tests(results: OverallResults, positions: list[int]) -> Test:
    findings = results.findings
    columns = findings.term_statistic, findings.term_dof, findings.term_pvalue
    return _least([Test(*(each[at] for each in columns)) for at in positions])


def _least(tests: list[Test]) -> Test:
    """Take the most significant of some tests, with Bonferroni's correction."""
    best = min(tests, key=lambda test: float(np.nan_to_num(test.pvalue, nan=2)))
    return best._replace(pvalue=float(np.minimum(best.pvalue * len(tests), 1)))
