"""The few kinds of column that every input is turned into.

Numbers and booleans are numpy arrays, times are pandas indexes, and everything else is
`Labels`. Each kind holds its own missing values: NaN, NaT or the code -1.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_bases.errors import DataError

Times = pd.DatetimeIndex | pd.TimedeltaIndex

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

    def seen(self) -> list[Hashable]:
        """List the levels that some row has."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        return [self.levels[position] for position in np.flatnonzero(counts).tolist()]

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
        return np.array(values, dtype=object) if nested else pd.Series(values)
    if hasattr(values, "toarray"):
        return values.toarray()
    if hasattr(values, "__array__"):
        return np.asarray(values)
    raise DataError(f"{name} is a {type(values).__name__}, not a column of values.")


def _from_series(series: "pd.Series[Any]") -> Column:
    dtype = series.dtype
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
    if kind in "iub" and not series.hasnans:
        return series.to_numpy(dtype={"i": np.int64, "u": np.uint64, "b": np.bool_}[kind])
    if kind in "iuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    labels = as_labels(series)
    if kind != "b" and all(isinstance(level, _NUMBER) for level in labels.levels):
        return as_numbers(labels, "")
    return labels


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
    if words := [level for level in column.seen() if not isinstance(level, _NUMBER)]:
        parsed = pd.to_numeric(pd.Series(words, dtype=object).astype(str), errors="coerce")
        word = words[int(parsed.isna().argmax())]
        raise DataError(
            f"{name} must hold numbers, but {word!r} is {'text, ' * isinstance(word, str)}not a "
            "number. Convert the column with pd.to_numeric or pd.to_datetime."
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
    elif is_flag(column) and isinstance(column, Labels) and (column.codes >= 0).all():
        return np.array(column.levels, dtype=bool).take(column.codes)
    return column


def is_flag(column: Column) -> bool:
    """Whether `column` holds True and False, and perhaps missing values."""
    if isinstance(column, Labels):
        return not column.declared and all(isinstance(level, bool) for level in column.levels)
    return isinstance(column, np.ndarray) and column.dtype == np.bool_


@dataclass(frozen=True)
class ColumnType:
    """What a training column held, so that later rows can be read in the same way."""

    kind: Literal["number", "label", "date", "duration"]
    zone: tzinfo | None = None
    categories: tuple[Hashable, ...] | None = None
    ordered: bool = False

    @classmethod
    def of(cls, column: Column, *, categories: bool) -> "ColumnType":
        """Describe `column`, with its declared `categories` if an expression may rely on them."""
        if isinstance(column, np.ndarray):
            return NUMBER
        if not isinstance(column, Labels):
            return cls("date", column.tz) if hasattr(column, "tz") else cls("duration")
        if categories and column.declared:
            return cls("label", None, tuple(column.levels), column.ordered)
        return cls("label")

    def conform(self, column: Column, name: str) -> Column:
        """Convert `column` to this type."""
        if self.kind == "number":
            return column if isinstance(column, np.ndarray) else as_numbers(column, name)
        if self.kind == "label":
            if self.categories is None:
                return column
            labels = as_labels(column)
            levels = list(dict.fromkeys([*self.categories, *labels.levels]))
            codes = labels.recoded({level: code for code, level in enumerate(levels)})
            return Labels(codes, levels, True, self.ordered)
        try:
            return self._times(column)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} held {self.kind}s in training, but not now: {error}") from None

    def _times(self, column: Column) -> Column:
        is_text = isinstance(column, Labels) and not any(
            isinstance(x, _NUMBER) for x in column.levels
        )
        if is_text or is_missing(column).all():
            text = as_series(column).astype(object)
            dated = self.kind == "date"
            parsed = pd.to_datetime(text, format="ISO8601") if dated else pd.to_timedelta(text)
            column = _from_series(parsed)
        if self.kind == "date" and isinstance(column, pd.DatetimeIndex):
            if column.tz is None and self.zone is not None:
                return column.tz_localize(self.zone)
            return column if column.tz is None else column.tz_convert(self.zone)
        if self.kind == "duration" and isinstance(column, pd.TimedeltaIndex):
            return column
        raise TypeError(f"it holds values such as {as_series(column[:1]).tolist()[0]!r}.")


NUMBER = ColumnType("number")


def listed(levels: Sequence[Hashable], most: int = 20) -> str:
    """Show the first few `levels`, for a message."""
    return ", ".join(map(repr, levels[:most])) + ", ..." * (len(levels) > most)
