"""Fits side by side: which of their criteria can be compared, tests between them, and the table."""

from .table import Comparison, compare

__all__ = ["Comparison", "compare"]
