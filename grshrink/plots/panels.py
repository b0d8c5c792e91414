"""Axes to draw on, and labels that stay text."""

from typing import Any

import numpy as np

from grshrink_bases.errors import GRShrinkError

try:
    from matplotlib import dates, pyplot
except ImportError as error:
    raise ImportError('Plots need matplotlib: install the extra "grshrink[plot]".') from error

INK, GREY = "C0", "0.45"


def panels(count: int, axes: Any, size: tuple[float, float] = (4.2, 3.3)) -> tuple[Any, list[Any]]:
    """Give a figure and `count` axes: the caller's, or else a new grid of panels of this `size`."""
    if axes is not None:
        given = list(np.ravel(axes))
        if len(given) < count:
            raise GRShrinkError(f"This plot needs {count} axes, but got {len(given)}.")
        return given[0].figure, given[:count]
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, j + 1) for j in range(count)]


def text(label: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(label).replace("$", r"\$")


def legend(ax: Any, handles: dict[Any, Any], title: str | None = None) -> None:
    """Add a legend. The leading space keeps labels that start with an underscore."""
    labels = [f" {text(label)}" for label in handles]
    ax.legend(
        handles.values(), labels, title=title and text(title), frameon=False, fontsize="small"
    )


def concise_dates(ax: Any) -> None:
    """Keep the dates along the bottom from running into each other."""
    locator = dates.AutoDateLocator(maxticks=7)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def dots(ax: Any, x: Any, y: Any, color: Any = GREY) -> None:
    """Scatter rows, more faintly the more there are."""
    alpha = float(np.clip(12 / np.sqrt(len(x) + 1), 0.05, 0.7))
    ax.plot(x, y, ".", color=color, alpha=alpha, markersize=4, markeredgewidth=0, rasterized=True)


def thinned(table: Any, most: int = 20_000) -> Any:
    """Keep no more rows than a plot can show."""
    return table if len(table) <= most else table.sample(most, random_state=0)
