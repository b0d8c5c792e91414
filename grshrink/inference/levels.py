"""Testing that the levels of an eliminated random term do not differ.

It is the F test of all its effects as if they were fixed, given the other terms at their variances.
That is exact for a Gaussian response, and owes nothing to the term's own fitted variance. The two
sums of squares are those at no variance and at a huge one, so the cost stays linear in the levels.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..priors.normal.reml import Criterion
from ..reduction.levels import stand_ins
from .reference import Reference
from .significance import Test, tail

#: In a term's frame, a variance under which its effects are as good as fixed.
_HUGE = 1e11


def eliminated_tests(reference: Reference) -> Iterator[tuple[int, Test]]:
    """Give each eliminated term's position, and its test."""
    problem = reference.problem
    if problem.elimination is None:
        return
    fitted = Criterion.of(problem, reference.deviations**2)
    fitted = replace(fitted, response=np.append(fitted.response[:-1], 0))
    for at, position in enumerate(problem.elimination.groups.positions):
        covariances = list(fitted.covariances)
        covariances[at] = np.zeros_like(own := covariances[at])
        without = fitted.at(covariances).squares
        covariances[at] = _HUGE * np.eye(len(own)) + 1e6 * own
        try:
            fixed = fitted.at(covariances)
        except np.linalg.LinAlgError:
            continue
        rank, left = round(fixed.edf()[at]), max(fixed.squares, 1e-16 * without, 1e-300)
        flat = stand_ins(problem.design)[position].flat
        dof = problem.dof - rank * (not flat) if problem.sigma is None else np.inf
        if rank > 0 and dof > 0:
            variance = left / dof if problem.sigma is None else problem.sigma**2
            statistic = max(without - left, 0) / rank / variance
            pvalue = tail(np.array(statistic), np.array(rank), dof)
            yield position, Test(statistic, rank, float(pvalue))
