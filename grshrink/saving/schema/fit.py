"""A fit's numbers, as they are saved."""

from typing import Any

from ...algebra.covariance import Covariance
from ...fitting.fit import Goodness, normal_log_likelihood
from ...fitting.noise.model import Noise, Variance
from ...fitting.series.forecast import Ends
from ...fitting.series.timelines import Key
from ...inference import Findings
from ...inference.sample import Sample
from ...problem.estimate import Components
from ...results.record import Record

RECORDS: dict[str, tuple[type, str]] = {
    "Record": (
        Record,
        """design prior mean covariance allowance sigma sigma_dof sigma_given draws traces
        log_evidence ar1 cov_type tables notes components term_edf term_columns term_shrunk
        column_means variation excluded nobs dropped family goodness noise ends cluster_count""",
    ),
    "Noise": (Noise, "variance shape positive"),
    "Variance": (Variance, "design coefficients limits edf asked"),
    "Ends": (Ends, "time step key rho series times errors known"),
    "SeriesKey": (Key, "name slots levels"),
    "Goodness": (Goodness, "deviance null_deviance centred log_likelihood extra_parameters"),
    "Findings": (
        Findings,
        """term_statistic term_dof term_pvalue unshrunk unshrunk_bse pvalues aliased diagnostics
        unshrunk_dof sample by_level""",
    ),
    "Sample": (Sample, "moments placement"),
    "Covariance": (Covariance, "root diagonal deflation levels singly"),
    "Components": (Components, "eigenvalue t edf sd term shrunk"),
}


def _record_from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 was Gaussian, and held sums of squares in place of measures of fit."""
    deviance, whitened = old.pop("residual_squares"), old.pop("whitened_squares", None)
    goodness = {
        "deviance": deviance,
        "null_deviance": old.pop("total_squares"),
        "centred": old.pop("centred"),
        "log_likelihood": normal_log_likelihood(
            whitened or deviance, old["nobs"], old.pop("log_weights")
        ),
    }
    return {"Record": {**old, "family": {"Gaussian": {}}, "goodness": {"Goodness": goodness}}}


UPGRADES: dict[int, dict[str, Any]] = {1: {"Record": _record_from_1}}
