"""The first pass over the rows: ranges, levels and knots, and the checks that need them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases import Basis

from ..design.encoder import Encoder
from ..design.response import Support
from ..expressions.times import clock_of
from ..frames.rows import Rows, Table
from ..frames.threads import threaded
from ..limits import MAX_MAGNITUDE, check_magnitude
from .labels import check_text, warn_of_twins
from .plan import Plan, Special
from .summaries import Codes, LevelRanges, Levels, Ranges, grid_step, merge_each
from .transforms import distinct_points, learnt_basis

_CHUNK_ROWS = 2**21
_THREADED_ROWS = 30_000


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
    multiplier: int | None  #: a numeric ``by``, among `Table.numbers`

    def summarise(self, table: Table) -> list[list[Any]]:
        variables = [table.numbers[row] for row in self.rows]
        ranges = [] if self.by is None else [LevelRanges.of(table.labels[self.by], variables)]
        codes = [] if self.multiplier is None else [Codes.of(table.numbers[self.multiplier])]
        return [distinct_points(self.basis, variables), ranges, codes]


def _summarise(factors: Sequence[str], smooths: Sequence[_Smooth], table: Table) -> list[Any]:
    response = []
    if table.response is not None:
        with np.errstate(all="ignore"):
            net = table.response if table.offset is None else table.response - table.offset
        ranges = Ranges.of(net[None])
        ends = (ranges.low[0], ranges.high[0]) if table.offset is None else None
        response = [ranges, Support.of(table.response, ends)]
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
            plan.numeric[term.by.slot].start if term.by and not term.by.categorical else None,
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
        for variable in term if isinstance(term, tuple) else term.main:
            if variable.categorical and not variable.explicit:
                check_text(levels[variable.slot])
    for found in levels:
        warn_of_twins(found)
    if factors:
        pairs = zip(encoder.categorical, levels, strict=True)
        known = tuple(replace(variable, levels=found.levels) for variable, found in pairs)
        encoder = replace(encoder, categorical=known)
    learnt = {}
    for (term, smooth), (distinct, by, codes) in zip(smooths.items(), points, strict=True):
        values, thinned = distinct[0].kept, distinct[0].halvings
        line = len(smooth.rows) == values.ndim == 1 and len(values) > 2
        timed = clock_of(plan.numeric[term.arguments[0].slot].expression) is not None
        learnt[term] = {
            "basis": learnt_basis(smooth.basis, distinct, term.name),
            "gridded": line and (timed or grid_step(values, thinned) is not None),
            "distinct": len(values) << thinned,
            "by_is_codes": any(len(each.values or ()) > 1 for each in codes),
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
