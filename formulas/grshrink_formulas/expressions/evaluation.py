"""Evaluating an expression on a frame, each row independently of the others."""

from typing import Any

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError, FormulaError, GRShrinkError

from ..frames.columns import Column, Labels, as_column, as_numbers, as_series, widened
from ..frames.frame import Frame
from .operations import Accessor, Builtin
from .remembered import Event, Spline
from .times import Elapsed
from .tree import Call, Constant, Name, Node


def operands(call: Call, frame: Frame, name: str) -> tuple[list[Any], dict[str, Any]]:
    """Evaluate the arguments and options of `call`, as its operation expects them."""
    foreign = not isinstance(call.operation, Builtin | Accessor | Spline | Elapsed | Event)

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
    return result if isinstance(result, Labels) else widened(as_column(result, name))


def finite_numbers(node: Node, frame: Frame, name: str) -> FloatArray:
    """Evaluate `node` as float64, and name the first row in which it is not finite."""
    values = as_numbers(evaluate(node, frame, name), name.rstrip("="))
    checked = isinstance(node, Name) and isinstance(frame.columns[node.column], np.ndarray)
    if not checked and not (finite := np.isfinite(values)).all():
        raise DataError(f"{name} is not a finite number in {frame.first(~finite)}.")
    return values


def depends_on_other_rows(name: str) -> FormulaError:
    """Word the error for an expression whose value in a row depends on the rest."""
    return FormulaError(
        f"{name} depends on other rows, so it would change with each batch of new data. Use "
        "center() or standardize(), which remember the training values, or make it a column."
    )
