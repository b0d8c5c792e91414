"""A plot of the noise that a Gaussian fit has learnt: its spread and its shape."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from grshrink_bases.errors import GRShrinkError

from ..fitting.noise.model import SCORES
from ..results import FitResults
from ..results.query import Query
from . import marks
from .panels import GREY, INK, concise_dates, dots, panels, text, thinned

_MOST_PANELS = 11
#: The sd is drawn as its median in this many equally full bins, where other things also move it.
_BINS = 20
#: A Pearson residual beyond this is drawn solid, and never thinned away.
_WILD = 4


def noise(results: FitResults, *, ax: Any = None, data: Any = None) -> Any:
    """Draw the residuals' sizes and the fitted sd against each variable that the sd depends on.

    The last panel sets the Pearson residuals against normal quantiles, with the shape that
    intervals for new responses use. The rows are the training rows, or `data`.
    """
    if not results.record.family.linear:
        raise GRShrinkError("Only a Gaussian fit learns its noise. Use plots.residuals.")
    prediction = results.get_prediction(data)
    errors, pearson = (np.asarray(results.residuals(data, pearson=each)) for each in (False, True))
    sd = np.abs(np.divide(errors, pearson, np.sqrt(prediction.var_resid), where=pearson != 0))
    table = pd.DataFrame({"size": np.abs(errors), "sd": sd, "pearson": pearson})
    variables = _variables(results, data, prediction.predicted_mean)
    figure, (*spreads, shape) = panels(len(variables) + 1, ax)
    for panel, (name, values) in zip(spreads, variables.items(), strict=True):
        _spread(panel, table.assign(x=values).dropna())
        panel.set(xlabel=text(name), ylabel="size of residual, and fitted sd")
    table = table.dropna()
    table["normal"] = ndtri((table["pearson"].rank(method="first") - 0.5) / len(table))
    _rows(shape, table, "normal", "pearson")
    shape.axline((0, 0), slope=1, color=GREY, linewidth=0.5)
    scores = SCORES[np.abs(SCORES) <= table["normal"].max() + 0.25]
    shape.plot(scores, scores + results.record.noise.excess(scores), color=INK)
    shape.set(xlabel="normal quantile", ylabel="Pearson residual")
    return figure


def _variables(results: FitResults, data: Any, mean: Any) -> dict[str, Any]:
    """Give each row's value of what the variance reads: by default, its fitted mean."""
    variance = results.record.noise.variance
    if variance is None:
        return {"fitted mean": mean}
    design, query = variance.design, results._query("plots.noise", data)
    if variance.asked and data is not None:
        new = design.new_rows(data)
        query, table = Query(new.rows, None, new.complete), new.rows.table
    else:
        known = mean if query.complete is None else mean[query.complete]
        table = variance.table_for(query.rows.table, known, variance.asked)
    found: dict[str, Any] = {}
    for term in design.terms:
        for axis in (*term.axes, *term.numbers):
            if len(axis.suffixes) == 1:
                values = query.spread(axis.values(table)[:, 0])
                found[axis.name] = values if axis.clock is None else axis.clock.display(values)
        for each in term.categories:
            codes = np.nan_to_num(query.spread(table.labels[each.slot].codes * 1.0), nan=-1)
            levels = pd.Index(each.levels, dtype=object, tupleize_cols=False)
            found[each.name] = pd.Categorical.from_codes(codes.astype(int), levels)
    return dict(list(found.items())[:_MOST_PANELS]) or {"fitted mean": mean}


def _spread(ax: Any, table: pd.DataFrame) -> None:
    if isinstance(table["x"].dtype, pd.CategoricalDtype):
        codes, jitter = (
            table["x"].cat.codes,
            np.random.default_rng(0).uniform(-0.2, 0.2, len(table)),
        )
        _rows(ax, table.assign(x=codes + jitter), "x", "size")
        typical = table.groupby(codes)["sd"].median()
        ax.hlines(typical, typical.index - 0.3, typical.index + 0.3, color=INK, zorder=3)
        marks.name_levels(ax, list(table["x"].cat.categories))
        return
    _rows(ax, table, "x", "size")
    line = table[["x", "sd"]].sort_values("x")
    if line["sd"].diff().abs().sum() > 10 * (line["sd"].max() - line["sd"].min()):
        line = line.groupby(np.arange(len(line)) * _BINS // len(line)).median()
    ax.plot(line["x"], line["sd"], color=INK, zorder=3)
    if table["x"].dtype.kind == "M":
        concise_dates(ax)


def _rows(ax: Any, table: pd.DataFrame, x: str, y: str) -> None:
    wild = table["pearson"].abs() > _WILD
    shown = thinned(table[~wild])
    dots(ax, shown[x], shown[y])
    ax.plot(table[x][wild], table[y][wild], ".", color="C3", markersize=4)
