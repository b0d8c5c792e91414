"""One term's contribution to the mean, or its derivative, as a tidy table."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import Block, FloatArray, IntArray, dense, multiply, shape, split_by
from grshrink_bases.errors import FormulaError, GRShrinkError, unknown
from grshrink_formulas import Design, Table
from grshrink_formulas.terms.random import RandomTerm

from ..reduction.residuals import chunk_rows
from . import intervals
from .extrapolation import Extrapolation, FittedSmooth
from .query import Query
from .random import between_levels
from .record import Record
from .residuals import residuals

STATISTICS = ("effect", "se", "lower", "upper", "simultaneous_lower", "simultaneous_upper")

_POINTS = {1: 200, 2: 40}
#: The points that all the levels of a random term share, and the most numbers written out for one.
_LEVEL_POINTS, _MOST_CELLS = 100_000, 4_000_000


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
    design = _fitted(record)
    position = design.find(name)
    term = design.terms[position]
    if order and term.basis is None:
        raise FormulaError(f"{term.name} is not a smooth. Its slopes are among the params.")
    if points is not None and not (isinstance(points, Integral) and 2 <= points <= 10_000):
        raise GRShrinkError(f"points must be a whole number from 2 to 10000, not {points!r}.")
    axis = _axis(design, position, along) if order else 0
    names = ["derivative" if order else "effect", *STATISTICS[1:]]
    if data is None:
        variables, block, added = _on_grid(design, position, points, order, axis)
        values = _summarised(record, position, block, None, order, added, alpha)
        return joined(variables, pd.DataFrame(values, columns=names))
    new = design.term_rows(position, data)
    table = new.rows.table
    block = design.term_block(position, table, order, axis)
    added = term.variance(table, order, axis) if isinstance(term, FittedSmooth) else 0.0
    if term.exchangeable:
        added = between_levels(record, table, set(range(len(design.terms))) - {position})
    values = _summarised(record, position, block, table, order, added, alpha)
    frame = joined(_variables(design, position, table), pd.DataFrame(values, columns=names))
    return lined_up(frame, Query(new.rows, new.index, new.complete))


def partial_residuals(record: Record, name: str, query: Query) -> pd.DataFrame:
    """Tabulate a term's variables, its effect, and that plus the working residual, row by row."""
    design, position = _fitted(record), record.design.find(name)

    def compute(table: Table) -> FloatArray:
        block = design.term_block(position, table)
        if design.terms[position].levelwise:
            own = record.mean[design.slices[position]]
            effect = multiply(block, own - _shares(record, position) @ own)
        else:
            chosen, columns = _linear_map(record, position, block, table)
            effect = columns @ record.mean[chosen]
        return effect

    effect = query.rows.map(compute, chunk_rows(min(design.terms[position].width, 4096)))
    errors = residuals(record, query._replace(complete=None, new=False), "working")
    statistics = pd.DataFrame({"effect": effect, "partial_residual": effect + errors})
    return lined_up(joined(_variables(design, position, query.rows.table), statistics), query)


def _summarised(
    record: Record,
    position: int,
    block: Block,
    table: Table | None,
    order: int,
    added: FloatArray | float,
    alpha: float,
) -> FloatArray:
    """Give the `STATISTICS`. With many levels, a simultaneous band is a bound, not simulated."""
    term, span = record.design.terms[position], record.design.slices[position]
    if not term.levelwise or term.width * max(shape(block)[0], 4000) <= _MOST_CELLS:
        return summarise(record, *_linear_map(record, position, block, table, order), added, alpha)
    covariance = record.covariance.of_some(np.arange(span.start, span.stop))
    shares = _shares(record, position)
    centred = replace(covariance, root=covariance.root - shares @ covariance.root)
    effect = multiply(block, record.mean[span] - shares @ record.mean[span])
    links = covariance.levels.covariances(shares) if covariance.levels else 0 * shares
    variances = centred.of_rows(block) - 2 * multiply(block, links) + shares @ links
    se = np.sqrt(variances.clip(min=0) + added)
    band = intervals.pointwise(record, effect, se, alpha)
    reach = se * np.sqrt(special.chdtri(term.width // term.copies, alpha / term.copies))
    lower, upper = np.minimum(effect - reach, band[:, 0]), np.maximum(effect + reach, band[:, 1])
    return np.column_stack([effect, se, band, lower, upper])


def _shares(record: Record, position: int) -> FloatArray:
    """Give the weights of the average that a `levelwise` term's effects are shown about."""
    design = record.design
    centred = design.terms[position].centred and design.intercept is not None
    return record.column_means[design.slices[position]] * centred


def _fitted(record: Record) -> Design:
    return Extrapolation(record.design, record.mean, record.covariance).design


def joined(variables: dict[str, Any], statistics: pd.DataFrame) -> pd.DataFrame:
    """Put the variables first, renaming any that is called what a statistic is."""
    renamed = {f"{k} (variable)" if k in statistics else k: v for k, v in variables.items()}
    return pd.concat([pd.DataFrame(renamed, statistics.index), statistics], axis=1)


def lined_up(frame: pd.DataFrame, query: Query) -> pd.DataFrame:
    """Give `frame` a row for each of the caller's, with the caller's labels."""
    if query.complete is not None:
        frame = frame.set_axis(np.flatnonzero(query.complete)).reindex(range(len(query.complete)))
    return frame if query.index is None else frame.set_axis(query.index)


def _linear_map(
    record: Record, position: int, block: Block, table: Table | None, order: int = 0
) -> tuple[IntArray, FloatArray]:
    """Give the raw coefficients that make up an effect, and the rows that multiply them."""
    design, term, columns = record.design, record.design.terms[position], dense(block)
    chosen = np.arange(design.width)[design.slices[position]]
    if order or (main := _main_effect(design, position)) is None:
        as_is = order or design.intercept is None or not term.centred
        return chosen, columns if as_is else columns - record.column_means[chosen]
    by = np.ones(len(columns)) if table is None else term.numbers[0].values(table)
    return np.append(chosen, design.slices[main].start), np.column_stack([columns, by])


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
    if term.by is None or not term.numbers:
        return None
    slopes = (j for j, each in enumerate(design.terms) if each.name == term.by)
    return next((j for j in slopes if design.terms[j].columnwise), None)


def _on_grid(
    design: Design, position: int, points: int | None, order: int, axis: int
) -> tuple[dict[str, Any], Block, FloatArray | float]:
    """Cross a grid over the term's numeric variables with the levels of its factors.

    Give the variables, the raw columns, and the variance that extrapolation adds.
    """
    term = design.terms[position]
    if not term.has_grid:
        raise FormulaError(f"{term.name} has no natural grid: pass the data to evaluate it at.")
    limits = term.bounds if term.basis is None else term.basis.limits
    if isinstance(term, RandomTerm) and not points:
        points = int(np.clip(_LEVEL_POINTS // term.copies, 2, 50))
    lines = [np.linspace(*ends, points or _POINTS[len(limits)]) for ends in limits]
    grid = np.column_stack([a.ravel() for a in np.meshgrid(*lines, indexing="ij")] or [np.ones(1)])
    cells, grid = np.repeat(np.arange(term.copies), len(grid)), np.tile(grid, (term.copies, 1))
    variables: dict[str, Any] = {
        name: design.display(position, j, grid[:, j]) for j, name in enumerate(term.argument_names)
    }
    sizes = [len(category.levels) for category in term.categories]
    for category, codes in zip(term.categories, np.unravel_index(cells, sizes or 1), strict=False):
        variables[category.name] = [category.levels[code] for code in codes]
    if isinstance(term, FittedSmooth):
        where = grid, cells, None, order, axis
        return variables, term.at(*where), term.variance_at(*where)
    if isinstance(term, RandomTerm):
        return variables, split_by(term.effects_at(grid[:, : len(limits)]), cells, term.copies), 0.0
    block = term.basis.block(grid, order, axis) if term.basis else grid - (term.shift or 0.0)
    return variables, split_by(block, cells, term.copies) if sizes else block, 0.0


def _variables(design: Design, position: int, table: Table) -> dict[str, Any]:
    """Read a term's variables back as the user knows them."""
    term = design.terms[position]
    variables: dict[str, Any] = {}
    for j, numbers in enumerate(term.axes):
        if len(numbers.suffixes) == 1:
            variables[numbers.name] = design.display(position, j, numbers.values(table)[:, 0])
    for category in term.categories:
        labels = pd.Index([*category.levels, None], dtype=object, tupleize_cols=False)
        variables[category.name] = labels[table.labels[category.slot].codes]  # -1 is unseen
    return variables


def summarise(
    record: Record, chosen: IntArray, columns: FloatArray, added: FloatArray | float, alpha: float
) -> FloatArray:
    """Summarise ``columns @ coefficients[chosen]``, plus a forecast's miss of variance `added`."""
    effect = columns @ record.mean[chosen]
    se = np.sqrt(record.covariance.of_some(chosen).of_effects(columns) + added)
    wide = record.for_whole_curves()
    wide_se = np.sqrt(wide.covariance.of_some(chosen).of_effects(columns) + added)
    if wide.covariance.levels:  # draws of every level would take far more than these need
        wide = replace(wide, mean=wide.mean[chosen], covariance=wide.covariance.of_some(chosen))
        chosen = np.arange(len(chosen))
    errors, draws = intervals.simulated_errors(wide)[chosen], intervals.pooled_draws(record)
    draws = None if draws is None else draws[chosen]
    if np.any(added):
        columns, errors = np.column_stack([columns, np.sqrt(added)]), _with_miss(errors)
        draws = None if draws is None else _with_miss(draws)
    band, largest = intervals.pointwise(record, effect, se, alpha), np.zeros(errors.shape[1])
    for first in range(0, len(columns), size := chunk_rows(errors.shape[1])):
        rows = slice(first, first + size)
        largest = np.maximum(
            largest, intervals.largest_errors(columns[rows] @ errors, wide_se[rows])
        )
        if draws is not None:
            band[rows] = intervals.from_draws(columns[rows] @ draws, alpha)
    lower, upper = intervals.simultaneous(effect, wide_se, largest, alpha).T
    return np.column_stack(
        [effect, se, band, np.minimum(lower, band[:, 0]), np.maximum(upper, band[:, 1])]
    )


def _with_miss(draws: FloatArray) -> FloatArray:
    """Add a standard normal coefficient to `draws` (p, size), the same one every time."""
    return np.vstack([draws, np.random.default_rng(1).standard_normal(draws.shape[1])])
