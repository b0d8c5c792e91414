"""What it takes to trust a fit: correlated errors, robust covariances, tests and diagnostics."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from grshrink_bases.blocks import FloatArray

from ..canonical import Canonical, Shrinkage
from ..mixing import average
from ..posterior import Posterior
from ..priors.base import Prior
from ..problem import Problem
from ..record import Findings


def fit(prior: Prior, problem: Problem, *, ar1: Any, cov_type: str, groups: Any) -> Posterior:
    return average(prior, problem)


def assess(posterior: Posterior) -> Findings:
    problem = posterior.problem
    canonical = Canonical.of(problem)
    noise = canonical.noise()
    exact = problem.posterior(canonical.estimate(Shrinkage(np.ones(len(canonical.sizes))), noise))
    estimate = problem.design.report(exact.mean)
    bse = np.sqrt(exact.covariance.variances(problem.design.report))
    if posterior.best is not None:
        estimate = bse = np.full(len(posterior.design.parameter_names), np.nan)
    missing = np.full(len(problem.design.terms), np.nan)
    return Findings(
        term_statistic=missing,
        term_dof=missing,
        term_pvalue=missing,
        unshrunk=estimate,
        unshrunk_bse=bse,
        pvalues=2 * special.stdtr(noise.dof, -abs(estimate) / np.where(bse > 0, bse, np.nan)),
        aliased=(),
        diagnostics={},
    )


def leverage(posterior: Posterior) -> FloatArray:
    raise NotImplementedError


def loo_residuals(posterior: Posterior) -> FloatArray:
    raise NotImplementedError


def concurvity(posterior: Posterior) -> pd.DataFrame:
    raise NotImplementedError
