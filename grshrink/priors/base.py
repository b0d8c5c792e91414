"""What a prior is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from grshrink_bases.blocks import FloatArray

from ..canonical import ENOUGH_DOF, Canonical, Shrinkage
from ..posterior import Posterior
from ..problem import Problem


@dataclass(frozen=True)
class Prior(ABC):
    """A way from a problem to a posterior. Subclasses are frozen dataclasses of their options."""

    #: Whether ``unshrunk="auto"`` leaves the plain terms beside a smooth unshrunk.
    frees_plain_terms: ClassVar[bool] = False

    @property
    def has_evidence(self) -> bool:
        """Whether the posterior comes with an evidence fit for ``mix`` to weigh bases by."""
        return False

    @property
    def shrinks(self) -> bool:
        """False for least squares alone, whose terms the summary must not mark as shrunk."""
        return True

    @abstractmethod
    def posterior(self, problem: Problem) -> Posterior:
        """Fit `problem`, or one posed from it, and return its ``posterior(estimate)``."""


@dataclass(frozen=True)
class ComponentRule(Prior):
    """A prior that shrinks each canonical component by a function of the t statistics."""

    #: Residual degrees of freedom from which σ is estimated by least squares.
    enough_dof: ClassVar[int] = ENOUGH_DOF

    @abstractmethod
    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        """Choose the weights.

        Parameters
        ----------
        t_squared : (k,)
            The sum of t² over each set of tied components. Most sets have one member.
        sizes : (k,)
            The number in each set.
        nobs : int
            The number of rows.
        """

    @property
    def has_evidence(self) -> bool:
        return self.shrinkage(np.ones(1), np.ones(1), 2).log_bayes_factor is not None

    def canonical(self, problem: Problem) -> Canonical:
        """Find the components, and which of them share a weight."""
        return Canonical.of(problem)

    def posterior(self, problem: Problem) -> Posterior:
        canonical = self.canonical(problem)
        noise = canonical.noise(self.enough_dof)
        t_squared = canonical.pooled((canonical.scores / noise.sigma) ** 2)
        shrinkage = self.shrinkage(t_squared, canonical.sizes, problem.nobs)
        return problem.posterior(canonical.estimate(shrinkage, noise))
