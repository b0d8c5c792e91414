"""Dirichlet process shrinkage (Nott, 2008): ridge regression whose coefficients can be tied."""

from dataclasses import dataclass, replace

import numpy as np

from grshrink_bases.errors import PriorError

from ...posterior import Posterior
from ...problem import Problem
from ..base import Prior
from ..chains import Sampling, check_positive


@dataclass(frozen=True)
class DirichletProcess(Sampling, Prior):
    """Coefficients drawn from an unknown distribution P, with P ~ DP(α, N(0, τ²)).

    Plain columns and factors' levels share one process. Each random term has its own, and so
    do each smooth's knot coefficients. The results gain the tables `ties`, `clusters`,
    `cluster_counts`, `processes` and `diagnostics`, and `draws`.

    Parameters
    ----------
    precision : float, optional
        α. By default it is estimated. Infinity ties nothing, which is Bayesian ridge regression.
    precision_prior : (a, b, centre)
        When α is estimated, α / (α + centre) ~ Beta(a, b).
    tau : float, optional
        τ, for coefficients of unit-length columns. By default it is estimated, under a
        half-Cauchy prior whose median is the length of the centred response.
    chains, min_ess, max_sweeps, threads
        See `grshrink.priors.chains.Sampling`.
    """

    precision: float | None = None
    precision_prior: tuple[float, float, float] = (0.5, 0.5, 2.0)
    tau: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(tau=self.tau)
        if not (isinstance(self.precision, float) and self.precision == np.inf):
            check_positive(precision=self.precision)
        given = self.precision_prior
        if not isinstance(given, tuple | list) or len(given) != 3 or None in given:
            raise PriorError(f"precision_prior must be (a, b, centre), not {given!r}.")
        for value in given:
            check_positive(precision_prior=value)
        object.__setattr__(self, "precision_prior", tuple(given))

    def posterior(self, problem: Problem) -> Posterior:
        from .fit import estimate

        problem = replace(self.prepared(problem), per_level=True)
        return problem.posterior(estimate(self, problem))
