"""From a formula and a frame, or from arrays, to a design and its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError, FormulaError

from .design.encoder import Encoder
from .design.frozen import Design
from .expressions.operations import Accessor, Builtin
from .expressions.tree import Call, Name, Node, columns_of, walk
from .frames.columns import Column, ColumnType
from .frames.containers import Data, is_dask, is_frame, matrix_columns
from .frames.extraction import Extraction
from .frames.frame import OFFSET, RESPONSE, WEIGHTS
from .frames.rows import Rows
from .frames.sources import Source
from .learning.assembly import Assembler, check_terms
from .learning.first_pass import Learnt, first_pass
from .learning.plan import Bound, Plan, function_of
from .limits import check_model
from .parsing.binding import Binder
from .parsing.syntax import Atom, Formula, names_in, parse, quoting_hint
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
        Further columns to copy, for `Rows.align`.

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
    try:
        reserved = [each for each in (weights, offset, subset) if type(each) is str]
        parsed = parse(formula, named.names, reserved)
        named.first_used = names_in(parsed.response.tree)
        response, products, offsets = _bound(parsed, named, binder)
        nodes = [atom.node for term in ((response, *offsets), *products) for atom in term]
        used = dict.fromkeys(name for node in nodes for name in columns_of(node))
        names = [name for name in used if name not in binder.arrays]
        extraction = Extraction(
            names, _optional(nodes), binder.arrays, weights, offset, subset, missing
        )
        if lazy:
            from .frames.partitions import DaskSource

            source: Source = DaskSource(data, extraction)
        else:
            source = Source(extraction(named), named.read(keep), labelled=True)
        plan = Plan(source)
        plan.add(products)
        computed = {name for node in nodes if not _is_bare(node) for name in columns_of(node)}
        learnt, rows = _learn(plan, response, offsets, extraction, list(used), computed)
    except FormulaError as error:
        if hint := isinstance(formula, str) and quoting_hint(formula, named.names):
            raise FormulaError(f"{error}{hint}") from None
        raise
    terms = Assembler(plan, learnt, intercept=parsed.intercept).terms(reorder=True)
    if parsed.intercept:
        terms.insert(0, InterceptTerm("Intercept"))
    check_terms(terms, learnt.ranges.count)
    shift = learnt.response_mean if parsed.intercept else 0.0
    return Design(tuple(terms), learnt.encoder, formula, shift, True), rows


def _bound(
    parsed: Formula, data: Data, binder: Binder
) -> tuple[Bound, list[tuple[Bound, ...]], list[Bound]]:
    """Bind the response, the terms and the ``offset()`` terms."""
    known: dict[str, Bound] = {}

    def bind(atom: Atom) -> Bound:
        if atom.key not in known:
            if atom.tree is None or atom.column in data.names:
                node: Node = Name(str(atom.column))
            else:
                node = binder.variable(atom.tree)
            name = 'Q("Intercept")' if atom.name == "Intercept" else atom.name
            known[atom.key] = Bound(name, node, atom.tree)
        return known[atom.key]

    for atom in parsed.removed:  # so that "- misspelt" is an error, not a term left in
        bind(atom)
    response, products, offsets = bind(parsed.response), [], []
    for term in parsed.terms:
        bound = tuple(map(bind, term))
        node = bound[0].node
        if len(bound) == 1 and isinstance(node, Call) and function_of(node) == "offset":
            offsets.append(Bound(bound[0].name, node.arguments[0]))
        else:
            products.append(bound)
    return response, products, offsets


def _is_bare(node: Node) -> bool:
    """Whether `node` uses its column as it is, so that only the levels seen matter."""
    if isinstance(node, Call) and function_of(node) is not None:
        return all(map(_is_bare, (*node.arguments, *dict(node.options).values())))
    return not isinstance(node, Call)


def _missing_allowed(node: Node) -> set[str]:
    """Name the columns whose missing values `node` handles itself, as ``x.fillna(0)`` does."""
    aware = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num"}
    allowed: set[str] = set()
    for each in walk(node):
        match each:
            case Call(Builtin(name) | Accessor(name), (argument, *_)) if name in aware:
                allowed.update(n.column for n in walk(argument) if isinstance(n, Name))
    return allowed


def _optional(nodes: Sequence[Node]) -> tuple[str, ...]:
    """Name the columns whose missing values are handled wherever they are used."""
    allowed: dict[Node, set[str]] = {
        node: _missing_allowed(node) for node in nodes if isinstance(node, Call)
    }
    optional = set[str]().union(*allowed.values())
    for node in nodes if optional else ():
        optional -= set(columns_of(node)) - allowed.get(node, set())
    return tuple(sorted(optional))


def _learn(
    plan: Plan,
    response: Bound,
    offsets: Sequence[Bound],
    extraction: Extraction,
    names: Sequence[str],
    computed: set[str],
) -> tuple[Learnt, Rows]:
    sample = plan.source.sample
    if plan.numeric:
        last, widest = plan.numeric[-1], max(plan.numeric, key=lambda each: each.width)
        check_model(len(sample), last.start + last.width, widest.name)
    weights, offset = (
        given if given is None or isinstance(given, str) else name
        for name, given in ((WEIGHTS, extraction.weights), (OFFSET, extraction.offset))
    )
    encoder = Encoder(
        tuple(plan.numeric),
        tuple(plan.categorical),
        plan.outcome(response),
        tuple(map(plan.outcome, offsets)),
        weights,
        offset,
        {name: ColumnType.of(sample.columns[name], categories=name in computed) for name in names},
        extraction.optional,
    )
    rows = plan.source.rows(encoder, encoder.column)
    learnt = first_pass(plan, encoder, rows)
    return learnt, rows.transform(learnt.encoder.recode) if encoder.categorical else rows


def prepare_arrays(
    endog: Any, exog: Any, *, weights: Any = None, offset: Any = None, missing: str = "drop"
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
    extraction = Extraction(
        names, (), {RESPONSE: endog}, weights, offset, None, missing, bool(labels)
    )
    labelled = named or bool(labels)
    frame = extraction(data)
    if not named and len(frame):
        names = _statsmodels_names([frame[name] for name in names])
        renamed = [*names, *list(frame.columns)[len(names) :]]
        frame = replace(frame, columns=dict(zip(renamed, frame.columns.values(), strict=True)))
    plan = Plan(Source(frame, {}, labelled=labelled), flags_are_factors=False)
    plan.add([(Bound(name, Name(name)),) for name in names])
    title = getattr(endog, "name", None)
    response = Bound("y" if title in (None, "") else str(title), Name(RESPONSE))
    learnt, rows = _learn(plan, response, (), extraction, names, set())
    row = _constant_row(learnt.ranges.low, learnt.ranges.high)
    terms = Assembler(plan, learnt, intercept=row is not None).terms(reorder=False)
    check_terms(terms, rows.nobs)
    if row is not None:
        at = next(at for at, term in enumerate(terms) if term.shift and term.numbers[0].slot == row)
        constant = float(learnt.ranges.low[row])
        terms[at] = InterceptTerm(terms[at].name, terms[at].variables, slot=row, constant=constant)
    shift = 0.0 if row is None else learnt.response_mean
    matching: Literal["frame", "array"] = "frame" if named else "array"
    return Design(tuple(terms), learnt.encoder, None, shift, labelled, matching), rows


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
