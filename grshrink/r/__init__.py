"""The bridge to R. Nothing else in grshrink needs R, and R starts only when it is first used."""

from .export import to_r
from .refit import crosscheck
from .session import RUnavailableError

__all__ = ["RUnavailableError", "crosscheck", "to_r"]
