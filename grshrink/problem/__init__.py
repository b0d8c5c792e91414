"""What a prior sees, and what it returns."""

from .estimate import Estimate
from .problem import Posterior, Problem

__all__ = ["Estimate", "Posterior", "Problem"]
