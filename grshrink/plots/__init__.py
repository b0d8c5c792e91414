"""Plots, each drawn from a public table. They need the extra ``grshrink[plot]``.

Every function takes axes to draw on, makes its own otherwise, and returns the figure.
"""

from .effects import partial_effects
from .fit import evidence, residuals, shrinkage, ties, traces
from .response import centiles, difference, predictions
from .variance import noise

__all__ = ["centiles", "difference", "evidence", "partial_effects", "predictions", "residuals"]
__all__ += ["noise", "shrinkage", "ties", "traces"]
