"""The one loop in which a prior is fitted, the rows are weighted by the fit, and so on again."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

from .. import progress
from ..priors import Prior
from ..problem import Posterior, Problem
from ..reduction.working import WorkingRows
from .mixing import average

MAX_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Reweighting:
    """The working rows of one round, and how to find the next. These ones never change."""

    working: WorkingRows

    def after(self, posterior: Posterior) -> Self | None:
        """Give the next round, from the fit to this one. None means that it has settled."""
        return None

    def posed(self, problem: Problem, earlier: Posterior | None) -> Problem:
        """Pose `problem` on these rows, with the bases and variances that `earlier` reached."""
        problem = replace(problem, working=self.working)
        if earlier is None or earlier.best is not None:
            return problem
        reached, start = earlier.problem, earlier.estimate.start
        return replace(problem, design=reached.design, grows=reached.grows, start=start)


Round = TypeVar("Round", bound=Reweighting)


def reweight(
    prior: Prior, problem: Problem, current: Round, posterior: Posterior | None = None
) -> tuple[Posterior, Round]:
    """Fit until the rounds settle, and give the last fit with the round that it belongs to.

    `posterior` is the fit to the `current` round, if that has been made.
    """
    posterior = posterior or average(prior, current.posed(problem, None))
    for count in range(MAX_ROUNDS):
        with progress.shown(f"round {count + 1}"):
            if (following := current.after(posterior)) is None:
                return posterior, current
            posterior, current = average(prior, following.posed(problem, posterior)), following
    text = f"The weights had not settled after {MAX_ROUNDS} rounds."
    return replace(posterior, notes={**posterior.notes, "Convergence": text}), current
