"""Distributions of the response. A family is one small file."""

from .base import Family
from .gaussian import Gaussian

__all__ = ["Family", "Gaussian"]
