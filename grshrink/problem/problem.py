"""What a prior sees: a small regression on standardised columns, and the way back from it.

Unshrunk terms have a flat prior, so they can be projected out of the response and of the other
columns, as REML does. A prior then solves a regression in which everything is shrunk, and
`Problem.posterior` puts the unshrunk coefficients back, given its answer.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import NEGLIGIBLE, FloatArray, IntArray
from grshrink_formulas import Design, Rows

from ..algebra.covariance import Covariance, squared_lengths
from ..algebra.decomposition import Decomposition, decompose, eigh
from ..reduction.levels import ABSORBED, Elimination, stand_ins
from ..reduction.passes import Statistic
from ..reduction.residuals import LinearFit
from ..reduction.working import WorkingRows
from .columns import ColumnMap, Group, encode
from .estimate import Components, Estimate, Solution
from .levels import Widening, eliminating


class Columns(NamedTuple):
    """Standardised working columns, before any is projected out of another."""

    coding: ColumnMap
    values: FloatArray  #: (r, q)
    group: IntArray  #: (q,)
    term: IntArray  #: (q,)


@dataclass(frozen=True, eq=False)
class Problem:
    """A regression of `y` on `X`, whose coefficients are all to be shrunk.

    `X` (r, q) and `y` (r,) have the cross-products of the weighted rows, however many those
    are, after the intercept and the unshrunk terms have been projected out. `dof` says how
    many rows that leaves.
    """

    working: WorkingRows
    design: Design
    unshrunk: frozenset[int]  #: positions of terms, the intercept's among them
    standardize: bool = True
    sigma: float | None = None
    seed: int = 0
    per_level: bool = False  #: code each factor with a column per level
    #: Further unshrunk columns: for each, the term that it counts for, and its raw coefficients.
    controls: tuple[tuple[int, FloatArray], ...] = ()
    #: A warm start: the `Estimate.start` of an earlier fit under the same prior.
    start: tuple[FloatArray, ...] = ()
    #: The raw columns beyond which the smooths together may not grow, if that is a provisional few.
    room: int | None = None
    grows: bool = True  #: false once finer bases have been tried, and did not pay
    #: The terms that are integrated out. `design` holds stand-ins for them, with their variances.
    eliminates: frozenset[int] = frozenset()
    #: What every problem that is posed from this one would find again from the plain rows.
    _shared: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.eliminates:
            narrow = eliminating(self.design, self.eliminates, self.unshrunk)
            object.__setattr__(self, "design", narrow)

    def with_bases(self, bases: Mapping[int, Basis]) -> "Problem":
        """Pose the problem with other bases for the terms at these positions."""
        return replace(self, design=self.design.with_bases(bases), controls=())

    @property
    def fits_levels(self) -> bool:
        """Whether any eliminated term has variances to fit."""
        return not all(each.flat for each in stand_ins(self.design).values())

    @cached_property
    def elimination(self) -> Elimination | None:
        return Elimination.of(self.working, self.design) if self.eliminates else None

    @cached_property
    def widening(self) -> Widening | None:
        return Widening(self.design, self.elimination) if self.elimination else None

    @cached_property
    def statistic(self) -> Statistic:
        if self.elimination:
            return self.elimination.statistic
        return self.working.statistic(self.design)

    @property
    def rows(self) -> Rows:
        """The model's own rows, whatever has been made of them."""
        return self.working.plain.rows

    @property
    def nobs(self) -> int:
        return self.working.rows.nobs

    @cached_property
    def dof(self) -> int:
        absorbed = self.elimination.flat_rank(self.fixed.left) if self.elimination else 0
        return self.nobs - len(self.fixed.values) - absorbed

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.shrunk_columns.coding.groups

    @property
    def group(self) -> IntArray:
        """Each column's position in `groups`."""
        return self.shrunk_columns.group

    @property
    def term(self) -> IntArray:
        """Each column's term, as a position in the design."""
        return self.shrunk_columns.term

    @cached_property
    def X(self) -> FloatArray:
        values = self.shrunk_columns.values
        if self._only_intercept:
            return values
        return _without_remnants(values - self.fixed.left @ self._overlap, values)

    @cached_property
    def y(self) -> FloatArray:
        response = self.statistic.response
        return np.asarray(response - self.fixed.left @ (response @ self.fixed.left))

    @cached_property
    def least_sigma(self) -> float:
        """A floor for estimates of σ: the rounding error in a response that fits exactly."""
        response = self._whole_response
        return 1e-15 * float(np.sqrt(response @ response / self.nobs)) or 1e-60

    @property
    def faintest_noise(self) -> float:
        """The σ below which residuals may be only rounding, so that they are not to be read."""
        return 1e3 * self.least_sigma

    @cached_property
    def shrunk_columns(self) -> Columns:
        terms = [j for j in range(len(self.design.terms)) if j not in self.unshrunk]
        return self._columns(self._coding(terms, self.per_level))

    @cached_property
    def unshrunk_columns(self) -> Columns:
        coding = self._coding(sorted(self.unshrunk), per_level=False)
        if self._only_intercept:
            terms = np.array([self.design.intercept])
            return Columns(coding, self.statistic.columns[:, coding.plain], terms * 0, terms)
        for term, coefficients in self.controls:
            coding = coding.extended(term, coefficients)
        return self._columns(coding, always_scale=True)

    @cached_property
    def fixed(self) -> Decomposition:
        """The decomposition of the unshrunk columns."""
        return decompose(self.unshrunk_columns.values)

    @property
    def _only_intercept(self) -> bool:
        """Whether centring the shrunk columns is all the projecting that there is to do."""
        return self.unshrunk - self.eliminates == {self.design.intercept} and not self.controls

    @property
    def _plain(self) -> Statistic:
        return self.working.plain.statistic(self.design)

    @cached_property
    def _overlap(self) -> FloatArray:
        return self.fixed.left.T @ self.shrunk_columns.values

    @cached_property
    def _whole_response(self) -> FloatArray:
        return self.statistic.response + self.statistic.shift * self.statistic.ones

    def _coding(self, terms: list[int], per_level: bool) -> ColumnMap:
        key = self.working.plain, self.working.key(self.design), per_level, *terms
        if (coding := self._shared.get(key)) is None:
            coding = self._shared[key] = encode(self.design, self._plain, terms, per_level)
        return coding

    def _columns(self, coding: ColumnMap, always_scale: bool = False) -> Columns:
        """Centre the columns against the intercept, and give each group unit mean square.

        The scales are those of the plain rows, so they stay put as the working weights change.
        """
        sizes = np.array([g.columns.stop - g.columns.start for g in coding.groups], dtype=np.intp)
        group = np.repeat(np.arange(len(sizes)), sizes)
        term = np.array([g.term for g in coding.groups], dtype=np.intp)[group]

        def centred(statistic: Statistic) -> tuple[FloatArray, FloatArray]:
            values = coding.columns(statistic.columns)
            if coding.intercept is None:
                return values, np.zeros(len(group))
            ones = statistic.columns[:, coding.intercept]
            means = ones @ values / (ones @ ones) * (term != self.design.intercept)
            return _without_remnants(values - ones[:, None] * means, values), means

        values, means = centred(self.statistic)
        if self.elimination and self.elimination.groups.flat:  # which absorbs the levels' traits
            before = squared_lengths(centred(self.elimination.independent)[0].T)
            left = squared_lengths(values.T) > ABSORBED * before
            values = values * (left | (term == self.design.intercept))
        usual = values if self._plain is self.statistic else centred(self._plain)[0]
        squares = (np.bincount(group, squared_lengths(usual.T)) / sizes)[group]
        scales = (squares > 0).astype(np.float64)
        if self.standardize or always_scale:
            scales /= np.sqrt(squares + (squares == 0))
        return Columns(replace(coding, scales=scales, means=means), values * scales, group, term)

    def posterior(self, estimate: Estimate) -> "Posterior":
        """Add the unshrunk columns to `estimate`, and express both on the raw columns."""
        statistic, fixed, smoother = self.statistic, self.fixed, estimate.smoother
        free = self._free
        centre = free @ (statistic.response @ fixed.left)
        if (intercept := self.unshrunk_columns.coding.intercept) is not None:
            centre[intercept] += self.statistic.shift
        draws = None
        if estimate.draws is not None:
            shape = estimate.draws.shape[:2]
            normals = np.random.default_rng(self.seed).standard_normal((free.shape[1], *shape))
            noise = (normals * estimate.traces["sigma"]).reshape(len(normals), shape[0] * shape[1])
            flat = self.lift(estimate.draws.reshape(noise.shape[1], -1).T) + free @ noise
            draws = flat.T.reshape(*shape, -1) + centre
        log_evidence = estimate.log_evidence
        if log_evidence is not None:
            log_evidence += statistic.log_weights * self.dof / (2 * self.nobs)
        terms = np.concatenate([self.unshrunk_columns.term, self.term])
        edf = np.concatenate([squared_lengths(fixed.right), smoother.edf])
        posterior = Posterior(
            design=self.design,
            mean=centre + self.lift(estimate.mean[:, None])[:, 0],
            covariance=self._lift_covariance(estimate.covariance).widened(estimate.sigma * free),
            hat=np.hstack([free, self.lift(smoother.hat)]),
            term_edf=np.bincount(terms, edf, len(self.design.terms)).astype(np.float64),
            components=self._components(estimate),
            column_means=self._plain.column_means,
            sigma=estimate.sigma,
            sigma_dof=estimate.sigma_dof,
            log_evidence=log_evidence,
            tables=estimate.tables,
            notes=estimate.notes,
            draws=draws,
            traces=estimate.traces,
            problem=self,
            estimate=estimate,
        )
        return posterior.with_effects(self.widening) if self.widening else posterior

    @cached_property
    def _free(self) -> FloatArray:
        """The raw coefficients of an orthonormal basis for the unshrunk columns, (p, u)."""
        return self.unshrunk_columns.coding.lift(self.fixed.inverse)

    def lift(self, coefficients: FloatArray) -> FloatArray:
        """Give the raw coefficients (p, k) of ``X @ coefficients``, for `coefficients` (q, k)."""
        raw = self.shrunk_columns.coding.lift(coefficients)
        if not self._only_intercept:
            moved = self._free.any(axis=1)
            raw[moved] -= self._free[moved] @ (self._overlap @ coefficients)
        return raw

    def _lift_covariance(self, covariance: Covariance) -> Covariance:
        """Lift a covariance, keeping as a diagonal what lies on the plain columns alone."""
        root, coding, singly = self.lift(covariance.root), self.shrunk_columns.coding, None
        if covariance.singly is not None:
            singly = np.zeros(len(root))
            singly[coding.plain] = (covariance.singly * coding.scales**2)[: len(coding.plain)]
        if covariance.diagonal is None or covariance.deflation is None:
            return Covariance(root, singly=singly)
        plain, width = len(coding.plain), len(covariance.diagonal)
        deviations = np.sqrt(covariance.diagonal)[:, None]
        seen = covariance.deflation / np.where(deviations > 0, deviations, 1)
        # Directions that reach other raw columns than their own are written out in the root.
        reaching = np.vstack([self._overlap, coding.means * coding.scales]).T * deviations
        reaching = np.hstack([reaching, np.eye(width, width - plain, -plain)])
        lengths = np.sqrt(squared_lengths(reaching.T))
        reaching = reaching[:, lengths > 0] / lengths[lengths > 0]
        turn, values, _, _ = decompose(np.hstack([seen, reaching]))
        turn = turn[:, values > 1e-7]
        uninformed = turn - seen @ (seen.T @ turn)
        strengths, directions = eigh(uninformed.T @ uninformed)
        uninformed = uninformed @ directions[:, strengths > 0.5]
        diagonal, deflation = np.zeros(len(root)), np.zeros((len(root), turn.shape[1]))
        own = deviations[:plain] * coding.scales[:plain, None]
        diagonal[coding.plain], deflation[coding.plain] = own[:, 0] ** 2, own * turn[:plain]
        return Covariance(
            np.hstack([root, self.lift(deviations * uninformed)]),
            diagonal,
            deflation,
            singly=singly,
        )

    def _components(self, estimate: Estimate) -> Components:
        fixed, smoother = self.fixed, estimate.smoother
        free = len(fixed.values)
        scores = np.concatenate([self._whole_response @ fixed.left, smoother.scores])
        return Components(
            eigenvalue=np.concatenate([fixed.values**2, smoother.eigenvalues]),
            t=scores / estimate.sigma,
            edf=np.concatenate([np.ones(free), smoother.shrinkage]),
            sd=np.concatenate([np.zeros(free), smoother.shrinkage_sd]),
            term=np.concatenate(
                [
                    _main_terms(fixed.right, self.unshrunk_columns.term),
                    _main_terms(smoother.vectors, self.term),
                ]
            ),
            shrunk=np.arange(len(scores)) >= free,
        )

    def spans_constant(self) -> bool:
        """Whether the columns can fit a constant, so that the null model is one."""
        if self.design.intercept is not None:
            return True
        ones = self.statistic.ones
        reach = decompose(np.hstack([self.unshrunk_columns.values, self.X])).left
        missed = ones - reach @ (ones @ reach)
        return bool(missed @ missed < 1e-16 * (ones @ ones) and reach.shape[1] < self.nobs)


def _without_remnants(projected: FloatArray, original: FloatArray) -> FloatArray:
    """Zero the columns of which a projection has left only rounding error."""
    kept = squared_lengths(projected.T) > NEGLIGIBLE**2 * squared_lengths(original.T)
    return projected if kept.all() else projected * kept


def _main_terms(vectors: FloatArray, term: IntArray) -> IntArray:
    """Find the term on which each of `vectors` (q, k) loads most. Terms' columns are adjacent."""
    if not vectors.size or (term == term[0]).all():
        return term[:1].repeat(vectors.shape[1])
    starts = np.flatnonzero(np.concatenate([[True], term[1:] != term[:-1]]))
    return np.asarray(term[starts][np.add.reduceat(vectors**2, starts).argmax(axis=0)])


@dataclass(frozen=True, kw_only=True)
class Posterior(Solution):
    """A solution, with what the prior saw and said: under ``mix``, for the best candidate."""

    hat: FloatArray  #: (p, j) as in `LinearFit`
    problem: Problem
    estimate: Estimate
    #: The most probable of the fits that were averaged, if any were.
    best: "Posterior | None" = None
    #: A root of the covariance of the random terms' parameters, if the working rows misjudge it.
    variance_errors: FloatArray | None = None
    stunted: bool = False  #: whether a basis wanted more columns than it was allowed
    #: Fits a problem like this one, on other working rows, with the prior's variances held.
    refit: "Callable[[Problem], Posterior] | None" = None
    #: Whether it is only good enough to judge the rows by. It then has no covariance or components.
    draft: bool = False

    def refitted(self, problem: Problem) -> "Posterior":
        """Apply `refit`, and keep what is known of how the prior was learnt."""
        assert self.refit is not None
        fit = self.refit(problem)
        kept: dict[str, Any] = {"stunted": self.stunted, "log_evidence": self.log_evidence}
        return replace(fit, notes={**fit.notes, **self.notes}, refit=self.refit, **kept)

    def completed(self) -> "Posterior":
        """Finish the fit, if it is a draft."""
        return self.refitted(self.problem) if self.draft else self

    @property
    def linear(self) -> LinearFit:
        widening = self.problem.widening
        return LinearFit(self.design, self.mean, self.hat, widening.levels if widening else None)

    def with_effects(self, widening: Widening) -> "Posterior":
        """Add the eliminated terms' effects. Each term counts as one component."""
        hat, positions = widening.root(self.hat), np.array(widening.elimination.groups.positions)
        edf, term_edf, blank = widening.edf(hat), self.term_edf.copy(), positions * np.nan
        term_edf[positions] = edf
        shrunk = ~np.isin(positions, list(self.problem.unshrunk))
        added = Components(blank, blank, edf, blank, positions, shrunk)
        columns: list[Any] = list(map(np.concatenate, zip(self.components, added, strict=True)))
        log_evidence = self.log_evidence
        if log_evidence is not None:
            log_evidence += widening.tilt_squares(self.mean) / (2 * self.sigma**2)
        return replace(
            self,
            design=widening.design,
            mean=widening.mean(self.mean),
            covariance=widening.covariance(self.covariance, self.sigma),
            hat=hat,
            term_edf=term_edf,
            components=Components(*columns),
            column_means=widening.column_means(self.column_means, self.problem.working.plain),
            sigma_dof=max(self.sigma_dof - float(edf @ shrunk), 1.0),
            log_evidence=log_evidence,
        )

    @cached_property
    def working_squares(self) -> float:
        """The sum of squared residuals of the working rows."""
        return self.problem.working.squares(self.linear)
