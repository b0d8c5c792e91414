"""Plots on the scale of the response: predictions, centiles, and differences between levels."""

from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.errors import GRShrinkError

from ..results import FitResults
from ..results.effects import STATISTICS
from ..results.levels import Levels
from ..results.scenarios import Scenario, settings_of
from . import marks
from .effects import scale_label
from .panels import GREY, concise_dates, dots, legend, panels, text, thinned

_SIZE = (5.6, 3.8)


def predictions(
    results: FitResults,
    x: str,
    z: str | None = None,
    *,
    at: Any = None,
    data: Any = None,
    observed: bool = False,
    which: str = "mean",
    alpha: float = 0.05,
    ax: Any = None,
) -> Any:
    """Draw ``results.get_prediction(results.grid(x, z))``: the mean, with the rest held typical.

    A number and a factor give a curve for each level, and two numbers a surface. A random effect
    is left out unless its group is `x`, `z` or in `at`. The model's ``offset=`` is left out.

    Parameters
    ----------
    x, z : names of columns
    at : dict
        Values for other columns, in place of their medians and most common levels.
    data : data frame, optional
        Rows in place of the training rows, which a loaded model lacks.
    observed : bool
        Whether to draw the rows' responses.
    which : "mean" or "linear"
    """
    scenario = results._scenario("a plot of predictions", data)
    names = [x] if z is None else [x, z]
    names.sort(key=lambda name: scenario.levels(name) is not None)
    is_factor = [scenario.levels(name) is not None for name in names]
    grid = _grid(scenario, names, at)
    options = _options(scenario, [*names, *(at or ())])
    prediction = results.get_prediction(grid, which=which, **options)
    band = np.column_stack([prediction.predicted_mean, prediction.conf_int(alpha=alpha)])
    table, rows = (
        _joined(grid[names], band),
        scenario.frame[names].set_axis(range(len(names)), axis=1),
    )
    figure, (panel,) = panels(1, ax, _SIZE)
    label = scale_label(results, which == "mean")
    if is_factor == [False, False]:
        table["se"], rows = prediction.se_mean, rows.dropna()
        marks.surface(
            panel, table[[0, 1, 2, "se"]], marks.far_from(table, rows), label, signed=False
        )
        shown = thinned(rows)
        dots(panel, shown[0], shown[1], "k", size=2)
        panel.set(xlabel=text(names[0]), ylabel=text(names[1]))
        return figure
    if observed:
        rows["y"] = _responses(results, data, which)
    (_levels if is_factor[0] else _curves)(panel, table, rows, names)
    panel.set(xlabel=text(names[0]), ylabel=text(label))
    return figure


def centiles(
    results: FitResults,
    x: str,
    q: Any = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97),
    *,
    at: Any = None,
    data: Any = None,
    ax: Any = None,
) -> Any:
    """Draw ``results.quantiles`` along the number `x`, over the rows that match `at`'s levels.

    The options are those of `predictions`.
    """
    scenario = results._scenario("a plot of centiles", data)
    if scenario.levels(x) is not None:
        raise GRShrinkError(f"Centiles are drawn along a number, but {x} is a factor.")
    grid = _grid(scenario, [x], at)
    table = results.quantiles(grid, q, **_options(scenario, [x, *(at or ())]))
    rows = pd.DataFrame({0: scenario.frame[x], "y": _responses(results, data, "mean")})
    for name in (name for name in at or () if scenario.levels(name) is not None):
        rows = rows[scenario.frame[name][rows.index] == grid[name].iloc[0]]
    figure, (panel,) = panels(1, ax, _SIZE)
    dots(panel, *(thinned(rows)[key] for key in (0, "y")))
    for level, values in table.items():
        panel.plot(grid[x], values, color="C0", linewidth=1.8 if level == 0.5 else 0.9)
        end = grid[x].iloc[-1], values.iloc[-1]
        panel.annotate(f" {100 * level:g}", end, fontsize="x-small", va="center")
    panel.set(xlabel=text(x), ylabel=text(results.record.design.response_name))
    if grid[x].dtype.kind == "M":
        concise_dates(panel)
    return figure


def difference(
    results: FitResults,
    term: str,
    a: Any,
    b: Any,
    *,
    which: str = "linear",
    alpha: float = 0.05,
    ax: Any = None,
) -> Any:
    """Draw ``results.difference`` where both levels have rows, with its two bands.

    The outer band holds the whole curve at once, so the levels differ wherever it leaves out zero.
    """
    table = results.difference(term, a, b, which=which, alpha=alpha)
    smooth, label = Levels.of(results.record, term).term, scale_label(results, which == "mean")
    table = table.set_axis([*range(len(smooth.axes)), *STATISTICS], axis=1)
    figure, (panel,) = panels(1, ax, _SIZE)
    panel.set_title(text(f"{smooth.by}: {a} − {b}"), fontsize="medium")
    panel.set_xlabel(text(smooth.argument_names[0]))
    shared = Levels.of(results.record, term).reached_by(a, b)
    if len(smooth.axes) == 2:
        sheet = table[[0, 1, "effect", "se"]]
        marks.surface(panel, sheet, ~shared, f"difference in {label}", signed=True)
        panel.set_ylabel(text(smooth.argument_names[1]))
        return figure
    table = table[shared] if shared.sum() > 1 else table
    marks.curves(panel, {None: table[[0, "effect", "lower", "upper"]]})
    outer = table["simultaneous_lower"], table["simultaneous_upper"]
    panel.fill_between(table[0], *outer, color=marks.colour(0), alpha=0.1, lw=0)
    panel.axhline(0, color=GREY, linewidth=0.8)
    panel.set_ylabel(text(f"difference in {label}"))
    if table[0].dtype.kind == "M":
        concise_dates(panel)
    return figure


def _grid(scenario: Scenario, names: list[str], at: Any) -> pd.DataFrame:
    for name, values in settings_of(at).items():
        if len(values) > 1 or name in names:
            raise GRShrinkError(f"at holds a column that is not drawn at one value: not so {name}.")
    return scenario.grid(names, at)


def _options(scenario: Scenario, named: list[str]) -> dict[str, Any]:
    """Predict for the population, but for groups that are `named`, and with no offset given."""
    design, groups = scenario.design, {name for name in named if not scenario.has_slope(name)}
    random = [
        term.name
        for term in design.terms
        if term.exchangeable and groups.isdisjoint(term.variables)
    ]
    return {"exclude": random, "offset": 0.0 if design.encoder.offset else None}


def _responses(results: FitResults, data: Any, which: str) -> Any:
    """Give the response of each row that has all the model's variables."""
    if which != "mean" and results.record.family.link != "identity":
        raise GRShrinkError('The responses can be drawn only with which="mean".')
    fitted = np.asarray(results.predict(data))
    return (fitted + np.asarray(results.residuals(data)))[~np.isnan(fitted)]


def _joined(variables: pd.DataFrame, values: Any) -> pd.DataFrame:
    table = pd.concat([variables, pd.DataFrame(values, variables.index)], axis=1)
    return table.set_axis(range(table.shape[1]), axis=1)


def _split(table: pd.DataFrame, rows: pd.DataFrame, by_level: bool) -> dict[Any, Any]:
    """Give the predictions and the rows for each level of the second variable, if there is one."""
    if not by_level:
        return {None: (table, rows)}
    return {
        level: (part.drop(columns=1), rows[rows[1] == level])
        for level, part in table.groupby(1, sort=False, observed=True)
    }


def _curves(ax: Any, table: pd.DataFrame, rows: pd.DataFrame, names: list[str]) -> None:
    parts, lines = _split(table, rows, len(names) > 1), {}
    for level, (curve, own) in parts.items():
        reached = curve[0].between(own[0].min(), own[0].max())
        lines[level] = curve[reached] if reached.sum() > 1 else curve
    marks.curves(ax, lines, names[-1])
    for at, (_, own) in enumerate(parts.values() if "y" in rows else ()):
        own = thinned(own)
        dots(ax, own[0], own["y"], marks.colour(at) if len(parts) > 1 else GREY)
    if "y" not in rows:
        marks.rug(ax, rows[0])
    if table[0].dtype.kind == "M":
        concise_dates(ax)


def _levels(ax: Any, table: pd.DataFrame, rows: pd.DataFrame, names: list[str]) -> None:
    levels, parts, handles = list(table[0].unique()), _split(table, rows, len(names) > 1), {}
    place, width = {level: at for at, level in enumerate(levels)}, 0.6 / len(parts)
    for at, (label, (part, own)) in enumerate(parts.items()):
        shift, shade = (at - (len(parts) - 1) / 2) * width, marks.colour(at)
        handles[label] = marks.intervals(
            ax, np.arange(len(levels)) + shift, part.iloc[:, 1:], shade
        )
        if "y" in own:
            jitter = np.random.default_rng(0).uniform(
                -width / 3, width / 3, len(own := thinned(own))
            )
            dots(ax, np.array([place[level] for level in own[0]]) + shift + jitter, own["y"], shade)
    marks.name_levels(ax, levels)
    if len(parts) > 1:
        legend(ax, handles, names[1])
