"""One term's contribution to the mean, or its derivative, as a tidy table."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray, Mask, dense, split_by
from grshrink_bases.errors import FormulaError, GRShrinkError, unknown
from grshrink_formulas import Design

from . import intervals
from .prediction import chunk_rows
from .record import Record

STATISTICS = ("effect", "se", "lower", "upper", "simultaneous_lower", "simultaneous_upper")

_POINTS = {1: 200, 2: 40}


def tabulate(
    record: Record,
    name: str,
    data: Any,
    points: int | None,
    alpha: float,
    order: int = 0,
    along: str | None = None,
) -> pd.DataFrame:
    """Tabulate the variables of the term `name`, then the `STATISTICS` of its effect.

    For a derivative, the first of these is called "derivative".
    """
    design = record.design
    position = design.find(name)
    term = design.terms[position]
    if order and term.kind != "smooth":
        raise FormulaError(f"{term.name} is not a smooth. Its slopes are among the params.")
    if points is not None and not (isinstance(points, Integral) and 2 <= points <= 10_000):
        raise GRShrinkError(f"points must be a whole number from 2 to 10000, not {points!r}.")
    axis = _axis(design, position, along) if order else 0
    if data is None:
        variables, columns = _on_grid(design, position, points, order, axis)
        complete = np.ones(len(columns), dtype=bool)
    else:
        variables, columns, complete = _on_data(design, position, data, order, axis)
    chosen = np.arange(design.width)[design.slices[position]]
    if not order and (main := _main_effect(design, position)) is not None:
        by = np.ones(len(columns)) if data is None else _by_values(design, position, data)
        chosen, columns = np.append(chosen, design.slices[main].start), np.c_[columns, by]
    elif not order and design.intercept is not None and term.kind not in ("intercept", "random"):
        columns = columns - record.column_means[chosen]
    values = np.full((len(complete), len(STATISTICS)), np.nan)
    values[complete] = _statistics(record, chosen, columns, alpha)
    names = ["derivative" if order else "effect", *STATISTICS[1:]]
    variables.columns = [f"{v} (variable)" if v in names else v for v in variables.columns]
    variables[names] = values
    return variables


def _axis(design: Design, position: int, along: str | None) -> int:
    names = list(design.terms[position].argument_names)
    if along is None and len(names) == 1:
        return 0
    if along not in names:
        raise FormulaError(unknown("variable to differentiate along:", along, names))
    return names.index(along)


def _main_effect(design: Design, position: int) -> int | None:
    """Find the slope that a numeric `by` brought, about which its coefficient varies."""
    term = design.terms[position]
    if term.kind != "smooth" or term.by is None:
        return None
    slopes = (j for j, each in enumerate(design.terms) if each.name == term.by)
    return next((j for j in slopes if design.terms[j].kind == "numeric"), None)


def _by_values(design: Design, position: int, data: Any) -> FloatArray:
    table = design.term_rows(position, data).rows.table
    return design.terms[position].numbers[0].values(table)[:, 0]


def _on_grid(
    design: Design, position: int, points: int | None, order: int, axis: int
) -> tuple[pd.DataFrame, FloatArray]:
    """Cross a grid over the term's numeric variables with the levels of its factors."""
    term = design.terms[position]
    if term.basis is not None:
        limits = term.basis.limits
    elif term.kind == "numeric" and term.width == len(term.axes) == 1:
        limits = term.bounds
    elif term.kind in ("factor", "random") and not term.numbers:
        limits = ()
    else:
        raise FormulaError(f"{term.name} has no natural grid: pass the data to evaluate it at.")
    lines = [np.linspace(*ends, points or _POINTS[len(limits)]) for ends in limits]
    grid = np.column_stack([a.ravel() for a in np.meshgrid(*lines, indexing="ij")] or [np.ones(1)])
    cells, grid = np.repeat(np.arange(term.copies), len(grid)), np.tile(grid, (term.copies, 1))
    if term.basis is not None:
        block = term.basis.block(grid, order, axis)
    else:
        block = grid - np.array(term.shift or 0.0)
    variables: dict[str, Any] = {
        name: design.display(position, j, grid[:, j]) for j, name in enumerate(term.argument_names)
    }
    sizes = [len(category.levels) for category in term.categories]
    for category, codes in zip(term.categories, np.unravel_index(cells, sizes or 1), strict=False):
        variables[category.name] = [category.levels[code] for code in codes]
    return pd.DataFrame(variables), dense(split_by(block, cells, term.copies) if sizes else block)


def _on_data(
    design: Design, position: int, data: Any, order: int, axis: int
) -> tuple[pd.DataFrame, FloatArray, Mask]:
    term, new = design.terms[position], design.term_rows(position, data)
    table = new.rows.table
    variables: dict[str, Any] = {}
    for j, numbers in enumerate(term.axes):
        if len(numbers.suffixes) == 1:
            variables[numbers.name] = design.display(position, j, numbers.values(table)[:, 0])
    for category in term.categories:
        labels = (*category.levels, None)  # an unseen level of a random effect has code -1
        variables[category.name] = [labels[code] for code in table.labels[category.slot].codes]
    frame = pd.DataFrame(variables, np.flatnonzero(new.complete)).reindex(range(len(new.complete)))
    columns = dense(design.term_block(position, table, order, axis))
    return frame if new.index is None else frame.set_axis(new.index), columns, new.complete


def _statistics(record: Record, chosen: IntArray, columns: FloatArray, alpha: float) -> FloatArray:
    """Summarise ``columns @ coefficients[chosen]``."""
    effect = columns @ record.mean[chosen]
    se = np.sqrt(record.covariance.of_some(chosen).of_rows(columns))
    errors, draws = intervals.simulated_errors(record)[chosen], intervals.pooled_draws(record)
    band, largest = intervals.pointwise(record, effect, se, alpha), np.zeros(errors.shape[1])
    for first in range(0, len(columns), size := chunk_rows(errors.shape[1])):
        rows = slice(first, first + size)
        largest = np.maximum(largest, intervals.largest_errors(columns[rows] @ errors, se[rows]))
        if draws is not None:
            band[rows] = intervals.from_draws(columns[rows] @ draws[chosen], alpha)
    lower, upper = intervals.simultaneous(effect, se, largest, alpha).T
    return np.column_stack(
        [effect, se, band, np.minimum(lower, band[:, 0]), np.maximum(upper, band[:, 1])]
    )
