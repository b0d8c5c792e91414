"""The Pólya urn of a Dirichlet process, with its precision fixed or integrated out."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray

#: Values of log(α / n₀) on which the precision's prior is laid.
GRID = np.linspace(-12, 12, 241)


@dataclass(frozen=True)
class Urn:
    """The law of the precision α and the number of clusters K among some coefficients.

    Attributes
    ----------
    precisions : (g,) the values that α can take
    cumulative : (size + 1, g) the distribution function of α given each K
    """

    precisions: FloatArray
    cumulative: FloatArray

    @property
    def opening(self) -> FloatArray:
        """The weight of a new cluster beside K others, for each K. It is E(α | K)."""
        return np.diff(self.cumulative, prepend=0) @ self.precisions

    def draw(self, clusters: IntArray, rng: np.random.Generator) -> FloatArray:
        """Draw α given each of the numbers of `clusters`."""
        uniforms, drawn = rng.random(clusters.shape), np.empty(clusters.shape)
        for count in np.unique(clusters):
            alike = clusters == count
            drawn[alike] = self.precisions[self.cumulative[count].searchsorted(uniforms[alike])]
        return drawn


def fixed_urn(size: int, precision: float) -> Urn:
    """The urn of a known precision."""
    return Urn(np.array([float(precision)]), np.ones((size + 1, 1)))


@lru_cache(maxsize=8)
def beta_urn(size: int, a: float, b: float, centre: float) -> Urn:
    """The urn under α / (α + `centre`) ~ Beta(`a`, `b`).

    A partition of `size` items into K clusters has probability proportional to
    α^K / (α (α + 1) ... (α + size − 1)).
    """
    precisions = centre * np.exp(GRID)
    log_weights = a * GRID - (a + b) * np.logaddexp(0, GRID)
    log_weights -= np.log(precisions + np.arange(size)[:, None]).sum(axis=0)
    log_weights = log_weights + np.arange(size + 1)[:, None] * np.log(precisions)
    cumulative = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
    return Urn(precisions, cumulative / cumulative[:, -1:])
