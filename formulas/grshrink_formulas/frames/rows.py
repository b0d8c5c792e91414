"""A model's own copy of its rows, which can be replayed in chunks."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_bases.errors import DataError

from .columns import Column, Labels, as_series, is_missing
from .containers import aligned
from .frame import Frame

Item = TypeVar("Item")
Summary = TypeVar("Summary")
Merge: TypeAlias = Callable[[Summary, Summary], Summary]
#: Finds a column of the data, by name, in a table that holds it as it is.
Finder: TypeAlias = Callable[["Table", str], Column | None]


@dataclass(frozen=True, eq=False, slots=True)
class Table:
    """Complete rows with the formula's expressions evaluated. A `Design` knows what is where."""

    numbers: FloatArray  #: (m, n): each numeric column is contiguous
    labels: tuple[Labels, ...] = ()
    response: FloatArray | None = None
    weights: FloatArray | None = None
    offset: FloatArray | None = None

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def __getitem__(self, rows: "slice | IntArray") -> "Table":
        vectors = self.response, self.weights, self.offset
        return Table(
            self.numbers[:, rows] if isinstance(rows, slice) else self.numbers.take(rows, axis=1),
            tuple(labels[rows] for labels in self.labels),
            *(None if vector is None else vector[rows] for vector in vectors),
        )

    def chunks(self, size: int) -> list["Table"]:
        """Cut into views of at most `size` rows."""
        if len(self) <= size:
            return [self]
        return [self[start : start + size] for start in range(0, len(self), size)]


def cores() -> int:
    """Count the cores that this process may use."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return count or 1


def threaded(function: Callable[[Item], Summary], items: Sequence[Item]) -> Iterator[Summary]:
    """Apply `function` on all cores, in order, holding few results at a time.

    The threads end with the call, so a process can fork safely afterwards.
    """
    workers = min(cores(), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Summary]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Rows(ABC):
    """The complete rows of positive weight that a model is fitted to."""

    in_memory: bool

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def dropped(self) -> int:
        """The number of rows left out for a missing value."""

    @property
    def index(self) -> "pd.Index[Any] | None":
        """The rows' labels, if they are in memory and the input had any."""
        return None

    @abstractmethod
    def reduce(
        self, function: Callable[[Table], Summary], merge: Merge[Summary], size: int
    ) -> Summary:
        """Summarise each chunk of at most `size` rows, and `merge` neighbours in row order."""

    @abstractmethod
    def transform(self, function: Callable[[Table], Table]) -> "Rows":
        """Pass the rows through `function`, which keeps their number."""

    @property
    def table(self) -> Table:
        """All the rows at once, if they are in memory."""
        raise _needs_memory("A result for each training row")

    def map(self, function: Callable[[Table], NDArray[Any]], size: int) -> NDArray[Any]:
        """Join `function`'s results on chunks of at most `size` rows, along the first axis."""
        chunks = self.table.chunks(size)
        if len(chunks) == 1:
            return function(chunks[0])
        joined = None
        for count, part in enumerate(threaded(function, chunks)):
            if joined is None:
                joined = np.empty((self.nobs, *part.shape[1:]), part.dtype)
            joined[count * size : (count + 1) * size] = part
        assert joined is not None
        return joined

    def take(self, positions: IntArray) -> "Rows":
        """Select or reorder rows, if they are in memory."""
        raise _needs_memory("Putting rows in order")

    def align(self, values: Any, name: str) -> NDArray[Any]:
        """Pick these rows' entries from `values`, the argument called `name`.

        `values` is a Series, matched by index; an array with one entry for each row of the
        caller's data, or for each of these rows; or the name of a column that was kept, or that the
        formula uses as it is.
        """
        raise _needs_memory(f"{name}=")


def _needs_memory(what: str) -> DataError:
    return DataError(
        f"{what} needs the rows in memory, but they are in a Dask DataFrame. Use predict(), "
        "which stays lazy, or fit to data.compute()."
    )


@dataclass(frozen=True, eq=False)
class MemoryRows(Rows):
    """Rows held in this process."""

    in_memory = True

    _table: Table
    _origin: Frame  #: where the rows stood in the caller's data, and any columns kept from it
    _labelled: bool
    _find: Finder | None = None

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
            found = self._find(self._table, values) if self._find else None
            column = origin[values] if values in origin.columns else found
            if column is None:
                raise DataError(
                    f"The model kept no column {values!r}. Pass {name}=data[{values!r}] instead, "
                    f"or give from_formula keep={values!r}."
                )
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
