"""From a formula and a frame, or from arrays, to a design and its rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError, FormulaError

from .design.encoder import Encoder
from .design.frozen import Design
from .design.response import Check, with_trials
from .expressions.tree import Name
from .frames.column_types import ColumnType
from .frames.columns import Column
from .frames.containers import Data, is_dask, is_frame, matrix_columns
from .frames.extraction import Extraction
from .frames.frame import OFFSET, RESPONSE, WEIGHTS, Frame
from .frames.memory import MemorySource
from .frames.rows import Rows, Source
from .learning.assembly import Assembler, check_terms
from .learning.fallbacks import with_fallbacks
from .learning.first_pass import Learnt, first_pass
from .learning.outcomes import outcome, response_of
from .learning.plan import Plan
from .limits import check_model
from .parsing.atoms import names_in, quoting_hint
from .parsing.binding import Binder
from .parsing.model import Bound, BoundFormula
from .parsing.syntax import parse
from .parsing.vocabulary import FUNCTIONS, VALUES
from .terms.intercept import InterceptTerm


def prepare(
    formula: str,
    data: Any,
    *,
    namespace: Mapping[str, Any] | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    missing: str = "drop",
    keep: Sequence[str] = (),
    binary: bool = False,
    check: Check | None = None,
) -> tuple[Design, Rows]:
    """Learn a formula's design from `data`, and copy the rows that it uses.

    Parameters
    ----------
    formula : str
    data : pandas, polars, pyarrow or Dask frame, or dict of columns
    namespace : mapping, optional
        The caller's variables and functions. It is not kept.
    weights, offset : column name, array or Series, optional
        A Series is aligned by its index.
    subset : boolean column or its name, or index labels, optional
    missing : "drop" or "raise"
    keep : column names
        Further columns to copy, so that `Rows.align` and `beside` find them after pickling too.
    binary : bool
        Whether the response may be two labels, or successes and failures. Those become their
        proportion, and their total multiplies the weights.
    check : function, optional
        ``check(response, weights)`` gives None, or a mask of bad rows and a clause such as "A count
        cannot be negative", which the error completes with the first of them.

    Examples
    --------
    >>> data = {"y": [1.0, 2.0, None, 4.0], "g": ["a", "b", "c", "b"]}
    >>> design, rows = prepare("y ~ g", data)
    >>> design.parameter_names, rows.nobs, rows.dropped
    (['Intercept', 'g[T.b]'], 3, 1)
    """
    lazy = is_dask(data)
    named = Data(data._meta if lazy else data)
    binder = Binder(named, namespace or {}, arrays=not lazy)
    with _hinting(formula, named):
        reserved = [each for each in (weights, offset, subset) if type(each) is str]
        parsed = parse(formula, named.names, reserved)
        named.first_used = names_in(parsed.response and parsed.response.tree)
        bound = BoundFormula.of(parsed, named, binder)
        names = [name for name in bound.columns if name not in binder.arrays]
        screen = _screen(bound.response, binary)
        extraction = Extraction(
            names, bound.optional, binder.arrays, weights, offset, subset, missing, True, screen
        )
        if lazy:
            from .frames.partitions import DaskSource

            source: Source = DaskSource(data, extraction, keep)
        else:
            source = MemorySource(extraction(named), named, keep)
        plan = Plan(source)
        learnt, rows = _learn(plan, bound, weights, offset, binary, check)
    return _design(formula, plan, learnt, parsed.intercept), rows


def beside(
    rows: Rows, formula: str, namespace: Mapping[str, Any] | None = None
) -> tuple[Design, Rows]:
    """Learn a formula with no response on exactly a model's `rows`, from any of its data's columns.

    Returns its design, and the same rows with that design's table as `Table.side`. A missing value
    is an error, since the rows are already chosen.

    >>> _, rows = prepare("y ~ 1", {"y": [1.0, None, 2.0], "x": [3.0, 4.0, 5.0]})
    >>> design, rows = beside(rows, "~ x")
    >>> design.parameter_names, rows.table.side.numbers.tolist()
    (['Intercept', 'x'], [[3.0, 5.0]])
    """
    namespace = namespace or {}
    parsed = parse(formula, rows.header(set(), set()).names, response=False)
    typed = {name for term in parsed.terms for atom in term for name in names_in(atom.tree)}
    header = rows.header(
        typed, {n for n in typed if n in namespace or n in VALUES or n in FUNCTIONS}
    )
    with _hinting(formula, header):
        bound = BoundFormula.of(parsed, header, Binder(header, namespace, arrays=False))
        plan = Plan(rows.source(bound.columns, bound.optional))
        learnt, side = _learn(plan, bound)
    return _design(formula, plan, learnt, parsed.intercept), rows.with_side(side)


@contextmanager
def _hinting(formula: str, data: Data) -> Iterator[None]:
    """Add to a formula's error that one of its columns needs quotes, if one does."""
    try:
        yield
    except FormulaError as error:
        if hint := isinstance(formula, str) and quoting_hint(formula, data.names):
            raise FormulaError(f"{error}{hint}") from None
        raise


def _screen(response: Bound | None, binary: bool) -> Callable[[Frame], Frame] | None:
    return partial(with_trials, response.node, response.name) if response and binary else None


def _learn(
    plan: Plan,
    formula: BoundFormula,
    weights: Any = None,
    offset: Any = None,
    binary: bool = False,
    check: Check | None = None,
) -> tuple[Learnt, Rows]:
    plan.add(with_fallbacks(formula.products, plan.source))
    source, sample = plan.source, plan.source.sample
    if plan.numeric:
        last, widest = plan.numeric[-1], max(plan.numeric, key=lambda each: each.width)
        check_model(len(sample), last.start + last.width, widest.name)
    names = [name for name in formula.columns if name != RESPONSE]
    encoder = Encoder(
        tuple(plan.numeric),
        tuple(plan.categorical),
        formula.response and response_of(formula.response, source, binary=binary),
        tuple(outcome(each, source) for each in formula.offsets),
        weights if weights is None or isinstance(weights, str) else WEIGHTS,
        offset if offset is None or isinstance(offset, str) else OFFSET,
        {n: ColumnType.of(sample.columns[n], categories=n in formula.computed) for n in names},
        formula.optional,
    )
    rows = source.rows(partial(encoder, check=check), encoder.column, encoder.inputs())
    learnt = first_pass(plan, encoder, rows)
    return learnt, rows.transform(learnt.encoder.recode) if encoder.categorical else rows


def _design(formula: str, plan: Plan, learnt: Learnt, intercept: bool) -> Design:
    terms = Assembler(plan, learnt, intercept=intercept).terms(reorder=True)
    if intercept:
        terms.insert(0, InterceptTerm("Intercept"))
    check_terms(terms, learnt.ranges.count)
    shift = learnt.response_mean if intercept else 0.0
    return Design(tuple(terms), learnt.encoder, formula, shift, True, None, learnt.support)


def prepare_arrays(
    endog: Any,
    exog: Any,
    *,
    weights: Any = None,
    offset: Any = None,
    missing: str = "drop",
    binary: bool = False,
    check: Check | None = None,
) -> tuple[Design, Rows]:
    """Make each column of `exog` a term. A constant column is the intercept; none is added.

    >>> design, rows = prepare_arrays([1.0, 3.0, 2.0], [[1, 0.5], [1, 0.7], [1, 0.2]])
    >>> design.parameter_names, design.intercept
    (['const', 'x1'], 0)
    """
    if is_dask(exog):
        raise DataError("A Dask DataFrame needs a formula: use from_formula.")
    if isinstance(exog, pd.Series):
        exog = exog.to_frame("x1" if exog.name is None else exog.name)
    named = is_frame(exog)
    if not named:
        exog = {f"x{at}": column for at, column in enumerate(matrix_columns(exog, "exog"), 1)}
    data = Data(exog)
    if not data.names or np.isscalar(endog):
        raise DataError("exog needs at least one column, and endog a value for each of its rows.")
    labels = [each for each in (exog, endog) if isinstance(each, pd.Series | pd.DataFrame)]
    if labels and len(labels[0]) == len(data.index):
        data.index = labels[0].index
    if isinstance(endog, pd.DataFrame) and endog.shape[1] == 1:
        endog = endog.iloc[:, 0]
    names = list(data.names)
    title = None if isinstance(endog, pd.DataFrame) else getattr(endog, "name", None)
    response = Bound("y" if title in (None, "") else str(title), Name(RESPONSE))
    screen = _screen(response, binary)
    extraction = Extraction(
        names, (), {RESPONSE: endog}, weights, offset, None, missing, bool(labels), screen
    )
    labelled = named or bool(labels)
    frame = extraction(data)
    if not named and len(frame):
        names = _statsmodels_names([frame[name] for name in names])
        renamed = [*names, *list(frame.columns)[len(names) :]]
        frame = replace(frame, columns=dict(zip(renamed, frame.columns.values(), strict=True)))
    plan = Plan(MemorySource(frame, labelled=labelled), flags_are_factors=False)
    bound = BoundFormula(response, [(Bound(name, Name(name)),) for name in names])
    learnt, rows = _learn(plan, bound, weights, offset, binary, check)
    row = _constant_row(learnt.ranges.low, learnt.ranges.high)
    terms = Assembler(plan, learnt, intercept=row is not None).terms(reorder=False)
    check_terms(terms, rows.nobs)
    if row is not None:
        at = next(at for at, term in enumerate(terms) if term.shift and term.numbers[0].slot == row)
        constant = float(learnt.ranges.low[row])
        terms[at] = InterceptTerm(terms[at].name, terms[at].variables, slot=row, constant=constant)
    shift = 0.0 if row is None else learnt.response_mean
    matching: Literal["frame", "array"] = "frame" if named else "array"
    return Design(
        tuple(terms), learnt.encoder, None, shift, labelled, matching, learnt.support
    ), rows


def _constant_row(low: Any, high: Any) -> int | None:
    """Choose the intercept among the columns: the first of ones, or else of another constant."""
    scores = (low == high) * ((low != 0) * 1 + (low == 1))
    return int(scores.argmax()) if scores.any() else None


def _statsmodels_names(columns: Sequence[Column]) -> list[str]:
    """Name the intercept "const", and number the other columns from "x1"."""
    values = np.zeros(len(columns))
    for at, column in enumerate(columns):
        if isinstance(column, np.ndarray) and column[0] == column[-1]:
            values[at] = column[0] if (column == column[0]).all() else 0
    constant = _constant_row(values, values)
    names = [f"x{at}" for at in range(1, len(columns) + (constant is None))]
    return names if constant is None else [*names[:constant], "const", *names[constant:]]
