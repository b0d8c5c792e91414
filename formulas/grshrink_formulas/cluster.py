"""Rows that stay in a Dask DataFrame. Each pass reads them again, and merges in a tree."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import delayed

from grshrink_bases.errors import DataError

from .columns import ColumnType
from .frames import OFFSET, WEIGHTS, Data, Frame
from .rows import Rows, Summary, Table, no_rows
from .selection import Selection
from .sources import Source

_SAMPLE_ROWS = 1000
_BRANCHES = 4


class _Counted(NamedTuple):
    """A summary of some rows; it is None if there were none."""

    rows: int
    dropped: int
    summary: Any


def _summarise(
    read: Callable[[pd.DataFrame], Frame], function: Callable[[Frame], Any], partition: pd.DataFrame
) -> _Counted:
    frame = read(partition)
    return _Counted(len(frame), frame.dropped, function(frame) if len(frame) else None)


def _merge(merge: Callable[[Any, Any], Any], *parts: _Counted) -> _Counted:
    summaries = [part.summary for part in parts if part.rows]
    rows, dropped = sum(part.rows for part in parts), sum(part.dropped for part in parts)
    return _Counted(rows, dropped, reduce(merge, summaries) if summaries else None)


def _read(selection: Selection, types: dict[str, ColumnType], partition: pd.DataFrame) -> Frame:
    return replace(selection(Data(partition)), types=types)


def _head(frame: Frame) -> Frame:
    head = frame.take(np.arange(min(len(frame), _SAMPLE_ROWS)))
    return Frame({name: head[name] for name in head.columns}, head.labels)


def _first(one: Frame, _: Frame) -> Frame:
    return one


class DaskSource(Source):
    """The partitions of a Dask DataFrame, cut down to the columns that are used."""

    in_memory = False

    def __init__(self, data: Any, selection: Selection) -> None:
        used = list(selection.names)
        for option, name in ("weights", WEIGHTS), ("offset", OFFSET), ("subset", "subset="):
            given = getattr(selection, option)
            if is_dask_collection(given):
                data = data.assign(**{name: given})
                selection, given = replace(selection, **{option: name}), name  # type: ignore[arg-type]
            if isinstance(given, str):
                used.append(given)
            elif given is not None and not np.isscalar(given):
                raise DataError(f"On Dask, {option} must be a column's name or a Dask Series.")
        named = Data(data._meta)
        named.read(used)
        self._partitions = data[[named.names[name] for name in dict.fromkeys(used)]].to_delayed()
        self._read = partial(_read, selection, {})
        self.sample = self._sample()
        types = {
            name: ColumnType.of(self.sample[name], categories=False) for name in selection.names
        }
        self._read = partial(_read, selection, types)

    def _sample(self) -> Frame:
        """Read as few partitions as will give a complete row."""
        start = dropped = 0
        while start < len(self._partitions):
            found = self.counted(_head, _first, self._partitions[start : 2 * start + 1])
            if found.rows:
                assert isinstance(found.summary, Frame)
                return found.summary
            start, dropped = 2 * start + 1, dropped + found.dropped
        raise no_rows(dropped)

    def counted(
        self,
        function: Callable[[Frame], Any],
        merge: Callable[[Any, Any], Any],
        partitions: Sequence[Any] = (),
    ) -> _Counted:
        """Make one pass, counting the rows on the way."""
        leaf = delayed(partial(_summarise, self._read, function), pure=False)
        branch = delayed(partial(_merge, merge), pure=False)
        level = [leaf(partition) for partition in partitions or self._partitions]
        while len(level) > 1:
            level = [branch(*level[at : at + _BRANCHES]) for at in range(0, len(level), _BRANCHES)]
        return _Counted(*level[0].compute())

    def reduce(
        self, function: Callable[[Frame], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        summary: Summary = self.counted(function, merge).summary
        return summary

    def rows(self, encode: Callable[[Frame], Table]) -> Rows:
        return DaskRows(self, encode)


@dataclass(frozen=True)
class _Then:
    """One function after another, in a form that pickles."""

    first: Callable[[Any], Any]
    second: Callable[[Any], Any]

    def __call__(self, value: Any) -> Any:
        return self.second(self.first(value))


def _fold(
    function: Callable[[Table], Any], merge: Callable[[Any, Any], Any], size: int, table: Table
) -> Any:
    return reduce(merge, map(function, table.chunks(size)))


def _refuse(what: str) -> NoReturn:
    raise DataError(
        f"{what} needs the rows in memory, but they are in a Dask DataFrame. Use predict(), "
        "which stays lazy, or fit to data.compute()."
    )


class DaskRows(Rows):
    """A lazy recipe for the rows."""

    in_memory = False

    def __init__(self, source: DaskSource, encode: Callable[[Frame], Table]) -> None:
        self._source, self._encode = source, encode

    @cached_property
    def _counts(self) -> tuple[int, int]:
        return self._source.counted(len, max)[:2]

    @property
    def nobs(self) -> int:
        return self._counts[0]

    @property
    def dropped(self) -> int:
        return self._counts[1]

    def reduce(
        self,
        function: Callable[[Table], Summary],
        merge: Callable[[Summary, Summary], Summary],
        size: int,
    ) -> Summary:
        found = self._source.counted(
            _Then(self._encode, partial(_fold, function, merge, size)), merge
        )
        if vars(self).setdefault("_counts", found[:2]) != found[:2]:
            raise DataError(
                "The Dask DataFrame's rows have changed since the model first read them."
            )
        summary: Summary = found.summary
        return summary

    def transform(self, function: Callable[[Table], Table]) -> Rows:
        rows = DaskRows(self._source, _Then(self._encode, function))
        rows._counts = self._counts
        return rows

    @property
    def table(self) -> Table:
        _refuse("A result for each training row")

    def take(self, positions: object) -> Rows:
        _refuse("Putting rows in order")

    def align(self, values: Any, name: str) -> NoReturn:
        _refuse(f"{name}=")


def _apply(function: Callable[..., Any], offset: Any, partition: pd.DataFrame) -> Any:
    return function(partition) if offset is None else function(partition, offset=offset)


def map_partitions(
    function: Callable[..., Any], data: Any, wanted: Collection[str | None], offset: Any
) -> Any:
    """Apply `function` lazily to the `wanted` columns, for a Series with one number per row."""
    if is_dask_collection(offset):
        data, offset = data.assign(**{OFFSET: offset}), OFFSET
    elif offset is not None and not np.isscalar(offset):
        raise DataError("On Dask, offset must be a column's name, a number or a Dask Series.")
    apply = partial(_apply, function, offset)
    meta = apply(data._meta)  # an absent column is reported now, not when the result is computed
    used = [name for name in data.columns if str(name) in wanted or name == offset]
    return data[used].map_partitions(apply, meta=meta)
