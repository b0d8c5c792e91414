"""The space of models that is averaged over, and the g-prior's closed forms for one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betaln

from grshrink_bases.blocks import FloatArray, IntArray, Mask

ALIASED = 1e-7  # a unit column adds nothing if it lies this close to the span of the others


def orthonormaliser(block: FloatArray) -> FloatArray:
    """The (m, rank) matrix that turns a block (r, m) into orthonormal columns of the same span."""
    if block.shape[1] == 1:
        length = np.linalg.norm(block)
        return np.full((1, 1), 1 / length) if length else np.empty((1, 0))
    _, values, vectors = np.linalg.svd(block, full_matrices=False)
    kept = values > ALIASED * values.max()
    return np.asarray(vectors[kept].T / values[kept])


@dataclass(frozen=True)
class Space:
    """Every subset of some units, each a run of columns that enters or leaves a model whole.

    Attributes
    ----------
    X, y : (r, p) and (r,) arrays
        A square root of the cross-products. Each unit's columns are orthonormal.
    edges : (units + 1,) array
        Unit i has the columns from ``edges[i]`` to ``edges[i + 1]``.
    dof : float
        Rows, less the unshrunk columns.
    c : float
        The g-prior's variance, in units of the least-squares estimate's.
    sigma : float or None
        None integrates it out, under the prior 1 / sigma.
    log_prior : (units + 1,) array
        Log prior probability of one model with that many units.
    max_rank : int
        Models of higher rank have prior probability zero.
    """

    X: FloatArray
    y: FloatArray
    edges: IntArray
    dof: float
    c: float
    sigma: float | None
    log_prior: FloatArray
    max_rank: int

    @property
    def units(self) -> int:
        """How many units there are."""
        return len(self.edges) - 1

    @property
    def shrinkage(self) -> float:
        """The factor c / (1 + c) on every least-squares coefficient (section 3.1)."""
        return self.c / (1 + self.c)

    @cached_property
    def total(self) -> float:
        """The null model's residual sum of squares."""
        return float(self.y @ self.y)

    def penalised(self, rss: FloatArray) -> FloatArray:
        """Residual sum of squares plus the prior's quadratic form, at the posterior mean."""
        return self.shrinkage * rss + self.total / (1 + self.c)

    def log_bayes_factor(self, rss: FloatArray, rank: IntArray) -> FloatArray:
        """Log evidence, less the null model's, given least-squares `rss` and `rank`."""
        if self.sigma is None:
            fit = -self.dof * np.log(self.penalised(rss) / self.total)
        else:
            fit = self.shrinkage * (self.total - rss) / self.sigma**2
        return np.where(rank <= self.max_rank, (fit - rank * np.log1p(self.c)) / 2, -np.inf)

    def noise_variance(self, rss: FloatArray) -> FloatArray:
        """Posterior mean of sigma squared in models with least-squares `rss`."""
        if self.sigma is None:
            return self.penalised(rss) / (self.dof - 2)
        return np.full_like(rss, self.sigma**2)

    def columns_of(self, models: Mask) -> Mask:
        """Turn (model, unit) indicators into (model, column) indicators."""
        return np.repeat(models, np.diff(self.edges), axis=1)


def log_model_prior(units: int, by_size: bool) -> FloatArray:
    """Log probability of one model of each size, if all models or all sizes are equally likely."""
    sizes = np.arange(units + 1)
    if by_size:
        return np.asarray(betaln(sizes + 1, units - sizes + 1))
    return np.full(units + 1, -units * np.log(2))


@dataclass(frozen=True)
class ModelMoments:
    """Probability-weighted sums over some models, on a space's columns.

    Attributes
    ----------
    gain : (p, r) array
        Its product with y is the sum of the posterior means.
    rows : (m, 1 + p) array
        Their cross-product is the sum of the second moments of (1, coefficients) ...
    diagonal : (p,) array
        ... but for this much variance, which is treated as uncorrelated.
    noise_variance : float
    """

    gain: FloatArray
    rows: FloatArray
    diagonal: FloatArray
    noise_variance: float

    @staticmethod
    def add(parts: Sequence["ModelMoments"]) -> "ModelMoments":
        """The moments over the union of disjoint sets of models."""
        return ModelMoments(
            np.sum([part.gain for part in parts], axis=0),
            np.vstack([part.rows for part in parts]),
            np.sum([part.diagonal for part in parts], axis=0),
            sum(part.noise_variance for part in parts),
        )


@dataclass(frozen=True)
class Average:
    """The outcome of a search: moments, inclusion probabilities and the leading models."""

    moments: ModelMoments
    inclusion: FloatArray  # (units,)
    models: Mask  # (top, units)
    probabilities: FloatArray  # (top,)
    log_bayes_factors: FloatArray  # (top,)
    log_bayes_factor: float | None  # of the whole average against the null model
    notes: dict[str, str]
    tables: dict[str, pd.DataFrame]
