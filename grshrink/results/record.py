"""What a fit leaves behind once its rows are gone: all that is saved, and all that predicts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask

from ..fitting.fit import Fit, Outcome, shared
from ..inference.undersmoothing import allowance
from ..priors import label
from .extrapolation import Extrapolation


@dataclass(frozen=True, kw_only=True)
class Record(Outcome):
    """A fit, less its rows."""

    prior: str
    #: (p, k) a root of what simultaneous bands add to the covariance, for smoothing's bias.
    allowance: FloatArray | None
    sigma_given: bool
    term_columns: IntArray
    term_shrunk: Mask
    nobs: int
    dropped: int

    @classmethod
    def of(cls, fit: Fit) -> "Record":
        problem = fit.problem
        shrunk = np.full(len(problem.design.terms), fit.prior.shrinks)
        shrunk[list(problem.unshrunk)] = False
        return cls(
            **shared(fit, Outcome),
            prior=label(fit.prior),
            allowance=allowance(fit),
            sigma_given=fit.tested.sigma is not None,
            term_columns=np.array([s.stop - s.start for s in problem.design.parameter_slices]),
            term_shrunk=shrunk,
            nobs=problem.nobs,
            dropped=problem.rows.dropped,
        )

    @cached_property
    def extrapolation(self) -> Extrapolation:
        """The design as it is evaluated on new rows, which may lie beyond the data."""
        return Extrapolation(self.design, self.mean, self.covariance)

    def for_whole_curves(self) -> "Record":
        """Widen the covariance by the allowance, as simultaneous bands need."""
        if self.allowance is None:
            return self
        wide = replace(self, covariance=self.covariance.widened(self.allowance), allowance=None)
        vars(wide)["extrapolation"] = self.extrapolation  # its forecasts are still the fit's
        return wide
