"""What can be asked of a fit."""

from .results import FitResults

__all__ = ["FitResults"]
