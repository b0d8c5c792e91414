"""Chosen rows of named columns, and the rule that says which rows are complete."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import IntArray, Mask
from grshrink_bases.errors import DataError

from .column_types import ColumnType
from .columns import Column, Labels, as_numbers, is_missing, widened

#: The names under which arguments that are arrays join the columns.
RESPONSE, WEIGHTS, OFFSET = "endog=", "weights=", "offset="


class RowError(DataError):
    """A fault of one row. Among several partitions' faults, the first is the one to report."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Chosen rows of named columns. A column is cut down to them only when it is read."""

    columns: Mapping[str, Column]
    index: "pd.Index[Any]"  #: of all the rows
    positions: IntArray | None = None  #: of the chosen rows; None for all
    dropped: int = 0  #: the rows left out for a missing value
    types: Mapping[str, ColumnType] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index if self.positions is None else self.positions)

    def __getitem__(self, name: str) -> Column:
        column = self.columns[name]
        column = widened(column if self.positions is None else column[self.positions])
        return self.types[name].conform(column, name) if name in self.types else column

    @property
    def labels(self) -> "pd.Index[Any]":
        """The index of the chosen rows."""
        return self.index if self.positions is None else self.index[self.positions]

    def take(self, rows: IntArray) -> "Frame":
        """Choose again among the chosen rows."""
        positions = rows if self.positions is None else self.positions[rows]
        return Frame(self.columns, self.index, positions, self.dropped, self.types)

    def first(self, marked: Mask) -> str:
        """Name the first of the `marked` rows."""
        row = int(marked.reshape(len(marked), -1).any(axis=1).argmax())
        label = self.index[row if self.positions is None else self.positions[row]]
        return f"row {label!r}" if isinstance(label, str) else f"row {label}"

    def complete(self, optional: Collection[str], missing: str, weights: str | None) -> "Frame":
        """Leave out rows of zero `weights`, then rows that lack a column that is not `optional`."""
        frame = self
        if weights is not None:
            zero = as_numbers(self[weights], "weights") == 0
            if zero.ndim != 1:
                raise DataError(f"weights must be one number per row, not of shape {zero.shape}.")
            frame = self.take(np.flatnonzero(~zero)) if zero.any() else self
        suspects = _suspects(self.columns)
        if not suspects:
            return frame
        raw = Frame(frame.columns, frame.index, frame.positions)
        lacking = np.zeros(len(frame), dtype=bool)
        for name in suspects:
            if name not in optional:
                lacking |= is_missing(raw[name])
            if missing == "raise" and lacking.any():
                raise RowError(f"{name.rstrip('=')} is missing in {frame.first(lacking)}.")
        positions = raw.take(np.flatnonzero(~lacking)).positions if lacking.any() else raw.positions
        raw = Frame(self.columns, self.index, positions)
        for name in suspects:
            if isinstance(values := raw[name], np.ndarray) and (bad := np.isinf(values)).any():
                raise RowError(f"{name.rstrip('=')} is infinite in {raw.first(bad)}.")
        return Frame(self.columns, self.index, positions, int(lacking.sum()), self.types)


def _suspects(columns: Mapping[str, Column]) -> list[str]:
    """Name the columns that may have a missing or infinite value, without allocating.

    The columns of one matrix are cleared together, by its sum.
    """
    finite: dict[int, bool] = {}

    def is_finite(array: NDArray[Any]) -> bool:
        if id(array) not in finite:
            finite[id(array)] = math.isfinite(np.add.reduce(array, None))
        return finite[id(array)]

    def is_clean(column: Column) -> bool:
        if isinstance(column, Labels):
            return bool(column.codes.min(initial=0) >= 0)
        if not isinstance(column, np.ndarray):
            return not column.hasnans
        whole = column.base
        if not isinstance(whole, np.ndarray) or whole.size > 2 * len(columns) * column.size:
            whole = column
        together = whole.dtype == column.dtype and column.dtype.kind == "f" and is_finite(whole)
        return together or column.dtype.kind != "f" or is_finite(column)

    with np.errstate(all="ignore"):
        return [name for name, column in columns.items() if not is_clean(column)]
