"""Numbers as the summary prints them."""

import numpy as np

from ..report import Section


def significant(value: float, digits: int = 4) -> str:
    """Show `digits` significant digits, without an exponent unless the value is extreme."""
    if np.isnan(value):
        return ""
    if value == 0 or not 1e-3 <= abs(value) < 1e7:
        return f"{value:.{digits - 2}e}" if value else "0"
    return f"{value:.{max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"


def estimate_cells(value: float, se: float, lower: float, upper: float) -> list[str]:
    """Show an estimate and its interval to enough digits to tell them apart."""
    digits = 4 if not se or abs(value) < 100 * se else min(int(np.log10(abs(value) / se)) + 3, 7)
    return [
        significant(value, digits),
        significant(se),
        significant(lower, digits),
        significant(upper, digits),
    ]


def decimals(value: float, places: int) -> str:
    if np.isnan(value):
        return ""
    return f"{value:z.{places}f}" if abs(value) < 1e7 else f"{value:.2e}"


def pvalue_cell(value: float) -> str:
    return "<0.001" if value < 0.001 else decimals(value, 3)


def in_two_columns(title: str, pairs: list[tuple[str, str]]) -> Section:
    half = (len(pairs) + 1) // 2
    right = [*pairs[half:], ("", "")]
    return Section(title, (), [(*pairs[j], *right[j]) for j in range(half)], "lrlr")
