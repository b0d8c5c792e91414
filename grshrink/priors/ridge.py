"""Ridge regression: normal priors, with a penalty that is given or chosen from the data."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import PriorError

from ..algebra.ridge import RidgePath
from ..canonical.form import Canonical, Scale, Shrinkage
from ..problem import Posterior
from ..problem.estimate import Estimate
from ..problem.problem import Problem
from .base import Counterpart, Prior
from .normal.evidence import Likelihood
from .normal.growth import fit_growing
from .normal.hierarchy import Hierarchy, Hyperprior


@dataclass(frozen=True)
class Ridge(Prior):
    """Minimise |y − Xβ|² + λ |β|² on the standardised columns, which have unit length.

    Parameters
    ----------
    penalty : float, "evidence" or "gcv"
        A number is λ, and "gcv" chooses λ by generalised cross-validation. "evidence" maximises
        the marginal likelihood (REML), with one λ for the plain columns and factors, and one
        for each random effect, each smooth's polynomial part and each smooth's knots.
    """

    penalty: float | str = "evidence"

    def __post_init__(self) -> None:
        value = self.penalty
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (1e-30 <= float(value) <= 1e30 if is_number else value in ("evidence", "gcv")):
            raise PriorError(
                f'penalty must be "evidence", "gcv" or a positive number, not {value!r}.'
            )

    @property
    def has_evidence(self) -> bool:
        return self.penalty != "gcv"

    @property
    def fits_variances(self) -> bool:
        return self.penalty == "evidence"

    def posterior(self, problem: Problem) -> Posterior:
        if self.penalty == "evidence":
            # The prior on log λ is flat unless the columns can interpolate, which invites σ = 0.
            level_sd = 5.0 if len(problem.group) >= problem.dof else 100.0
            hyperprior = Hyperprior(level_sd, profile=0.0, pools_factors=True, tolerance=1e-7)
            return fit_growing(problem, hyperprior, _at_mode)
        penalty = _least_gcv(Canonical.of(problem)) if self.penalty == "gcv" else self.penalty
        estimate = _estimate(problem, np.full(len(problem.group), 1 / float(penalty)))
        log_evidence = estimate.log_evidence if self.has_evidence else None
        notes = {"Penalty": f"{penalty:.6g}"}
        return problem.posterior(replace(estimate, log_evidence=log_evidence, notes=notes))

    def in_r(self, posterior: Posterior) -> Counterpart:
        given = {"sigma": posterior.sigma, "variances": posterior.estimate.variances}
        return Counterpart("mgcv", "refit_mgcv", given, ("mgcv",))


def _at_mode(fit: Hierarchy) -> Posterior:
    notes = {"Penalty": f"{1 / fit.variances[fit.pooled[0]]:.6g}"} if len(fit.pooled) else {}
    estimate = _estimate(fit.problem, fit.variances)
    return fit.problem.posterior(replace(estimate, notes=notes | fit.notes(), start=fit.start))


def _estimate(problem: Problem, variances: FloatArray) -> Estimate:
    """Give the posterior under normal priors with these `variances` (q,) over σ²."""
    canonical = Canonical.of(problem, np.sqrt(variances))
    eigenvalues = canonical.pooled(canonical.eigenvalues) / canonical.sizes
    estimate = canonical.estimate(
        Shrinkage(eigenvalues / (1 + eigenvalues)), ridge_scale(canonical)
    )
    log_evidence = Likelihood.of(problem).log_evidence(
        np.log1p(canonical.eigenvalues).sum(), _penalised_squares(canonical)
    )
    return replace(estimate, log_evidence=float(log_evidence), variances=variances)


def _penalised_squares(canonical: Canonical) -> float:
    """Give |y − Xβ|² + the penalty, at the posterior mean."""
    y, eigenvalues = canonical.problem.y, canonical.eigenvalues
    left = canonical.scores**2 / (1 + eigenvalues)
    # Subtracting gives no weight to the faintest components, whose scores are inexact. It only
    # cancels badly when the prior's signal is vast.
    if eigenvalues.sum() < 1e7:
        return float(y @ y - left @ eigenvalues)
    return canonical.residual_squares + float(left.sum())


def ridge_scale(canonical: Canonical) -> Scale:
    """Take σ as given, or by REML, when the canonical form's columns have prior variance σ²."""
    problem, eigenvalues = canonical.problem, canonical.eigenvalues
    if problem.sigma is not None:
        return Scale(problem.sigma, np.inf, 1.0)
    sigma = (_penalised_squares(canonical) / max(problem.dof, 1)) ** 0.5
    dof = problem.dof - float((eigenvalues / (1 + eigenvalues)).sum())
    return Scale(max(sigma, problem.least_sigma), max(dof, 1.0), 1.0)


def _least_gcv(canonical: Canonical) -> float:
    """Find the λ that minimises RSS / (n − edf)², on grids that close in on it."""
    eigenvalues = canonical.eigenvalues
    if not len(eigenvalues):
        return 1.0
    low, high = np.log(eigenvalues[[-1, 0]]) + np.array([-12, 12])
    for _ in range(4):
        logs, width = np.linspace(low, high, 101, retstep=True)
        path = RidgePath.of(eigenvalues, np.exp(-logs))
        squares = path.residual_squares(canonical.scores, canonical.residual_squares)
        best = logs[(squares / (canonical.problem.dof - path.edf) ** 2).argmin()]
        low, high = best - width, best + width
    return float(np.exp(best))
