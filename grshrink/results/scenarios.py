"""Rows whose columns can be changed, to ask what the model would then predict."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, GRShrinkError, unknown
from grshrink_formulas import Data, Design, Table, as_series
from grshrink_formulas.expressions.operations import unwrapped
from grshrink_formulas.expressions.tree import Name, columns_of

from .query import Query

#: A slope's step, as a share of the variable's spread. It is also no more than the second share
#: of the value itself, near which a log bends sharply, but rounding sets the third as a floor.
_STEP, _STEP_OF_VALUE, _LEAST_STEP = 1e-5, 1e-4, 1e-9
#: An expression jumps if it moves this many times as far on one side as on the other.
_JUMP = 100
#: The points along each number of a grid, by how many numbers it crosses.
_POINTS = {1: 200, 2: 60}


@dataclass(frozen=True, eq=False)
class Scenario:
    """The complete rows of the data's own columns that a model reads."""

    design: Design
    frame: pd.DataFrame
    #: The offset that was given beside the formula, which no column changes.
    offset: FloatArray | None = None

    @classmethod
    def of(cls, design: Design, query: Query, data: Any) -> "Scenario":
        """Read the rows of `query`, which are those of `data`, or else the training rows."""
        encoder, table = design.encoder, query.rows.table
        if not len(table):
            raise DataError("No row has a value for every variable in the model.")
        offsets = (name for each in encoder.offsets for name in columns_of(each.expression))
        names = list(dict.fromkeys([*(x for t in design.terms for x in t.variables), *offsets]))
        if data is None:
            columns = {name: query.rows.column(name) for name in names}
        elif design.exog:
            found = {name: encoder.column(table, name) for name in names}
            columns = {name: as_series(x) for name, x in found.items() if x is not None}
        else:
            kept = slice(None) if query.complete is None else query.complete
            columns = {
                name: as_series(encoder.types[name].conform(column[kept], name))
                for name, column in Data(data).read(names).items()
            }
        bare = cls(design, pd.DataFrame(columns, pd.RangeIndex(len(table))))
        if table.offset is None or bare.table.offset is None:
            return bare
        return replace(bare, offset=table.offset - bare.table.offset)

    @cached_property
    def table(self) -> Table:
        """Evaluate the formula's expressions."""
        encoder, offset = self.design.encoder, self.offset
        if offset is None and (encoder.offset or encoder.offsets):
            offset = np.zeros(len(self.frame))
        table = self.design.new_rows(dict(self.frame.items()), offset=offset).rows.table
        if len(table) < len(self.frame):
            raise DataError("A variable cannot be set to a missing value.")
        return table

    def check(self, name: str) -> str:
        if name not in self.frame:
            raise GRShrinkError(unknown("variable", name, list(self.frame)))
        return name

    def at(self, values: Mapping[str, Any]) -> "Scenario":
        """Set some columns, each to one value or to one for each row."""
        frame = self.frame.copy(deep=False)
        for name, value in values.items():
            frame[self.check(name)] = value
        return replace(self, frame=frame)

    def levels(self, name: str) -> list[Hashable] | None:
        """List a variable's levels, if it is a factor, a label or a flag of 0 and 1."""
        design, column = self.design, self.frame[self.check(name)]
        for each in design.encoder.categorical:
            if unwrapped(each.expression) == Name(name):
                return list(each.levels or ())
        if design.encoder.types[name].kind == "label" or column.dtype == bool:
            return list(column.dropna().drop_duplicates().sort_values())
        alone = (term for term in design.terms if term.name == name and term.columnwise)
        is_flag = any(term.bounds == ((0, 1),) for term in alone) and column.isin([0, 1]).all()
        return [0, 1] if is_flag else None

    def has_slope(self, name: str) -> bool:
        """Whether some number is computed from the variable, and not only factors."""
        encoder = self.design.encoder
        return any(name in columns_of(x.expression) for x in (*encoder.numeric, *encoder.offsets))

    def nudged(self, name: str) -> tuple[Table, Table, FloatArray]:
        """Move a variable a small step up and down, and give the distance between the two.

        A date is measured in days. Factors, and any jump in an expression, are held where they
        are: a step function has no slope on either side of its step.
        """
        column: Any = self.frame[name]
        unit: Any = pd.Timedelta(days=1) if column.dtype.kind in "Mm" else 1.0
        for steps in self._steps(name):
            try:
                up, down = (self.at({name: x}).table for x in (column + steps, column - steps))
            except DataError as error:
                failure = error
            else:
                distance = ((column + steps) - (column - steps)) / unit
                return *_without_jumps(self.table, up, down), distance.fillna(np.inf).to_numpy()
        raise DataError(
            f"The model has no slope in {name} at some rows: {failure} Leave those rows out of "
            f"data=, or compare two values with variables={{{name!r}: (from, to)}}."
        )

    def _steps(self, name: str) -> Iterator[Any]:
        """Give the steps to try: those that round well, then those that cannot cross zero."""
        column: Any = self.frame[name]
        if column.dtype.kind in "Mm":
            spread = self._spread(name) or (column - column.min()).max() / pd.Timedelta(days=1)
            yield max(pd.Timedelta(days=_STEP * spread).round("us"), pd.Timedelta(1, "s") / 1e3)
            return
        sizes = np.abs(column.to_numpy(np.float64))
        spread = self._spread(name) or column.std(ddof=0) or np.nanmax(sizes) or 1.0
        near = _STEP_OF_VALUE * np.where(sizes > 0, sizes, np.inf)
        yield np.maximum(near.clip(_LEAST_STEP * spread, _STEP * spread), 1e3 * np.spacing(sizes))
        yield np.minimum(near, _STEP * spread)

    def _spread(self, name: str) -> float:
        """Give a quarter of the variable's range in training, if a term has it as it is."""
        for term in self.design.terms:
            limits = term.bounds if term.basis is None else term.basis.limits
            if name in term.argument_names and len(limits) == len(term.axes):
                return float(np.ptp(limits[term.argument_names.index(name)])) / 4
        return 0.0

    def grid(self, names: Sequence[str], at: Any, points: int | None = None) -> pd.DataFrame:
        """Cross the ranges or levels of some columns, with the rest typical or as in `at`."""
        if len(set(names)) < len(names) or not (names or settings_of(at)):
            raise GRShrinkError(f"Name one or more different columns to vary, not {list(names)}.")
        fixed = {self.check(name): values for name, values in settings_of(at).items()}
        numbers = sum(self.levels(name) is None for name in names)
        points = _POINTS.get(numbers, 10) if points is None else points
        if not (isinstance(points, Integral) and points >= 2 and points**numbers <= 10**7):
            raise GRShrinkError(f"points must be 2 or more, and give at most 10⁷ rows: {points!r}.")
        lines = {name: self._line(name, points) for name in names}
        lines |= {name: [self._typical(name)] for name in map(str, self.frame) if name not in lines}
        return pd.MultiIndex.from_product(list((lines | fixed).values())).to_frame(
            False, list(lines)
        )

    def _line(self, name: str, points: int) -> Any:
        if levels := self.levels(name):
            return levels
        low, high = self.frame[name].min(), self.frame[name].max()
        if isinstance(low, pd.Timestamp):
            return pd.date_range(low, high, points)
        if isinstance(low, pd.Timedelta):
            return pd.timedelta_range(low, high, points)
        return np.linspace(low, high, points)

    def _typical(self, name: str) -> Any:
        """Give a factor's most common level, or the middle one of a number's values."""
        column = self.frame[name].dropna()
        if self.levels(name) is not None:
            return column.mode().iloc[0]
        return column.sort_values().iloc[(len(column) - 1) // 2]


def settings_of(at: Any) -> dict[str, list[Any]]:
    """Read the option ``at``, which has a value or a list of them for each of some columns."""
    if not isinstance(at, Mapping | None):
        raise GRShrinkError(
            f"at must be a dict of values, such as {{'age': [30, 50]}}, not {at!r}."
        )
    lists = {
        name: list(values) if pd.api.types.is_list_like(values) else [values]
        for name, values in (at or {}).items()
    }
    if not all(lists.values()):
        raise GRShrinkError("at needs one value or more for each variable that it names.")
    return lists


def _without_jumps(base: Table, up: Table, down: Table) -> tuple[Table, Table]:
    """Keep the factors of `base`, and where one side of a step jumps, mirror the other side."""

    def smoothed(field: str, side: Table, other: Table) -> Any:
        middle, own, opposite = (getattr(each, field) for each in (base, side, other))
        if middle is None:
            return None
        jumps = np.abs(own - middle) > _JUMP * np.abs(opposite - middle)
        return np.where(jumps, 2 * middle - opposite, own)

    first, second = (
        replace(base, numbers=smoothed("numbers", *pair), offset=smoothed("offset", *pair))
        for pair in ((up, down), (down, up))
    )
    return first, second
