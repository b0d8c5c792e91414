"""The bridge to R. Nothing else in grshrink needs R, and R starts only when it is first used."""

from pathlib import Path

from .export import to_r
from .refit import crosscheck
from .session import RUnavailableError

#: The R script that defines ``grshrink()``, for fitting from R through reticulate.
SCRIPT = str(Path(__file__).with_name("reticulate.R"))

__all__ = ["SCRIPT", "RUnavailableError", "crosscheck", "to_r"]
