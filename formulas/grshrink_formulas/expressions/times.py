"""Dates and durations as numbers of days."""

from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray

from .tree import Call, Node

_SECONDS_PER_DAY = 86_400
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Elapsed:
    """Dates as days since an origin, or durations as days."""

    origin: int | None  #: seconds since 1970 in UTC; None for durations
    zone: tzinfo | None = None

    def __call__(self, times: Any) -> FloatArray:
        per_second = _TICKS_PER_SECOND[times.unit]
        seconds, ticks = np.divmod(times.asi8, per_second)
        days = (seconds - (self.origin or 0) + ticks / per_second) / _SECONDS_PER_DAY
        return np.where(times.isna(), np.nan, days)

    def display(self, days: FloatArray) -> "pd.Index[Any]":
        """Turn days back into dates or durations, to the microsecond."""
        since = np.rint(np.asarray(days) * _SECONDS_PER_DAY * 1e6).astype("timedelta64[us]")
        if self.origin is None:
            return pd.TimedeltaIndex(since)
        dates = pd.DatetimeIndex(np.datetime64(self.origin, "s") + since)
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)

    def measure(self, given: Any) -> float:
        """Express one date or duration that the user gave in days."""
        if self.origin is None or isinstance(given, timedelta):
            return float(pd.Timedelta(given) / pd.Timedelta(days=1))
        date = pd.DatetimeIndex([given])
        return float(self(date.tz_localize(self.zone) if date.tz is None else date)[0])


def clock_of(node: Node) -> Elapsed | None:
    """Give the conversion that made `node` a number, if it is a time."""
    operation = node.operation if isinstance(node, Call) else None
    return operation if isinstance(operation, Elapsed) else None
