"""Plots of a fit as a whole: its residuals, its shrinkage, its evidence and its chains."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from grshrink_bases.errors import PriorError

from ..results import FitResults
from .panels import GREY, INK, dots, legend, panels, text, thinned


def residuals(results: FitResults, *, ax: Any = None, data: Any = None) -> Any:
    """Draw four checks of the residuals: against fit, normal quantiles, spread and row order.

    They are those of the training rows, or of `data`: Pearson residuals for a Gaussian response,
    and otherwise quantile residuals, which are normal under the model.
    """
    linear = results.family.linear
    label, along = ("Pearson", "fitted value") if linear else ("quantile", "linear predictor")
    errors = np.asarray(results.residuals(data, kind=label.lower()))
    fit = np.asarray(results.predict(data, which="linear"))
    table = pd.DataFrame({"fit": fit, "residual": errors}).dropna()
    table["normal"] = ndtri((table["residual"].rank(method="first") - 0.5) / len(table))
    shown = thinned(table)
    figure, (level, normal, spread, order) = panels(4, ax)
    dots(level, shown["fit"], shown["residual"])
    level.set(xlabel=along, ylabel=f"{label} residual")
    dots(normal, shown["normal"], shown["residual"])
    normal.axline((0, 0), slope=1, color=INK, linewidth=1)
    normal.set(xlabel="normal quantile", ylabel=f"{label} residual")
    dots(spread, shown["fit"], shown["residual"].abs())
    tenths = (
        table.assign(size=table["residual"].abs())
        .groupby(table["fit"].rank() * 10 // (len(table) + 1))
        .mean()
    )
    spread.plot(tenths["fit"], tenths["size"], color=INK)
    spread.set(xlabel=along, ylabel="size of residual")
    dots(order, shown.index, shown["residual"])
    order.set(xlabel="row", ylabel=f"{label} residual")
    for panel in level, order:
        panel.axhline(0, color=INK, linewidth=1)
    return figure


def shrinkage(results: FitResults, *, ax: Any = None) -> Any:
    """Draw each shrunk component's edf, give or take its sd, from ``results.components``."""
    table = results.components.query("shrunk").reset_index(drop=True)
    figure, (panel,) = panels(1, ax, (6.5, 3.6))
    leading = table.groupby("term")["edf"].sum().nlargest(9).index
    handles = {}
    for term, part in table.groupby(table["term"].where(table["term"].isin(leading), "others")):
        (handles[term],) = panel.plot(part.index + 1, part["edf"], "o", markersize=4)
        low, high = ((part["edf"] + sign * part["sd"]).clip(0, 1) for sign in (-1, 1))
        panel.vlines(part.index + 1, low, high, color=handles[term].get_color(), alpha=0.4)
    if handles:
        legend(panel, handles, "mostly")
    panel.set(xlabel="canonical component", ylabel="edf (share kept)", ylim=(-0.03, 1.03))
    return figure


def evidence(results: FitResults, *, ax: Any = None) -> Any:
    """Draw the log evidence against the number of knots, from a ``mix``'s ``results.models``."""
    table = _table(results, "models", "knots", "a formula with mix()")
    figure, (panel,) = panels(1, ax, (6, 3.8))
    handles = {}
    for (basis, placement), part in table.sort_values("knots").groupby(["basis", "placement"]):
        (handles[f"{basis}, {placement} knots"],) = panel.plot(
            part["knots"],
            part["log_evidence"],
            "o-" if placement == "even" else "s--",
            color="C0" if basis == "cubic" else "C1",
            markersize=3.5,
            linewidth=1,
        )
    legend(panel, handles)
    panel.set(xlabel="knots", ylabel="log evidence")
    return figure


def ties(results: FitResults, *, ax: Any = None) -> Any:
    """Draw the probability that each pair of coefficients is equal, from ``results.ties``."""
    table = _table(results, "ties", None, 'fit("dp")')
    figure, (panel,) = panels(1, ax, (6, 5))
    image = panel.imshow(table.to_numpy(), vmin=0, vmax=1, cmap="Blues")
    figure.colorbar(image, ax=panel, label="probability of a tie")
    marked = range(0, len(table), -(-len(table) // 30))
    labels = [text(table.index[j]) for j in marked]
    panel.set_xticks(marked, labels, rotation=90, fontsize="small")
    panel.set_yticks(marked, labels, fontsize="small")
    return figure


def traces(results: FitResults, *, ax: Any = None) -> Any:
    """Draw each chain of σ and of the prior's own parameters, from ``results.draws``."""
    draws = {name: values for name, values in results.draws.items() if values.ndim == 2}
    figure, axes = panels(len(draws), ax, (4.2, 2.6))
    for (name, chains), panel in zip(draws.items(), axes, strict=True):
        panel.plot(chains.T, linewidth=0.4, alpha=0.7)
        panel.axhline(np.median(chains), color=GREY, linewidth=0.8)
        wide = chains.min() > 0 and chains.max() > 100 * chains.min()
        panel.set(xlabel="draw", ylabel=text(name), yscale="log" if wide else "linear")
    return figure


def _table(results: FitResults, name: str, column: str | None, source: str) -> pd.DataFrame:
    table = results.record.tables.get(name)
    if table is None or (column is not None and column not in table):
        raise PriorError(f"This plot is for {source}; the fit is under {results.record.prior}.")
    return table
