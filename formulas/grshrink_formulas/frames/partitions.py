"""Rows that stay in a Dask DataFrame. Each pass reads them again, and merges in a tree."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.delayed import delayed

from grshrink_bases.errors import DataError

from .column_types import ColumnType
from .containers import Data
from .extraction import Extraction
from .frame import OFFSET, WEIGHTS, Frame, RowError
from .rows import Finder, Merge, Rows, Source, Summary, Table, no_rows
from .snapshot import Snapshot, out_of_reach

_SAMPLE_ROWS = 1000
_BRANCHES = 4


class _Counted(NamedTuple):
    """A summary of some rows; it is None if there were none."""

    rows: int
    dropped: int
    summary: Any
    error: RowError | None = None


class _Side(NamedTuple):
    """Columns that are read for the model's rows, and have no say in which those are."""

    names: Sequence[str] = ()
    optional: Collection[str] = ()


def _summarise(
    read: Callable[[pd.DataFrame], Frame], function: Callable[[Frame], Any], partition: pd.DataFrame
) -> _Counted:
    try:
        frame = read(partition)
        return _Counted(len(frame), frame.dropped, function(frame) if len(frame) else None)
    except RowError as error:
        return _Counted(0, 0, None, error)


def _merge(merge: Merge[Any], *parts: _Counted) -> _Counted:
    for part in parts:
        if part.error:
            return part
    summaries = [part.summary for part in parts if part.rows]
    rows, dropped = sum(part.rows for part in parts), sum(part.dropped for part in parts)
    return _Counted(rows, dropped, reduce(merge, summaries) if summaries else None)


def _read(
    extraction: Extraction, side: _Side, types: dict[str, ColumnType], partition: pd.DataFrame
) -> Frame:
    frame = replace(extraction(data := Data(partition)), types=types)
    others = replace(frame, columns=data.read(side.names))
    others.complete(side.optional, "raise", None)
    return replace(frame, columns={**frame.columns, **others.columns})


def _head(frame: Frame) -> Frame:
    head = frame.take(np.arange(min(len(frame), _SAMPLE_ROWS)))
    return Frame({name: head[name] for name in head.columns}, head.labels)


def _only(data: Any, names: Collection[str | None]) -> Any:
    """Select columns in the frame's own order, as Dask mistypes them in any other."""
    return data[[name for name in data.columns if str(name) in names]]


class DaskSource(Source):
    """The partitions of a Dask DataFrame, cut down to the columns that are used."""

    in_memory = False

    def __init__(
        self, data: Any, extraction: Extraction, keep: Sequence[str] = (), side: _Side | None = None
    ) -> None:
        side = side or _Side()
        used = [*extraction.names, *side.names]
        for option, name in ("weights", WEIGHTS), ("offset", OFFSET), ("subset", "subset="):
            given = getattr(extraction, option)
            if is_dask_collection(given):
                data = data.assign(**{name: given})
                extraction, given = replace(extraction, **{option: name}), name  # type: ignore[arg-type]
            if isinstance(given, str):
                used.append(given)
            elif given is not None and not np.isscalar(given):
                raise DataError(f"On Dask, {option} must be a column's name or a Dask Series.")
        Data(data._meta).read([*used, *keep])
        self._extraction, self.snapshot = extraction, Snapshot(data)
        self._kept = _only(data, {*used, *keep})
        self._partitions = _only(data, set(used)).to_delayed()
        self._read = partial(_read, extraction, side, {})
        self.sample = self._sample()
        names = *extraction.names, *side.names
        types = {name: ColumnType.of(self.sample[name], categories=False) for name in names}
        self._read = partial(_read, extraction, side, types)

    @property
    def data(self) -> Any:
        """The caller's frame or, after pickling, the columns of it that were used or kept."""
        return self._kept if self.snapshot.data is None else self.snapshot.data

    def beside(self, side: _Side) -> "DaskSource":
        """Read the same rows, with more columns."""
        for name in side.names:
            if self.snapshot.data is None and name not in map(str, self._kept.columns):
                raise out_of_reach(name)
        return DaskSource(self.data, self._extraction, (), side)

    def _sample(self) -> Frame:
        """Read as few partitions as will give a complete row."""
        start = dropped = 0
        while start < len(self._partitions):
            found = self.counted(_head, lambda one, _: one, self._partitions[start : 2 * start + 1])
            if found.rows:
                return cast(Frame, found.summary)
            start, dropped = 2 * start + 1, dropped + found.dropped
        raise no_rows(dropped)

    def counted(
        self, function: Callable[[Frame], Any], merge: Merge[Any], partitions: Sequence[Any] = ()
    ) -> _Counted:
        """Make one pass, counting the rows on the way."""
        leaf = delayed(partial(_summarise, self._read, function), pure=False)
        branch = delayed(partial(_merge, merge), pure=False)
        level = [leaf(partition) for partition in partitions or self._partitions]
        while len(level) > 1:
            level = [branch(*level[at : at + _BRANCHES]) for at in range(0, len(level), _BRANCHES)]
        found = _Counted(*level[0].compute())
        if found.error:
            raise found.error
        return found

    def reduce(self, function: Callable[[Frame], Summary], merge: Merge[Summary]) -> Summary:
        return cast(Summary, self.counted(function, merge).summary)

    def rows(self, encode: Callable[[Frame], Table], find: Finder, keep: Iterable[str]) -> Rows:
        return DaskRows(self, encode)


def _then(first: Callable[[Any], Any], second: Callable[[Any], Any], value: Any) -> Any:
    return second(first(value))


def _paired(main: Callable[[Frame], Table], side: Callable[[Frame], Table], frame: Frame) -> Table:
    return replace(main(frame), side=side(frame))


def _fold(function: Callable[[Table], Any], merge: Merge[Any], size: int, table: Table) -> Any:
    return reduce(merge, map(function, table.chunks(size)))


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
        self, function: Callable[[Table], Summary], merge: Merge[Summary], size: int
    ) -> Summary:
        fold = partial(_fold, function, merge, size)
        found = self._source.counted(partial(_then, self._encode, fold), merge)
        if vars(self).setdefault("_counts", found[:2]) != found[:2]:
            raise DataError(
                "The Dask DataFrame's rows have changed since the model first read them."
            )
        return cast(Summary, found.summary)

    def transform(self, function: Callable[[Table], Table]) -> Rows:
        return self._remade(self._source, partial(_then, self._encode, function))

    def _remade(self, source: DaskSource, encode: Callable[[Frame], Table]) -> Self:
        rows = type(self)(source, encode)
        rows._counts = self._counts
        return rows

    def header(self, typed: set[str], known: set[str]) -> Data:
        lost = typed - known if self._source.snapshot.data is None else ()
        return Data(dict.fromkeys([*self._source.data.columns, *lost]))

    def source(self, names: Sequence[str], optional: Collection[str]) -> Source:
        return self._source.beside(_Side(names, optional))

    def with_side(self, side: Self) -> Self:
        return self._remade(side._source, partial(_paired, self._encode, side._encode))


def map_partitions(
    function: Callable[..., Any], data: Any, wanted: Collection[str | None], offset: Any
) -> Any:
    """Apply `function` lazily to the `wanted` columns, for a Series with one number per row."""
    if is_dask_collection(offset):
        data, offset = data.assign(**{OFFSET: offset}), OFFSET
    elif offset is not None and not np.isscalar(offset):
        raise DataError("On Dask, offset must be a column's name, a number or a Dask Series.")
    apply = function if offset is None else partial(function, offset=offset)
    meta = apply(data._meta)  # an absent column is reported now, not when the result is computed
    return _only(data, {*wanted, offset}).map_partitions(apply, meta=meta)
