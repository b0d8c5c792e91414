"""What it takes to trust a fit: correlated errors, robust covariances, tests and diagnostics."""

from .assessment import assess
from .fitting import Fit, fit
from .influence import leverage, loo_residuals
from .overlap import concurvity

__all__ = ["Fit", "assess", "concurvity", "fit", "leverage", "loo_residuals"]
