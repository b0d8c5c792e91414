"""How a model's rows might be series: which variable is time, and what tells series apart."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grshrink_bases import Periodic
from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Design, Table, grid_step
from grshrink_formulas.terms.term import Numbers

from ...priors import constants
from ...problem import Problem
from ...reduction.correlation import Timeline


@dataclass(frozen=True, eq=False)
class Layout:
    """A time, or else the order of the rows, and what tells the series apart."""

    time: Numbers | None
    step: float  #: the length of time to which ρ refers
    key: "Key"
    timeline: Timeline
    terms: tuple[int, ...]  #: the smooths of that time

    @property
    def is_plain(self) -> bool:
        """Whether the user would expect these rows to have been taken for a series."""
        dated = self.time is None or self.time.clock is not None
        return dated or bool(self.key.levels) or not (self.key.name or self.timeline.has_repeats)

    def describe(self) -> str:
        along = "the rows" if self.time is None else self.time.name
        return f"along {along}" + (f", within {self.key.name}" if self.key.name else "")


class Key(NamedTuple):
    """What tells series apart: factors of the formula, or else a column outside it."""

    name: str = ""
    slots: tuple[int, ...] = ()  #: entries of `Table.labels`
    levels: tuple[Hashable, ...] = ()  #: of a column outside the formula

    def codes(self, table: Table, column: Any = None) -> IntArray:
        """Number each row's series: -1 for one that training did not see."""
        if self.levels:
            return np.asarray(pd.Index(self.levels, tupleize_cols=False).get_indexer(column))
        codes, known = np.zeros(len(table), dtype=np.int64), np.ones(len(table), dtype=bool)
        for labels in (table.labels[slot] for slot in self.slots):
            codes, known = codes * len(labels.levels) + labels.codes, known & (labels.codes >= 0)
        return np.where(known, codes, -1)


def layouts(problem: Problem, series: str | None, *, asked: bool) -> list[Layout]:
    """List the layouts worth trying. If a correlation was `asked` for, there is at least one."""
    design, table = problem.design, problem.rows.table
    key, column = _named_key(problem, series)
    found: dict[bytes, Layout] = {}
    for time, terms in _times(design, table, asked, panel=series is not None):
        times, rank, step, fill = _ranked(table, time)
        is_time = asked or time is None or time.clock is not None
        if not (is_time or fill >= constants.SERIES_FILL):
            continue
        long = is_long(np.bincount(rank))
        for each in [key] if series else [Key(), *_panel_keys(design, table, rank, len(times))]:
            if each.name or is_time or long:
                timeline = _timeline(times, rank, each.codes(table, column))
                layout = Layout(time, step, each, timeline, terms)
                same = found.setdefault(timeline.moment.tobytes(), layout)
                found[timeline.moment.tobytes()] = replace(same, terms=tuple({*same.terms, *terms}))
    return [each for each in found.values() if asked or np.isfinite(each.timeline.gaps).sum() > 1]


def is_long(counts: IntArray) -> bool:
    """Whether a number with these `counts` of rows at its values is like one series' time."""
    even = counts.var() <= constants.SERIES_DISPERSION * counts.mean()
    return bool(even and len(counts) >= min(constants.SERIES_TIMES, counts.sum()))


def _times(
    design: Design, table: Table, asked: bool, panel: bool
) -> list[tuple[Numbers | None, tuple[int, ...]]]:
    """List the variables that may be time, each with its smooths.

    Dates exclude other numbers, and a variable that runs onward excludes those that only cycle.
    """
    order = sorted(range(len(design.terms)), key=lambda at: design.terms[at].name)
    terms = [(at, design.terms[at]) for at in order]
    found: list[tuple[Numbers, tuple[int, ...]]]
    found = [(term.axes[0], (at,)) for at, term in terms if term.gridded]
    if asked:
        axes = [a for _, t in terms for a in t.axes if a.lookup is None and len(a.suffixes) == 1]
        found += [(axis, ()) for axis in axes if axis.clock]
        found = found or [(axis, ()) for axis in axes if _runs_on(table.numbers[axis.slot], panel)]
    dated = [pair for pair in found if pair[0].clock]
    onward = {t.axes[0].name for _, t in terms if t.gridded and not isinstance(t.basis, Periodic)}
    return [*(dated or [pair for pair in found if pair[0].name in onward] or found)] or [
        (None, ())
    ] * asked


def _runs_on(values: FloatArray, panel: bool) -> bool:
    """Whether a plain number could be a time: one that counts the rows off, or any in a panel."""
    distinct = np.unique(values)
    if len(distinct) < 3:
        return False
    many = len(distinct) >= min(constants.SERIES_TIMES, constants.PANEL_SHARE * len(values))
    return panel or (many and grid_step(distinct) is not None)


def _ranked(table: Table, time: Numbers | None) -> tuple[FloatArray, IntArray, float, float]:
    """Give the distinct times in steps, each row's among them, the step, and their grid's fill."""
    values = np.arange(len(table), dtype=np.float64) if time is None else table.numbers[time.slot]
    rank, distinct = pd.factorize(values, sort=True)
    gaps = np.diff(distinct)
    if step := grid_step(distinct):
        gaps = np.rint(gaps / step)
    else:
        gaps = gaps / (step := float(np.median(gaps)) if len(gaps) else 1.0)
    times = np.concatenate([[0], gaps.cumsum()])
    return times, rank, step, len(times) / (times[-1] + 1)


def _named_key(problem: Problem, series: str | None) -> tuple[Key, Any]:
    if series is None:
        return Key(), None
    if not isinstance(series, str):
        raise GRShrinkError(f"series must be the name of a column, not {type(series).__name__}.")
    column = problem.rows.align(series, "series")
    return Key(series, levels=tuple(pd.unique(column).tolist())), column


def _panel_keys(design: Design, table: Table, rank: IntArray, count: int) -> list[Key]:
    """Find the coarsest factor, or else all of them, within which times seldom repeat."""
    needed, factors = constants.PANEL_SHARE * len(table), design.encoder.categorical
    sizes = [len(labels.levels) for labels in table.labels]
    slots = sorted(range(len(sizes)), key=lambda slot: (sizes[slot], factors[slot].name))
    for chosen in [*((slot,) for slot in slots), tuple(slots)] if 1.5 * count <= len(table) else ():
        if needed <= count * prod(sizes[slot] for slot in chosen) < 2**62:
            key = Key(":".join(dict.fromkeys(factors[slot].name for slot in chosen)), chosen)
            if len(pd.unique(key.codes(table) * count + rank)) >= needed:
                return [key]
    return []


def _timeline(times: FloatArray, rank: IntArray, series: IntArray) -> Timeline:
    moment, cells = pd.factorize(series * len(times) + rank, sort=True)
    which, when = np.divmod(cells, len(times))
    gaps = np.diff(times[when], prepend=0)
    gaps[np.diff(which, prepend=-1) != 0] = np.inf
    return Timeline(moment, gaps)
