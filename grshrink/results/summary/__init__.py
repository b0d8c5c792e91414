"""What the summary says: a module for each section."""

from .assembly import summarise

__all__ = ["summarise"]
