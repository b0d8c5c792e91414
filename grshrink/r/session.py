"""Calls into R through rpy2. Values cross as objects and are never pasted into R source."""

import atexit
import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError
from grshrink_formulas.frames.r_frames import R_LOCK, to_array, to_pandas

__all__ = ["RUnavailableError", "call", "callback", "evaluate", "require", "to_pandas"]

_LIBRARY_PATH = "LD_LIBRARY_PATH"
#: Runs code beneath the attached packages, skipping the user's globals, which may hide any name.
_RUN = """function(code, scope) {
  value <- NULL
  for (each in str2expression(code)) {
    parent.env(scope) <- parent.env(globalenv())  # library() may have changed it
    value <- eval(each, scope)
  }
  value
}"""


class RUnavailableError(GRShrinkError):
    """R, rpy2 or a needed R package is not installed."""


def call(code: str, /, **values: object) -> Any:
    """Evaluate R code with `values` bound as variables, and return the result as numpy.

    Parameters
    ----------
    code
        R source. It has an environment of its own, and does not see the global one.
    **values
        Numbers, strings, arrays, series, data frames, None, and lists or dicts of these.

    Returns
    -------
    object
        An array for a vector (even of length one) or a matrix, a data frame for a data frame, a
        dict for a named list, a list for any other list, and None for NULL.
    """
    with R_LOCK:
        return _from_r(evaluate(code, **values))


def evaluate(code: str, /, **values: object) -> Any:
    """Evaluate R code as `call` does, but return the rpy2 object."""
    with R_LOCK:
        robjects = _robjects()
        with robjects.default_converter.context():
            base = robjects.baseenv
            scope = base["new.env"]()
            for name, value in values.items():
                scope[name] = _to_r(value)
            return base["eval"](base["str2lang"](_RUN), base)(code, scope)


@cache
def callback(function: Callable[..., object]) -> Any:
    """Make an R function of a Python one, whose arguments come as reticulate would give them.

    The cache keeps it alive: R would crash on calling one that Python had collected.
    """

    def called(*arguments: Any) -> Any:
        return _to_r(function(*(_unwrapped(_from_r(each)) for each in arguments)))

    made = _robjects().rinterface.rternalize(called)
    atexit.register(callback.cache_clear)  # while rpy2 is still there to release it
    return made


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _unwrapped(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_unwrapped(each) for each in value]
    return value.item() if isinstance(value, np.ndarray) else value


def require(*packages: str) -> None:
    """Raise `RUnavailableError` unless R starts and has these packages."""
    for package in packages:
        if not call("requireNamespace(package, quietly = TRUE)", package=package)[0]:
            raise RUnavailableError(
                f'This needs the R package {package}: run install.packages("{package}") in R.'
            )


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
            '(pip install ".[r]" in a clone). With R older than 4.5, uninstall rpy2-rinterface and '
            "rpy2-robjects, then install rpy2==3.5.17. If CXXABI or GLIBCXX is not found with "
            "conda's R, set LD_PRELOAD to the libstdc++.so.6 in that environment's lib folder. "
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
    if isinstance(value, bytearray):
        return robjects.rinterface.ByteSexpVector.from_memoryview(memoryview(value))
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
    if kind == "RAWSXP":  # rpy2 has no view of bytes, so R reads them as integers
        base = robjects.baseenv
        words = base["readBin"](base["c"](value, base["raw"](4)), "integer", len(value) // 4 + 1)
        return bytes(words.memoryview())[: len(value)]
    if "data.frame" in value.rclass:
        return to_pandas(value)
    attributes = {name: value.do_slot(name) for name in {"names", "dim"} & {*value.list_attrs()}}
    if kind == "VECSXP":
        items = [_from_r(item) for item in robjects.rinterface.ListSexpVector(value)]
        if "names" in attributes:
            return dict(zip(attributes["names"], items, strict=True))
        return items
    if (array := to_array(value)) is None:
        return value
    return array.reshape(tuple(attributes["dim"]), order="F") if "dim" in attributes else array
