"""rpy2's vectors and data frames as numpy arrays and pandas frames."""

import threading
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.errors import DataError

#: Held around every call into R, which has a single thread.
R_LOCK = threading.RLock()
#: How R stores an integer or logical NA.
R_MISSING_INTEGER = np.iinfo(np.int32).min


def is_r(value: object) -> bool:
    """Whether `value` is an rpy2 object. R is not started to find out."""
    return type(value).__module__.startswith("rpy2")


def to_array(vector: Any) -> NDArray[Any] | None:
    """Give an R vector's values, flat, with NA as NaN or None; None if it is no plain vector."""
    from rpy2 import rinterface

    kind = rinterface.RTYPES(vector.typeof).name
    if kind == "STRSXP":
        return np.array([None if x is rinterface.NA_Character else x for x in vector], object)
    if kind not in ("REALSXP", "INTSXP", "LGLSXP"):
        return None
    raw = vector.memoryview() if len(vector) else []
    array = np.array(raw, float if kind == "REALSXP" else int).ravel(order="F")
    if (missing := np.isnan(array) if kind == "REALSXP" else array == R_MISSING_INTEGER).any():
        return np.where(missing, np.nan, array)  # R's own NA is a NaN that makes numpy warn
    return array.astype(bool) if kind == "LGLSXP" else array


def to_pandas(frame: Any) -> pd.DataFrame:
    """Convert an rpy2 data frame, keeping its factors, dates, missing values and row names."""
    from rpy2.rinterface import ListSexpVector, baseenv

    with R_LOCK:
        if "data.frame" not in frame.rclass:
            raise DataError("The data must be an R data.frame: convert them with as.data.frame().")
        pairs = zip(baseenv["names"](frame), ListSexpVector(frame), strict=True)
        columns = {name: _column(name, column, baseenv) for name, column in pairs}
        count = baseenv[".row_names_info"](frame)[0]  # negative if the rows are only numbered
        index = to_array(baseenv["attr"](frame, "row.names")) if count > 0 else range(-count)
        return pd.DataFrame(columns, index=index)


def _column(name: str, column: Any, base: Any) -> Any:
    classes = set(column.rclass)
    if "POSIXlt" in classes:
        column = base["as.POSIXct"](column)
    elif "difftime" in classes:
        column = base["as.double"](column, units="secs")
    elif "integer64" in classes:
        return from_parts(np.array(column.memoryview()), classes, [], "")
    if (values := to_array(column)) is None or base["NCOL"](column)[0] != 1:
        raise DataError(
            f"The R column {name!r} is a list, a matrix or complex; "
            "give each variable a plain column of its own."
        )
    given = to_array(column.do_slot("levels")) if "factor" in classes else ()
    levels = ["<NA>" if each is None else each for each in np.asarray(given)]  # from addNA
    if base["is.logical"](column)[0]:
        classes.add("logical")
    return from_parts(values, classes, levels, _zone(column, base) if "POSIXt" in classes else "")


def from_parts(values: NDArray[Any], classes: set[str], levels: list[str], zone: str) -> Any:
    """Make a column of an R vector's bare values and attributes. Text may come as codes."""
    if values.dtype == object:
        return values
    if "integer64" in classes:  # whose bits R holds as doubles
        whole = values.view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    if classes & {"factor", "character"}:
        codes = np.nan_to_num(values).astype(int) - 1
        factor = pd.Categorical.from_codes(codes, pd.Index(levels), "ordered" in classes)
        return factor if "factor" in classes else np.asarray(factor, object)
    if (missing := np.isnan(values)).any():
        values = np.where(missing, np.nan, values)  # R's own NA is a NaN that makes numpy warn
    if "Date" in classes:
        return pd.to_datetime(values * 86_400, unit="s")
    if "POSIXt" in classes:
        return pd.to_datetime(values, unit="s", utc=True).tz_convert(zone)
    if "difftime" in classes:
        return pd.to_timedelta(values, unit="s")
    if "logical" in classes:
        return pd.array(values, dtype="boolean") if missing.any() else values.astype(bool)
    return values.astype(int) if "integer" in classes and not missing.any() else values


def _zone(column: Any, base: Any) -> str:
    """Name the zone in which R shows a date-time: its own, or else the session's."""
    own = column.do_slot("tzone")[0] if "tzone" in column.list_attrs() else ""
    local = base["str2lang"]("suppressWarnings(Sys.timezone())")
    return str(own or np.asarray(to_array(base["eval"](local, base)))[0] or "UTC")
