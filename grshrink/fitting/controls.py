"""Keeping the bias of shrinkage out of the coefficients that are left unshrunk.

What a penalty takes from a smooth is credited to any unshrunk column that resembles it. The
cure is to add, unshrunk, that column's own fit on the other terms: its coefficient then rests
on the variation that they cannot predict.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from grshrink_bases.blocks import FloatArray

from ..algebra.decomposition import svd
from ..problem import Posterior
from ..problem.problem import Problem

#: The log Bayes factor from which a column counts as predictable from the other terms.
_PREDICTABLE = 1.0
#: Standard errors by which a control must move an end of a 95% interval to be worth adding.
_MATERIAL = 0.5
#: A fit that nearly reproduces a column strays between the rows, and would carry predictions
#: with it. So it may have this many edf per √rows, and must leave this share of the variance.
_MOST_EDF, _LEAST_LEFT = 1.0, 0.001
_PRIOR_VARIANCES = np.exp(np.linspace(-4, 28, 33))


def controls(posterior: Posterior) -> dict[int, list[tuple[int, FloatArray]]]:
    """Find the unshrunk terms that need protecting, each with its `Problem.controls`."""
    problem = posterior.problem
    shrunk, found = problem.shrunk_columns, dict[int, list[tuple[int, FloatArray]]]()
    for position, coefficients in _own_fits(problem):
        if _movement(posterior, coefficients) > _MATERIAL:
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
        ridge = _Ridge.of(problem.shrunk_columns.values[:, used], problem.nobs)
        for position in positions:
            for fitted in ridge.fits(free.values[:, free.term == position]):
                coefficients = np.zeros(len(used))
                coefficients[used] = fitted
                yield position, coefficients


class _Ridge(NamedTuple):
    """Ridge regression on some columns (r, m), at each of a range of penalties."""

    left: FloatArray  #: (r, k)
    inverse: FloatArray  #: (m, k)
    unfitted: FloatArray  #: (penalties, k) the share of each component that stays in the residual
    nobs: int

    @classmethod
    def of(cls, columns: FloatArray, nobs: int) -> "_Ridge":
        wide = columns.shape[1] > len(columns)
        eigenvalues, vectors = np.linalg.eigh(columns @ columns.T if wide else columns.T @ columns)
        kept = eigenvalues > 1e-12 * max(eigenvalues[-1], 0)
        eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
        inverse = columns.T @ vectors / eigenvalues if wide else vectors / np.sqrt(eigenvalues)
        unfitted = 1 / (1 + _PRIOR_VARIANCES[:, None] * eigenvalues)
        modest = (1 - unfitted).sum(axis=1) <= _MOST_EDF * np.sqrt(nobs)
        return cls(columns @ inverse, inverse, unfitted[modest], nobs)

    def fits(self, targets: FloatArray) -> Iterator[FloatArray]:
        """Fit each predictable direction among `targets` (r, j), at its greatest evidence.

        The directions are those of greatest predictability, so no level of a factor is special.
        """
        if not self.unfitted.size:
            return
        factor, order, rank, _ = lapack.dpstrf(targets.T @ targets, tol=1e-10)
        products = targets[:, order[:rank] - 1].T @ self.left
        if not products.size:
            return
        scores = solve_triangular(factor[:rank, :rank], products, trans="T").T
        scores = scores @ svd(scores * (1 - self.unfitted[-1, :, None]))[2]
        complexity = -np.log(self.unfitted).sum(axis=1)
        for score in scores.T:
            beyond = max(1 - score @ score, 0)
            squares = beyond + self.unfitted @ score**2
            log_factors = -((self.nobs - 1) * np.log(squares) + complexity) / 2
            unfitted = self.unfitted[log_factors.argmax()]
            if log_factors.max() > _PREDICTABLE and beyond + unfitted**2 @ score**2 > _LEAST_LEFT:
                yield self.inverse @ ((1 - unfitted) * score)


def _movement(posterior: Posterior, control: FloatArray) -> float:
    """Count the standard errors by which freeing a column can move an unshrunk term's interval.

    The column is the shrunk ones times `control` (q,), and the shrinkage is held fixed.
    """
    problem, estimate = posterior.problem, posterior.estimate
    hat, column = estimate.smoother.hat, problem.X @ control
    fitted = hat.T @ (column @ problem.X)
    information = column @ column - fitted @ fitted
    if not information > 1e-9 * (column @ column):
        return 0.0
    t = column @ (problem.y - problem.X @ estimate.mean) / (estimate.sigma * np.sqrt(information))
    overlap = problem.fixed.left.T @ problem.shrunk_columns.values
    pull, spread = overlap @ (control - hat @ fitted), overlap @ hat
    inflation = pull @ np.linalg.solve(np.eye(len(pull)) + spread @ spread.T, pull) / information
    return float(np.sqrt(inflation) * abs(t) + 1.96 * (np.sqrt(1 + inflation) - 1))
