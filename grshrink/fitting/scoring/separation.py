"""Finding terms that separate the responses, so that the likelihood has no maximum.

If a level has no events, lowering its coefficient improves the fit for ever. Whether any such
direction exists is a linear program, but scoring answers it on the way. The residuals of a
working regression are orthogonal to its columns. If each response on a limit of the mean still
has a residual that points at that limit, no direction can move all of them closer (Stiemke's
lemma). Otherwise the steps go on, until they give that proof or run off along such a direction.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Table

from ...algebra.covariance import squared_lengths
from ...families import Family
from ...priors import LeastSquares
from ...problem import Posterior, Problem
from ...reduction.residuals import LinearFit, chunk_rows, weights_of
from ...reduction.working import WorkingRows
from ..reweighting import reweight
from .predictors import Function, Observed, PerRow, offset_of
from .rounds import Scoring

#: A row is separated if the last step, which moves the nearest such rows by about 1 on the scale
#: of their working residuals, moves it by this much.
_MOVED = 0.01
#: A term is involved if it makes this share of the largest term's part of that step.
_INVOLVED = 0.05
#: The share of the rarer responses that a smooth may misplace, as it rounds off a jump.
_MISTAKES = 0.02
_MAX_ROUNDS = 40


class Separation(NamedTuple):
    """The terms that separate some rows, and a response for which they no longer do."""

    terms: list[int]
    response: PerRow


@dataclass(frozen=True, eq=False, kw_only=True)
class _Proving(Scoring):
    """Rounds that stop as soon as they show that there is no separation."""

    def after(self, posterior: Posterior) -> Self | None:
        undecided = self.judge(posterior).strained and self.count < _MAX_ROUNDS
        return super().after(posterior) if undecided else None


def find(
    problem: Problem, terms: list[int], family: Family, predictor: PerRow, centre: float
) -> Separation | None:
    """See whether the `terms` at these positions separate any rows.

    An offset makes no difference to that, so a fit's `predictor` serves as one to start from.
    """
    design = replace(problem.design, terms=tuple(problem.design.terms[at] for at in terms))
    if design.width >= problem.nobs:
        return None
    rows = problem.rows.transform(partial(_with_offset, predictor))
    fixed = replace(family, dispersion=family.scale)
    current = _Proving.of(WorkingRows(rows, 0.0), fixed, centre, restricted=False, tolerance=0.0)
    current, observed = (
        replace(current, patient=True).resumed(fixed, PerRow(offset_of)),
        current.observed,
    )
    free = Problem(current.working, design, frozenset(range(len(terms))))
    posterior, current = reweight(LeastSquares(), free, current)
    verdict = current.judge(posterior)
    if not verdict.strained:
        return None

    steps = observed.each(_difference, current.predictor, verdict.end)
    moved = observed.each(partial(_moved, family), current.predictor, verdict.end)
    plain = rows.transform(partial(_regressing, steps))
    direction = LeastSquares().posterior(replace(free, working=WorkingRows(plain, 0.0), sigma=1.0))
    involved = [terms[at] for at in _involved(direction)]

    size = chunk_rows(design.width)
    leverages = PerRow.of(rows, partial(_leverages, direction.linear), size)
    eased = observed.each(partial(_eased, family, centre), moved, leverages)
    original = partial(_offset_by, predictor.function, eased.function)
    return Separation(involved, PerRow(original, eased.values))


def _involved(direction: Posterior) -> list[int]:
    """Find the terms that vary along the direction, or else the intercept."""
    design, statistic = direction.design, direction.problem.statistic
    parts = np.array([statistic.columns[:, span] @ direction.mean[span] for span in design.slices])
    if design.intercept is not None:
        ones = statistic.ones
        parts -= np.outer(parts @ ones / (ones @ ones), ones)
    lengths = np.sqrt(squared_lengths(parts))
    return np.flatnonzero(lengths >= _INVOLVED * lengths.max()).tolist()


def _with_offset(predictor: PerRow, table: Table) -> Table:
    return replace(table, offset=predictor(table))


def _offset_by(predictor: Function, function: Function, table: Table) -> FloatArray:
    return function(replace(table, offset=predictor(table)))


def _regressing(response: PerRow, table: Table) -> Table:
    return replace(table, response=response(table), offset=None)


def _difference(_: FloatArray, __: FloatArray, start: FloatArray, end: FloatArray) -> FloatArray:
    return end - start


def _moved(
    family: Family, response: FloatArray, _: FloatArray, start: FloatArray, end: FloatArray
) -> FloatArray:
    score, information = family.scoring(response, start, family.mean(start))
    on_limit = np.isin(response, family.limits)
    return (on_limit & (information * (end - start) / score > _MOVED)).astype(np.float64)


def classifies(family: Family, observed: Observed, predictor: PerRow, centre: float) -> bool:
    """Whether nearly every response is 0 or 1 and the likelier of the two, the rarer kind too."""
    allowed = _MISTAKES * min(centre, 1 - centre) * observed.rows.nobs
    return family.binary and bool(observed.total(partial(_mistakes, family), predictor) <= allowed)


def _mistakes(
    family: Family, response: FloatArray, _: FloatArray, predictor: FloatArray
) -> FloatArray:
    return np.asarray(np.count_nonzero(response != (predictor > family.predictor(np.array(0.5)))))


def _leverages(fit: LinearFit, table: Table) -> FloatArray:
    return squared_lengths(fit.loadings(fit.design.blocks(table))) * weights_of(table)


def _eased(
    family: Family,
    centre: float,
    response: FloatArray,
    weights: FloatArray,
    moved: FloatArray,
    leverages: FloatArray,
) -> FloatArray:
    """Share half an event among the rows of each separated coefficient, as Firth (1993) does.

    No response goes over halfway to the mean of them all, so a level without events stays low.
    """
    event = 1.0 if family.discrete else family.scale * family.variance(np.array(centre)) / centre
    half = event * leverages / (2 * (weights + leverages * family.binary))
    gap = (centre - response) / 2
    return np.asarray(response + moved * np.sign(gap) * np.minimum(half, np.abs(gap)))
