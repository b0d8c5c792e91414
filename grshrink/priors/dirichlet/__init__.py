"""Dirichlet process shrinkage (Nott, 2008): ridge regression whose coefficients can be tied."""

from dataclasses import dataclass, replace
from typing import ClassVar

from ...problem import Posterior
from ...problem.problem import Problem
from ..base import Prior
from .options import Options


@dataclass(frozen=True)
class DirichletProcess(Options, Prior):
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

    gaussian_only: ClassVar[bool] = True

    def posterior(self, problem: Problem) -> Posterior:
        from .fit import estimate

        problem = replace(self.prepared(problem), per_level=True)
        return problem.posterior(estimate(self, problem))
