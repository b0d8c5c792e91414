"""What random terms add to a fit, as it is saved."""

from typing import Any

from ...inference.variation import Grouping, Variation

RECORDS: dict[str, tuple[type, str]] = {
    "Variation": (Variation, "groupings sigma_dof contrasts others hat changes"),
    "Grouping": (Grouping, "position covariance dof deviations correlations determined"),
}

UPGRADES: dict[int, dict[str, Any]] = {}
