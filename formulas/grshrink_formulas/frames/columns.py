"""The few kinds of column that every input is turned into.

Numbers and booleans are numpy arrays, times are pandas indexes, and everything else is
`Labels`. Each kind holds its own missing values: NaN, NaT or the code -1.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_bases.errors import DataError

from .r_frames import R_MISSING_INTEGER
from .text import reading_of

Times = pd.DatetimeIndex | pd.TimedeltaIndex

#: From here on, floats skip whole numbers.
EXACT_FLOATS = 2**53

_NUMBER = Real | Decimal | np.bool_


@dataclass(frozen=True, eq=False, slots=True)
class Labels:
    """A categorical column."""

    codes: NDArray[np.signedinteger[Any]]  #: each row's position in `levels`, or -1
    levels: Sequence[Hashable]
    declared: bool = False  #: whether the user chose these levels and their order
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared, self.ordered)

    def counts(self) -> dict[Hashable, int]:
        """Count the rows of each level that has any."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        present = np.flatnonzero(counts)
        pairs = zip(present.tolist(), counts[present].tolist(), strict=True)
        return {self.levels[at]: count for at, count in pairs}

    def seen(self) -> list[Hashable]:
        """List the levels that some row has."""
        return list(self.counts())

    def recoded(self, positions: dict[Hashable, int]) -> NDArray[np.int32]:
        """Give each row's entry in `positions`, matched by label, or -1."""
        table = [positions.get(level, -1) for level in self.levels]
        return np.array([*table, -1], dtype=np.int32).take(self.codes)


Column: TypeAlias = NDArray[Any] | Labels | pd.DatetimeIndex | pd.TimedeltaIndex


def as_column(values: Any, name: str) -> Column:
    """Turn a Series, array or list into a column. The result may share its memory."""
    if isinstance(values, Labels | Times):
        return values
    if not isinstance(values, np.ndarray | pd.Series):
        values = _as_array(values, name)
    dtype = values.dtype
    if isinstance(values, np.ma.MaskedArray):
        return as_column(np.where(np.ma.getmaskarray(values), np.array(None), values.data), name)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub" and values.ndim in (1, 2):
        array = values.to_numpy() if isinstance(values, pd.Series) else np.asarray(values)
        if dtype == np.int32 and array.min(initial=0) == R_MISSING_INTEGER:  # as reticulate passes
            array = np.where(array == R_MISSING_INTEGER, np.nan, array)
        return array[:, 0] if array.shape[1:] == (1,) else array
    if values.ndim == 2:
        parts = [as_numbers(as_column(part, name), name) for part in np.asarray(values).T]
        return as_column(np.array(parts).T, name)
    if values.ndim != 1 or dtype.kind in "cV":
        raise DataError(
            f"{name} must be a column of real values, not {dtype} of shape {values.shape}."
        )
    try:
        return _from_series(pd.Series(values, copy=False))
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise DataError(f"{name} holds neither numbers, dates nor labels: {error}") from None


def _as_array(values: Any, name: str) -> Any:
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if isinstance(values, list | tuple | range):
        nested = len(values) and isinstance(values[0], list | tuple | np.ndarray)
        if nested:
            return np.array(values, dtype=object)
        series = pd.Series(values)
        rounded = series.dtype.kind == "f" and (series.abs() >= EXACT_FLOATS).any()
        return pd.Series(values, dtype=object) if rounded else series
    if hasattr(values, "toarray"):
        return values.toarray()
    if hasattr(values, "__array__"):
        return np.asarray(values)
    raise DataError(f"{name} is a {type(values).__name__}, not a column of values.")


def _from_series(series: "pd.Series[Any]") -> Column:
    dtype = series.dtype
    if hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type"):  # an Arrow dictionary
        return _from_series(series.array.__arrow_array__().to_pandas())
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.asarray(series.array.codes)
        return Labels(codes, dtype.categories.tolist(), True, bool(dtype.ordered))
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex(series).to_timestamp()
    kind: str = dtype.kind
    if kind == "O" and not isinstance(dtype, pd.StringDtype):
        series = series.astype(object)
        kind = _OBJECT_KINDS.get(pd.api.types.infer_dtype(series, skipna=True), "O")
        if kind == "M":
            zones = {getattr(value, "tzinfo", None) for value in series.dropna()}
            return pd.DatetimeIndex(pd.to_datetime(series, utc=len(zones) > 1))
        if kind == "p":
            return _from_series(pd.Series(pd.PeriodIndex(series)))
    if kind in "Mm":
        return pd.DatetimeIndex(series) if kind == "M" else pd.TimedeltaIndex(series)
    if kind in "iub" and not series.hasnans and (kind == "b" or series.dtype != object):
        return series.to_numpy(dtype={"i": np.int64, "u": np.uint64, "b": np.bool_}[kind])
    if kind in "iuf":
        return _numbers(series, whole=kind == "i")
    labels = as_labels(series)
    if kind != "b" and all(isinstance(level, _NUMBER) for level in labels.levels):
        return as_numbers(labels, "")
    return labels


def _numbers(series: "pd.Series[Any]", *, whole: bool) -> Column:
    """Give floats, unless they would merge whole numbers: those are labels until `widened`."""
    floats = series.to_numpy(dtype=np.float64, na_value=np.nan)
    if series.dtype.kind != "f" and (np.abs(floats) >= EXACT_FLOATS).any():
        labels = as_labels(series)
        levels: Sequence[Any] = labels.levels
        if all(not isinstance(each, float) and each == int(each) for each in levels):
            return Labels(labels.codes, [int(each) for each in levels])
    elif whole and not series.hasnans:
        return floats.astype(np.int64)
    return floats


_OBJECT_KINDS = {
    "boolean": "b",
    "integer": "i",
    "integer-na": "f",
    "floating": "f",
    "decimal": "f",
    "date": "M",
    "datetime": "M",
    "datetime64": "M",
    "timedelta": "m",
    "timedelta64": "m",
    "period": "p",
}


def as_labels(column: "Column | pd.Series[Any]") -> Labels:
    """Treat each distinct value as a level."""
    if isinstance(column, Labels):
        return column
    if column.ndim != 1:
        raise DataError("A factor must be a single column.")
    codes, levels = pd.factorize(column)
    return Labels(codes.astype(np.int32), levels.tolist())


def as_numbers(column: Column, name: str) -> FloatArray:
    """Give a column as float64, or show a value that is not a number."""
    if isinstance(column, np.ndarray):
        return column.astype(np.float64, copy=False)
    if not isinstance(column, Labels):
        raise DataError(f"{name} holds dates or durations, but numbers are needed.")
    if not all(isinstance(level, _NUMBER) for level in column.seen()):
        reading = reading_of(column.levels, name)  # the cause may be in a row that was dropped
        shown = reading.shown
        if isinstance(shown, _NUMBER):
            shown = next(level for level in column.levels if not isinstance(level, _NUMBER))
        advice = f" {reading.advice}" * (reading.share >= 0.5)
        raise DataError(
            f"{name} must hold numbers, but {shown!r} is {'text, ' * isinstance(shown, str)}not a "
            f"number.{advice}"
        )
    table = [float(level) if isinstance(level, _NUMBER) else np.nan for level in column.levels]
    return np.array([*table, np.nan]).take(column.codes)


def as_series(column: Column) -> Any:
    """Give a column in the form that users' functions and pandas methods expect."""
    if not isinstance(column, Labels):
        return pd.Series(column, copy=True) if column.ndim == 1 else column.copy()
    levels = pd.Index(list(column.levels), tupleize_cols=False)
    values = pd.Categorical.from_codes(column.codes, levels, column.ordered)
    return pd.Series(values if column.declared else np.asarray(values))


def is_missing(column: Column) -> Mask:
    """Mark the rows that lack a value."""
    if isinstance(column, Labels):
        return column.codes < 0
    missing = np.asarray(pd.isna(column))
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))


def widened(column: Column) -> Column:
    """Give complete rows their plain type: float64, int64 or bool."""
    if isinstance(column, np.ndarray):
        kind = column.dtype.kind
        if kind == "f" or (kind in "iu" and column.dtype.itemsize < 8):
            return column.astype(np.float64 if kind == "f" else np.int64, copy=False)
    elif (
        isinstance(column, Labels) and (dtype := _plain_type(column)) and (column.codes >= 0).all()
    ):
        return np.array(column.levels, dtype=dtype).take(column.codes)
    return column


def _plain_type(labels: Labels) -> type | None:
    """Give the type of booleans or whole numbers that are labels only for their missing values."""
    levels: Sequence[Any] = labels.levels
    if is_flag(labels):
        return bool
    if labels.declared or not all(type(each) is int for each in levels):
        return None
    low, high = min(levels), max(levels)
    if max(-low, high) < EXACT_FLOATS:
        return None
    return (
        np.int64
        if low >= -(2**63) and high < 2**63
        else np.uint64
        if low >= 0 and high < 2**64
        else None
    )


def is_long(labels: Labels) -> bool:
    """Whether `labels` are whole numbers that floats would round."""
    return _plain_type(labels) not in (None, bool)


def is_flag(column: Column) -> bool:
    """Whether `column` holds True and False, and perhaps missing values."""
    if isinstance(column, Labels):
        return not column.declared and all(isinstance(level, bool) for level in column.levels)
    return isinstance(column, np.ndarray) and column.dtype == np.bool_


def listed(levels: Sequence[Hashable], most: int = 20) -> str:
    """Show the first few `levels`, for a message."""
    return ", ".join(map(repr, levels[:most])) + ", ..." * (len(levels) > most)
