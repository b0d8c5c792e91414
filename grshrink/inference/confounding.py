"""Keeping the bias of shrinkage out of the coefficients that are left unshrunk.

What a penalty takes from a smooth is credited to any unshrunk column that resembles it. The
cure is to add, unshrunk, that column's own fit on the other terms: its coefficient then rests
on the variation that they cannot predict.
"""

from collections.abc import Iterator

import numpy as np

from grshrink_bases.blocks import FloatArray

from ..covariance import squared_lengths
from ..decomposition import decompose
from ..posterior import Posterior
from ..problem import Problem

#: The log Bayes factor from which a column counts as predictable from the other terms.
_PREDICTABLE = 3.0
#: Standard errors by which a control must move an end of a 95% interval to be worth adding.
_MATERIAL = 0.75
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
    """Fit the unshrunk plain columns on the shrunk ones, by ridge at its greatest evidence.

    A factor is taken along its most predictable directions, so that no level is special.
    Random effects predict nothing here: assuming them unrelated is what ``random`` means.
    """
    terms, free = problem.design.terms, problem.unshrunk_columns
    plain = [at for at in sorted(problem.unshrunk) if terms[at].kind in ("numeric", "factor")]
    used = np.array([term.kind != "random" for term in terms])[problem.term]
    if not plain or not used.any():
        return
    columns = problem.shrunk_columns.values[:, used]
    wide = columns.shape[1] > len(columns)
    eigenvalues, vectors = np.linalg.eigh(columns @ columns.T if wide else columns.T @ columns)
    kept = eigenvalues > 1e-12 * max(eigenvalues[-1], 0)
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    values = np.sqrt(eigenvalues)
    left, right = (
        (vectors, columns.T @ vectors / values) if wide else (columns @ vectors / values, vectors)
    )
    unfitted = 1 / (1 + _PRIOR_VARIANCES[:, None] * eigenvalues)
    complexity = -np.log(unfitted).sum(axis=1)
    for position in plain:
        scores = left.T @ decompose(free.values[:, free.term == position]).left
        scores = scores @ np.linalg.eigh((scores.T * eigenvalues) @ scores)[1]
        for score, explained in zip(scores.T, squared_lengths(scores.T), strict=True):
            if explained > 1 - 1e-8 and len(values) < problem.nobs - 1:
                continue  # the shrunk terms hold this very column, so it has no other variation
            squares = max(1 - explained, 0) + unfitted @ score**2
            log_factors = -((problem.nobs - 1) * np.log(squares) + complexity) / 2
            if log_factors.max() > _PREDICTABLE:
                coefficients = np.zeros(len(used))
                coefficients[used] = right @ ((1 - unfitted[log_factors.argmax()]) * score / values)
                yield position, coefficients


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
