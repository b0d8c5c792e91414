"""A fit's numbers, as they are saved."""

from typing import Any

from ...algebra.covariance import Covariance
from ...inference import Findings
from ...problem.estimate import Components
from ...results.record import Record

RECORDS: dict[str, tuple[type, str]] = {
    "Record": (
        Record,
        """design prior mean covariance allowance sigma sigma_dof sigma_given draws traces
        log_evidence ar1 whitened_squares cov_type tables notes components term_edf term_columns
        term_shrunk column_means residual_squares total_squares centred nobs dropped log_weights""",
    ),
    "Findings": (
        Findings,
        "term_statistic term_dof term_pvalue unshrunk unshrunk_bse pvalues aliased diagnostics",
    ),
    "Covariance": (Covariance, "root diagonal deflation"),
    "Components": (Components, "eigenvalue t edf sd term shrunk"),
}

UPGRADES: dict[int, dict[str, Any]] = {}
