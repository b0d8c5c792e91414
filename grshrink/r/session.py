"""Calls into R through rpy2. Values cross as objects and are never pasted into R source."""

import os
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError, GRShrinkError

_ONE_CALLER = threading.RLock()  # the embedded R has a single thread
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_MISSING_INTEGER = np.iinfo(np.int32).min  # how R stores an integer or logical NA


class RUnavailableError(GRShrinkError):
    """R, rpy2 or a needed R package is not installed."""


def call(code: str, /, **values: object) -> Any:
    """Evaluate R code with `values` bound as variables, and return the result as numpy.

    Parameters
    ----------
    code
        R source. Its assignments stay in an environment of its own.
    **values
        Numbers, strings, arrays, series, data frames, None, and lists or dicts of these.

    Returns
    -------
    object
        An array for a vector (even of length one) or a matrix, a data frame for a data frame, a
        dict for a named list, a list for any other list, and None for NULL.
    """
    with _ONE_CALLER:
        return _from_r(evaluate(code, **values))


def evaluate(code: str, /, **values: object) -> Any:
    """Evaluate R code as `call` does, but return the rpy2 object."""
    with _ONE_CALLER:
        robjects = _robjects()
        with robjects.default_converter.context():
            scope = robjects.baseenv["new.env"](parent=robjects.globalenv)
            for name, value in values.items():
                scope[name] = _to_r(value)
            return robjects.baseenv["eval"](robjects.baseenv["str2expression"](code), scope)


def require(*packages: str) -> None:
    """Raise `RUnavailableError` unless R starts and has these packages."""
    for package in packages:
        if not call("requireNamespace(package, quietly = TRUE)", package=package)[0]:
            raise RUnavailableError(
                f'This needs the R package {package}: run install.packages("{package}") in R.'
            )


def to_pandas(frame: Any) -> pd.DataFrame:
    """Convert an rpy2 data frame, keeping its factors, dates, missing values and row names."""
    described = call(_DESCRIBE_FRAME, frame=frame)
    if described is None:
        raise DataError("The data must be an R data.frame: convert them with as.data.frame().")
    columns = {}
    for name, column in zip(described["names"], described["columns"], strict=True):
        if column["kind"][0] == "other":
            raise DataError(
                f"The R column {str(name)!r} is a list, a matrix or complex; "
                "give each variable a plain column of its own."
            )
        columns[str(name)] = _column(column)
    rows = described["rows"]
    index = pd.RangeIndex(described["count"][0]) if rows is None else pd.Index(rows)
    return pd.DataFrame(columns, index=index)


_DESCRIBE_FRAME = """
describe <- function(x) {
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (is.list(x) || NCOL(x) != 1 || is.complex(x)) list(kind = "other")
  else if (is.factor(x))
    list(kind = "factor", values = as.integer(x), levels = levels(x), ordered = is.ordered(x))
  else if (inherits(x, "Date")) list(kind = "date", values = as.numeric(x) * 86400)
  else if (inherits(x, "POSIXct")) list(kind = "instant", values = as.numeric(x))
  else if (inherits(x, "difftime")) list(kind = "duration", values = as.numeric(x, units = "secs"))
  else list(kind = typeof(x), values = as.vector(x))
}
if (is.data.frame(frame))
  list(names = names(frame), columns = unname(lapply(frame, describe)), count = nrow(frame),
       rows = if (.row_names_info(frame) > 0) attr(frame, "row.names"))
"""


def _column(described: Mapping[str, Any]) -> Any:
    values = described["values"]
    match described["kind"][0]:
        case "factor":
            codes = np.nan_to_num(values).astype(int) - 1
            levels = pd.Index(described["levels"])
            return pd.Categorical.from_codes(codes, levels, ordered=bool(described["ordered"][0]))
        case "date" | "instant" as kind:
            return pd.to_datetime(values, unit="s", utc=kind == "instant")
        case "duration":
            return pd.to_timedelta(values, unit="s")
        case "logical" if values.dtype != bool:
            return pd.array(values, dtype="boolean")
    return values


@cache
def _robjects() -> Any:
    # rpy2 puts R's library folders in the environment, where they can make a later Python
    # subprocess load the wrong libpython.
    path = os.environ.get(_LIBRARY_PATH)
    try:
        from rpy2 import robjects
    except Exception as error:  # rpy2 fails in many ways when R is missing or too old for it
        raise RUnavailableError(
            "This needs R and rpy2. Install R, then grshrink's `r` extra "
            '(pip install ".[r]" in a clone); R older than 4.5 needs rpy2==3.5.17. '
            f"Starting R failed with: {error}"
        ) from error
    finally:
        os.environ.pop(_LIBRARY_PATH, None)
        os.environ.update({} if path is None else {_LIBRARY_PATH: path})
    return robjects


def _to_r(value: Any) -> Any:
    robjects = _robjects()
    base = robjects.baseenv
    if value is None:
        return robjects.NULL
    if isinstance(value, robjects.rinterface.Sexp):
        return value
    if isinstance(value, pd.DataFrame):
        return base["list2DF"](_to_r(dict(value.items())), nrow=len(value))
    if isinstance(value, Mapping):
        names = robjects.StrVector([str(name) for name in value])
        return base["names<-"](_r_list(value.values()), names)
    if isinstance(value, list | tuple) and not all(np.isscalar(item) for item in value):
        return _r_list(value)
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        factor = pd.Categorical(value)
        return base["factor"](
            _r_vector(factor.codes),
            levels=_r_vector(np.arange(len(factor.categories))),
            labels=robjects.StrVector([str(level) for level in factor.categories]),
        )
    array = np.asarray(value)
    vector = _r_vector(array.ravel(order="F"))
    return base["dim<-"](vector, robjects.IntVector(array.shape)) if array.ndim > 1 else vector


def _r_list(items: Any) -> Any:
    return _robjects().rinterface.ListSexpVector([_to_r(item) for item in items])


def _r_vector(flat: Any) -> Any:
    robjects = _robjects()
    if flat.dtype.kind == "b":
        return robjects.BoolVector(flat.tolist())
    if flat.dtype.kind in "iuf":
        numbers = np.ascontiguousarray(flat, dtype=float).data
        return robjects.rinterface.FloatSexpVector.from_memoryview(numbers)
    return robjects.StrVector([robjects.NA_Character if pd.isna(x) else str(x) for x in flat])


def _from_r(value: Any) -> Any:
    robjects = _robjects()
    kind = robjects.rinterface.RTYPES(value.typeof).name
    if kind == "NILSXP":
        return None
    if "data.frame" in value.rclass:
        return to_pandas(value)
    attributes = {name: value.do_slot(name) for name in {"names", "dim"} & {*value.list_attrs()}}
    if kind == "VECSXP":
        items = [_from_r(item) for item in robjects.rinterface.ListSexpVector(value)]
        if "names" in attributes:
            return dict(zip(attributes["names"], items, strict=True))
        return items
    if kind == "STRSXP":
        array = np.array([None if x is robjects.NA_Character else x for x in value], dtype=object)
    elif kind == "REALSXP":
        array = np.array(value.memoryview()).ravel(order="F") if len(value) else np.empty(0)
    elif kind in {"INTSXP", "LGLSXP"}:
        array = np.array(value.memoryview() if len(value) else [], dtype=int).ravel(order="F")
        missing = array == _MISSING_INTEGER
        if missing.any():
            array = np.where(missing, np.nan, array)
        elif kind == "LGLSXP":
            array = array.astype(bool)
    else:
        return value
    return array.reshape(tuple(attributes["dim"]), order="F") if "dim" in attributes else array
