"""Plots, each drawn from a public table. They need the extra ``grshrink[plot]``.

Every function takes axes to draw on, makes its own otherwise, and returns the figure.
"""

from .effects import partial_effects
from .fit import evidence, residuals, shrinkage, ties, traces

__all__ = ["evidence", "partial_effects", "residuals", "shrinkage", "ties", "traces"]
