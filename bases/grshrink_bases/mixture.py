"""The basis of ``mix(x)``: candidates to average over (Denison & George, section 5)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from numbers import Integral
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from .basis import Basis, Part, learnt
from .blocks import Block, FloatArray, dense_all
from .errors import FormulaError, unknown
from .knots import PLACEMENTS, Cubic, KnotBasis, ThinPlate

FAMILIES: dict[str, type[KnotBasis]] = {"cubic": Cubic, "thin_plate": ThinPlate}

_MAX_KNOTS = 200


@dataclass(frozen=True, kw_only=True)
class Mix(Basis):
    """Several bases of one variable, side by side.

    Parameters
    ----------
    bases : names, or one name
        Which of "cubic" and "thin_plate" to try.
    knots : (fewest, most), or the most
        Every number of knots in this range is tried.
    placement : names, or one name
        Which of "quantile" and "even" to try. Even knots are skipped where they would leave an
        interval without data, and quantiles where even knots serve evenly spread data.
    bounds : (low, high)
        As for the bases themselves.
    sigma : "residual" or "mad"
        How to estimate the σ that all candidates share, unless the fit is given one.
    """

    bases: tuple[str, ...] = tuple(FAMILIES)
    knots: tuple[int, int] = (4, 30)
    placement: tuple[str, ...] = PLACEMENTS
    bounds: tuple[float, float] | None = None
    sigma: str = "residual"
    candidates: tuple[KnotBasis, ...] = learnt(())

    def __post_init__(self) -> None:
        for option, valid in ("bases", FAMILIES), ("placement", PLACEMENTS):
            given = getattr(self, option)
            names = tuple(given) if isinstance(given, tuple | list) else (given,)
            for name in names or (None,):
                if not isinstance(name, str) or name not in valid:
                    raise FormulaError(unknown(f"value of {option}", name, valid))
            object.__setattr__(self, option, tuple(dict.fromkeys(names)))
        if self.sigma not in ("residual", "mad"):
            raise FormulaError(unknown("estimate of sigma", self.sigma, ("residual", "mad")))
        object.__setattr__(self, "knots", _knot_range(self.knots))
        object.__setattr__(self, "bounds", ThinPlate(bounds=self.bounds).bounds)

    def learn(self, points: Sequence[FloatArray] | FloatArray) -> Self:
        values = points[0]
        fewest, most = self.knots
        placements = [each for each in ("even", "quantile") if each in self.placement]
        one_is_enough = _evenly_spread(values)
        candidates = {}
        for name, count in product(self.bases, range(fewest, most + 1)):
            family = FAMILIES[name]
            for placement in placements:
                size = count + family.degree
                basis = family(k=size, knots=placement, bounds=self.bounds).learn(points)
                if placement == "quantile" or _supported(basis, values):
                    candidates[family, basis.sites, basis.powers] = basis
                    if one_is_enough:
                        break
        if not candidates:
            raise FormulaError(
                "Even knots leave an interval without data at every size tried. "
                'Allow placement="quantile", or fewer knots.'
            )
        kept = tuple(candidates.values())
        return replace(self, limits=kept[0].limits, candidates=kept)

    @cached_property
    def width(self) -> int:
        return sum(candidate.width for candidate in self.candidates)

    def inside(self, x: FloatArray, derivative: int, axis: int) -> Block:
        return dense_all(each.inside(x, derivative, axis) for each in self.candidates)

    def landmarks(self, axis: int) -> FloatArray:
        return max((each.landmarks(axis) for each in self.candidates), key=len)

    @cached_property
    def expansion(self) -> FloatArray:
        return np.asarray(block_diag(*(each.expansion for each in self.candidates)))

    def published(self, raw: FloatArray) -> FloatArray:
        edges = np.cumsum([each.width for each in self.candidates[:-1]], dtype=np.intp)
        pairs = zip(self.candidates, np.split(raw, edges, axis=-2), strict=True)
        return np.concatenate([each.published(own) for each, own in pairs], axis=-2)

    @property
    def parts(self) -> tuple[Part, ...]:
        raise FormulaError("mix() is fitted one candidate at a time; it has no columns to shrink.")


def _evenly_spread(values: FloatArray) -> bool:
    """Whether sorted `values` pass Kolmogorov's test of uniformity at the 1% level.

    Their quantiles are then even knots with a jitter, which only costs accuracy.
    """
    even = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - even).max() <= 1.63 * np.ptp(values) / np.sqrt(len(values)))


def _supported(basis: KnotBasis, values: FloatArray) -> bool:
    """Whether each interval between knots holds enough distinct `values` to pin the curve."""
    ((low, high),) = basis.limits
    edges = values.searchsorted(low + (high - low) * (np.array(basis.sites) + 1e-9))
    counts = [after - before for before, after in pairwise([0, *edges.tolist(), len(values)])]
    return bool(min(counts) >= 1 and min(counts[0], counts[-1]) > basis.degree)


def _knot_range(given: object) -> tuple[int, int]:
    match given:
        case Integral():
            return _knot_range((min(4, int(given)), given))
        case range(step=1):
            return _knot_range((given.start, given.stop - 1))
        case (Integral() as fewest, Integral() as most) if (
            1 <= int(fewest) <= int(most) <= _MAX_KNOTS
        ):
            return int(fewest), int(most)
    raise FormulaError(f"knots must be (fewest, most), from 1 to {_MAX_KNOTS}, not {given!r}.")
