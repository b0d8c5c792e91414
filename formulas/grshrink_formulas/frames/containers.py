"""The caller's frames, dicts and arrays, seen as named columns."""

import copy
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError, unknown

from .columns import Column, Labels, as_column
from .r_frames import is_r, to_pandas


class Data:
    """The caller's frame or dict, seen as named columns. It is never changed."""

    def __init__(self, data: Any) -> None:
        if is_dask(data):
            data = data.compute()
        elif is_r(data):
            data = to_pandas(data)
        elif isinstance(data, pd.Series):
            data = pd.DataFrame([data.to_dict()], index=[0 if data.name is None else data.name])
        elif isinstance(data, list) and data and isinstance(data[0], Mapping):
            data = pd.DataFrame(data, dtype=object)
        elif isinstance(data, np.ndarray) and data.dtype.names:
            data = {name: data[name] for name in data.dtype.names}
        elif not isinstance(data, pd.DataFrame | Mapping):
            data = _as_narwhals(data)
        self._data = data
        keys = data.columns.tolist() if isinstance(data, pd.DataFrame) else None
        keys = keys or list(data if isinstance(data, Mapping) else data.columns)
        self.names: dict[str, Any] = dict(zip(map(str, keys), keys, strict=True))
        self._repeats = len(self.names) < len(keys)
        self.first_used: Iterable[str] = ()  #: of a dict, the columns that say how long it is

    @cached_property
    def index(self) -> "pd.Index[Any]":
        """The rows' labels, or their positions."""
        if isinstance(self._data, pd.DataFrame):
            return self._data.index
        if not isinstance(self._data, Mapping):
            return pd.RangeIndex(len(self._data))
        used = [name for name in self.first_used if name in self.names] or self.names
        values = [v for name in used if not _is_scalar(v := self._data[self.names[name]])]
        labelled = next((v.index for v in values if isinstance(v, pd.Series)), None)
        return pd.RangeIndex(len(values[0]) if values else 1) if labelled is None else labelled

    def detached(self) -> "Data":
        """Copy the container but not its values, which pandas copies when they are written to."""
        data, other = self._data, copy.copy(self)
        if isinstance(data, Mapping):
            other._data = {
                k: v.copy(deep=False) if isinstance(v, pd.Series) else v for k, v in data.items()
            }
        else:
            other._data = data.copy(deep=False) if isinstance(data, pd.DataFrame) else data.clone()
        return other

    def read(self, names: Collection[str]) -> dict[str, Column]:
        """Give the columns called `names`."""
        for name in names:
            if name not in self.names:
                raise DataError(unknown("column", name, self.names))
        if self._repeats:
            labels = pd.Index(list(map(str, self._data)))
            for name in labels[labels.duplicated()].intersection(list(names)):
                raise DataError(f"The data have more than one column called {name!r}.")
        columns = self._read_wide(names) if len(names) > 32 else {}
        return {name: columns[name] if name in columns else self._read(name) for name in names}

    def _read(self, name: str) -> Column:
        values = self._data[self.names[name]]
        if isinstance(self._data, pd.DataFrame):
            return as_column(values, name)
        if type(values) is np.ndarray and values.shape == (len(self.index),):
            return as_column(values, name)
        return aligned(values, self.index, name)

    def _read_wide(self, names: Collection[str]) -> dict[str, Column]:
        """Take a short, wide frame's float columns in one go, as pandas is slow to give each."""
        frame = self._data
        if not isinstance(frame, pd.DataFrame) or len(frame) > 10_000 or self._repeats:
            return {}
        floats = zip(self.names, frame.dtypes.to_numpy() == np.dtype(np.float64), strict=True)
        chosen = {n: j for j, (n, is_float) in enumerate(floats) if is_float and n in names}
        return dict(zip(chosen, frame.iloc[:, list(chosen.values())].to_numpy().T, strict=True))


def _is_scalar(value: object) -> bool:
    return value is None or pd.api.types.is_scalar(value) or getattr(value, "ndim", 1) == 0


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask DataFrame. Dask is not imported to find out."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def _as_narwhals(data: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        raise DataError(
            "The data must be a pandas, polars, pyarrow or Dask frame, or a dict of columns, "
            f"not {type(data).__name__}."
        )
    return frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame


def _from_narwhals(values: Any) -> Any:
    """Convert a polars or pyarrow column, without needing pyarrow for polars."""
    import narwhals

    series = narwhals.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, narwhals.Series):
        return values
    dtype = series.dtype
    if dtype == narwhals.Enum or dtype == narwhals.Categorical:
        if series.implementation.is_pyarrow():
            return series.to_native().to_pandas()
        levels = dtype.categories if isinstance(dtype, narwhals.Enum) else None
        return pd.Categorical(series.cast(narwhals.String).to_numpy(), levels, levels is not None)
    if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
    if dtype == narwhals.Int128:
        return series.to_list()
    if dtype.is_integer() and series.null_count():  # numpy would have floats, and round them
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return series.to_numpy()


def aligned(values: Any, index: "pd.Index[Any] | int", name: str) -> Column:
    """Read one value per row: by label if both sides have labels, else by position."""
    count = index if isinstance(index, int) else len(index)
    if _is_scalar(values):
        single = values.reshape(1) if isinstance(values, np.ndarray) else [values]
        return as_column(single, name)[np.zeros(count, dtype=np.intp)]
    if isinstance(values, pd.Series | pd.DataFrame):
        if not isinstance(index, int) and not values.index.equals(index):
            if not values.index.is_unique or not index.isin(values.index).all():
                raise DataError(
                    f"The index of {name.rstrip('=')} does not match the data's. "
                    "To match rows by position, pass its .to_numpy()."
                )
            values = values.reindex(index)
    elif not isinstance(values, np.ndarray | list | tuple | Labels):
        values = _from_narwhals(values)
    column = as_column(values, name)
    if len(column) != count:
        raise DataError(f"{name.rstrip('=')} has {len(column)} values for {count} rows.")
    return column


def is_frame(data: Any) -> bool:
    """Whether `data` has named columns."""
    if is_r(data):
        return "data.frame" in data.rclass
    return isinstance(data, dict) or hasattr(data, "columns") or hasattr(data, "collect_schema")


def matrix_columns(values: Any, name: str) -> Sequence[Column]:
    """Split an array, or a list of rows, into its columns."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "O" and values.ndim == 2:
        return [as_column(column, name) for column in values.T]
    matrix = as_column(values, name)
    return list(matrix.T) if isinstance(matrix, np.ndarray) and matrix.ndim == 2 else [matrix]
