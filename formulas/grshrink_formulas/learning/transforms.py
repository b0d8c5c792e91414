"""Learning what an expression must remember: means, knots and the origin of time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import patsy.builtins

from grshrink_bases import Basis, SplineTerm, mix, s
from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import FormulaError, GRShrinkError
from grshrink_bases.terms import ti

from ..expressions.evaluation import depends_on_other_rows, evaluate, finite_numbers, operands
from ..expressions.operations import Accessor, Builtin, Own
from ..expressions.remembered import PATSY_SPLINES, OwnTransform, PatsySpline, Spline
from ..expressions.times import Elapsed, clock_of
from ..expressions.tree import Call, Constant, Name, Node, columns_of
from ..frames.columns import Column, Labels, as_labels, as_series, is_flag
from ..frames.frame import Frame
from ..frames.rows import Source
from ..limits import MAX_COMPUTED_ENTRIES, check_term
from ..parsing.atoms import quoted
from ..parsing.binding import Unlearnt
from .r_functions import learn_ns, learn_poly, learn_scale, rescaled, spread_of
from .summaries import Distinct, merge_each
from .trials import as_number, sample_of

_MAY_LOOK_ACROSS = [Builtin(name) for name in ("cut", "digitize", "interp", "isin")]
_FROM_R = {"scale": learn_scale, "poly": learn_poly, "ns": learn_ns}
_PERIODS = {"year": 365.25, "week": 7.0, "day": 1.0}


def learn(node: Node, source: Source, name: str) -> Node:
    """Replace each stateful call in `node` by one that holds what the training rows say."""
    if not isinstance(node, Call):
        return node
    call = Call(
        node.operation,
        tuple(learn(each, source, name) for each in node.arguments),
        tuple((key, learn(each, source, name)) for key, each in node.options),
    )
    if isinstance(call.operation, Unlearnt):
        return _learn_call(call.operation, call, source, name)
    if call.operation == Builtin("operator.pow") and not any(
        isinstance(n, Constant) for n in call.arguments
    ):
        _check_power(call, source, name)
    if isinstance(call.operation, Own | Accessor) or call.operation in _MAY_LOOK_ACROSS:
        _check_rowwise(call, source.sample, name)
    return call


def constants(call: Call, name: str) -> dict[str, Any]:
    """Give the options of `call`, apart from ``by=``. None of them may read the data."""
    options = {key: node for key, node in call.options if key != "by"}
    for key, node in options.items():
        if not isinstance(node, Constant):
            raise FormulaError(
                f"In {name}, {key}= reads the column {columns_of(node)[0]!r}; give it a value."
            )
    return {key: node.value for key, node in options.items() if isinstance(node, Constant)}


def unlearnt_basis(
    term: SplineTerm, arguments: Sequence[Node], options: Mapping[str, Any], name: str
) -> Basis:
    """Make a term's basis, with options that are dates or durations put in days."""
    options = dict(options)
    try:
        period, clocks = options.get("period"), list(map(clock_of, arguments))
        if len(clocks) == 1:
            options |= {"period": _period(period, clocks[0])} if period is not None else {}
        elif isinstance(period, tuple | list) and len(period) == len(clocks):
            options["period"] = tuple(map(_period, period, clocks))
        if clocks[0]:
            options.update(_in_days(options, clocks[0], dated_knots=term is not mix))
        return term.basis(len(arguments), **options)
    except (ValueError, TypeError) as error:
        raise FormulaError(f"In {name}: {error}") from None


def _period(period: Any, clock: Elapsed | None) -> Any:
    if period is None or clock is None:
        return period
    if isinstance(period, Real) and not isinstance(period, np.timedelta64):
        raise FormulaError(
            'the period of a time is "year", "week", "day" or a duration such as "12h", '
            f"not the number {period}."
        )
    named = _PERIODS.get(period) if isinstance(period, str) else None
    try:
        return named or Elapsed(None).measure(period)
    except ValueError:
        valid = '"year", "week", "day" or a duration such as "12h"'
        raise FormulaError(f"period must be {valid}, not {period!r}.") from None


def _in_days(options: Mapping[str, Any], clock: Elapsed, *, dated_knots: bool) -> dict[str, Any]:
    days: dict[str, Any] = {}
    for key in ("bounds", "knots") if dated_knots else ("bounds",):
        if (given := options.get(key)) is not None and not isinstance(given, str):
            if any(isinstance(each, int | float) for each in given):
                raise FormulaError(f"the variable is a time, so {key} must be times too.")
            days[key] = [clock.measure(each) for each in given]
    return days


def distinct_points(basis: Basis, arguments: Sequence[FloatArray]) -> list[Distinct]:
    """Summarise a spline's variables in the form that `basis` learns from."""
    if basis.joint:
        return [Distinct.of(np.column_stack(arguments))]
    return [Distinct.of(values) for values in arguments]


def learnt_basis(basis: Basis, distinct: Sequence[Distinct], name: str) -> Basis:
    """Place the knots."""
    try:
        return basis.learn(distinct[0].points if basis.joint else [d.points for d in distinct])
    except GRShrinkError as error:
        raise type(error)(f"In {name}: {error}") from None


def _learn_call(operation: Unlearnt, call: Call, source: Source, name: str) -> Node:
    function = operation.function
    if function == "C":
        levels = tuple((key, node) for key, node in call.options if key == "levels")
        return Call(Builtin("factor"), call.arguments, levels)
    if isinstance(function, str) and function in _FROM_R:
        return _FROM_R[function](call.arguments[0], constants(call, name), source, name)
    split = isinstance(function, SplineTerm) and "by" in dict(call.options)
    if isinstance(function, str) or function in (mix, s, ti) or split:
        raise FormulaError(f"In {name}: {operation.name}() must be a term of its own.")
    if isinstance(function, SplineTerm):
        arguments = tuple(as_number(each, source, name) for each in call.arguments)
        basis = unlearnt_basis(function, arguments, constants(call, name), name)
        distinct = source.reduce(partial(_points, basis, arguments, name), merge_each)
        return Call(Spline(learnt_basis(basis, distinct, name).without_data()), arguments)
    if function in (patsy.builtins.center, patsy.builtins.standardize):
        return _standardized(call, source, name, rescale=function is patsy.builtins.standardize)
    return _remembered(operation, call, source, name)


def _points(basis: Basis, arguments: Sequence[Node], name: str, frame: Frame) -> list[Distinct]:
    variables = [finite_numbers(each, frame, name) for each in arguments]
    if any(values.ndim != 1 for values in variables):
        raise FormulaError(f"In {name}, each variable must be a single column.")
    return distinct_points(basis, variables)


def _standardized(call: Call, source: Source, name: str, *, rescale: bool) -> Node:
    """Read patsy's ``center`` and ``standardize``, whose deviation is about the mean, over n."""
    settings = {"center": True, "rescale": rescale, "ddof": 0}
    by_position = tuple(zip(settings, call.arguments[1:], strict=False))
    given = constants(Call(call.operation, (), by_position + call.options), name)
    if not call.arguments or given.keys() - (settings.keys() if rescale else set()):
        raise FormulaError(f"{name} takes a variable{', center, rescale and ddof' * rescale}.")
    settings.update(given)
    node, spread = spread_of(call.arguments[0], source, name)
    divisor = spread.deviation(spread.mean, settings["ddof"]) if settings["rescale"] else None
    return rescaled(node, spread.mean * bool(settings["center"]), divisor, name)


def _remembered(operation: Unlearnt, call: Call, source: Source, name: str) -> Node:
    """Let one of patsy's other stateful transforms, or a user's, see the training rows."""
    if not source.in_memory:
        raise FormulaError(f"{name} needs every row in memory; on Dask use s() or cubic().")
    variables = (
        n if isinstance(n, Constant) else as_number(n, source, name) for n in call.arguments
    )
    call = Call(operation, tuple(variables), call.options)
    arguments, options = operands(call, source.sample, name)
    if isinstance(size := options.get("df", [*arguments, 0, 0][1]), int | float):
        check_term(name, size)
        check_term(name, size * len(source.sample), "values", MAX_COMPUTED_ENTRIES)
    family = operation.function.__patsy_stateful_transform__
    try:
        with np.errstate(all="ignore"):
            transform = family()
            transform.memorize_chunk(*arguments, **options)
            transform.memorize_finish()
    except Exception as error:
        raise FormulaError(f"Cannot evaluate {name}: {error}") from error
    state = dict(vars(transform))
    learnt: Callable[..., Any] = OwnTransform(operation.name, family, state)
    if ours := next((k for k, each in PATSY_SPLINES.items() if each is operation.function), None):
        knots, constraints = state.get("_all_knots"), state.get("_constraints")
        degree = int(state.get("_degree", 0))
        if ours == "bs":  # a knot tied with an end would make the columns jump there
            knots, ends = np.asarray(knots), degree + 1
            inner = knots[(knots > knots[0]) & (knots < knots[-1])]
            knots = np.r_[knots[:ends], inner, knots[-ends:]]
        learnt = PatsySpline(ours, knots, degree, constraints)
    return Call(learnt, call.arguments, call.options)


def _check_power(call: Call, source: Source, name: str) -> None:
    """Refuse ``^`` between conditions, which is a power to R and an exclusive or to Python."""
    if all(is_flag(sample_of(each, source, name)) for each in call.arguments):
        one, other = (
            quoted(each.column) if isinstance(each, Name) else "(...)" for each in call.arguments
        )
        raise FormulaError(
            f"{name} has ^ or ** between two conditions. For exclusive or write "
            f"I({one} != {other}); for a power write I((1 * {one})**{other})."
        )


def _check_rowwise(call: Call, frame: Frame, name: str) -> None:
    """Refuse an opaque function that gives a row alone another value than in company.

    The rows tried are the ends, and those where the result or an input is least or greatest.
    """
    together = evaluate(call, frame, name)
    rows = {0, len(frame) // 2, len(frame) - 1}
    for column in (together, *(frame[each] for each in columns_of(call))):
        order: Any = column if isinstance(column, np.ndarray) else as_labels(column).codes
        order = order.reshape(len(order), -1)[:, 0]
        rows.update((int(order.argmin()), int(order.argmax())))
    for row in rows:
        try:
            alone = evaluate(call, frame.take(np.array([row])), name)
        except GRShrinkError:
            raise depends_on_other_rows(name) from None
        if not _same(together[row : row + 1], alone):
            raise depends_on_other_rows(name)


def _same(one: Column, other: Column) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        close: Callable[..., bool] = partial(np.allclose, rtol=1e-9, atol=0, equal_nan=True)
        return one.shape == other.shape and close(one, other)
    if isinstance(one, Labels) or isinstance(other, Labels):
        return as_labels(one).seen() == as_labels(other).seen()
    return bool(as_series(one).equals(as_series(other)))
