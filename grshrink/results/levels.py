"""The curves of a smooth with a factor ``by``, level by level, and their differences.

A level's curve is spread over several terms: the smooth, the factor's main effect, perhaps a common
curve or a product with a line. Each term is evaluated as far as the smooth's variables and the
level determine it, and is averaged over the training rows in whatever else it reads.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray, Mask, dense
from grshrink_bases.errors import FormulaError, GRShrinkError, unknown
from grshrink_formulas import Design, Table, Term
from grshrink_formulas.expressions.tree import columns_of
from grshrink_formulas.frames.columns import Labels
from grshrink_formulas.terms.term import Category

from .effects import STATISTICS, joined, lined_up, summarise
from .extrapolation import FittedSmooth
from .query import Query
from .record import Record

_POINTS = {1: 200, 2: 40}


@dataclass(frozen=True, eq=False)
class Levels:
    """A smooth with a factor ``by``, at some values of its variables."""

    record: Record
    position: int
    table: Table  #: has the smooth's variables
    evaluated: frozenset[str]  #: the names of the numbers that `table` has
    query: Query | None = None  #: the caller's rows, unless these are a grid

    @classmethod
    def of(cls, record: Record, name: str, data: Any = None) -> "Levels":
        design = record.design
        position = design.find(name)
        term, numeric = design.terms[position], design.encoder.numeric
        if term.basis is None or not term.categories:
            raise FormulaError(
                f"{term.name} is not a smooth with a factor by=. For a difference between a "
                "factor's levels, use marginal_effects."
            )
        if data is None:
            return cls(record, position, _grid(design, term), frozenset(term.argument_names))
        own = tuple(set(term.variables) - set(_columns(design, term.categories[0])))
        new = replace(design, terms=(replace(term, variables=own),)).term_rows(0, data)
        names = (each.name for each in numeric if set(columns_of(each.expression)) <= set(own))
        query = Query(new.rows, new.index, new.complete)
        return cls(record, position, new.rows.table, frozenset(names), query)

    @property
    def term(self) -> Term:
        return self.record.design.terms[self.position]

    def code(self, level: Hashable) -> int:
        """Find a level, which for crossed factors may be a tuple."""
        levels = list(self.term.levels)
        if isinstance(level, tuple) and level not in levels:
            level = ":".join(map(str, level))
        if level not in levels:
            raise GRShrinkError(f"{self.term.by} has no level {level!r}. It has {levels[:20]}.")
        return levels.index(level)

    def _factors(self, term: Term) -> list[Category]:
        """List those of a term's factors that the level settles."""
        design = self.record.design
        own = set(_columns(design, self.term.categories[0]))
        return [each for each in term.categories if set(_columns(design, each)) <= own]

    def positions(self, *, shared: bool) -> list[int]:
        """List the terms that differ between levels and, with `shared`, the other fixed ones."""
        return [
            at
            for at, term in enumerate(self.record.design.terms)
            if (self._factors(term) or shared)
            and (not term.exchangeable or self._factors(term) == list(term.categories))
        ]

    def chosen(self, positions: list[int]) -> IntArray:
        return np.asarray(np.r_[*(self.record.design.slices[at] for at in positions)])

    def rows(self, positions: list[int], code: int) -> tuple[FloatArray, FloatArray]:
        """Give these terms' raw columns for a level, and the variance that forecasting adds."""
        design, count = self.record.extrapolation.design, len(self.table)
        labels, blocks, added = list(self.table.labels), [], np.zeros(count)
        for at in positions:
            term, factors = design.terms[at], self._factors(design.terms[at])
            codes = {each.slot: self._code_in(each, code) for each in factors}
            numbers = {each.name for each in (*term.axes, *term.numbers)}
            if term.variables and numbers <= self.evaluated and factors == list(term.categories):
                for each in factors:
                    labels[each.slot] = Labels(
                        np.full(count, codes[each.slot], np.int32), each.levels
                    )
                table = replace(self.table, labels=tuple(labels))
                blocks.append(dense(term.block(table)))
                added += term.variance(table) if isinstance(term, FittedSmooth) else 0
            else:
                self._check_averaging(term, factors)
                average = _average(term, self.record.column_means[design.slices[at]], codes)
                blocks.append(np.tile(average, (count, 1)))
        return np.hstack(blocks), added

    def _code_in(self, category: Category, code: int) -> int:
        """Find the level in another spelling of the factor, or in one of those that it crosses."""
        design, own = self.record.design, self.term.categories[0]
        columns, wanted = _columns(design, own), _columns(design, category)
        label, parts = str(own.levels[code]), str(own.levels[code]).split(":")
        if wanted != columns and len(parts) == len(columns):
            label = ":".join(parts[columns.index(name)] for name in wanted)
        levels = list(map(str, category.levels))
        if label not in levels:
            raise FormulaError(
                f"Cannot match the levels of {own.name} to those of {category.name}."
            )
        return levels.index(label)

    def _check_averaging(self, term: Term, factors: list[Category]) -> None:
        columns = set(self.term.variables) - set(
            _columns(self.record.design, self.term.categories[0])
        )
        if factors and not columns.isdisjoint(term.variables):
            raise FormulaError(
                f"The levels' curves also depend on {term.name}. Pass data with the variables of "
                f"{self.term.name} if it reads no others, or use marginal_effects with at=."
            )

    @cached_property
    def _variables(self) -> dict[str, Any]:
        design, values = self.record.design, self.term.values(self.table)
        names = enumerate(self.term.argument_names)
        return {name: design.display(self.position, j, values[:, j]) for j, name in names}

    def tabulate(self, values: FloatArray) -> pd.DataFrame:
        frame = joined(self._variables, pd.DataFrame(values, columns=list(STATISTICS)))
        return frame if self.query is None else lined_up(frame, self.query)

    def curves(self, alpha: float) -> pd.DataFrame:
        """Tabulate each level's curve with its main effect, about the average of all the rows."""
        positions, record, levels = self.positions(shared=False), self.record, self.term.levels
        parts = zip(*(self.rows(positions, code) for code in range(len(levels))), strict=True)
        chosen, (columns, added) = self.chosen(positions), map(np.concatenate, parts)
        if record.design.intercept is not None:
            columns = columns - record.column_means[chosen]
        values = np.split(summarise(record, chosen, columns, added, alpha), len(levels))
        table = pd.concat(map(self.tabulate, values), ignore_index=True)
        labels = [level for level in levels for _ in range(len(self.table))]
        table.insert(len(self.term.axes), self.term.by, labels, allow_duplicates=True)
        return table

    def reached_by(self, *levels: Hashable) -> Mask:
        """Mark the points within the range of all these levels' training rows."""
        term, values = self.term, self.term.values(self.table)
        if term.level_limits is None or (term.basis and term.basis.repeats):
            return np.ones(len(values), dtype=bool)
        limits = term.level_limits[[self.code(level) for level in levels]]
        inside = (values >= limits[..., 0].max(axis=0)) & (values <= limits[..., 1].min(axis=0))
        return np.asarray(inside.all(axis=1))

    def difference(self, a: Hashable, b: Hashable, which: str, alpha: float) -> pd.DataFrame:
        """Tabulate level `a` less level `b`. For means, its errors are by the delta method."""
        if which not in ("linear", "mean"):
            raise GRShrinkError(unknown("value of which", which, ("linear", "mean")))
        record, family = self.record, self.record.family
        linear = which == "linear" or family.link == "identity"
        positions = self.positions(shared=not linear)
        chosen, codes = self.chosen(positions), (self.code(a), self.code(b))
        (one, missed), (other, also_missed) = (self.rows(positions, code) for code in codes)
        if linear:
            added = (missed + also_missed) * (codes[0] != codes[1])
            return self.tabulate(summarise(record, chosen, one - other, added, alpha))
        predictors = np.array([one, other]) @ record.mean[chosen]
        means, slopes = family.mean(predictors), family.slope(predictors)
        gradient = slopes[0, :, None] * one - slopes[1, :, None] * other
        added = slopes[0] ** 2 * missed + slopes[1] ** 2 * also_missed
        values = summarise(record, chosen, gradient, added, alpha)
        located = np.array(STATISTICS) != "se"
        values[:, located] += (means[0] - means[1] - values[:, 0])[:, None]
        return self.tabulate(values)


def _columns(design: Design, category: Category) -> list[str]:
    return columns_of(design.encoder.categorical[category.slot].expression)


def _average(term: Term, means: FloatArray, codes: dict[int, int]) -> FloatArray:
    """Give the mean of a term's raw columns, were every row at these `codes` of its factors."""
    cells = means.reshape(*(len(each.levels) for each in term.categories), -1)
    for axis, each in enumerate(term.categories):
        if each.slot in codes:
            unit = np.arange(len(each.levels)) == codes[each.slot]
            cells = cells.sum(axis, keepdims=True) * unit.reshape(
                -1, *[1] * (cells.ndim - axis - 1)
            )
    return cells.ravel()


def _grid(design: Design, term: Term) -> Table:
    """Make a table in which a smooth's variables cross their whole ranges."""
    assert term.basis is not None
    lines = [np.linspace(*ends, _POINTS[len(term.axes)]) for ends in term.basis.limits]
    points = [each.ravel() for each in np.meshgrid(*lines, indexing="ij")]
    last, count = design.encoder.numeric[-1], len(points[0])
    numbers = np.zeros((last.start + last.width, count))
    numbers[[each.slot for each in term.axes]] = points
    codes = np.zeros(count, np.int32)
    return Table(numbers, tuple(Labels(codes, c.levels or ()) for c in design.encoder.categorical))
