"""Keeping the bias of shrinkage out of the coefficients that are left unshrunk.

What a penalty takes from a smooth is credited to any unshrunk column that resembles it. The
cure is to add, unshrunk, that column's own fit on the other terms: its coefficient then rests
on the variation that they cannot predict.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from grshrink_bases.blocks import FloatArray

from ..algebra.covariance import squared_lengths
from ..algebra.decomposition import Decomposition, decompose_gram, svd, triangular
from ..algebra.ridge import RidgePath
from ..priors import Prior, constants
from ..problem import Posterior
from ..problem.problem import Problem

_PRIOR_VARIANCES = np.exp(np.linspace(-4, 28, 33))


def _needed(posterior: Posterior) -> dict[int, list[tuple[int, FloatArray]]]:
    """Find the unshrunk terms that need protecting, each with its `Problem.controls`."""
    problem = posterior.problem
    shrunk, found = problem.shrunk_columns, dict[int, list[tuple[int, FloatArray]]]()
    if not (fits := list(_own_fits(problem))):
        return found
    movements = _movements(posterior, np.column_stack([each for _, each in fits]))
    for (position, coefficients), movement in zip(fits, movements, strict=True):
        if movement > constants.MATERIAL:
            parts = shrunk.values * coefficients
            source = max(
                np.unique(shrunk.term).tolist(),
                key=lambda at: float(np.linalg.norm(parts[:, shrunk.term == at].sum(axis=1))),
            )
            raw = shrunk.coding.lift(coefficients[:, None])[:, 0]
            found.setdefault(position, []).append((source, raw))
    return found


def _own_fits(problem: Problem) -> Iterator[tuple[int, FloatArray]]:
    """Fit the unshrunk plain columns on the shrunk ones, and give the coefficients (q,).

    A term that reads the column itself predicts nothing, and nor does a random effect: taking
    it to be unrelated to the other terms is what ``random`` means.
    """
    terms, free = problem.design.terms, problem.unshrunk_columns
    shrunk = [at for at in range(len(terms)) if at not in problem.unshrunk]
    alike: dict[tuple[int, ...], list[int]] = {}
    for position in sorted(problem.unshrunk):
        if terms[position].plain:
            own = set(terms[position].variables)
            others = (at for at in shrunk if own.isdisjoint(terms[at].variables))
            predictors = tuple(at for at in others if not terms[at].exchangeable)
            alike.setdefault(predictors, []).append(position)
    for predictors, positions in alike.items():
        used = np.isin(problem.term, predictors)
        if not used.any():
            continue
        columns, _ = decompose_gram(problem.shrunk_columns.values[:, used], 1e-12)
        for position in positions:
            for fitted in _predictable(
                columns, free.values[:, free.term == position], problem.nobs
            ):
                coefficients = np.zeros(len(used))
                coefficients[used] = fitted
                yield position, coefficients


def _predictable(columns: Decomposition, targets: FloatArray, nobs: int) -> Iterator[FloatArray]:
    """Fit each predictable direction among `targets` (r, j) by ridge, at its greatest evidence.

    The directions are those of greatest predictability, so no level of a factor is special.
    """
    path = RidgePath.of(columns.values**2, _PRIOR_VARIANCES)
    path = RidgePath(path.unfitted[path.edf <= constants.CONTROL_EDF * np.sqrt(nobs)])
    factor, order, rank, _ = lapack.dpstrf(targets.T @ targets, tol=1e-10)
    products = targets[:, order[:rank] - 1].T @ columns.left
    if not (products.size and path.unfitted.size):
        return
    scores = solve_triangular(factor[:rank, :rank], products, trans="T").T
    for score in (scores @ svd(scores * (1 - path.unfitted[-1, :, None]))[2]).T:
        beyond = max(1 - score @ score, 0)
        misfit = (nobs - 1) * np.log(path.penalised_squares(score, beyond))
        log_factors = -(misfit + path.log_determinant) / 2
        best = log_factors.argmax()
        left = path.residual_squares(score, beyond)[best]
        if log_factors[best] > constants.PREDICTABLE and left > constants.CONTROL_LEAVES:
            yield columns.inverse @ ((1 - path.unfitted[best]) * score)


def _movements(posterior: Posterior, controls: FloatArray) -> FloatArray:
    """Count the standard errors by which freeing a column can move an unshrunk term's interval.

    The columns are the shrunk ones times `controls` (q, k), and the shrinkage is held fixed.
    """
    problem, estimate = posterior.problem, posterior.estimate
    hat, columns = estimate.smoother.hat, problem.X @ controls
    fitted, squares = hat.T @ (problem.X.T @ columns), squared_lengths(columns.T)
    information = squares - squared_lengths(fitted.T)
    information[information <= 1e-9 * squares] = np.inf
    t = (problem.y - problem.X @ estimate.mean) @ columns / (estimate.sigma * np.sqrt(information))
    overlap = triangular(problem.fixed.left.T @ problem.shrunk_columns.values)
    pulls, spread = overlap @ (controls - hat @ fitted), overlap @ hat
    moved = np.linalg.solve(np.eye(len(pulls)) + spread @ spread.T, pulls)
    inflation = (pulls * moved).sum(axis=0).clip(0) / information
    return np.asarray(np.sqrt(inflation) * np.abs(t) + 1.96 * (np.sqrt(1 + inflation) - 1))


def with_controls(prior: Prior, posterior: Posterior) -> Posterior:
    """Under the default prior, fit again with controls if any unshrunk term needs them."""
    exact = posterior.sigma <= posterior.problem.faintest_noise  # so that nothing was shrunk away
    needed = _needed(posterior) if prior.is_default and not exact else {}
    if not needed:
        return posterior
    controls = tuple(control for each in needed.values() for control in each)
    problem = replace(posterior.problem, controls=controls, start=posterior.estimate.start)
    controlled = prior.posterior(problem)
    names = ", ".join(posterior.design.terms[position].name for position in needed)
    note = f"what the shrunk terms predict of {names} is left unshrunk, to prevent bias"
    # The evidence has to stay a density of the same contrasts as other fits'.
    return replace(
        controlled,
        notes={**posterior.notes, **controlled.notes, "Confounding": note},
        log_evidence=posterior.log_evidence,
    )
