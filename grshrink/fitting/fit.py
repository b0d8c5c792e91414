"""A posterior, with how it was reached."""

from collections.abc import Callable
from dataclasses import dataclass

from grshrink_bases.blocks import FloatArray

from ..priors import Prior
from ..problem import Posterior, Problem
from ..reduction.correlation import Errors


@dataclass(frozen=True, kw_only=True)
class Fit(Posterior):
    """A posterior, with what its tests and diagnostics need to know of how it was reached."""

    best: "Fit | None" = None
    errors: Errors
    #: Under a robust covariance: gives a root of the errors' covariance in a problem's rows.
    error_root: Callable[[Problem], FloatArray] | None = None
    prior: Prior
    #: The problem that terms are tested in, and its variances under the default prior. It
    #: has no controls, and under ``mix`` it still has every candidate.
    tested: Problem
    tested_variances: FloatArray | None
