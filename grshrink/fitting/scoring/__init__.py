"""Fisher scoring: a family's likelihood as a series of weighted regressions."""

from .whole import fit

__all__ = ["fit"]
