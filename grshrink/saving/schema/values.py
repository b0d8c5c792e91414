"""How Python's and pandas' own values are saved."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...algebra.sparse import SparseRoot

#: The types that a formula may name, as in ``x.astype(float)``.
TYPES = {each.__name__: each for each in (bool, int, float, str, np.int64, np.float64)}

_INSTANT, _DURATION = datetime.datetime | np.datetime64, datetime.timedelta | np.timedelta64


def _zone_name(zone: datetime.tzinfo) -> str | float:
    if (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds()
    name = str(getattr(zone, "key", zone))
    if name.startswith("tzfile("):  # dateutil knows a zone only by its file
        return name.rpartition("zoneinfo/")[2].removesuffix("')")
    return name


def _zone(name: str | float) -> datetime.tzinfo:
    if isinstance(name, str):
        return ZoneInfo(name)
    return datetime.timezone(datetime.timedelta(seconds=name))


def _timestamp(text: str, zone: datetime.tzinfo | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


def _index(levels: Sequence[Any], names: list[Any]) -> Any:
    if len(levels) == 1:
        return pd.Index(levels[0], name=names[0], tupleize_cols=False)
    return pd.MultiIndex.from_arrays(levels, names=names)


def _frame(values: Sequence[Any], index: Any, columns: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


def _values(labelled: Any) -> Any:
    values = labelled.to_numpy()
    return values if values.dtype.kind in "biuf" else labelled.tolist()


def _levels(index: Any) -> list[Any]:
    return [_values(index.get_level_values(at)) for at in range(index.nlevels)]


def _positions(start: int, stop: int, step: int, name: Any) -> pd.RangeIndex:
    return pd.RangeIndex(start, stop, step, name=name)


#: For each tag: the types that it stands for, how to take one apart, and how to rebuild it.
VALUES: dict[str, tuple[Any, Callable[[Any], Iterable[Any]], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(float(x))], float),
    "list": (list, list, lambda *items: list(items)),
    "set": (set | frozenset, lambda x: sorted(x, key=repr), lambda *items: set(items)),
    "dict": (Mapping, lambda x: x.items(), lambda *items: dict(items)),
    "slice": (slice, lambda x: (x.start, x.stop, x.step), slice),
    "range": (range, lambda x: (x.start, x.stop, x.step), range),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "timestamp": (_INSTANT, lambda x: ((t := pd.Timestamp(x)).isoformat(), t.tzinfo), _timestamp),
    "duration": (_DURATION, lambda x: [str(pd.Timedelta(x))], pd.Timedelta),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "zone": (datetime.tzinfo, lambda x: [_zone_name(x)], _zone),
    "period": (pd.Period, lambda x: (x.start_time, x.freqstr), pd.Period),
    "interval": (pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
    "sparse root": (SparseRoot, SparseRoot.arrays, SparseRoot.from_arrays),
    "objects": (np.ndarray, lambda x: [x.tolist()], lambda items: np.array(items, dtype=object)),
    "positions": (pd.RangeIndex, attrgetter("start", "stop", "step", "name"), _positions),
    "index": (pd.Index, lambda x: (_levels(x), list(x.names)), _index),
    "series": (pd.Series, lambda x: (_values(x), x.index, None, x.name), pd.Series),
    "frame": (
        pd.DataFrame,
        lambda x: ([_values(c) for _, c in x.items()], x.index, x.columns),
        _frame,
    ),
}
