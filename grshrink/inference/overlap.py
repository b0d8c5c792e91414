"""Terms that others can stand in for: exactly (aliasing), or nearly (concurvity)."""

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray

from ..algebra.covariance import squared_lengths
from ..algebra.decomposition import RANK_TOLERANCE, decompose, eigh, svd
from ..fitting.fit import Fit
from ..problem.problem import Columns, Problem
from ..reduction.levels import whole

#: The share of a column's squared length that must lie in a null space for it to be involved.
INVOLVED = 1e-8
#: How closely a smooth's line is known to equal its variable, which was reduced separately.
_LINE_TOLERANCE = 1e-8
#: Added to the eigenvalues of the terms' correlations, so that aliased terms come out as 1.
_JITTER = 1e-9
#: The width of model beyond which concurvity, which is cubic in it, leaves out random terms.
_WIDEST = 2000


def _all_columns(fit: Fit, *, levels: bool = False) -> tuple[Problem, Columns]:
    """Give every term's working columns, on the plain rows: with `levels`, random ones too."""
    everything = frozenset(range(len(fit.design.terms)))
    design = whole(fit.problem.design) if levels else fit.problem.design
    problem = Problem(
        fit.problem.working.plain, design, everything, per_level=fit.problem.per_level
    )
    return problem, problem.unshrunk_columns


def aliased(fit: Fit) -> tuple[str, ...]:
    """Name the terms whose plain, factor or polynomial columns are constant or collinear.

    With more such columns than rows all are collinear, so only constants and copies are named.
    """
    problem, columns = _all_columns(fit)
    terms = problem.design.terms
    traits = [(group.role.parametric, group.role.trend) for group in columns.coding.groups]
    plain, trend = np.array(traits, dtype=bool).reshape(-1, 2)[columns.group].T
    blocks, owners = [columns.values[:, plain]], [columns.term[plain]]
    named = {at for at, term in enumerate(terms) if term.plain} - set(columns.term)
    if fit.problem.elimination:  # an unshrunk factor has absorbed the columns that are left empty
        for each in fit.problem.unshrunk_columns, fit.problem.shrunk_columns:
            named.update(
                at for at in each.term[~each.values.any(axis=0)].tolist() if terms[at].plain
            )
    for at in np.unique(columns.term[trend]).tolist():
        own = decompose(columns.values[:, (columns.term == at) & trend]).left
        blocks.append(own if own.size else np.zeros((len(own), 1)))
        owners.append(np.full(blocks[-1].shape[1], at))
    values, term = np.hstack(blocks), np.concatenate(owners)
    if values.shape[1] > problem.nobs:
        named.update(term[_constant_or_copied(values)].tolist())
    elif values.size:
        _, strengths, right = svd(values)
        tolerance = _LINE_TOLERANCE if len(blocks) > 1 else RANK_TOLERANCE
        seen = squared_lengths(right[:, strengths > tolerance * strengths[0]])
        named.update(term[seen < 1 - INVOLVED].tolist())
    return tuple(terms[at].name for at in sorted(named))


def _constant_or_copied(values: FloatArray) -> IntArray:
    """Find the columns that are zero, or parallel to another."""
    lengths = np.sqrt(squared_lengths(values.T))
    units = values / np.where(lengths > 0, lengths, 1)
    order = np.argsort(np.abs(np.random.default_rng(0).standard_normal(len(units)) @ units))
    cosines = np.einsum("ij,ij->j", units[:, order[1:]], units[:, order[:-1]])
    parallel = np.abs(cosines) > 1 - 1e-14
    return np.concatenate([np.flatnonzero(lengths == 0), order[1:][parallel], order[:-1][parallel]])


def concurvity(fit: Fit) -> pd.DataFrame:
    """Tabulate the share of each term's variation that all the other terms can reproduce.

    ``worst`` is the largest over the functions that the term can take, and ``observed`` is
    that of the fitted one. For a plain column both are 1 − 1/VIF. Random terms with very many
    levels are left out.
    """
    problem, columns = _all_columns(fit, levels=fit.design.width <= _WIDEST)
    design, mean = problem.design, (fit.best or fit).mean
    positions = [at for at in range(len(design.terms)) if at != design.intercept]
    bases = [decompose(columns.values[:, columns.term == at]).left for at in positions]
    table = np.full((len(positions), 2), np.nan)
    if any(basis.size for basis in bases):
        _, strengths, right = svd(np.hstack(bases))
        edges = np.cumsum([basis.shape[1] for basis in bases])[:-1]
        for row, at, basis, own in zip(
            table, positions, bases, np.split(right, edges), strict=True
        ):
            if basis.size:
                own_mean = mean[(fit.best or fit).design.slices[at]]
                fitted = basis.T @ (problem.statistic.columns[:, design.slices[at]] @ own_mean)
                row[:] = _reproduced(own, strengths, fitted)
    index = pd.Index([design.terms[at].name for at in positions], name="term")
    return pd.DataFrame(table.clip(0, 1), index, ["worst", "observed"])


def _reproduced(own: FloatArray, strengths: FloatArray, fitted: FloatArray) -> tuple[float, float]:
    """Invert a term's block of the inverse correlations, which gives what the others leave.

    `own` (k, j) is the term's rows of their eigenvectors, and `fitted` (k,) its fitted values.
    """
    inverse = (own / (strengths**2 + _JITTER)) @ own.T
    missed, directions = eigh(np.eye(len(own)) - own @ own.T)
    directions = directions[:, missed > 1e-13]
    inverse += directions * (missed[missed > 1e-13] / _JITTER) @ directions.T
    inflation, turn = eigh(inverse)
    squares = (fitted @ turn) ** 2
    left = squares @ (1 / inflation) / squares.sum() if squares.any() else np.nan
    return 1 - 1 / inflation[-1], 1 - left
