"""A comparison's numbers laid out as journals print them: a column for each fit."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..report import Section
from ..summary.cells import decimals, pvalue_cell, significant

_FORMATS: dict[str, Callable[[float], str]] = {
    "rows": partial(decimals, places=0),
    "sigma": significant,
    "dispersion": significant,
    "deviance explained": partial(decimals, places=3),
    "R-squared": partial(decimals, places=3),
}
_Row = tuple[str, ...]


def side_by_side(frame: pd.DataFrame, headings: Sequence[str]) -> Section:
    """Lay out the sections of `compare`'s frame, leaving out the rows that no fit has."""
    values = dict(zip(frame.index, frame.to_numpy(dtype=np.float64), strict=True))
    coefficients: list[_Row] = []
    curves: list[_Row] = []
    overall: list[_Row] = []
    for (section, name), row in values.items():
        if section == "coef":
            coefficients.append((name, *map(significant, row)))
            coefficients.append(
                ("", *(_bracketed(significant(x)) for x in values["std err", name]))
            )
        elif section == "p-value":
            cells = map(_with_pvalue, values["edf", name], row)
            curves.append((f"{name}: edf (p)", *cells))
        elif section == "fit" and not np.isnan(row).all():
            overall.append((name, *map(_FORMATS.get(name, partial(decimals, places=2)), row)))
    tests: list[_Row] = []
    if ("test", "against") in values:
        against, statistic, dof, pvalue = (
            values["test", name] for name in ("against", "F", "df", "p-value")
        )
        tests = [
            ("tested against", *("" if np.isnan(at) else headings[int(at) - 1] for at in against)),
            ("F", *(decimals(x, 2) for x in statistic)),
            ("df", *(decimals(x, 2).removesuffix(".00") for x in dof)),
            ("p-value", *map(pvalue_cell, pvalue)),
        ]
    parts = [part for part in (coefficients, curves, overall, tests) if part]
    rules = np.cumsum([len(part) for part in parts[:-1]], dtype=int).tolist()
    rows = [row for part in parts for row in part]
    return Section("", ("", *headings), rows, "l" + "r" * len(headings), rules)


def _bracketed(cell: str) -> str:
    return cell and f"({cell})"


def _with_pvalue(edf: float, pvalue: float) -> str:
    return f"{decimals(edf, 2)} {_bracketed(pvalue_cell(pvalue))}".strip()
