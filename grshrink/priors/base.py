"""What a prior is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray

from ..canonical.form import ENOUGH_DOF, Canonical, Shrinkage
from ..problem import Posterior
from ..problem.problem import Problem


class Counterpart(NamedTuple):
    """What R runs to refit a prior: see r/refit.R."""

    description: str
    function: str
    options: dict[str, Any]
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prior(ABC):
    """A way from a problem to a posterior. Subclasses are frozen dataclasses of their options."""

    #: Whether ``unshrunk="auto"`` leaves the plain terms beside a smooth or a group unshrunk.
    frees_plain_terms: ClassVar[bool] = False
    #: Whether the fit also gets what the published models lack: controls and a model of the noise.
    is_default: ClassVar[bool] = False
    #: Whether it rests on an exact Gaussian likelihood, so that it cannot serve other families.
    gaussian_only: ClassVar[bool] = False

    @property
    def has_evidence(self) -> bool:
        """Whether the posterior comes with an evidence fit for ``mix`` to weigh bases by."""
        return False

    @property
    def fits_variances(self) -> bool:
        """Whether it fits the covariances of random terms, which it then never sees as columns."""
        return False

    @property
    def shrinks(self) -> bool:
        """False for least squares alone, whose terms the summary must not mark as shrunk."""
        return True

    @abstractmethod
    def posterior(self, problem: Problem) -> Posterior:
        """Fit `problem`, or one posed from it, and return its ``posterior(estimate)``."""

    def drafting(self) -> "Prior":
        """Give the prior for rounds whose fits are only to be judged: see `Posterior.draft`."""
        return self

    def posteriors(self, problems: Sequence[Problem]) -> list[Posterior]:
        """Fit several problems on the same rows."""
        return [self.posterior(problem) for problem in problems]

    def in_r(self, posterior: Posterior) -> Counterpart | None:
        """Say how ``crosscheck`` can have R refit `posterior`, if it can."""
        return None


@dataclass(frozen=True)
class ComponentRule(Prior):
    """A prior that shrinks each canonical component by a function of the t statistics."""

    #: Residual degrees of freedom from which σ is estimated by least squares.
    enough_dof: ClassVar[int] = ENOUGH_DOF

    @abstractmethod
    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        """Choose each set's weight, from its own entries alone.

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

    def in_r(self, posterior: Posterior) -> Counterpart | None:
        """R has the paper's rules by name, and finds σ itself where least squares gives it."""
        if not type(self).__module__.startswith("grshrink."):
            return None
        problem = posterior.problem
        estimated = problem.sigma is None and Canonical.of(problem).residual_dof >= self.enough_dof
        options: Any = asdict(self) or []
        given = {"rule": type(self).__name__, "options": options, "block": problem.group}
        sigma = None if estimated else posterior.sigma
        return Counterpart("denison_george.R", "denison_george", given | {"sigma": sigma})

    def canonical(self, problem: Problem) -> Canonical:
        """Find the components, and which of them share a weight."""
        return Canonical.of(problem)

    def posterior(self, problem: Problem) -> Posterior:
        return self.posteriors([problem])[0]

    def posteriors(self, problems: Sequence[Problem]) -> list[Posterior]:
        """Choose all the problems' weights in one call, which costs little more than one's."""
        forms = [self.canonical(problem) for problem in problems]
        noises = [form.noise(self.enough_dof) for form in forms]
        t_squared = [
            form.pooled((form.scores / noise.sigma) ** 2)
            for form, noise in zip(forms, noises, strict=True)
        ]
        sizes = np.concatenate([form.sizes for form in forms])
        chosen = self.shrinkage(np.concatenate(t_squared), sizes, problems[0].nobs)
        edges = pairwise(accumulate(map(len, t_squared), initial=0))
        return [
            form.problem.posterior(form.estimate(chosen.cut(*ends), noise))
            for form, noise, ends in zip(forms, noises, edges, strict=True)
        ]
