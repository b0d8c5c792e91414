"""R's ``scale``, ``poly`` and ``ns``, with R's values, remembering what the training rows say."""

import math
import operator
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from grshrink_bases.blocks import NEGLIGIBLE, FloatArray
from grshrink_bases.errors import DataError, FormulaError, unknown

from ..expressions.evaluation import finite_numbers
from ..expressions.operations import Builtin
from ..expressions.remembered import NaturalSpline, Polynomials
from ..expressions.tree import Call, Constant, Node
from ..frames.frame import Frame
from ..frames.rows import Source
from ..limits import MAX_COMPUTED_ENTRIES, check_term
from .summaries import Spread
from .trials import as_number, sample_of

#: The highest degree of ``poly``, each of which takes a pass over the rows.
_MAX_DEGREE = 30


def _settings(given: Mapping[str, Any], name: str, **defaults: Any) -> list[Any]:
    for key in given.keys() - defaults.keys():
        raise FormulaError(unknown(f"option of {name}", key, defaults))
    return list((defaults | dict(given)).values())


def spread_of(node: Node, source: Source, name: str) -> tuple[Node, Spread]:
    """Make `node` a number, and find its mean and squares."""
    node = as_number(node, source, name)
    return node, source.reduce(partial(_spread, node, name), Spread.merge)


def _spread(node: Node, name: str, frame: Frame) -> Spread:
    with np.errstate(all="ignore"):
        return Spread.of(finite_numbers(node, frame, name))


def rescaled(node: Node, centre: Any, divisor: Any, name: str) -> Node:
    """Take `centre` from `node`, and divide by any `divisor`."""
    node = Call(Builtin("subtract"), (node, Constant(centre)))
    if divisor is None:
        return node
    if np.any(divisor == 0):
        raise DataError(f"{name} divides by zero: the variable is constant.")
    return Call(Builtin("divide"), (node, Constant(divisor)))


def learn_scale(node: Node, given: Mapping[str, Any], source: Source, name: str) -> Node:
    """Each of `center` and `scale` is a flag or a number. The divisor is about the centre."""
    given = {"scale" if key == "rescale" else key: value for key, value in given.items()}
    centre, divisor, ddof = _settings(given, name, center=True, scale=True, ddof=1)
    if not all(isinstance(each, Real | list) for each in (centre, divisor, ddof)):
        raise FormulaError(f"In {name}, center and scale are TRUE, FALSE or numbers.")
    node, spread = spread_of(node, source, name)
    centre = spread.mean * centre if isinstance(centre, bool) else np.array(centre)
    if isinstance(divisor, bool):
        return rescaled(node, centre, spread.deviation(centre, ddof) if divisor else None, name)
    return rescaled(node, centre, np.array(divisor), name)


def learn_poly(node: Node, given: Mapping[str, Any], source: Source, name: str) -> Node:
    """Each pass over the rows finds the next degree's length and mean."""
    degree, raw = _settings(given, name, degree=1, raw=False)
    if degree not in range(1, _MAX_DEGREE + 1):
        raise FormulaError(f"In {name}, the degree is a whole number from 1 to {_MAX_DEGREE}.")
    node, spread = spread_of(_single(node, source, name), source, name)
    if raw:
        powers = (Call(Builtin("power"), (node, Constant(k + 1))) for k in range(int(degree)))
        return Call(Builtin("column_stack"), tuple(powers))
    node = rescaled(node, spread.mean, None, name)
    means, lengths = [0.0], [math.sqrt(spread.count)]
    for _ in range(int(degree)):
        unscaled = Polynomials(tuple(means), (*lengths, 1.0))
        sums: FloatArray = source.reduce(partial(_last_squares, unscaled, node, name), operator.add)
        squares, total = sums.tolist()
        if squares <= NEGLIGIBLE**2 * spread.squares / spread.count:
            raise DataError(f"{name} needs more distinct values than its degree.")
        means.append(total / squares)
        lengths.append(math.sqrt(squares))
    return Call(Polynomials(tuple(means[:-1]), tuple(lengths)), (node,))


def _last_squares(polynomials: Polynomials, node: Node, name: str, frame: Frame) -> FloatArray:
    x = finite_numbers(node, frame, name)
    squares = polynomials.columns(x)[-1] ** 2
    return np.array([squares.sum(), squares @ x])


def learn_ns(node: Node, given: Mapping[str, Any], source: Source, name: str) -> Node:
    """Knots are at quantiles of the rows. One that is tied with another, or an end, is dropped."""
    df, knots, intercept, ends = _settings(
        given, name, df=1, knots=None, intercept=False, bounds=None
    )
    if not source.in_memory:
        raise FormulaError(f"{name} needs every row in memory; on Dask use s() or cubic().")
    node = as_number(_single(node, source, name), source, name)
    x = finite_numbers(node, source.sample, name)
    try:
        check_term(name, df)
        low, high = (x.min(), x.max()) if ends is None else sorted(map(float, ends))
        if knots is None:
            shares = np.linspace(0, 1, max(int(df) - bool(intercept), 1) + 1)[1:-1]
            knots = np.quantile(x[(x >= low) & (x <= high)], shares)
        inner = np.unique(np.array(knots, dtype=np.float64))
    except (TypeError, ValueError, IndexError) as error:
        raise FormulaError(f"Cannot place the knots of {name}: {error}") from None
    if not low < high:
        raise DataError(f"{name} needs at least two distinct values.")
    knots = float(low), *inner[(inner > low) & (inner < high)].tolist(), float(high)
    check_term(name, len(knots) * len(x), "values", MAX_COMPUTED_ENTRIES)
    return Call(NaturalSpline(knots, bool(intercept)), (node,))


def _single(node: Node, source: Source, name: str) -> Node:
    if getattr(sample_of(node, source, name), "ndim", 1) != 1:
        raise FormulaError(f"In {name}, the variable must be a single column.")
    return node
