"""A panel for each term's partial effect."""

from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError
from grshrink_formulas import Term

from ..results import FitResults
from .panels import GREY, INK, concise_dates, dots, legend, panels, text, thinned

_MOST_PANELS, _MOST_LABELS = 24, 30


def partial_effects(
    results: FitResults,
    terms: Any = None,
    *,
    ax: Any = None,
    data: Any = None,
    rug: bool = True,
    residuals: bool = False,
    alpha: float = 0.05,
) -> Any:
    """Draw ``results.partial_effect`` for each term, with its pointwise band.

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
    """
    design = results.record.design
    if terms is None:
        chosen = sorted(
            (t for t in design.terms if t.has_grid), key=lambda term: term.basis is None
        )
        chosen = chosen[:_MOST_PANELS]
    else:
        chosen = [
            design.terms[design.find(t)] for t in ([terms] if isinstance(terms, str) else terms)
        ]
    if not chosen:
        raise GRShrinkError("There is no term to plot.")
    posterior = results.posterior
    in_memory = posterior is not None and posterior.problem.rows.in_memory
    figure, axes = panels(len(chosen), ax)
    for term, panel in zip(chosen, axes, strict=True):
        table, rows = results.partial_effect(term.name, alpha=alpha), None
        if residuals or (rug and (in_memory or data is not None)):
            rows = thinned(results.partial_residuals(term.name, data).dropna())
        edf = results.record.term_edf[design.terms.index(term)]
        panel.set_title(f"{text(term.name)}, edf {edf:.1f}", fontsize="medium")
        if not term.axes:
            _levels(panel, term, table, rows if residuals else None)
        elif len(term.axes) == 1:
            _curves(panel, term, table, rows, rug, residuals)
        else:
            _contours(panel, term, table, rows)
        if len(term.axes) < 2:
            varying = term.by and term.numbers
            panel.axhline(0, color=GREY, linewidth=0.5, zorder=0)
            panel.set_ylabel(
                text(f"slope of {term.by}" if varying else f"effect on {design.response_name}")
            )
    return figure


def _curves(
    ax: Any, term: Term, table: pd.DataFrame, rows: pd.DataFrame | None, rug: bool, residuals: bool
) -> None:
    x, handles = table.columns[0], {}
    size = len(table) // term.copies
    for copy, level in enumerate(term.levels or (None,)):
        curve, color = table[copy * size : (copy + 1) * size], f"C{copy % 10}"
        own = rows if rows is None or level is None else rows[rows.iloc[:, 1] == level]
        if own is not None and level is not None and len(own):
            curve = curve[curve[x].between(own[x].min(), own[x].max())]
        ax.fill_between(curve[x], curve["lower"], curve["upper"], color=color, alpha=0.2, lw=0)
        (handles[level],) = ax.plot(curve[x], curve["effect"], color=color, zorder=3)
        if own is not None and residuals and not (term.by and term.numbers):
            dots(ax, own[x], own["partial_residual"], GREY if level is None else color)
    if rows is not None and rug:
        marks = thinned(rows, 2000)[x]
        floor = ax.get_xaxis_transform()
        ax.plot(marks, np.zeros(len(marks)), marker=2, ls="", color="k", alpha=0.3, transform=floor)
    if 1 < term.copies <= 10:
        legend(ax, handles)
    ax.set_xlabel(text(term.argument_names[0]))
    if term.is_time[0] and table[x].dtype.kind == "M":
        concise_dates(ax)


def _contours(ax: Any, term: Term, table: pd.DataFrame, rows: pd.DataFrame | None) -> None:
    """Fill a surface, blank where it is too uncertain to read, or outline one per level."""
    side = round(np.sqrt(len(table) // term.copies))
    x, z, effect, se = (
        column.to_numpy().reshape(term.copies, side, side)
        for column in (table.iloc[:, 0], table.iloc[:, 1], table["effect"], table["se"])
    )
    if term.copies == 1:
        surface = np.ma.masked_where(se[0] > 5 * np.quantile(se, 0.1), effect[0])
        reach = float(np.abs(surface).max()) or 1.0
        filled = ax.contourf(x[0], z[0], surface, 12, cmap="RdBu_r", vmin=-reach, vmax=reach)
        ax.contour(filled, colors="k", linewidths=0.3, linestyles="solid")
        ax.figure.colorbar(filled, ax=ax, label="effect")
    else:
        handles = {}
        for copy, level in enumerate(term.levels):
            lines = ax.contour(x[copy], z[copy], effect[copy], colors=f"C{copy % 10}")
            ax.clabel(lines, fontsize="x-small")
            handles[level] = lines.legend_elements()[0][-1]
        legend(ax, handles)
    if rows is not None:
        dots(ax, rows.iloc[:, 0], rows.iloc[:, 1], "k")
    ax.set(xlabel=text(term.argument_names[0]), ylabel=text(term.argument_names[1]))


def _levels(ax: Any, term: Term, table: pd.DataFrame, rows: pd.DataFrame | None) -> None:
    """Mark each level's effect and interval; if there are many, in order of size and unnamed."""
    count = len(term.categories)
    many = len(table) > _MOST_LABELS
    table = table.sort_values("effect") if many else table
    places = np.arange(len(table))
    cells = list(table.iloc[:, :count].itertuples(index=False, name=None))
    ax.vlines(places, table["lower"], table["upper"], color=INK, linewidth=0.5 if many else 1.5)
    ax.plot(places, table["effect"], "." if many else "o", color=INK, zorder=3)
    if rows is not None:
        place = dict(zip(cells, places, strict=True))
        at = [place.get(cell, np.nan) for cell in rows.iloc[:, :count].itertuples(False, None)]
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(at))
        dots(ax, jitter + np.array(at), rows["partial_residual"])
    labels = [] if many else [text(", ".join(map(str, cell))) for cell in cells]
    slanted = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 36 else {}
    ax.set_xticks(places[: len(labels)], labels, **slanted)
    ax.set_xlim(-0.5, len(table) - 0.5)
    if many:
        ax.set_xlabel("levels, in order of effect")
