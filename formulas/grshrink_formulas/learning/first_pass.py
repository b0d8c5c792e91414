"""The first pass over the rows: ranges, levels and knots, and the checks that need them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.errors import DataError

from ..design.encoder import Encoder
from ..design.response import Support
from ..expressions.times import clock_of
from ..frames.rows import Rows, Table
from ..frames.threads import threaded
from ..limits import MAX_MAGNITUDE, check_magnitude
from .plan import Plan, Special, Variable
from .summaries import LevelRanges, Levels, Ranges, evenly_spaced, grid_step, merge_each
from .transforms import distinct_points, learnt_basis

_CHUNK_ROWS = 2**21
_THREADED_ROWS = 30_000
_NUMBER_LIKE = re.compile(r"\s*[-+<>]?[$€£]?\s*[.,]?\d[\d.,:/\s'eET+-]*\s*[^\d\s]{0,6}\s*")
_BAND_OR_RANK = re.compile(r"\d{1,3}(\.\d+)?\s*-\s*[\d.]+\D*|\d+(st|nd|rd|th)")
_DECIMAL = re.compile(r"\d[.,]\d")


@dataclass(frozen=True, eq=False)
class Learnt:
    """What the first pass found."""

    encoder: Encoder  #: with each factor's levels
    ranges: Ranges  #: of each row of `Table.numbers`
    response_mean: float  #: less the offset
    support: Support | None
    smooths: dict[Special, dict[str, Any]]  #: the learnt fields of each `SmoothTerm`


class _Smooth(NamedTuple):
    """Where a table holds what a smooth learns from."""

    basis: Basis
    rows: list[int]  #: of `Table.numbers`
    by: int | None  #: among `Table.labels`

    def summarise(self, table: Table) -> list[list[Any]]:
        variables = [table.numbers[row] for row in self.rows]
        ranges = [] if self.by is None else [LevelRanges.of(table.labels[self.by], variables)]
        return [distinct_points(self.basis, variables), ranges]


def _summarise(factors: Sequence[str], smooths: Sequence[_Smooth], table: Table) -> list[Any]:
    response = []
    if table.response is not None:
        with np.errstate(all="ignore"):
            net = table.response if table.offset is None else table.response - table.offset
        response = [Ranges.of(net[None]), Support.of(table.response)]
    alone = _THREADED_ROWS < len(table) < _CHUNK_ROWS  # full chunks already share the cores
    levels = [Levels.of(name, labels) for name, labels in zip(factors, table.labels, strict=True)]
    found = list((threaded if alone else map)(lambda each: each.summarise(table), smooths))
    return [Ranges.of(table.numbers), response, levels, found]


def first_pass(plan: Plan, encoder: Encoder, rows: Rows) -> Learnt:
    """Read the rows once, and learn all that the terms need."""
    smooths = {
        term: _Smooth(
            term.basis,
            [plan.numeric[each.slot].start for each in term.arguments],
            term.by.slot if term.by and term.by.categorical else None,
        )
        for term in plan.terms
        if isinstance(term, Special) and term.basis is not None
    }
    factors = [each.name for each in encoder.categorical]
    summarise = partial(_summarise, factors, list(smooths.values()))
    ranges, response, levels, points = rows.reduce(summarise, merge_each, _CHUNK_ROWS)
    _check_sizes(ranges, [v.name for v in encoder.numeric for _ in range(v.width)])
    if encoder.response:
        _check_sizes(response[0], [encoder.response.name])
    for term in plan.terms if factors else ():
        for variable in term if isinstance(term, tuple) else filter(None, [term.by]):
            _check_text(variable, levels, ranges.count)
    if factors:
        pairs = zip(encoder.categorical, levels, strict=True)
        known = tuple(replace(variable, levels=found.levels) for variable, found in pairs)
        encoder = replace(encoder, categorical=known)
    learnt = {}
    for (term, smooth), (distinct, by) in zip(smooths.items(), points, strict=True):
        values, thinned = distinct[0].kept, distinct[0].halvings
        line = len(smooth.rows) == values.ndim == 1 and len(values) > 2 and not thinned
        timed = clock_of(plan.numeric[term.arguments[0].slot].expression) is not None
        learnt[term] = {
            "basis": learnt_basis(smooth.basis, distinct, term.name),
            "regular": line and len(values) == ranges.count and (timed or evenly_spaced(values)),
            "gridded": line and (timed or grid_step(values) is not None),
            "distinct": len(values) << thinned,
        }
        if smooth.by is not None:
            order = encoder.categorical[smooth.by].levels or ()
            learnt[term]["level_limits"] = np.array([by[0].ends[level] for level in order])
    mean, support = (float(response[0].mean[0]), response[1]) if response else (0.0, None)
    return Learnt(encoder, ranges, mean, support, learnt)


def _check_sizes(ranges: Ranges, names: Sequence[str]) -> None:
    size = np.maximum(-ranges.low, ranges.high)
    extreme = (size > MAX_MAGNITUDE) | ((size < 1 / MAX_MAGNITUDE) & (size > 0))
    for at in np.flatnonzero(extreme).tolist():
        check_magnitude(names[at], size[at])


def _check_text(variable: Variable, levels: Sequence[Levels], count: int) -> None:
    """Refuse to make a dummy of each value of text that is meant as numbers or dates.

    A few codes such as "4", "6" and "8", bands such as "20-24" and ranks do make a factor.
    """
    if not variable.categorical or variable.explicit or levels[variable.slot].declared:
        return
    found = levels[variable.slot].levels
    words = [each for each in found if isinstance(each, str)]
    numbers = sum(type(each) in (int, float) for each in found)
    alike = [x for x in words if _NUMBER_LIKE.fullmatch(x) and not _BAND_OR_RANK.fullmatch(x)]
    if not words or 2 * (len(alike) + numbers) <= len(found):
        return
    if len(found) > min(10, max(count / 2, 2)) or numbers or any(map(_DECIMAL.search, alike)):
        odd = [each for each in words if not re.fullmatch(r"-?\d*\.?\d+", each)]
        strays = [each for each in odd if not _NUMBER_LIKE.fullmatch(each)]
        raise DataError(
            f"{variable.name} looks like numbers or dates, but holds text such as "
            f"{(strays or odd or words)[0]!r}. Convert it with pd.to_numeric or pd.to_datetime, "
            f"or for one level per value, make it categorical or write C({variable.name})."
        )
