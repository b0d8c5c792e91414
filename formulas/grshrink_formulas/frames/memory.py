"""Rows held in this process, and the frame that they are learnt from."""

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import IntArray
from grshrink_bases.errors import DataError

from .columns import Column, as_column, as_series, is_missing
from .containers import Data, aligned
from .frame import Frame
from .rows import Finder, Merge, Rows, Source, Summary, Table, no_rows
from .snapshot import Snapshot, out_of_reach
from .threads import threaded


@dataclass(frozen=True, eq=False)
class MemoryRows(Rows):
    """Rows held in this process."""

    in_memory = True

    _table: Table
    _origin: Frame  #: where the rows stood in the caller's data, and any columns kept from it
    _labelled: bool
    _find: Finder | None = None
    _snapshot: Snapshot = field(default_factory=Snapshot)

    @property
    def nobs(self) -> int:
        return len(self._table)

    @property
    def dropped(self) -> int:
        return self._origin.dropped

    @cached_property
    def index(self) -> "pd.Index[Any] | None":
        return self._origin.labels if self._labelled else None

    def reduce(
        self, function: Callable[[Table], Summary], merge: Merge[Summary], size: int
    ) -> Summary:
        if self.nobs <= size:
            return function(self._table)
        return reduce(merge, threaded(function, self._table.chunks(size)))

    def transform(self, function: Callable[[Table], Table]) -> Rows:
        return replace(self, _table=function(self._table))

    def take(self, positions: IntArray) -> Rows:
        return replace(self, _table=self._table[positions], _origin=self._origin.take(positions))

    def align(self, values: Any, name: str) -> NDArray[Any]:
        origin = self._origin
        by_label = self._labelled and isinstance(values, pd.Series)
        if isinstance(values, str):
            column = self._named(values)
        elif by_label and not values.index.equals(origin.index):
            column = aligned(values, origin.labels, name)
        elif hasattr(values, "__len__") and len(values) == self.nobs != len(origin.index):
            column = aligned(values, self.nobs, name)
        else:
            column = replace(origin, columns={name: aligned(values, len(origin.index), name)})[name]
        if (missing := is_missing(column)).any():
            raise DataError(f"{name} is missing in {origin.first(missing)}.")
        return np.asarray(as_series(column))

    @property
    def table(self) -> Table:
        return self._table

    def column(self, name: str) -> "pd.Series[Any]":
        return cast("pd.Series[Any]", as_series(self._named(name)))

    def _named(self, name: str) -> Column:
        return self._column(name) if (own := self._own(name)) is None else own

    def _own(self, name: str) -> Column | None:
        """Find a column among those that the model copied."""
        if name in self._origin.columns:
            return self._origin[name]
        return self._find(self._table, name) if self._find else None

    def _column(self, name: str) -> Column:
        """Find a column with the type that the caller gave it, which the table may have lost."""
        data = self._snapshot.data
        if data is not None and name not in self._origin.columns:
            return replace(self._origin, columns=data.read([name]))[name]
        if (own := self._own(name)) is None:
            raise out_of_reach(name)
        return as_column(as_series(own), name)

    def header(self, typed: set[str], known: set[str]) -> Data:
        held = {name for name in known if self._own(name) is not None}
        return self._snapshot.data or Data(dict.fromkeys(typed - known | held))

    def source(self, names: Sequence[str], optional: Collection[str]) -> Source:
        frame = Frame({name: self._column(name) for name in names}, self._origin.labels)
        return MemorySource(frame.complete(optional, "raise", None))

    def with_side(self, side: Self) -> Self:
        return replace(self, _table=replace(self._table, side=side.table))


class MemorySource(Source):
    """One frame, cut from `data`. The columns called `keep` are copied from there too."""

    in_memory = True

    def __init__(
        self,
        frame: Frame,
        data: Data | None = None,
        keep: Sequence[str] = (),
        labelled: bool = True,
    ) -> None:
        if not len(frame):
            counts = {name: is_missing(each).sum() for name, each in frame.columns.items()}
            raise no_rows(frame.dropped, max(counts, key=counts.__getitem__).rstrip("="))
        self.sample, self._labelled = frame, labelled
        self._kept = deepcopy(data.read(keep)) if data else {}
        self._snapshot = Snapshot(data and data.detached())

    def reduce(self, function: Callable[[Frame], Summary], merge: Merge[Summary]) -> Summary:
        return function(self.sample)

    def rows(self, encode: Callable[[Frame], Table], find: Finder, keep: Iterable[str]) -> Rows:
        inputs = {name: self.sample.columns[name] for name in keep}
        origin = replace(self.sample, columns=deepcopy(inputs) | self._kept)
        return MemoryRows(encode(self.sample), origin, self._labelled, find, self._snapshot)
