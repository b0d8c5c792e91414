"""How much the levels of the random terms vary, how well that is known, and what follows for t.

A fitted variance plus the noise in a level's own estimate is nearly a multiple of χ², as a mean
square in a balanced table is exactly. That gives intervals that can start at zero. The variance of
a coefficient depends on the fitted variances, and Satterthwaite's approximation turns their
uncertainty into its degrees of freedom.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg, special

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas.terms.random import RandomTerm

from ..algebra.blockwise import multiply_levels
from ..algebra.cone import solve_scaled
from ..algebra.covariance import Linear, squared_lengths
from ..priors.normal.covariances import Slopes, definite, framed, joint_directions
from ..problem import Posterior
from ..problem.estimate import Solution

_TAILS = np.array([0.025, 0.975])
#: In a term's frame, a variance below this is zero: the search stops just short of that.
_ZERO = 1e-6
#: Beyond this the search cannot resolve the noise, but the effects are as good as known.
_NOISELESS = 1e10
#: Standard errors, as a multiple of the variance and its noise, that mean no information at all.
_UNDETERMINED = 1e3


@dataclass(frozen=True, eq=False)
class Grouping:
    """The variation between the levels of one random term."""

    position: int
    covariance: FloatArray  #: (size, size) of a new level's raw effects
    dof: float  #: as how many independent levels they count
    #: (·, 3) estimates and 95% limits: of each component's sd, and then of any bends'
    deviations: FloatArray
    correlations: FloatArray  #: (·, 3) likewise, of each pair of components
    determined: bool = True  #: false if other variances or terms could stand in for some of these

    @classmethod
    def from_effects(cls, solution: Solution, position: int) -> "Grouping":
        """Take the effects' mean square, if a prior shrank them as columns or there is no noise."""
        term, span = solution.design.terms[position], solution.design.slices[position]
        assert isinstance(term, RandomTerm)
        effects = solution.mean[span].reshape(-1, term.size)
        own = solution.covariance.of_some(np.arange(span.start, span.stop))
        unknown = own.variances(lambda raw: raw).reshape(effects.shape).mean(axis=0)
        covariance = effects.T @ effects / len(effects) + np.diag(unknown)
        dof, count = max(len(effects) - 1.0, 1.0), len(term.components)
        shown = term.reporting @ covariance @ term.reporting.T
        variances = shown.diagonal()[:count]
        limits = [deviation_interval(each, each * np.sqrt(2 / dof), dof) for each in variances]
        pairs = list(combinations(range(count * term.correlated), 2))
        correlations = np.full((len(pairs), 3), np.nan)
        correlations[:, 0] = [
            shown[a, b] / (np.sqrt(shown[a, a] * shown[b, b]) or np.nan) for a, b in pairs
        ]
        return cls(position, covariance, dof, np.array(limits), correlations)


@dataclass(frozen=True, eq=False)
class Variation:
    """What a fit with eliminated terms knows of its variances."""

    groupings: tuple[Grouping, ...]
    sigma_dof: float  #: Satterthwaite's for σ itself
    contrasts: float  #: the dof that σ would have if the covariances over σ² were known
    others: IntArray  #: the positions of the other terms' raw columns
    hat: FloatArray  #: (others, j) a root of their covariance
    #: (h, j, j) how that covariance moves, in the coordinates of `hat`, with each of the
    #: independent errors in the fitted variances
    changes: FloatArray

    @classmethod
    def of(cls, posterior: Posterior) -> "Variation | None":
        problem, sigma = posterior.problem, posterior.sigma
        if (widening := problem.widening) is None or not problem.fits_levels:
            return None
        elimination, hat = widening.elimination, posterior.hat[widening.others]
        groups, factor = elimination.groups, elimination.factor
        u = elimination.spherical(widening.residual(posterior.mean[widening.others])) / sigma
        loadings = elimination.spherical(elimination.sums.columns[:, :-2] @ hat)
        contrasts = max(problem.dof, 1) if problem.sigma is None else np.inf
        slopes = Slopes.at(groups, factor, u, loadings, contrasts)
        covariances, directions = framed(groups, factor.roots), joint_directions(groups)
        information = definite(slopes.information, linalg.block_diag(*covariances), directions)
        root = posterior.variance_errors
        errors = _Errors(
            _error_root(information) if root is None else root,
            -slopes.traces / contrasts,
            contrasts,
        )

        groupings, moves, first = [], [], 0
        for at, own in enumerate(groups.gram.by_level(loadings)):
            term, informed = groups.terms[at], max(factor.informed[at].trace(), 1e-300)
            dof = max(term.copies * (1 - np.vdot(own, own) / informed), 1.0)
            each = np.zeros((len(directions), term.size, term.size))
            each[first : (first := first + len(term.directions))] = term.directions
            unit = sigma / np.sqrt(groups.gram.blocks[at][:, 0, 0].mean() or 1)
            parts = covariances[at], each, sigma * groups.frames[at], unit
            is_random = posterior.design.terms[groups.positions[at]].exchangeable
            if is_random and np.linalg.norm(covariances[at]) > _NOISELESS:
                groupings.append(Grouping.from_effects(posterior, groups.positions[at]))
            elif is_random:
                groupings.append(errors.grouping(groups.positions[at], term, float(dof), *parts))
            moved, flat = np.empty_like(own), (term.width, hat.shape[1])
            for direction in slopes.directions[at]:
                multiply_levels(direction[None], own, moved)
                moves.append(own.reshape(flat).T @ moved.reshape(flat))

        changes = np.array(moves) + errors.scale_slopes[:, None, None] * np.eye(hat.shape[1])
        spread = float(np.sum((errors.scale_slopes @ errors.root) ** 2))
        return cls(
            tuple(sorted(groupings, key=lambda each: each.position)),
            1 / (1 / contrasts + spread / 2) if np.isfinite(contrasts) else np.inf,
            contrasts,
            widening.others,
            hat,
            np.tensordot(errors.root.T, changes, 1),
        )

    def dof(self, linear: Linear, width: int, most: float) -> FloatArray:
        """Give the degrees of freedom of each entry of ``linear(coefficients)``.

        The design has `width` raw columns. An entry that only the effects enter gets `most`.
        """
        root = np.zeros((width, self.hat.shape[1]))
        root[self.others] = self.hat
        weights = linear(root)
        lengths = squared_lengths(weights)
        dof, weights = np.full(len(weights), most), weights[known := lengths > 0]
        moves = np.einsum("hkj,kj->hk", weights @ self.changes, weights) / lengths[known]
        dof[known] = 1 / (1 / self.contrasts + squared_lengths(moves.T) / 2 + 1e-15)
        return dof.clip(1, max(most, 1))


def _error_root(information: FloatArray) -> FloatArray:
    """Give a root of the parameters' covariance, from the information in −2 log evidence."""
    units = information.diagonal() ** -0.5
    covariance = 2 * solve_scaled(information, np.eye(len(information)))
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    return np.asarray(units[:, None] * vectors * np.sqrt(values.clip(min=0)))


@dataclass(frozen=True, eq=False)
class _Errors:
    """The errors of the h parameters, and of log σ², which partly follows them."""

    root: FloatArray  #: (h, h)
    scale_slopes: FloatArray  #: (h,)
    contrasts: float

    def of_variance(self, variance: float, slopes: FloatArray) -> float:
        """Give the standard error of σ² times a function of the parameters."""
        moved = (slopes + variance * self.scale_slopes) @ self.root
        return float(np.sqrt(moved @ moved + 2 * variance**2 / self.contrasts))

    def grouping(
        self,
        position: int,
        term: RandomTerm,
        dof: float,
        covariance: FloatArray,
        directions: FloatArray,
        frame: FloatArray,
        unit: float,
    ) -> Grouping:
        """Summarise a `covariance`, which is in the term's `frame` and has these derivatives.

        `unit` is the standard error of an average level's mean.
        """
        values, vectors = np.linalg.eigh(covariance)
        values[values < _ZERO] = 0
        covariance = vectors * values @ vectors.T
        count, bends = len(term.components), term.size - len(term.components)
        shown = np.zeros((count + bool(bends), term.size))
        shown[:count, :count] = (term.reporting @ frame)[:count, :count]
        if bends:  # whose root mean square over the rows is shown
            shown[-1, -1] = unit
        matrix, slopes = shown @ covariance @ shown.T, shown @ directions @ shown.T
        variances = matrix.diagonal().clip(min=0)
        deviations = [
            deviation_interval(v, self.of_variance(v, slopes[:, at, at]), dof)
            for at, v in enumerate(variances)
        ]
        pairs = combinations(range(count * term.correlated), 2)
        correlations = [self._correlation(matrix, slopes, a, b) for a, b in pairs]
        # A fitted variance near zero may well be too small, and cannot be much too large.
        doubts = (1 + values) * np.sqrt(2 / dof)
        expected = values + doubts * np.sqrt(2 / np.pi) / special.erfcx(
            -(values / doubts).clip(max=9) / 2**0.5
        )
        raw = frame @ (vectors * expected @ vectors.T) @ frame.T
        doubt = np.linalg.norm(directions.T @ self.root) / (1 + np.linalg.norm(covariance))
        tables = np.array(deviations), np.reshape(correlations, (-1, 3))
        return Grouping(position, raw, dof, *tables, determined=bool(doubt < _UNDETERMINED))

    def _correlation(self, matrix: FloatArray, slopes: FloatArray, a: int, b: int) -> FloatArray:
        """Give a correlation, with limits that are normal on Fisher's scale."""
        scale = np.sqrt(max(matrix[a, a] * matrix[b, b], 0))
        value = np.clip(matrix[a, b] / scale, -1, 1) if scale else np.nan
        if not 1 - value**2 > 1e-9:
            return np.array([value, -1.0, 1.0])
        relative = slopes[:, a, a] / matrix[a, a] + slopes[:, b, b] / matrix[b, b]
        error = np.linalg.norm((slopes[:, a, b] / scale - value * relative / 2) @ self.root)
        limits = np.tanh(np.arctanh(value) + special.ndtri(_TAILS) * error / (1 - value**2))
        return np.append(value, limits)


def deviation_interval(variance: float, error: float, dof: float) -> FloatArray:
    """Give the root of a `variance` with this standard `error`, and its 95% limits.

    The variance plus a constant is taken to be a multiple of χ², on at least `dof`.
    """
    total = max(error * np.sqrt(dof / 2), variance)
    if not error > 1e-12 * total:
        return np.full(3, np.sqrt(variance))
    dof = 2 * (total / error) ** 2
    limits = total * dof / special.chdtri(dof, _TAILS) - (total - variance)
    return np.asarray(np.sqrt(np.append(variance, limits.clip(min=0))))
