"""The operations that need no training: arithmetic, pandas' methods and callers' functions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError, FormulaError

from ..frames.columns import Column, Labels, Times, as_labels, as_numbers, as_series
from .tree import Call, Node


def _for_pandas(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.broadcast_to(value, value.shape)  # read-only, for it may be the caller's own
    return as_series(value) if isinstance(value, Labels | Times) else value


def _for_arithmetic(value: Any) -> Any:
    """Widen integers and booleans, which would overflow or saturate."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iub":
        return value.astype(np.float64)
    return as_numbers(value, "each column") if isinstance(value, Labels) else _for_pandas(value)


def _is_text(value: Any) -> bool:
    return all(isinstance(each, str) for each in getattr(value, "levels", [value]))


def _factor(values: Column, levels: Any = None) -> Labels:
    labels = as_labels(values)
    if levels is None:
        return Labels(labels.codes, labels.levels, labels.declared, labels.ordered)
    positions = {level: code for code, level in enumerate(levels)}
    for level in set(labels.seen()) - set(positions):
        raise DataError(f"The level {level!r} is not among the levels given, {list(levels)}.")
    return Labels(labels.recoded(positions), list(levels), True)


def _interaction(*factors: Column) -> Labels:
    """Make a level such as "a:1" of each combination that occurs."""
    codes, names = np.zeros(len(factors[0]), dtype=np.int64), [""]
    for at, labels in enumerate(map(as_labels, factors)):
        if (labels.codes < 0).any():
            raise DataError("one of its factors has a missing value.")
        own = [":" * (at > 0) + _as_part(level) for level in labels.levels]
        codes, pairs = pd.factorize(codes * len(own) + labels.codes)
        names = [names[pair // len(own)] + own[pair % len(own)] for pair in pairs.tolist()]
    merged, levels = pd.factorize(np.array(names, dtype=object))
    return Labels(merged[codes], levels.tolist())


def _as_part(level: Any) -> str:
    text = str(int(level) if isinstance(level, float) and level.is_integer() else level)
    return repr(text) if ":" in text else text


def log_to_base(values: Any, base: Any) -> Any:
    """R's ``log(x, base)``."""
    return np.log2(values) / np.log2(base) if np.any(base != 10) else np.log10(values)


def _as_numeric(values: Column) -> Any:
    return pd.to_numeric(as_series(values).astype(object)).astype(np.float64)


_UFUNCS = {
    f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc) and f.signature is None
}
_WHOLE = {"add", "sub", "mul", "floordiv", "mod", "neg", "pos"}
_EXACT_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "and_", "or_", "invert")

#: Functions whose integer and boolean arguments are first made float64.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{f"operator.{name}": getattr(operator, name) for name in (*_WHOLE, "truediv", "pow")},
    **{name: f for name, f in _UFUNCS.items() if any("d" in t.split("-")[0] for t in f.types)},
    **{name: getattr(np, name) for name in ("clip", "round", "interp", "sinc", "nan_to_num")},
    "log_to_base": log_to_base,
    "column_stack": lambda *columns: np.column_stack(columns),
}
#: Every function that a saved model may call.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **_UFUNCS,
    **_ARITHMETIC,
    **{f"operator.{name}": getattr(operator, name) for name in _EXACT_OPERATORS},
    **{name: getattr(np, name) for name in ("where", "isin", "digitize", "float64")},
    "column": lambda matrix, at: matrix.reshape(len(matrix), -1)[:, at],
    "cut": pd.cut,
    "isna": pd.isna,
    "notna": pd.notna,
    "as_numeric": _as_numeric,
    "factor": _factor,
    "interaction": _interaction,
}

#: The attributes and methods of a Series that a saved model may use.
ACCESSORS = frozenset(
    """abs astype between clip eq fillna ge gt isin isna isnull le lt map ne notna notnull round
    to_numpy values cat.codes str.contains str.endswith str.len str.lower str.startswith str.strip
    str.upper dt.day dt.day_name dt.day_of_week dt.day_of_year dt.dayofweek dt.dayofyear dt.days
    dt.hour dt.minute dt.month dt.month_name dt.quarter dt.second dt.total_seconds dt.weekday
    dt.year""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Builtin:
    """An operator, or one of numpy's elementwise functions."""

    name: str

    def __post_init__(self) -> None:
        if self.name not in ELEMENTWISE:
            raise FormulaError(f"{self.name!r} is not an elementwise function.")

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        function = ELEMENTWISE[self.name]
        if function in (_factor, _interaction, _as_numeric):
            return function(*arguments, **options)
        joins_text = self.name == "operator.add" and all(map(_is_text, arguments))
        if self.name not in _ARITHMETIC or joins_text:
            return function(*map(_for_pandas, arguments), **options)
        result = function(*map(_for_arithmetic, arguments), **options)
        whole = self.name.removeprefix("operator.") in _WHOLE and all(
            isinstance(a, int) or (isinstance(a, np.ndarray) and a.dtype.kind in "iu")
            for a in arguments
        )
        # Levels such as those of C(year - 2000) keep the names that integers have.
        return result.astype(np.int64) if whole and (np.abs(result) < 2**53).all() else result


@dataclass(frozen=True)
class Accessor:
    """An attribute or method of a pandas Series, such as ``dt.month``."""

    path: str
    called: bool

    def __call__(self, column: Any, *arguments: Any, **options: Any) -> Any:
        member = operator.attrgetter(self.path)(as_series(column))
        return member(*map(_for_pandas, arguments), **options) if self.called else member


@dataclass(frozen=True)
class Own:
    """A function of the caller's. It is given each column as a Series."""

    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)


def unwrapped(node: Node) -> Node:
    """Look through ``C()`` to the values that it makes a factor of."""
    is_factor = isinstance(node, Call) and node.operation == Builtin("factor")
    return node.arguments[0] if isinstance(node, Call) and is_factor else node
