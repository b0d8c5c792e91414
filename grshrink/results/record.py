"""What a fit leaves behind once its rows are gone: all that is saved, and all that predicts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask

from ..algebra.covariance import Linear
from ..fitting.fit import Fit, Outcome, shared
from ..inference.undersmoothing import allowance
from ..inference.variation import Grouping, Variation
from ..priors import label
from ..reduction.levels import stand_ins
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
    variation: Variation | None = None  #: of any random terms that were eliminated
    excluded: tuple[int, ...] = ()  #: the terms that a prediction leaves out

    @classmethod
    def of(cls, fit: Fit) -> "Record":
        problem = fit.problem
        shrunk = np.full(len(problem.design.terms), fit.prior.shrinks)
        shrunk[list(problem.unshrunk)] = False
        spans = (fit.design if problem.eliminates else problem.design).parameter_slices
        covariance, widening = fit.covariance.compact(), problem.widening
        if widening and covariance is not fit.covariance:  # the effects' part is as negligible
            wider = allowance(replace(fit, hat=fit.hat[widening.others]))
            wider = None if wider is None else widening.joined(wider)
        else:
            wider = allowance(fit)
        kept: dict[str, Any] = shared(fit, Outcome) | {"covariance": covariance}
        flat = any(term.flat for term in stand_ins(problem.design).values())
        if flat and (problem.fits_levels or not fit.family.linear):
            kept["log_evidence"] = None  # which depends on the huge variance that stands for flat
        return cls(
            **kept,
            prior=label(fit.prior),
            allowance=wider,
            sigma_given=fit.tested.sigma is not None,
            term_columns=np.array([s.stop - s.start for s in spans]),
            term_shrunk=shrunk,
            nobs=problem.nobs,
            dropped=problem.rows.dropped,
            variation=Variation.of(fit),
        )

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        """The variation between each random term's levels."""
        known = {each.position: each for each in self.variation.groupings} if self.variation else {}
        random = (at for at, term in enumerate(self.design.terms) if term.exchangeable)
        return tuple(known.get(at) or Grouping.from_effects(self, at) for at in random)

    def dof(self, linear: Linear) -> FloatArray | float:
        """Give the degrees of freedom of t for each entry of ``linear(coefficients)``."""
        if self.variation is None:
            return self.sigma_dof
        return self.variation.dof(linear, self.design.width, self.sigma_dof)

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
