"""Expressions as trees of plain data, evaluated one row independently of the others.

A tree is a `Name`, a `Constant`, or a `Call` of an operation. Operations are small frozen
objects, so a tree can be saved, and checked on loading, without running anything.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from patsy.splines import BS

from grshrink_bases import Basis
from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, FormulaError, GRShrinkError

from .columns import Column, Labels, Times, as_column, as_labels, as_numbers, as_series, widened
from .frames import Frame

_SECONDS_PER_DAY = 86_400
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Name:
    """A column of the data."""

    column: str


@dataclass(frozen=True, eq=False)
class Constant:
    """A literal, or the value that a caller's variable had."""

    value: Any


@dataclass(frozen=True, eq=False)
class Call:
    """An operation on other expressions."""

    operation: Callable[..., Any]
    arguments: tuple["Node", ...]
    options: tuple[tuple[str, "Node"], ...] = ()


Node: TypeAlias = Name | Constant | Call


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
}

#: The attributes and methods of a Series that a saved model may use.
MEMBERS = frozenset(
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
        if function in (_factor, _as_numeric):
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
class Member:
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


@dataclass(frozen=True, eq=False)
class Remembered:
    """A patsy stateful transform, with what it learnt."""

    name: str
    family: Any
    state: dict[str, Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        transform = self.family.__new__(self.family)
        vars(transform).update(self.state)
        if self.family is not BS:
            return transform.transform(*arguments, **options)
        low, high = self.state["_all_knots"][[0, -1]]
        x = np.asarray(arguments[0], dtype=np.float64).reshape(-1)
        return _continued(
            lambda at: transform.transform(at, *arguments[1:], **options), x, low, high
        )


def _continued(
    columns: Callable[[FloatArray], FloatArray], x: FloatArray, low: float, high: float
) -> FloatArray:
    """Continue patsy's ``bs``, which refuses any `x` beyond its knots, along its end tangents."""
    edge = x.clip(low, high)
    values, outside = columns(edge), x != edge
    if outside.any():
        x, edge = x[outside], edge[outside]
        near = edge + 1e-6 * ((low + high) / 2 - edge)
        values[outside] += (values[outside] - columns(near)) * ((x - edge) / (edge - near))[:, None]
    return values


@dataclass(frozen=True)
class Spline:
    """A learnt basis's published columns."""

    basis: Basis

    def __call__(self, *variables: Column) -> FloatArray:
        return self.basis.columns(np.column_stack([as_numbers(v, "x") for v in variables]))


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


def walk(node: Node) -> Iterator[Node]:
    """Visit `node` and everything under it."""
    yield node
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.options)):
            yield from walk(child)


def columns_of(node: Node) -> list[str]:
    """Name the columns that `node` reads."""
    if isinstance(node, Name):
        return [node.column]
    return list(dict.fromkeys(each.column for each in walk(node) if isinstance(each, Name)))


def unwrapped(node: Node) -> Node:
    """Look through ``C()`` to the values that it makes a factor of."""
    is_factor = isinstance(node, Call) and node.operation == Builtin("factor")
    return node.arguments[0] if isinstance(node, Call) and is_factor else node


def clock_of(node: Node) -> Elapsed | None:
    """Give the conversion that made `node` a number, if it is a time."""
    operation = node.operation if isinstance(node, Call) else None
    return operation if isinstance(operation, Elapsed) else None


def operands(call: Call, frame: Frame, name: str) -> tuple[list[Any], dict[str, Any]]:
    """Evaluate the arguments and options of `call`, as its operation expects them."""
    foreign = not isinstance(call.operation, Builtin | Member | Spline | Elapsed)

    def value(node: Node) -> Any:
        if isinstance(node, Constant):
            return node.value
        column = evaluate(node, frame, name)
        return as_series(column) if foreign else column

    return list(map(value, call.arguments)), {key: value(node) for key, node in call.options}


def evaluate(node: Node, frame: Frame, name: str) -> Column:
    """Compute `node` on `frame`. Errors speak of the expression `name`."""
    if isinstance(node, Name):
        return frame[node.column]
    assert isinstance(node, Call)
    arguments, options = operands(node, frame, name)
    try:
        with np.errstate(all="ignore"):
            result = node.operation(*arguments, **options)
    except GRShrinkError as error:
        raise type(error)(f"In {name}: {error}") from None
    except Exception as error:
        raise FormulaError(f"Cannot evaluate {name}. {type(error).__name__}: {error}") from error
    single = (
        isinstance(result, str) or not hasattr(result, "__len__") or not getattr(result, "ndim", 1)
    )
    if single or len(result) != len(frame):
        raise depends_on_other_rows(name)
    return widened(as_column(result, name))


def depends_on_other_rows(name: str) -> FormulaError:
    """Word the error for an expression whose value in a row depends on the rest."""
    return FormulaError(
        f"{name} depends on other rows, so it would change with each batch of new data. Use "
        "center() or standardize(), which remember the training values, or make it a column."
    )
