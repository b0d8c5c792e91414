"""Records as a JSON tree and numeric arrays, and back.

A JSON list is a tuple. Any other composite is an object with one key, its tag. Reading builds
only what the schema names, so a file cannot make it import or call anything else.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grshrink_bases import Basis, SplineTerm
from grshrink_bases.errors import GRShrinkError
from grshrink_formulas.expressions.operations import ACCESSORS, Accessor, Builtin, Own
from grshrink_formulas.expressions.python import Python
from grshrink_formulas.expressions.remembered import (
    Event,
    NaturalSpline,
    OwnTransform,
    PatsySpline,
    Polynomials,
    Spline,
)
from grshrink_formulas.expressions.times import Elapsed
from grshrink_formulas.expressions.tree import Call, columns_of

from ..families import Family
from .schema import RECORDS
from .schema.values import TYPES, VALUES

_TAGS = {family: tag for tag, (family, _) in RECORDS.items()}
_FIELDS = {tag: names.split() for tag, (_, names) in RECORDS.items()}
#: The classes that users may extend, by the tag of such a subclass.
_EXTENSIBLE: dict[str, type] = {"own basis": Basis, "own family": Family}
_LEARNT = OwnTransform | PatsySpline | Spline | NaturalSpline | Polynomials | Elapsed | Event
_OPERATIONS = Builtin | Accessor | Own | _LEARNT


def to_tree(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Turn `value` into JSON, and append its numeric arrays to `arrays`."""
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if type(value) is tuple:
        return [to_tree(each, arrays) for each in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufMm":
        arrays.append(value.copy(order="K"))
        return {"array": len(arrays) - 1}
    if isinstance(value, Accessor) and value.path not in ACCESSORS:
        raise _unsavable(f"the method .{value.path}")
    if tag := _TAGS.get(type(value)):
        return {tag: {name: to_tree(getattr(value, name), arrays) for name in _FIELDS[tag]}}
    if tag := next((tag for tag, base in _EXTENSIBLE.items() if isinstance(value, base)), None):
        names = [each.name for each in fields(value) if each.init and each.name[0] != "_"]
        state = {name: to_tree(getattr(value, name), arrays) for name in names}
        return {tag: [type(value).__name__, state]}
    if isinstance(value, Own):
        if isinstance(value.function, Python):
            raise _unsavable(f"the Python code {value.name}")
        return {"own function": value.name}
    if isinstance(value, OwnTransform):
        return {"own transform": [value.name, to_tree(value.state, arrays)]}
    if isinstance(value, type) and value in TYPES.values():
        return {"type": value.__name__}
    for tag, (types, parts, _) in VALUES.items():
        if isinstance(value, types):
            return {tag: to_tree(tuple(parts(value)), arrays)}
    raise _unsavable(f"the value {value!r}")


def _unsavable(what: str) -> GRShrinkError:
    return GRShrinkError(
        f"A saved model holds no code, so it cannot hold {what}. Put that in a column, or in a "
        "function that the formula calls and that you pass to load()."
    )


class MissingFunctionError(GRShrinkError):
    """A saved formula calls something of the user's that was not passed to ``load``."""


@dataclass(frozen=True)
class Reader:
    """Rebuilds what `to_tree` wrote."""

    array: Callable[[int], NDArray[Any]]
    functions: Mapping[str, Any]  #: the user's own, by name

    def read(self, value: Any) -> Any:
        if type(value) is list:
            return tuple([self.read(each) for each in value])
        if type(value) is not dict:
            return value
        ((tag, content),) = value.items()
        if tag in RECORDS and content.keys() <= set(_FIELDS[tag]):
            return self._record(RECORDS[tag][0], content)
        if tag in VALUES:
            return VALUES[tag][2](*self.read(content))
        match tag, content:
            case "array", int():
                return self.array(content)
            case "type", str():
                return TYPES[content]
            case "own function", str():
                return Own(content, self._own(content))
            case _, [str(name), state] if tag in _EXTENSIBLE:
                return self._record(self._own_class(tag, name), state)
            case "own transform", [str(name), state]:
                family = self._own(name).__patsy_stateful_transform__
                return OwnTransform(name, family, self.read(state))
        raise ValueError(f"this {tag!r} is not a kind of value that a model holds")

    def _record(self, family: type, state: Mapping[str, Any]) -> Any:
        record = family(**{name: self.read(value) for name, value in state.items()})
        if family is Accessor and record.path not in ACCESSORS:
            raise ValueError(f"the method .{record.path} is not allowed")
        if family is Call and not (
            isinstance(record.operation, _OPERATIONS) and columns_of(record)
        ):
            raise ValueError("an expression is not a function of the columns")
        return record

    def _own(self, name: str) -> Any:
        if name not in self.functions:
            raise MissingFunctionError(
                f"This model's formula uses {name}, which is your own, and a saved model holds "
                f"no code. Pass it in: load(path, functions={{{name!r}: {name}}})."
            )
        return self.functions[name]

    def _own_class(self, tag: str, name: str) -> type:
        base = _EXTENSIBLE[tag]
        for given in self.functions.values():
            for each in given.bases if isinstance(given, SplineTerm) else [given]:
                if isinstance(each, type) and issubclass(each, base) and each.__name__ == name:
                    return each
        raise MissingFunctionError(
            f"This model has your {tag}, {name}, and a saved model holds no code. "
            f"Pass it in: load(path, functions=[{name}])."
        )
