"""An additive model of the log variance, by a gamma regression of the squared errors.

It is learnt several times in a fit and is never known finely, so it has a small prior of its own:
each curve's is that of an ``s(x)`` with even knots, at its most probable variances. The knots lie
with the data, so a curve is straight in about its variable's rank, and a far row cannot steer it.
"""

from collections.abc import Mapping
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from grshrink_bases import Smooth
from grshrink_bases.basis import Part
from grshrink_bases.blocks import COMPILED_ROWS, FloatArray, dense_all, multiply_all
from grshrink_formulas import Design, Table, Term

from ...priors import constants
from ...priors.adaptive.prior import profile_freedom
from ...priors.normal.evidence import Likelihood, Summed
from ...priors.normal.mode import maximise
from ...reduction.passes import Chunk, cross_products
from ...reduction.residuals import shifted
from .errors import Errors
from .model import Variance, held_level
from .tails import Tails

#: Where the search for each term's prior variances ended, by the term's name.
Starts = Mapping[str, FloatArray]


def learn_variance(
    design: Design,
    errors: Errors,
    earlier: FloatArray | float,
    leverage: float,
    redundancy: float,
    starts: Starts,
) -> tuple[Variance, Starts]:
    """Fit the log variance on `design`, by a few steps of Fisher scoring.

    The first step regresses the logs of the squared errors, which crosses a wide range of variances
    at once; the `earlier` variances say what is negligible there. The later ones pull gross errors
    in, so that no single row makes a loud stretch.
    """
    table = held_level(design, Variance.table_for(errors.table, errors.mean, False))
    model, informed = (
        _Additive(design, table, errors.information, starts),
        errors.informed,
    )
    unit = Tails.of(errors.values[informed], leverage).scale
    values = errors.values / unit
    response = np.log(values**2 + constants.QUIET * np.minimum(earlier, 1))
    for step in range(constants.VARIANCE_STEPS):
        coefficients, logs, edf = model.fit(response, redundancy, search=bool(step or not starts))
        ratios = values / np.exp(logs / 2)
        squares = np.minimum(np.abs(ratios), Tails.of(ratios[informed], leverage).gross) ** 2
        level = squares[informed].mean() + 1e-150
        response = logs + np.log(level) + squares / level - 1
    trimmed = int(constants.VARIANCE_TRIM * len(logs) + 0.5)
    low, high = np.sort(logs)[[trimmed, -1 - trimmed]]
    average = np.log(np.mean(np.exp(logs.clip(low, high))))
    least = np.log(max(_rounding(errors.table) / unit**2, constants.LEAST_VARIANCE))
    limits = min(max(low - average, least), 0), high - average
    return Variance(design, shifted(design, coefficients, average), limits, edf), model.starts


class _Additive:
    """Regressions on one design and one set of weights, each starting where the last ended."""

    def __init__(self, design: Design, table: Table, weights: FloatArray, starts: Starts) -> None:
        blocks, terms = design.blocks(table), design.terms[1:]
        self._blocks = [dense_all(blocks)] if len(table) < COMPILED_ROWS else blocks
        self._weights = weights.clip(1e-6)
        freedom = profile_freedom(sum(term.basis is not None for term in terms), len(table))
        parts = [(at, part) for at, term in enumerate(terms, 1) for part in _parts(term)]
        self._groups = _runs([len(part.features) for _, part in parts])
        entries = _runs([1 + part.features.shape[1] for _, part in parts])
        self._expansion = np.zeros((design.width, self._groups[-1].stop))
        self._features = np.zeros((self._groups[-1].stop, entries[-1].stop))
        self._places, self._theta = {}, np.zeros(entries[-1].stop)
        for (at, part), columns, own in zip(parts, self._groups, entries, strict=True):
            self._expansion[design.slices[at], columns] = part.expansion
            self._features[columns, own.start] = constants.LEVEL_SD
            self._features[columns, own.start + 1 : own.stop] = freedom * part.features
            name = f"{design.terms[at].name} {part.kind} {own.stop - own.start}"
            self._places[name], self._theta[own.start] = own, constants.VARIANCE_START
            self._theta[own] = starts.get(name, self._theta[own])

    @property
    def starts(self) -> Starts:
        return {name: self._theta[own] for name, own in self._places.items()}

    def fit(
        self, response: FloatArray, redundancy: float, *, search: bool
    ) -> tuple[FloatArray, FloatArray, float]:
        """Give the raw coefficients, the fitted values and their edf beside the intercept."""
        sums = cross_products(Chunk([*self._blocks, response[:, None]], self._weights))
        means = sums[0] / sums[0, 0]
        sums -= means * sums[:, :1]
        gram = self._expansion.T @ sums[:-1, :-1] @ self._expansion
        sigma = float(response.std() * redundancy**0.5) if redundancy > 1 else 0.0
        likelihood = Likelihood(len(response) - 1, sigma or None, 1e-12)
        regression = Summed(gram, sums[-1, :-1] @ self._expansion, sums[-1, -1], likelihood)
        centre = np.empty(len(gram))
        for columns in self._groups:
            centre[columns] = -np.log(max(gram.diagonal()[columns].sum(), 1e-6))
        tolerance = constants.VARIANCE_TOLERANCE if search else np.inf
        self._theta, _, fit, _ = maximise(
            regression, centre, self._features, self._theta, tolerance
        )
        coefficients = self._expansion @ (fit.scales * fit.mean)
        coefficients[0] = means[-1] - means[:-1] @ coefficients
        return coefficients, multiply_all(self._blocks, coefficients), float(fit.smoother.trace())


def _runs(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _parts(term: Term) -> tuple[Part, ...]:
    if term.basis is None:
        return (Part.flat("polynomial", np.eye(term.width)),)
    return _even_parts(term.width) if isinstance(term.basis, Smooth) else term.basis.parts


@cache
def _even_parts(width: int) -> tuple[Part, ...]:
    return Smooth(k=width).fit(np.linspace(0, 1, 100)).parts


def _rounding(table: Table) -> float:
    """Give the variance of rounding to the response's steps: a run of equal counts has no less."""
    assert table.response is not None
    steps = np.diff(np.unique(table.response))
    weight = 1 if table.weights is None else np.median(table.weights)
    return float(np.median(steps) ** 2 * weight / 12) if len(steps) else 0.0
