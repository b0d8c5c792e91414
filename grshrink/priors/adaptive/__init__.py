"""The default prior."""

from .prior import Adaptive

__all__ = ["Adaptive"]
