"""The paper's canonical form, and shrinkage within it."""

from .form import Canonical, Shrinkage

__all__ = ["Canonical", "Shrinkage"]
