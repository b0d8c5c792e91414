"""What it takes to trust a fit: robust covariances, tests and diagnostics."""

from .assessment import assess
from .findings import Findings
from .overlap import concurvity
from .sandwich import clusters_of, robust

__all__ = ["Findings", "assess", "clusters_of", "concurvity", "robust"]
