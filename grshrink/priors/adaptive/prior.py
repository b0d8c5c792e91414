"""The default prior: Denison & George's estimator, with each component's prior centred by the data.

`hierarchy` finds the most probable prior variances and `growth` the bases; `averaging` weighs
each smooth's prior against smoother ones, and `selection` gives each plain column a variance of
its own. This module joins them and takes the last step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import ClassVar

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import PriorError

from ...algebra.decomposition import decompose
from ...canonical.form import ENOUGH_DOF, Canonical, Scale, Shrinkage
from ...kummer import beta_moments
from ...problem import Posterior
from ...problem.estimate import Estimate
from ...problem.problem import Problem
from .. import constants
from ..base import Counterpart, Prior
from ..normal.growth import fit_growing
from ..normal.hierarchy import Hierarchy, Hyperprior
from ..ridge import ridge_scale
from .averaging import AveragedPrior, average, doubted
from .root import PriorRoot
from .selection import ColumnVariances, select, shared


@dataclass(frozen=True)
class Adaptive(Prior):
    """Beta shrinkage of each canonical component, about a weight that the data choose.

    Parameters
    ----------
    concentration : float
        κ: a component that a normal prior would give weight w⁰ has w ~ Beta(κ w⁰, κ (1 − w⁰)).
    """

    concentration: float = 10.0

    frees_plain_terms: ClassVar[bool] = True
    is_default: ClassVar[bool] = True

    def __post_init__(self) -> None:
        value = self.concentration
        if not (isinstance(value, Real) and 0.01 <= float(value) <= 1e4):
            raise PriorError(f"concentration must be a number from 0.01 to 10,000, not {value!r}.")

    @property
    def fits_variances(self) -> bool:
        return True

    def posterior(self, problem: Problem) -> Posterior:
        return fit_growing(problem, hyperprior_for(problem), self._finish)

    def in_r(self, posterior: Posterior) -> Counterpart:
        smoother = posterior.estimate.smoother
        given = {
            "sigma": posterior.sigma,
            "prior_root": smoother.hat * np.sqrt(smoother.eigenvalues / smoother.shrinkage),
            "block": np.unique(smoother.shrinkage, return_inverse=True)[1],  # keeps ties together
            # With more plain columns than rows, the weights are ridge's.
            "concentration": self.concentration if smoother.shrinkage_sd.any() else np.inf,
        }
        return Counterpart("denison_george.R", "refit_adaptive", given)

    def drafting(self) -> "Adaptive":
        return _Drafting(self.concentration)

    def _finish(self, fit: Hierarchy) -> Posterior:
        refit = self._learnt(fit)
        return replace(refit(fit.problem), refit=refit)

    def _draft(self, fit: Hierarchy) -> Posterior:
        """Stop at the most probable variances, unless the later steps move the residuals much."""
        y = fit.problem.y
        if len(fit.pooled) or not fit.mode.conditional.squares > constants.DRAFT_NOISE * y @ y:
            return self._finish(fit)
        return replace(fit.problem.posterior(fit.estimate()), refit=_Later(self, fit), draft=True)

    def _learnt(self, fit: Hierarchy) -> Callable[[Problem], Posterior]:
        """Learn the rest of the prior, and give the function that fits a problem under it."""
        log_evidence = fit.log_evidence
        fit, selection, notes = _with_own_variances(fit)
        return partial(self._applied, fit, selection, _averages(fit), notes, log_evidence)

    def _applied(
        self,
        fit: Hierarchy,
        selection: ColumnVariances | None,
        averages: tuple[tuple[slice, AveragedPrior], ...],
        notes: dict[str, str],
        log_evidence: float,
        problem: Problem,
    ) -> Posterior:
        """Fit `problem`, which has the columns of `fit`'s, under the prior that was learnt."""
        same = problem is fit.problem
        sigma = selection.sigma if selection and same and not fit.members else None
        fit = replace(fit, problem=problem)
        prior = PriorRoot(np.sqrt(fit.variances), tuple((at, each.prior) for at, each in averages))
        estimate = self._estimate(fit, prior, sigma)

        covariance = estimate.covariance
        extra, caution = _cautious_variances(fit, selection)
        if extra.any():
            wider = prior._replace(scales=np.sqrt(fit.variances + extra))
            cautious = self._estimate(fit, wider, estimate.sigma)
            covariance = cautious.covariance.widened((cautious.mean - estimate.mean)[:, None])
        if selection and caution < constants.CAUTION:  # what the rows cannot afford all together
            singly = np.zeros(len(extra))
            whole, afforded = map(selection.expected_misses, (constants.CAUTION, caution))
            singly[fit.pooled] = whole - afforded
            covariance = replace(covariance, singly=singly)
        omitted, first = np.zeros((len(extra), sum(a.omitted.shape[1] for _, a in averages))), 0
        for columns, each in averages:
            place = slice(first, first := first + each.omitted.shape[1])
            omitted[columns, place] = estimate.sigma * each.omitted
        return fit.problem.posterior(
            replace(
                estimate,
                covariance=covariance.widened(omitted),
                log_evidence=log_evidence,
                variances=fit.variances,
                start=fit.start,
                notes=notes,
            )
        )

    def _estimate(self, fit: Hierarchy, prior: PriorRoot, sigma: float | None) -> Estimate:
        """Apply the paper's estimator (2.2) to the canonical form of X times the prior's root."""
        canonical = prior.canonical(problem := fit.problem)
        noise = ridge_scale(canonical)
        if sigma is not None:
            noise = noise._replace(sigma=sigma)
        noise = _unless_refuted(noise, canonical)
        eigenvalues = canonical.pooled(canonical.eigenvalues) / canonical.sizes
        t_squared = canonical.pooled((canonical.scores / noise.sigma) ** 2)
        shrinkage = Shrinkage(eigenvalues / (1 + eigenvalues))
        # The variances of more columns than rows line a component up with the noise, and its t
        # must not count a second time.
        if len(fit.pooled) <= problem.dof:
            shrinkage = centred_shrinkage(
                eigenvalues, t_squared, canonical.sizes, self.concentration
            )
        return prior.turn_back(canonical.estimate(shrinkage, noise))


class _Drafting(Adaptive):
    """Gives drafts where it can."""

    def posterior(self, problem: Problem) -> Posterior:
        return fit_growing(problem, hyperprior_for(problem), self._draft)


class _Later:
    """A refit whose prior is learnt when it is first called."""

    def __init__(self, prior: Adaptive, fit: Hierarchy) -> None:
        self._prior, self._fit = prior, fit

    @cached_property
    def _refit(self) -> Callable[[Problem], Posterior]:
        return self._prior._learnt(self._fit)

    def __call__(self, problem: Problem) -> Posterior:
        return self._refit(problem)


def _unless_refuted(noise: Scale, canonical: Canonical) -> Scale:
    """Take σ from least squares if the residuals of that fit are far too small for `noise`.

    The search for variances loses noise that is a tiny share of the signal in rounding. Where the
    share is larger, such residuals are those of a few quiet rows.
    """
    dof, problem = canonical.residual_dof, canonical.problem
    is_tiny = noise.sigma**2 * problem.dof < constants.TINY_NOISE * problem.y @ problem.y
    if problem.sigma is not None or dof < ENOUGH_DOF or not is_tiny:
        return noise
    if special.chdtr(dof, canonical.residual_squares / noise.sigma**2) > constants.REFUTED:
        return noise
    return canonical.noise()._replace(null_variance=noise.null_variance)


def centred_shrinkage(
    eigenvalues: FloatArray, t_squared: FloatArray, sizes: FloatArray, concentration: float
) -> Shrinkage:
    """Give the posterior (2.10) of w ~ Beta(κ w⁰, κ (1 − w⁰)), where w⁰ = λ / (1 + λ).

    The arguments are (k,), one entry for each set of `sizes` tied components. A faint component
    keeps w⁰.
    """
    mean, variance = eigenvalues / (1 + eigenvalues), np.zeros(len(eigenvalues))
    seen = eigenvalues > constants.FAINT
    b = np.maximum(concentration / (1 + eigenvalues[seen]), 1e-15)
    moments = beta_moments(concentration * mean[seen], b, t_squared[seen], sizes[seen])
    mean[seen], variance[seen] = moments.shrinkage, moments.variance
    return Shrinkage(mean, variance)


def hyperprior_for(problem: Problem) -> Hyperprior:
    curves = sum(group.role.rough for group in problem.groups)
    profile = profile_freedom(curves, problem.working.information or problem.nobs)
    return Hyperprior(
        constants.LEVEL_SD, profile, pools_factors=False, tolerance=constants.TOLERANCE
    )


def profile_freedom(curves: int, rows: float) -> float:
    """Give profiles their full freedom only when each smooth has rows enough to show one."""
    return 1 / (1 + (constants.PROFILE_ROWS * curves / max(rows, 1)) ** 2)


def _with_own_variances(fit: Hierarchy) -> tuple[Hierarchy, ColumnVariances | None, dict[str, str]]:
    """Let the pooled columns' variances differ, and refit the other groups' beside them."""
    problem, pooled = fit.problem, fit.pooled
    if not len(pooled):
        return fit, None, fit.notes()
    X, y = problem.X[:, pooled], problem.y
    if fit.members:
        others = np.delete(problem.X * np.sqrt(fit.variances), pooled, axis=1)
        left, values, _, _ = decompose(others)
        absorbed = left * (1 - 1 / np.hypot(1, values))
        X, y = X - absorbed @ (left.T @ X), y - absorbed @ (y @ left)
    selection = select(X, y, fit.likelihood, fit.variances[pooled[0]])
    if selection is None:
        text = "The plain columns' own variances did not converge, so they share one."
        return fit, shared(X, y, fit.likelihood, fit.variances[pooled[0]]), {"Convergence": text}
    if fit.members:
        fit = Hierarchy.fit(problem, hyperprior_for(problem), fit.start, selection.variances)
    else:
        variances = fit.variances.copy()
        variances[pooled] = selection.variances
        fit = replace(fit, variances=variances)
    return fit, selection, fit.notes()


def _averages(fit: Hierarchy) -> tuple[tuple[slice, AveragedPrior], ...]:
    """Average the prior of each curve's knots over its shapes, and a cycle's with its absence."""
    mode, found = fit.mode, []
    for group, columns, theta in fit.members:
        basis, result = fit.problem.design.terms[group.term].basis, None
        if group.role.rough and basis and basis.shapes:
            occam = mode.log_occam(theta)
            result = average(mode.conditional, fit.likelihood, columns, occam, basis.shapes)
        elif group.probability < 1:
            result = doubted(mode.conditional, fit.likelihood, columns, group.probability)
        if result:
            found.append((group.columns, result))
    return tuple(found)


def _cautious_variances(
    fit: Hierarchy, selection: ColumnVariances | None
) -> tuple[FloatArray, float]:
    """Give the prior variance to add, for intervals only, to shrunk plain columns and factors.

    A variance fitted to a weak effect is small, and would make that effect look precisely zero. The
    second answer is the addition in squared standard errors.
    """
    problem, conditional = fit.problem, fit.mode.conditional
    extra = np.zeros(len(fit.variances))
    if selection:
        extra[fit.pooled] = 1 / selection.precisions
    for group, columns, _ in fit.members:
        if group.role.contrasts and (edf := conditional.shrinkage(columns).mean()) > 0:
            extra[group.columns] = fit.variances[group.columns] * max(1 - edf, 0) / edf
    # With far more columns than rows, the additions are together worth no more than the noise.
    rows = problem.dof / max(int(np.count_nonzero(extra)), 1)
    caution = min(constants.CAUTION, rows * (1 + 2 * rows))
    return extra * caution, caution
