"""What a fit leaves behind once its rows are gone: all that is saved, and all that predicts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray, Mask
from grshrink_formulas import Design

from ..algebra.covariance import Covariance
from ..fitting.fit import Fit
from ..inference.undersmoothing import allowance
from ..problem import Posterior
from ..problem.estimate import Components


@dataclass(frozen=True, kw_only=True)
class Record:
    """A posterior, less the problem that it came from. See `Posterior` for the fields."""

    design: Design
    prior: str
    mean: FloatArray
    covariance: Covariance
    #: (p, k) a root of what simultaneous bands add to the covariance, for smoothing's bias.
    allowance: FloatArray | None
    sigma: float
    sigma_dof: float
    sigma_given: bool
    draws: FloatArray | None
    traces: Mapping[str, FloatArray]
    log_evidence: float | None
    ar1: float | None
    whitened_squares: float | None
    cov_type: str
    tables: Mapping[str, pd.DataFrame]
    notes: Mapping[str, str]
    components: Components
    term_edf: FloatArray
    term_columns: IntArray
    term_shrunk: Mask
    column_means: FloatArray
    residual_squares: float
    total_squares: float
    centred: bool
    nobs: int
    dropped: int
    log_weights: float

    @classmethod
    def of(cls, posterior: Fit, prior: str) -> "Record":
        problem = posterior.problem
        shrunk = np.full(len(problem.design.terms), posterior.prior.shrinks)
        shrunk[list(problem.unshrunk)] = False
        rows = problem.statistics.rows
        shared = {
            name: getattr(posterior, name)
            for name in cls.__dataclass_fields__.keys() & Posterior.__dataclass_fields__.keys()
        }
        return cls(
            **shared,
            prior=prior,
            allowance=allowance(posterior),
            sigma_given=posterior.tested.sigma is not None,
            term_columns=np.array([s.stop - s.start for s in problem.design.parameter_slices]),
            term_shrunk=shrunk,
            nobs=problem.nobs,
            dropped=rows.dropped,
            log_weights=problem.statistic.log_weights,
        )

    def for_whole_curves(self) -> "Record":
        """Widen the covariance by the allowance, as simultaneous bands need."""
        if self.allowance is None:
            return self
        return replace(self, covariance=self.covariance.widened(self.allowance), allowance=None)
