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
from grshrink_formulas.expressions.tree import Name, columns_of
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
        curves = [  # of all the terms in a variable, only such a one has levels to compare
            at
            for at, term in enumerate(design.terms)
            if term.basis and term.categories and not term.exchangeable
            if term.axes[0].name == name
        ]
        position = curves[0] if len(curves) == 1 else design.find(name)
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

    @cached_property
    def _factor(self) -> list[str]:
        """Name the columns of the data that make up the ``by`` factor."""
        return _columns(self.record.design, self.term.categories[0])

    def _settles(self, category: Category) -> bool:
        return set(_columns(self.record.design, category)) <= set(self._factor)

    def positions(self, *, shared: bool) -> list[int]:
        """List the terms that differ between levels and, with `shared`, the other fixed ones."""
        return [
            at
            for at, term in enumerate(self.record.design.terms)
            if (shared or not set(self._factor).isdisjoint(term.variables))
            and (not term.exchangeable or all(map(self._settles, term.categories)))
        ]

    def chosen(self, positions: list[int]) -> IntArray:
        return np.asarray(np.r_[*(self.record.design.slices[at] for at in positions)])

    def rows(self, positions: list[int], code: int) -> tuple[FloatArray, FloatArray]:
        """Give these terms' raw columns for a level, and the variance that forecasting adds."""
        design, (table, settled) = self.record.extrapolation.design, self._at_level(code)
        blocks, added = [], np.zeros(len(table))
        for at in positions:
            term = design.terms[at]
            if term.variables and _reads(term) <= settled | self.evaluated:
                blocks.append(dense(term.block(table)))
                added += term.variance(table) if isinstance(term, FittedSmooth) else 0
            else:
                blocks.append(np.tile(self._average(at, table, settled), (len(table), 1)))
        return np.hstack(blocks), added

    def _at_level(self, code: int) -> tuple[Table, set[str]]:
        """Set each variable that the level determines, and name them.

        Those are other spellings of the factor, the factors that it crosses, and its codes.
        """
        encoder, label = self.record.design.encoder, str(self.term.levels[code])
        parts = label.split(":") if len(self._factor) > 1 else [label]
        values = (
            dict(zip(self._factor, parts, strict=True)) if len(parts) == len(self._factor) else {}
        )
        numbers, labels, settled = self.table.numbers.copy(), list(self.table.labels), set()
        for slot, each in enumerate(encoder.categorical):
            columns, levels = columns_of(each.expression), each.levels or ()
            if columns == self._factor or set(columns) <= set(values):
                wanted = (
                    label if columns == self._factor else ":".join(map(values.__getitem__, columns))
                )
                for at in (at for at, level in enumerate(levels) if str(level) == wanted):
                    labels[slot] = Labels(np.full(len(self.table), at, np.int32), levels)
                    settled.add(each.name)
        for name, node, slot, _ in encoder.numeric:
            if isinstance(node, Name) and node.column in values:
                numbers[slot] = pd.to_numeric(values[node.column], errors="coerce")
                settled |= {name} if np.isfinite(numbers[slot]).all() else set()
        return Table(numbers, tuple(labels)), settled

    def _average(self, position: int, table: Table, settled: set[str]) -> FloatArray:
        """Give the mean of a term's raw columns over the training rows, were all at the level."""
        design, means = self.record.design, self.record.column_means
        term, own = design.terms[position], means[design.slices[position]]
        if set(self._factor).isdisjoint(term.variables):
            return own
        free = _reads(term) - settled
        variables: list[Any] = [*design.encoder.numeric, *design.encoder.categorical]
        read = {x for each in variables if each.name in free for x in columns_of(each.expression)}
        if read.isdisjoint(self.term.variables):
            if settled.isdisjoint(each.name for each in (*term.axes, *term.numbers)):
                known = (each for each in term.categories if each.name in settled)
                return _pooled(term, own, {x.slot: table.labels[x.slot].codes[0] for x in known})
            alone = (at for at, x in enumerate(design.terms) if x.columnwise and _reads(x) == free)
            if term.columnwise and term.width == 1 and (at := next(alone, None)) is not None:
                flags = [x.values(table)[0] for x in term.numbers if x.name in settled]
                other = means[design.slices[at]] + design.terms[at].shift
                return np.asarray(np.prod(flags) * other - term.shift)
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


def _reads(term: Term) -> set[str]:
    return {each.name for each in term.categories} | {x.name for x in (*term.axes, *term.numbers)}


def _pooled(term: Term, means: FloatArray, codes: dict[int, int]) -> FloatArray:
    """Move the `means` of all a term's cells to those at these `codes` of some of its factors."""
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
