"""A panel for each term's partial effect."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grshrink_bases.errors import FormulaError, GRShrinkError, unknown
from grshrink_formulas import Term

from ..results import FitResults
from ..results.effects import STATISTICS
from ..results.levels import Levels
from . import marks
from .panels import GREY, concise_dates, dots, panels, text, thinned

_MOST_PANELS, _MOST_CURVES, _SURFACE_POINTS = 24, 200, 60
_BAND = ["effect", "lower", "upper"]


class _Panel(NamedTuple):
    """What is drawn for a term. Its variables are the columns 0, 1, ..., whatever their names."""

    ax: Any
    term: Term
    table: pd.DataFrame
    rows: pd.DataFrame | None  #: the variables, and the "partial_residual" if that is wanted
    rug: bool


def partial_effects(
    results: FitResults,
    terms: Any = None,
    *,
    ax: Any = None,
    data: Any = None,
    rug: bool = True,
    residuals: bool = False,
    which: str = "linear",
    alpha: float = 0.05,
) -> Any:
    """Draw ``results.partial_effect`` for each term, with its pointwise band.

    The curves of a factor ``by`` include their levels' main effects. A periodic curve is drawn
    over one period, and a surface only near the rows.

    Parameters
    ----------
    terms : a name or a list of names
        By default, every smooth, factor and single number, up to 24 with the smooths first.
    ax : axes, or a list with one per term
    data : data frame, optional
        Rows for the rug and the residuals, in place of the training rows. Without either,
        there is no rug.
    rug, residuals : bool
        Whether to mark where the rows lie, and to draw ``results.partial_residuals``.
    which : "linear" or "mean"
        "mean" draws the mean response, with the other terms at their averages and no offset.
    """
    if which not in ("linear", "mean"):
        raise GRShrinkError(unknown("value of which", which, ("linear", "mean")))
    design, chosen = results.record.design, _chosen(results, terms)
    posterior = results.posterior
    has_rows = data is not None or (posterior is not None and posterior.problem.rows.in_memory)
    wide = {
        at: min(0.13 * term.copies + 1, 14)
        for at, term in enumerate(chosen)
        if not term.axes and 2 * marks.MANY_LEVELS < term.copies <= marks.MOST_LABELS
    }
    figure, axes = panels(len(chosen), ax, wide=wide)
    for term, each in zip(chosen, axes, strict=True):
        is_slope = bool(term.by and term.numbers)
        rows = results.partial_residuals(term.name, data) if has_rows or residuals else None
        table, rows = _tables(results, term, rows, alpha)
        if rows is not None and (is_slope or not residuals):
            rows = rows.drop(columns="partial_residual")
        as_mean = which == "mean" and not is_slope
        if as_mean:
            _to_means(results, term, table, rows)
        edf = results.record.term_edf[design.terms.index(term)]
        each.set_title(f"{text(term.name)}, edf {edf:.1f}", fontsize="medium")
        label = f"slope of {term.by}" if is_slope else scale_label(results, as_mean, "effect on")
        panel = _Panel(each, term, table, rows, rug)
        if len(term.axes) == 2:
            _surfaces(panel, label, signed=not as_mean)
            continue
        (_curves if term.axes and len(table) > 2 else _levels)(panel)
        each.set_ylabel(text(label))
        if not as_mean:
            each.axhline(0, color=GREY, linewidth=0.5, zorder=0)
    return figure


def scale_label(results: FitResults, as_mean: bool, lead: str = "") -> str:
    """Name the mean response, or else the linear predictor after the words `lead`."""
    name, link = results.record.design.response_name, results.record.family.link
    if as_mean:
        return f"mean {name}"
    return f"{lead} {name if link == 'identity' else f'{link}({name})'}".strip()


def _chosen(results: FitResults, names: Any) -> list[Term]:
    design = results.record.design
    if names is None:
        drawable = (term for term in design.terms if term.has_grid)
        chosen = sorted(drawable, key=lambda term: term.basis is None)[:_MOST_PANELS]
    else:
        chosen = [
            design.terms[design.find(x)] for x in ([names] if isinstance(names, str) else names)
        ]
    if not chosen:
        raise GRShrinkError("There is no term to plot.")
    return chosen


def _tables(
    results: FitResults, term: Term, rows: pd.DataFrame | None, alpha: float
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Give a term's effect on a grid, and its partial residuals about that same effect."""
    rows = None if rows is None else _numbered(rows.dropna(), 2)
    points = _SURFACE_POINTS if len(term.axes) == 2 else None
    if term.basis is not None and len(term.axes) == 1:
        points = min(max(200, 4 * term.basis.width), 2000)
    if term.columnwise and (term.bounds == ((0, 1),) if rows is None else rows[0].nunique() == 2):
        points = 2
    table, by_level = None, bool(term.basis and term.categories)
    if by_level:
        with suppress(FormulaError):  # the levels' means depend on a third variable
            table = Levels.of(results.record, term.name).curves(alpha)
    if table is None:
        table = results.partial_effect(term.name, points=points, alpha=alpha)
    table = _numbered(table, len(STATISTICS))
    if rows is not None and term.basis is not None and term.basis.repeats and len(term.axes) == 1:
        first, last = table[0].min(), table[0].max()
        rows[0] = first + (rows[0] - first) % (last - first)
    if rows is not None and by_level and len(term.axes) == 1:
        first, span = table[0].min(), table[0].max() - table[0].min()
        rows["partial_residual"] -= rows["effect"]
        for level in term.levels:
            own, curve = rows[1].isin([level]), table[table[1].isin([level])]
            x, grid = (((each - first) / span).to_numpy(float) for each in (rows[0][own], curve[0]))
            rows.loc[own, "partial_residual"] += np.interp(x, grid, curve["effect"])
    return table, rows


def _numbered(table: pd.DataFrame, statistics: int) -> pd.DataFrame:
    count = table.shape[1] - statistics
    return table.set_axis([*range(count), *table.columns[count:]], axis=1)


def _to_means(
    results: FitResults, term: Term, table: pd.DataFrame, rows: pd.DataFrame | None
) -> None:
    """Add the other terms' averages to the effects, and invert the link, in place."""
    record, design = results.record, results.record.design
    parts = record.column_means * record.mean
    if design.intercept is None or not term.centred:  # the effect has its own average in it
        own = [design.terms.index(term)]
        if term.basis and term.categories:
            own = Levels.of(record, term.name).positions(shared=False)
        parts[np.r_[*(design.slices[at] for at in own)]] = 0
    table["se"] *= np.abs(record.family.slope(parts.sum() + table["effect"].to_numpy()))
    table[_BAND] = record.family.mean(parts.sum() + table[_BAND].to_numpy())
    if rows is not None and "partial_residual" in rows:
        shifted = parts.sum() + rows["partial_residual"].to_numpy()
        rows["partial_residual"] = record.family.mean(shifted)


def _by_level(panel: _Panel) -> dict[Hashable, tuple[pd.DataFrame, pd.DataFrame | None]]:
    """Split the grid, and the rows, by level. Of very many levels, take an even spread."""
    _, term, table, rows, _ = panel
    size, groups = len(table) // term.copies, {}
    if rows is not None and term.categories:
        columns = [rows[len(term.axes) + j] for j in range(len(term.categories))]
        groups = rows.groupby(columns if len(columns) > 1 else columns[0], sort=False).indices
    return {
        level: (
            table[at * size : (at + 1) * size],
            rows if rows is None or not term.categories else rows.iloc[groups.get(level, [])],
        )
        for at, level in enumerate(term.levels or (None,))
        if at % -(-term.copies // _MOST_CURVES) == 0
    }


def _curves(panel: _Panel) -> None:
    """Draw a curve for each level, as far as the level's own rows reach."""
    ax, term, table, rows, rug = panel
    lines = {}
    parts = _by_level(panel)
    for level, (curve, own) in parts.items():
        if term.categories and own is not None and len(own):
            step = curve[0].iloc[1] - curve[0].iloc[0]
            curve = curve[curve[0].between(own[0].min() - step / 2, own[0].max() + step / 2)]
        elif term.basis and term.level_limits is not None and not term.basis.repeats:
            grid, (low, high) = (
                np.linspace(*term.basis.limits[0], len(curve)),
                term.level_limits[term.levels.index(level), 0],
            )
            curve = curve[(grid >= low) & (grid <= high)]
        lines[level] = curve[[0, *_BAND]]
    marks.curves(ax, lines, ", ".join(each.name for each in term.categories))
    for at, (_, own) in enumerate(parts.values()):
        if own is not None and "partial_residual" in own:
            own, shade = thinned(own), marks.colour(at) if term.categories else GREY
            dots(ax, own[0], own["partial_residual"], shade)
    if rows is not None and rug:
        marks.rug(ax, rows[0])
    ax.set_xlabel(text(term.argument_names[0]))
    if table[0].dtype.kind == "M":
        repeats = term.basis is not None and term.basis.repeats
        concise_dates(ax, table[0].max() - table[0].min() if repeats else None)


def _surfaces(panel: _Panel, label: str, *, signed: bool) -> None:
    """Fill a surface, or outline one for each level. Without rows, a large se stands for none."""
    ax, term, _, rows, rug = panel
    sheets = {}
    for level, (grid, own) in _by_level(panel).items():
        se = grid["se"].to_numpy()
        blank = se > 3 * np.quantile(se, 0.1) if own is None else marks.far_from(grid, own)
        sheets[level] = grid[[0, 1, "effect", "se"]], blank
    if term.copies == 1:
        marks.surface(ax, *next(iter(sheets.values())), label, signed=signed)
    else:
        marks.outlines(ax, sheets)
    if rows is not None and rug:
        shown = thinned(rows)
        dots(ax, shown[0], shown[1], "k", size=2)
    ax.set(xlabel=text(term.argument_names[0]), ylabel=text(term.argument_names[1]))


def _levels(panel: _Panel) -> None:
    """Mark each level, or both values of a flag. Many levels are put in order of effect."""
    ax, term, table, rows, _ = panel
    keys = list(range(len(term.categories) or 1))
    numbered = all(pd.api.types.is_numeric_dtype(table[key]) for key in keys)
    if len(table) > 2 * marks.MANY_LEVELS and (term.exchangeable or not numbered):
        table = table.sort_values("effect")
        ax.set_xlabel("levels, in order of effect")
    cells = list(table[keys].itertuples(index=False, name=None))
    marks.intervals(ax, np.arange(len(table), dtype=float), table[_BAND])
    if rows is not None and "partial_residual" in rows:
        place, rows = {cell: at for at, cell in enumerate(cells)}, thinned(rows)
        at = [place.get(cell, np.nan) for cell in rows[keys].itertuples(False, None)]
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(at))
        dots(ax, jitter + np.array(at), rows["partial_residual"])
    words = [[f"{x:g}" if term.axes and numbered else str(x) for x in cell] for cell in cells]
    marks.name_levels(ax, [", ".join(each) for each in words])
