"""The marks that plots share: curves with bands, levels with intervals, and surfaces."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from grshrink_bases.blocks import FloatArray, Mask

from .panels import INK, concise_dates, legend, text, thinned

#: With more curves than colours, each is named at its end, and has no band.
_COLOURS = 10
#: Beyond the first count, levels are put in order of size. Beyond the second, only some are named.
MANY_LEVELS, MOST_LABELS = 12, 100
#: A surface is blank further than this from every row, as a share of each variable's range.
_TOO_FAR = 0.07


def colour(at: int) -> str:
    return f"C{at % _COLOURS}"


def curves(ax: Any, tables: Mapping[Hashable, pd.DataFrame], title: str | None = None) -> None:
    """Draw a curve for each table, whose columns are x, the estimate, and its bounds if any."""
    handles, many = {}, len(tables) > _COLOURS
    for at, (label, table) in enumerate(tables.items()):
        x, y, *bounds = (table.iloc[:, j] for j in range(table.shape[1]))
        (handles[label],) = ax.plot(x, y, color=colour(at), zorder=3, lw=0.8 if many else 1.5)
        if many and len(x) and len(tables) <= MOST_LABELS:
            end = x.iloc[-1], y.iloc[-1]
            ax.annotate(f" {text(label)}", end, color=colour(at), fontsize=6, va="center")
        elif bounds and not many:
            ax.fill_between(x, *bounds, color=colour(at), alpha=0.2, lw=0)
    if len(tables) > 1 and not many:
        legend(ax, handles, title)


def rug(ax: Any, x: Any) -> None:
    marks, floor = thinned(x, 2000), ax.get_xaxis_transform()
    ax.plot(marks, np.zeros(len(marks)), marker=2, ls="", color="k", alpha=0.3, transform=floor)


def intervals(ax: Any, places: FloatArray, table: pd.DataFrame, color: str = INK) -> Any:
    """Mark each row of `table`, whose columns are the estimate and its bounds."""
    crowded = len(table) > MOST_LABELS
    estimate, lower, upper = table.to_numpy(dtype=np.float64).T
    ax.vlines(places, lower, upper, color=color, linewidth=0.5 if crowded else 1.5)
    size = 2 if crowded else 4 if len(table) > MANY_LEVELS else 6
    return ax.plot(places, estimate, "o", color=color, markersize=size, zorder=3)[0]


def name_levels(ax: Any, levels: Sequence[Hashable]) -> None:
    """Name the places 0, 1, ... along the bottom: all, or as many as fit, with both ends."""
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    room = min(len(levels), max(int(12 * inches), 2))
    places = np.linspace(0, len(levels) - 1, room).round().astype(int)
    labels = [text(levels[at]) for at in places]
    style: dict[str, Any] = {}
    if room > MANY_LEVELS:
        style = {"rotation": 90, "fontsize": min(8, max(60 * inches / room, 5))}
    elif room * max(map(len, labels)) > 11 * inches:
        style = {"rotation": 30, "ha": "right"}
    ax.set_xticks(places, labels, **style)
    ax.set_xlim(-0.5, len(levels) - 0.5)


def far_from(grid: pd.DataFrame, rows: pd.DataFrame) -> Mask:
    """Mark the points of `grid` (n, 2) that have none of `rows` (m, 2) near."""

    def scaled(table: pd.DataFrame) -> FloatArray:
        ends = ((grid.iloc[:, j].min(), grid.iloc[:, j].max()) for j in range(2))
        shares = [(table.iloc[:, j] - low) / (high - low) for j, (low, high) in enumerate(ends)]
        return np.column_stack(shares).astype(np.float64)

    points = np.unique(scaled(rows), axis=0)
    if len(points) < 2:
        return np.ones(len(grid), dtype=bool)
    tree = KDTree(points)
    spacing = float(np.quantile(tree.query(points, k=[2])[0], 0.9))  # sparse rows leave no holes
    return np.asarray(tree.query(scaled(grid))[0] > max(_TOO_FAR, 1.2 * spacing))


def _squares(table: pd.DataFrame, blank: Mask) -> list[Any]:
    """Fold the columns of a square grid, masking all but the first two where they are `blank`."""
    side = round(len(table) ** 0.5)
    x, z, *values = (table.iloc[:, j].to_numpy() for j in range(table.shape[1]))
    masked = (np.ma.masked_where(blank, each) for each in values)
    return [each.reshape(side, side) for each in (x, z, *masked)]


def surface(ax: Any, table: pd.DataFrame, blank: Mask, label: str, *, signed: bool) -> None:
    """Fill a surface, and outline its standard error. The columns are x, z, estimate and se."""
    x, z, estimate, se = _squares(table, blank & ~blank.all())
    reach = float(np.abs(estimate).max()) or 1.0
    colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if signed else {"cmap": "YlGnBu"}
    filled = ax.contourf(x, z, estimate, 12, **colours)
    ax.figure.colorbar(filled, ax=ax, label=f"{text(label)} (dashed: its se)")
    if x.dtype.kind == "M":
        concise_dates(ax)
    else:
        ax.locator_params(axis="x", nbins=6)
    low, high = np.quantile(se.compressed(), [0.25, 0.9])
    if marked := sorted({float(f"{each:.2g}") for each in (low, high) if each > 0}):
        lines = ax.contour(x, z, se, marked, colors="k", linewidths=0.5, linestyles="dashed")
        ax.clabel(lines, fmt="±%g", fontsize="x-small")


def outlines(ax: Any, tables: Mapping[Hashable, tuple[pd.DataFrame, Mask]]) -> None:
    """Outline several surfaces, each in its own colour."""
    handles = {}
    for at, (label, (table, blank)) in enumerate(tables.items()):
        lines = ax.contour(*_squares(table, blank & ~blank.all())[:3], colors=colour(at))
        ax.clabel(lines, fontsize="x-small")
        handles[label] = lines.legend_elements()[0][-1]
    legend(ax, handles)
