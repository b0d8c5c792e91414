"""The compiled sweep over models: a Gibbs step for each unit, and swaps between similar units.

The current model is held as X = Q R. Row i of `factor` is [q_i | q_i'y | R[i]], so that one
rotation updates all three. Columns enter by Gram-Schmidt and leave by Givens rotations.
"""

import math
from typing import NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask
from grshrink_bases.jit import kernel

from ..sampling.compiled import subroutine


class Target(NamedTuple):
    """A `Space`, in the types that compiled code takes."""

    columns: FloatArray  #: (p, r + 1): each column, then its product with y
    edges: IntArray
    partners: IntArray  #: (units, m) similar units
    log_prior: FloatArray
    total: float
    dof: float
    c: float
    sigma: float  #: zero if it is integrated out
    max_rank: int
    aliased: float


@subroutine
def append(target: Target, factor: FloatArray, owners: IntArray, rank: int, unit: int) -> int:
    """Add the columns of `unit` that are not aliased, and return the new rank."""
    rows = target.columns.shape[1] - 1
    for column in range(target.edges[unit], target.edges[unit + 1]):
        new = factor[rank]
        for i in range(rows + 1):
            new[i] = target.columns[column, i]
        for k in range(rank):
            factor[k, rows + 1 + rank] = new[rows + 1 + k] = 0.0
        square = 0.0
        for _ in range(2):
            for k in range(rank):
                old, loading = factor[k], 0.0
                for i in range(rows):
                    loading += old[i] * new[i]
                for i in range(rows + 1):
                    new[i] -= loading * old[i]
                old[rows + 1 + rank] += loading
            square = 0.0
            for i in range(rows):
                square += new[i] * new[i]
            if square > 1e-3:  # otherwise enough has cancelled to need a second pass
                break
        length = math.sqrt(square)
        if length > target.aliased and rank + 1 < len(factor):
            for i in range(rows + 1):
                new[i] *= 1 / length
            new[rows + 1 + rank], owners[rank] = length, unit
            rank += 1
    return rank


@subroutine
def rebuild(target: Target, factor: FloatArray, owners: IntArray, included: Mask) -> int:
    """Factorise the included units afresh, and return their rank."""
    rank = int(np.int64(0))  # a literal would make numba compile its users twice
    for unit in range(len(included)):
        if included[unit]:
            rank = append(target, factor, owners, rank, unit)
    return rank


@subroutine
def remove(
    target: Target, factor: FloatArray, owners: IntArray, rank: int, included: Mask, unit: int
) -> int:
    """Take `unit` out of the model, and return the new rank."""
    width = 0
    for other in range(len(included)):
        width += included[other] * (target.edges[other + 1] - target.edges[other])
    included[unit] = False
    if rank < width:  # columns that were aliased may not be now
        return rebuild(target, factor, owners, included)
    corner = target.columns.shape[1]
    for position in range(rank - 1, -1, -1):
        if owners[position] != unit:
            continue
        rank -= 1
        for k in range(rank + 1):
            for i in range(corner + position, corner + rank):
                factor[k, i] = factor[k, i + 1]
        for k in range(position, rank):
            owners[k] = owners[k + 1]
            upper, lower = factor[k], factor[k + 1]
            length = math.sqrt(upper[corner + k] ** 2 + lower[corner + k] ** 2)
            cos, sin = upper[corner + k] / length, lower[corner + k] / length
            for i in range(corner + rank):
                upper[i], lower[i] = (
                    cos * upper[i] + sin * lower[i],
                    cos * lower[i] - sin * upper[i],
                )
    return rank


@subroutine
def log_bayes_factor(target: Target, factor: FloatArray, rank: int) -> float:
    """`Space.log_bayes_factor` of the factor's first `rank` columns."""
    if rank > target.max_rank:
        return -math.inf
    explained = 0.0
    for k in range(rank):
        explained += factor[k, target.columns.shape[1] - 1] ** 2
    if target.sigma > 0:
        fit = explained / target.sigma**2 * target.c / (1 + target.c)
    else:
        left = max(1 - explained / target.total, 0.0)
        fit = -target.dof * math.log((1 + target.c * left) / (1 + target.c))
    return (fit - rank * math.log(1 + target.c)) / 2


@kernel
def sweep(
    target: Target,
    included: Mask,
    factor: FloatArray,
    owners: IntArray,
    rng: np.random.Generator,
    thin: int,
    models: Mask,
    log_bayes_factors: FloatArray,
) -> None:
    """Advance `included`, and record it and its evidence after every `thin` sweeps."""
    for step in range(len(models) * thin):
        rank, size = rebuild(target, factor, owners, included), 0
        for unit in range(len(included)):
            size += included[unit]
        for unit in range(len(included)):
            if included[unit]:
                rank, size = remove(target, factor, owners, rank, included, unit), size - 1
            grown = append(target, factor, owners, rank, unit)
            odds = log_bayes_factor(target, factor, grown) - log_bayes_factor(target, factor, rank)
            odds += target.log_prior[size + 1] - target.log_prior[size]
            if rng.random() * (1 + math.exp(-odds)) < 1:
                included[unit], rank, size = True, grown, size + 1

            partner = target.partners[unit, int(rng.random() * target.partners.shape[1])]
            if included[unit] != included[partner]:
                old, new = (unit, partner) if included[unit] else (partner, unit)
                before = log_bayes_factor(target, factor, rank)
                rank = remove(target, factor, owners, rank, included, old)
                grown = append(target, factor, owners, rank, new)
                if math.log(rng.random()) < log_bayes_factor(target, factor, grown) - before:
                    included[new], rank = True, grown
                else:
                    included[old], rank = True, append(target, factor, owners, rank, old)
        for unit in range(len(included)):
            models[step // thin, unit] = included[unit]
        log_bayes_factors[step // thin] = log_bayes_factor(target, factor, rank)
