"""Designs and other frozen records as JSON values and numeric arrays, and back.

A JSON list is a tuple. Any other composite is an object with one key, its tag. Reading builds
only the classes and values named here, so a file cannot make it import or call anything else.
"""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import patsy.builtins
from numpy.typing import NDArray

from grshrink_bases import BASES, Basis, SplineTerm
from grshrink_bases.errors import GRShrinkError

from .binding import Python
from .coding import Coding
from .columns import ColumnType
from .design import Design
from .encoder import Categorical, Encoder, Numeric
from .expressions import (
    MEMBERS,
    Builtin,
    Call,
    Constant,
    Elapsed,
    Member,
    Name,
    Own,
    Remembered,
    Spline,
    columns_of,
)
from .terms import Category, Numbers, Term

_CLASSES = (
    *(Design, Term, Numbers, Category, Coding, Encoder, Numeric, Categorical, ColumnType),
    *(Name, Constant, Call, Builtin, Member, Spline, Elapsed, *BASES.values()),
)
_TRANSFORMS = {
    name: getattr(patsy.builtins, name).__patsy_stateful_transform__
    for name in ("bs", "cr", "cc", "te")
}
_TYPES = {each.__name__: each for each in (bool, int, float, str, np.int64, np.float64)}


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


#: For each tag: the types that it stands for, how to take one apart, and how to rebuild it.
_VALUES: dict[str, tuple[Any, Callable[[Any], Iterable[Any]], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(float(x))], float),
    "list": (list, list, lambda *items: list(items)),
    "set": (set | frozenset, lambda x: sorted(x, key=repr), lambda *items: set(items)),
    "dict": (Mapping, lambda x: x.items(), lambda *items: dict(items)),
    "slice": (slice, lambda x: (x.start, x.stop, x.step), slice),
    "range": (range, lambda x: (x.start, x.stop, x.step), range),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "timestamp": (
        datetime.datetime | np.datetime64,
        lambda x: (pd.Timestamp(x).isoformat(), pd.Timestamp(x).tzinfo),
        _timestamp,
    ),
    "duration": (
        datetime.timedelta | np.timedelta64,
        lambda x: [str(pd.Timedelta(x))],
        pd.Timedelta,
    ),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "zone": (datetime.tzinfo, lambda x: [_zone_name(x)], _zone),
    "period": (pd.Period, lambda x: (x.start_time, x.freqstr), pd.Period),
    "interval": (pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
    "objects": (np.ndarray, lambda x: [x.tolist()], lambda items: np.array(items, dtype=object)),
    "positions": (
        pd.RangeIndex,
        lambda x: (x.start, x.stop, x.step, x.name),
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "index": (
        pd.Index,
        lambda x: ([_values(x.get_level_values(j)) for j in range(x.nlevels)], list(x.names)),
        _index,
    ),
    "series": (pd.Series, lambda x: (_values(x), x.index, None, x.name), pd.Series),
    "frame": (
        pd.DataFrame,
        lambda x: ([_values(c) for _, c in x.items()], x.index, x.columns),
        _frame,
    ),
}


class Writer:
    """Turns values into JSON, setting their numeric arrays aside in `arrays`."""

    def __init__(self, classes: Iterable[type] = ()) -> None:
        self._classes = {*_CLASSES, *classes}
        self.arrays: list[NDArray[Any]] = []

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
            value = value.item()
        if value is None or isinstance(value, str | int):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is tuple:
            return [self.write(each) for each in value]
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufMm":
            self.arrays.append(value.copy(order="K"))
            return {"array": len(self.arrays) - 1}
        if isinstance(value, Member) and value.path not in MEMBERS:
            raise _unsavable(f"the method .{value.path}")
        if type(value) in self._classes:
            return {type(value).__name__: self._fields(value)}
        if isinstance(value, Basis):
            return {"own basis": [type(value).__name__, self._fields(value)]}
        if isinstance(value, Own):
            if isinstance(value.function, Python):
                raise _unsavable(f"the Python code {value.name}")
            return {"own function": value.name}
        if isinstance(value, Remembered):
            known = next((name for name, each in _TRANSFORMS.items() if each is value.family), None)
            tag = "own transform" if known is None else "transform"
            return {tag: [known or value.name, self.write(value.state)]}
        if isinstance(value, type) and value in _TYPES.values():
            return {"type": value.__name__}
        for tag, (types, parts, _) in _VALUES.items():
            if isinstance(value, types):
                return {tag: self.write(tuple(parts(value)))}
        raise _unsavable(f"the value {value!r}")

    def _fields(self, record: Any) -> dict[str, Any]:
        """Write the public fields, leaving out those that are empty by default and empty."""
        if is_dataclass(record):
            defaults = {each.name: each.default for each in fields(record) if each.init}
        else:
            defaults = {name: record._field_defaults.get(name, MISSING) for name in record._fields}
        return {
            name: self.write(value)
            for name, default in defaults.items()
            if not name.startswith("_")
            and not ((value := getattr(record, name)) is default and default in (None, ()))
        }


def _unsavable(what: str) -> GRShrinkError:
    return GRShrinkError(
        f"A saved model holds no code, so it cannot hold {what}. Put that in a column, or in a "
        "function that the formula calls and that you pass to load()."
    )


class MissingFunctionError(GRShrinkError):
    """A saved formula calls something of the user's that was not passed to ``load``."""


class Reader:
    """Rebuilds what a `Writer` wrote. `functions` are the user's own, by name."""

    def __init__(
        self,
        array: Callable[[int], NDArray[Any]],
        functions: Mapping[str, Any],
        classes: Iterable[type] = (),
    ) -> None:
        self._array, self._functions = array, functions
        self._classes = {each.__name__: each for each in (*_CLASSES, *classes)}

    def read(self, value: Any) -> Any:
        if type(value) is list:
            return tuple([self.read(each) for each in value])
        if type(value) is not dict:
            return value
        ((tag, content),) = value.items()
        if tag in self._classes:
            return self._record(self._classes[tag], content)
        if tag in _VALUES:
            return _VALUES[tag][2](*self.read(content))
        match tag, content:
            case "array", int():
                return self._array(content)
            case "type", str():
                return _TYPES[content]
            case "own function", str():
                return Own(content, self._own(content))
            case "own basis", [str(name), state]:
                return self._record(self._own_basis(name), state)
            case "transform", [str(name), state]:
                return Remembered(name, _TRANSFORMS[name], self.read(state))
            case "own transform", [str(name), state]:
                family = self._own(name).__patsy_stateful_transform__
                return Remembered(name, family, self.read(state))
        raise ValueError(f"{tag!r} is not a kind of value that a model holds")

    def _record(self, family: type, state: Mapping[str, Any]) -> Any:
        record = family(**{name: self.read(value) for name, value in state.items()})
        if family is Member and record.path not in MEMBERS:
            raise ValueError(f"the method .{record.path} is not allowed")
        if family is Call:
            operations = Builtin | Member | Own | Remembered | Spline | Elapsed
            if not isinstance(record.operation, operations) or not columns_of(record):
                raise ValueError("an expression is not a function of the columns")
        return record

    def _own(self, name: str) -> Any:
        if name not in self._functions:
            raise MissingFunctionError(
                f"This model's formula uses {name}, which is your own, and a saved model holds "
                f"no code. Pass it in: load(path, functions={{{name!r}: {name}}})."
            )
        return self._functions[name]

    def _own_basis(self, name: str) -> type:
        for given in self._functions.values():
            for family in given.bases if isinstance(given, SplineTerm) else [given]:
                if (
                    isinstance(family, type)
                    and issubclass(family, Basis)
                    and family.__name__ == name
                ):
                    return family
        raise MissingFunctionError(
            f"This model has a basis of your own, {name}, and a saved model holds no code. "
            f"Pass it in: load(path, functions=[{name}])."
        )
