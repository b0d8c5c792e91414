"""Axes to draw on, and labels that stay text."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from grshrink_bases.errors import GRShrinkError

try:
    from matplotlib import dates, pyplot
except ImportError as error:
    raise ImportError('Plots need matplotlib: install the extra "grshrink[plot]".') from error

INK, GREY = "C0", "0.45"
#: How to write a time within a period of so many days.
_PERIODS = {1: "%H:%M", 7: "%a", 365.25: "%b"}


def panels(
    count: int,
    axes: Any,
    size: tuple[float, float] = (4.2, 3.3),
    wide: Mapping[int, float] | None = None,
) -> tuple[Any, list[Any]]:
    """Give a figure and `count` axes: the caller's, or else a new grid of panels of this `size`.

    The panels in `wide` each get a row to themselves, of at least so many inches.
    """
    if axes is not None:
        given = list(np.ravel(axes))
        if len(given) < count:
            raise GRShrinkError(f"This plot needs {count} axes, but got {len(given)}.")
        return given[0].figure, given[:count]
    wide = wide or {}
    narrow = count - len(wide)
    columns = 2 if narrow == 4 else min(max(narrow, 1), 3)
    rows = -(-narrow // columns)
    inches = max([size[0] * columns, *wide.values()]), size[1] * (rows + len(wide))
    figure = pyplot.figure(figsize=inches, layout="constrained")
    grid = figure.add_gridspec(rows + len(wide), columns)
    cells, whole = iter(range(narrow)), iter(range(rows, rows + len(wide)))
    places = (grid[next(whole), :] if at in wide else grid[next(cells)] for at in range(count))
    return figure, [figure.add_subplot(place) for place in places]


def text(label: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(label).replace("$", r"\$")


def legend(ax: Any, handles: dict[Any, Any], title: str | None = None) -> None:
    """Add a legend. The leading space keeps labels that start with an underscore."""
    labels = [f" {text(label)}" for label in handles]
    ax.legend(
        handles.values(), labels, title=title and text(title), frameon=False, fontsize="small"
    )


def concise_dates(ax: Any, period: Any = None) -> None:
    """Keep the dates along the bottom apart. Within a `period`, name only what repeats."""
    times: Any = dates
    locator = times.AutoDateLocator(maxticks=7)
    formatter = times.ConciseDateFormatter(locator)
    days = np.inf if period is None else period.total_seconds() / 86_400
    for length, pattern in _PERIODS.items():
        if abs(days - length) < 0.01 * length:
            zone = ax.xaxis.get_units()
            locator = (
                times.DayLocator(tz=zone) if length == 7 else times.AutoDateLocator(zone, 4, 7)
            )
            formatter = times.DateFormatter(pattern, zone)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(formatter)


def dots(ax: Any, x: Any, y: Any, color: Any = GREY, size: float = 4) -> None:
    """Scatter rows, more faintly the more there are."""
    alpha = float(np.clip(12 / np.sqrt(len(x) + 1), 0.05, 0.7))
    ax.plot(x, y, ".", color=color, alpha=alpha, markersize=size, mew=0, rasterized=True)


def thinned(table: Any, most: int = 20_000) -> Any:
    """Keep no more rows than a plot can show."""
    return table if len(table) <= most else table.sample(most, random_state=0)
