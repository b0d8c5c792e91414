"""A model's own copy of its rows, which can be replayed in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import COMPILED_ROWS, Block, FloatArray, IntArray, dense
from grshrink_bases.errors import DataError

from .columns import Column, Labels
from .containers import Data
from .frame import Frame
from .threads import threaded

#: The columns below which few rows are quicker written out than banded.
_NARROW = 200

Summary = TypeVar("Summary")
Merge: TypeAlias = Callable[[Summary, Summary], Summary]
#: Finds a column of the data, by name, in a table that holds it as it is.
Finder: TypeAlias = Callable[["Table", str], Column | None]


class Memory:
    """The block that each smooth last made of some variables. No copy or pickle takes it along."""

    def __init__(self, numbers: FloatArray, labels: tuple[Labels, ...]) -> None:
        self._numbers, self._labels, self._blocks = numbers, labels, dict[str, tuple[Any, Block]]()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def block(self, term: Any, table: "Table") -> Block:
        if table.numbers is not self._numbers or table.labels is not self._labels:
            return cast(Block, term.block(table))
        known, block = self._blocks.get(term.name, (None, None))
        if known is not term or block is None:
            block = term.block(table)
            block = dense(block) if len(table) < COMPILED_ROWS and term.width < _NARROW else block
            self._blocks[term.name] = term, block
        return block


@dataclass(frozen=True, eq=False, slots=True)
class Table:
    """Complete rows with the formula's expressions evaluated. A `Design` knows what is where."""

    numbers: FloatArray  #: (m, n): each numeric column is contiguous
    labels: tuple[Labels, ...] = ()
    response: FloatArray | None = None
    weights: FloatArray | None = None
    offset: FloatArray | None = None
    side: "Table | None" = None  #: the same rows, as the design that `beside` gave reads them
    memory: "Memory | None" = None

    def remembering(self) -> "Table":
        """Have the smooths' columns kept, for a small table that will be read many times."""
        return replace(self, memory=Memory(self.numbers, self.labels))

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def __getitem__(self, rows: "slice | IntArray") -> "Table":
        vectors = self.response, self.weights, self.offset, self.side
        return Table(
            self.numbers[:, rows] if isinstance(rows, slice) else self.numbers.take(rows, axis=1),
            tuple(labels[rows] for labels in self.labels),
            *(None if vector is None else vector[rows] for vector in vectors),  # type: ignore[arg-type]
        )

    def chunks(self, size: int) -> list["Table"]:
        """Cut into views of at most `size` rows, and nearly equal, so that cores end together."""
        if len(self) <= size:
            return [self]
        even = ceil(len(self) / ceil(len(self) / size))
        size = max(even, min(size, COMPILED_ROWS))  # fewer rows would leave the compiled loops
        return [self[start : start + size] for start in range(0, len(self), size)]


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
        joined, size = None, len(chunks[0])
        for count, part in enumerate(threaded(function, chunks)):
            if joined is None:
                joined = np.empty((self.nobs, *part.shape[1:]), part.dtype)
            joined[count * size : (count + 1) * size] = part
        assert joined is not None
        return joined

    def take(self, positions: IntArray) -> "Rows":
        """Select or reorder rows, if they are in memory."""
        raise _needs_memory("Putting rows in order")

    def column(self, name: str) -> "pd.Series[Any]":
        """Give these rows' values of one of the data's columns, if they are in memory."""
        raise _needs_memory(f"The column {name!r}")

    def align(self, values: Any, name: str) -> NDArray[Any]:
        """Pick these rows' entries from `values`, the argument called `name`.

        `values` is a Series, matched by index; an array with one entry for each row of the
        caller's data, or for each of these rows; or the name of any of its columns.
        """
        raise _needs_memory(f"{name}=")

    @abstractmethod
    def header(self, typed: set[str], known: set[str]) -> Data:
        """Give data with the names of the caller's columns.

        If those are gone, a name that is `typed` is taken for a column, unless it is `known` to
        mean something else and the model holds no such column.
        """

    @abstractmethod
    def source(self, names: Sequence[str], optional: Collection[str]) -> "Source":
        """Read other columns of these rows. Only the `optional` ones may lack a value."""

    @abstractmethod
    def with_side(self, side: Self) -> Self:
        """Give each table its `Table.side`, from rows that were made from a `source`."""


def _needs_memory(what: str) -> DataError:
    return DataError(
        f"{what} needs the rows in memory, but they are in a Dask DataFrame. Use predict(), "
        "which stays lazy, or fit to data.compute()."
    )


class Source(ABC):
    """Complete rows whose expressions are still being learnt, in one frame or in many."""

    sample: Frame  #: some of the rows, at least one; all of them if `in_memory`
    in_memory: bool

    @abstractmethod
    def reduce(self, function: Callable[[Frame], Summary], merge: Merge[Summary]) -> Summary:
        """Summarise each frame that has rows, and merge the summaries."""

    @abstractmethod
    def rows(self, encode: Callable[[Frame], Table], find: Finder, keep: Iterable[str]) -> Rows:
        """Evaluate the frames into the model's own rows. `find` cannot find those in `keep`."""


def no_rows(dropped: int, worst: str | None = None) -> DataError:
    """Word the error for data that leave nothing to fit."""
    cause = "the data or subset is empty, or every weight is 0"
    if dropped:
        cause = f"all {dropped} have a missing value" + f", most often in {worst}" * bool(worst)
    return DataError(f"There are no rows to fit: {cause}.")
