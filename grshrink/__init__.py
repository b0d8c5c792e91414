"""Regression with Bayesian shrinkage and splines."""

from grshrink_bases import (
    Basis,
    ConvergenceWarning,
    DataError,
    FormulaError,
    GRShrinkError,
    KnotBasis,
    PriorError,
    cubic,
    mix,
    s,
    spline_term,
    thin_plate,
)

from . import datasets, families, priors
from .fitted import Results, load
from .model import GRShrink
from .priors.risk import shrinkage_function, theoretical_risk
from .results.comparison import compare
from .validation import cross_validate

__version__ = "0.1.0"
__all__ = [
    "Basis",
    "ConvergenceWarning",
    "DataError",
    "FormulaError",
    "GRShrink",
    "GRShrinkError",
    "KnotBasis",
    "PriorError",
    "Results",
    "compare",
    "cross_validate",
    "cubic",
    "datasets",
    "families",
    "load",
    "mix",
    "priors",
    "s",
    "shrinkage_function",
    "spline_term",
    "theoretical_risk",
    "thin_plate",
]
