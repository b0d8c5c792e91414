"""One round of Fisher scoring, and how it leads to the next.

At a linear predictor η, a family's log likelihood is nearly that of a regression of the working
response η + score / information, weighted by the information. The prior is fitted to that
regression, choosing its bases and variances as for any other, and its fit gives the next η.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from grshrink_bases.blocks import FloatArray

from ...families import Family
from ...families.counts import Counted
from ...problem import Posterior, Problem
from ...reduction.working import WorkingRows
from ..reweighting import Reweighting
from ..shapes import held
from . import parameters
from .parameters import Overdispersion
from .predictors import Observed, PerRow, constant
from .steps import Step, possible_mean, safe_share
from .taming import TamedRows, tamed

#: A step this short, in squared standard errors, that still strains rows would go on for ever.
_ENDLESS = 1e-8
_PATIENCE = 12
#: Some priors' choices jump. The rounds close in on such a jump, and stop once they take this
#: small a share of each step.
_CLOSED_IN = 0.02
#: The largest working residual, which a response that the fit had all but ruled out would pass.
_FURTHEST = 1e6


class Verdict(NamedTuple):
    """What a round's fit leads to."""

    posterior: Posterior
    end: PerRow  #: its linear predictor
    point: PerRow  #: where the next round is to be
    share: float  #: of the way to `end` that that is
    family: Family  #: with its parameters estimated there
    strained: bool = True  #: false if the step proves that no unshrunk terms separate the rows
    settled: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Scoring(Reweighting):
    """A family's working rows at `predictor`."""

    observed: Observed
    given: Family  #: as the user gave it, with None for what is to be estimated
    family: Family
    centre: float  #: the mean of the responses
    #: Whether the prior shrinks, so that the family's parameters allow for the edf.
    restricted: bool
    #: The error that may remain, in squared standard errors for each degree of freedom.
    tolerance: float
    predictor: PerRow
    #: The predictor before; in the first round, one that is known to be possible.
    last: PerRow
    share: float = 1.0  #: of the last step that was taken
    #: Whether to go on past `_PATIENCE` rounds while the steps look like those of separation.
    patient: bool = False
    tames: bool = False  #: whether the prior is to be learnt with wild rows pulled in
    least_dispersion: float = 0.0
    count: int = 0  #: the rounds before this one
    _judged: list[tuple[Posterior, Verdict]] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of(
        cls,
        working: WorkingRows,
        given: Family,
        centre: float,
        *,
        restricted: bool,
        tolerance: float,
    ) -> Self:
        """Set up the rounds for responses whose mean is `centre`. They have yet to be started."""
        observed = Observed(working.rows)
        family = parameters.first_guess(given, observed, centre)
        level = PerRow(partial(constant, float(family.predictor(np.array(centre)))))
        return cls(
            working,
            observed=observed,
            given=given,
            family=family,
            centre=centre,
            restricted=restricted,
            tolerance=tolerance,
            predictor=level,
            last=level,
        )

    def started(self) -> Self:
        """Start from the responses themselves."""
        return self.at(self.observed.each(partial(_guess, self.family, self.centre)))

    def resumed(self, family: Family, predictor: PerRow) -> Self:
        """Start again from a fit, perhaps one to other responses or to some of the rows."""
        return replace(self, family=family, last=predictor, share=1.0, count=1).at(predictor)

    def at(self, predictor: PerRow) -> Self:
        """Make the working rows at `predictor`."""
        observed, rows = self.observed, self.observed.rows
        pairs = observed.each(partial(_working, self.family), predictor)
        information = float(observed.total(partial(_information, self.family), predictor))
        working = self.working.reweighted(pairs, 0.0, rows.nobs, information)
        return replace(self, working=working, predictor=predictor)

    @property
    def information(self) -> float:
        return self.working.information or 1.0

    @property
    def sigma(self) -> float | None:
        """The root of the dispersion, or None where the working regression is to estimate it.

        In the first round it always does, unless the rows are binary: with parameters that are
        only guesses, a basis would chase any noise that they understate.
        """
        given = self.given
        if not self.count and (given.estimated or self._may_vary):
            return None
        pearson = given.quasi if isinstance(given, Counted) else given.has_moments
        return None if pearson and given.dispersion is None else float(self.family.scale**0.5)

    @property
    def _may_vary(self) -> bool:
        """Whether these are counts whose dispersion the data may yet raise above 1."""
        given = self.given
        if not isinstance(given, Counted) or given.dispersion is not None or given.quasi:
            return False
        return given.averaged or not given.binary

    def posed(self, problem: Problem, earlier: Posterior | None) -> Problem:
        problem = self.as_it_is(super().posed(problem, earlier))
        if not self.count:  # whose working response is too rough a guide to grow a basis by
            return replace(problem, room=1)
        # A count that varies no more than theory says has rare events, but no wild ones.
        if not self.tames or (isinstance(self.family, Counted) and self.sigma == 1):
            return problem
        return tamed(problem, self.predictor, 0 if earlier is None else earlier.term_edf.sum())

    def as_it_is(self, problem: Problem) -> Problem:
        working = self.working
        if problem.fits_levels and self.count:
            slopes = self.observed.each(partial(_weight_slopes, self.family), self.predictor)
            working = working.with_tilt(slopes)
        return replace(problem, working=working, sigma=self.sigma)

    def after(self, posterior: Posterior) -> Self | None:
        verdict = self.judge(posterior)
        if verdict.settled or self.pauses(verdict):
            return None
        last = self.predictor if self.count else verdict.point
        changes = replace(self, family=verdict.family, last=last, share=verdict.share)
        return replace(changes, count=self.count + 1).at(verdict.point)

    def pauses(self, verdict: Verdict) -> bool:
        """Whether to break off, unsettled, so that separation can be looked for."""
        waited = self.count >= _PATIENCE and not self.patient
        return waited and verdict.strained and not verdict.settled

    def judge(self, posterior: Posterior) -> Verdict:
        """Take as much of the step to `posterior` as is safe, and see if it was the last."""
        if not (self._judged and self._judged[0][0] is posterior):
            self._judged[:] = [(posterior, self._verdict(held(self._untamed(posterior))))]
        return self._judged[0][1]

    def _untamed(self, posterior: Posterior) -> Posterior:
        """Fit the working rows as they are, if the prior was learnt from tamed ones."""
        if not isinstance(posterior.problem.working, TamedRows) or posterior.refit is None:
            return posterior
        return replace(posterior.refit(self.as_it_is(posterior.problem)), notes=posterior.notes)

    def _verdict(self, posterior: Posterior) -> Verdict:
        observed, start, family = self.observed, self.predictor, self.family
        end = PerRow.predictor(observed.rows, posterior.linear)
        edf = max(float(posterior.term_edf.sum()), 1.0)
        if not self.count:
            fitted, constant = observed.total(partial(misfits, family), end, self.last)
            point = end if fitted < constant else self.last
            return Verdict(posterior, end, point, 1.0, self._refitted(posterior, point, edf)[0])
        step = Step.of(family, observed, self.last, start, end)
        share = step.share(self.share)
        if step.rash or share > 1:
            share = safe_share(family, observed, start, end, share)
        point = start.towards(end, share)
        family, moved = self._refitted(posterior, point, edf)
        settled = self._settles(step, share, moved, posterior, edf)
        return Verdict(posterior, end, point, share, family, step.strained > 0, settled)

    def _settles(
        self, step: Step, share: float, moved: float, posterior: Posterior, edf: float
    ) -> bool:
        """Foretell the next step's length from this one's, and see whether it would matter.

        A step changes the weights, and so the next step, by about the predictor's own error.
        """
        length = max(step.length - step.rounding, 0) / posterior.sigma**2
        if step.strained and length < _ENDLESS:
            return True
        if step.rash:
            return False
        if share < _CLOSED_IN and length < edf:
            return True
        length += moved
        if posterior.problem.fits_levels:  # random terms' variances close in only steadily
            return length < max(self.tolerance, _ENDLESS)
        return length * min((length + edf) / self.information, 1) < self.tolerance * edf

    def _refitted(self, posterior: Posterior, point: PerRow, edf: float) -> tuple[Family, float]:
        """Estimate the family's parameters at `point`, and say how far they moved."""
        given, family, names = self.given, self.family, parameters.to_estimate(self.given)
        if self._may_vary:
            assert isinstance(family, Counted)
            found = Overdispersion.of(family, self.observed, point, edf)
            stays = self.count > 2 and family.scale > 1  # or a verdict could flip for ever
            scale = max(found.estimate, 1.0) if found.demanded or stays else 1.0
            moved = found.rows / 2 * np.log(scale / family.scale) ** 2
            # A verdict that has changed always gets another round.
            changed = (scale > 1) != (family.scale > 1)
            return replace(family, dispersion=scale), np.inf if changed else float(moved)
        if given.dispersion is None and not (self.count and "dispersion" in names):
            family = replace(family, dispersion=posterior.sigma**2)
        if not names:
            return family, 0.0
        enough = min(max(self.tolerance * self.information, 1e-10), 10.0)
        ranges = {name: given.estimated[name] for name in names}
        if self.least_dispersion:
            ranges["dispersion"] = ranges["dispersion"]._replace(low=self.least_dispersion)
        family, moved = parameters.maximise(
            family, ranges, self.observed, point, self.centre, edf * self.restricted, enough
        )
        return family, moved * (moved > 1e-10)


def _guess(family: Family, centre: float, response: FloatArray, weights: FloatArray) -> FloatArray:
    guess = family.predictor(family.first_mean(response, weights, centre))
    return np.where(
        np.isnan(possible_mean(family, guess)), family.predictor(np.array(centre)), guess
    )


def _weight_slopes(
    family: Family, response: FloatArray, weights: FloatArray, predictor: FloatArray
) -> FloatArray:
    """Give the dispersion times the slope of the log working weight, for random terms' tilt."""
    step = 1e-5 * (np.abs(predictor) + 1e-3)
    above, below = (
        family.scoring(response, x, family.mean(x))[1] for x in (predictor + step, predictor - step)
    )
    return np.nan_to_num(family.scale * np.log(above / below) / (2 * step), posinf=0, neginf=0)


def _working(
    family: Family, response: FloatArray, weights: FloatArray, predictor: FloatArray
) -> FloatArray:
    score, information = family.scoring(response, predictor, family.mean(predictor))
    if family.link != "identity":
        information = np.maximum(information, np.abs(score) / (_FURTHEST * (1 + np.abs(predictor))))
    pairs = np.empty((2, len(response)))
    pairs[0], pairs[1] = predictor + score / information, weights * information
    return pairs.T


def _information(
    family: Family, _: FloatArray, weights: FloatArray, predictor: FloatArray
) -> FloatArray:
    return np.asarray(family.information(family.mean(predictor), weights).sum())


def misfits(
    family: Family, response: FloatArray, weights: FloatArray, *predictors: FloatArray
) -> FloatArray:
    """Total the misfit at each of `predictors`: NaN if it gives an impossible mean."""
    return np.array(
        [weights @ family.misfit(response, possible_mean(family, p)) for p in predictors]
    )
