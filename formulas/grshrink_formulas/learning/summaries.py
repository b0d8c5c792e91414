"""What the first pass learns, as summaries that merge in any order to the same result.

That is what makes a design independent of how its rows are sorted, chunked or partitioned. Ranges
and levels merge trivially. Knots need quantiles of the distinct values, which do not, so `Distinct`
keeps the values themselves, thinned by their hash once there are too many.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grshrink_bases.blocks import FloatArray

from ..frames.columns import Labels
from ..limits import MAX_EFFECTS, check_term

#: Up to this many distinct values, or distinct rows, knots are placed from all of them.
MAX_VALUES = 2**20
MAX_POINTS = 2**14

_MAX_CODES = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Ranges:
    """The count, and each column's least, greatest and total value."""

    count: int
    low: FloatArray
    high: FloatArray
    total: FloatArray

    @classmethod
    def of(cls, columns: FloatArray) -> "Ranges":
        """Summarise `columns` (m, n)."""
        low, high = columns.min(axis=-1), columns.max(axis=-1)
        with np.errstate(all="ignore"):
            return cls(columns.shape[-1], low, high, columns.sum(axis=-1))

    def merge(self, other: "Ranges") -> "Ranges":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Ranges(self.count + other.count, low, high, self.total + other.total)

    @property
    def mean(self) -> FloatArray:
        """The means, exact for constant columns."""
        return np.minimum(np.maximum(self.total / self.count, self.low), self.high)


@dataclass(frozen=True)
class Spread:
    """The count, and each column's mean and sum of squared deviations."""

    count: int
    mean: FloatArray
    squares: FloatArray

    @classmethod
    def of(cls, values: FloatArray) -> "Spread":
        """Summarise `values`, (n,) or (n, m)."""
        mean = Ranges.of(values.T).mean
        return cls(len(values), mean, ((values - mean) ** 2).sum(axis=0))

    def deviation(self, centre: Any, ddof: float) -> FloatArray:
        """Give the root mean square about `centre`, or zero if `ddof` leaves no rows."""
        squares = self.squares + self.count * (self.mean - centre) ** 2
        return np.asarray(np.sqrt(squares / (self.count - ddof) if self.count > ddof else 0.0))

    def merge(self, other: "Spread") -> "Spread":
        count, step = self.count + other.count, other.mean - self.mean
        between = step**2 * (self.count * other.count / count)
        mean = self.mean + step * (other.count / count)
        return Spread(count, mean, self.squares + other.squares + between)


@dataclass(frozen=True)
class Distinct:
    """Sorted distinct values (n,) or rows (n, d).

    When there are too many, only those whose hash begins with `halvings` zero bits are kept,
    for the fewest halvings that leave few enough. Whether a value is kept thus depends on the
    set of values alone, not on how the rows were ordered or split.
    """

    kept: FloatArray
    halvings: int
    extremes: FloatArray  #: values or rows that hold each column's least and greatest

    @classmethod
    def of(cls, values: FloatArray) -> "Distinct":
        kept, halvings = _reduced(values, 0)
        exact_ends = kept.ndim == 1 and not halvings
        ends = kept[:: len(kept) - 1 or 1].copy() if exact_ends else _extremes(values)
        return cls(kept, halvings, ends)

    def merge(self, other: "Distinct") -> "Distinct":
        halvings = max(self.halvings, other.halvings)
        both = np.concatenate([self.kept, other.kept])
        extremes = _extremes(np.concatenate([self.extremes, other.extremes]))
        return Distinct(*_reduced(both, halvings), extremes)

    @property
    def points(self) -> FloatArray:
        """What a basis learns from: the kept values with the exact extremes."""
        return _distinct(np.concatenate([self.kept, self.extremes])) if self.halvings else self.kept


def _distinct(values: FloatArray) -> FloatArray:
    if values.ndim == 1:
        ordered = np.sort(values)
        changed = ordered[1:] != ordered[:-1]
    else:
        ordered = values[np.lexsort(values.T[::-1])]
        changed = (ordered[1:] != ordered[:-1]).any(axis=1)
    return ordered if changed.all() else ordered[np.concatenate([[True], changed])]


def _reduced(values: FloatArray, halvings: int) -> tuple[FloatArray, int]:
    """Sort and thin `values`, by at least `halvings`.

    Whether there are too many is judged from a hashed sample of them, which spares sorting
    the rest. The sample is allowed a quarter more than its share of the limit, a margin of
    twenty standard deviations or more, so all are kept up to the limit.
    """
    limit, first = (MAX_VALUES, 4) if values.ndim == 1 else (MAX_POINTS, 1)
    if not halvings and len(values) <= limit:
        return _distinct(values), 0
    most, least = (limit + limit // 4) >> first, max(halvings, first)
    for tried in sorted({least, max(least, (len(values) // most).bit_length() - 2)}, reverse=True):
        kept = _distinct(_thin(values, tried))
        if len(kept) > most:
            break
    if len(kept) <= most:
        return (kept, tried) if halvings else (_distinct(values), 0)
    while len(kept) > most:
        tried += 1
        kept = _thin(kept, tried)
    return kept, tried


def _extremes(values: FloatArray) -> FloatArray:
    if values.ndim == 1:
        return np.array([values.min(), values.max()])
    ends = (column == end for column in values.T for end in (column.min(), column.max()))
    return np.array([_distinct(values[at_end])[0] for at_end in ends])


def _thin(values: FloatArray, halvings: int) -> FloatArray:
    kept = []
    for start in range(0, max(len(values), 1), 2**15):  # so that the hashes stay in the cache
        piece = values[start : start + 2**15]
        kept.append(piece.compress(_hashes(piece) >> np.uint64(64 - halvings) == 0, axis=0))
    return np.concatenate(kept)


def _hashes(values: FloatArray) -> NDArray[np.uint64]:
    hashes = np.zeros(len(values), dtype=np.uint64)
    for column in np.atleast_2d(values.T):
        hashes += (column + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= _MULTIPLIER
    return hashes


@dataclass(frozen=True)
class Levels:
    """The levels that a factor's rows have, and the order that the user gave, if any."""

    name: str
    seen: Counter[Hashable]  #: the rows of each
    order: Sequence[Hashable] | None
    declared: bool

    def __post_init__(self) -> None:
        check_term(self.name, len(self.seen), "levels", MAX_EFFECTS)

    @classmethod
    def of(cls, name: str, labels: Labels) -> "Levels":
        order = labels.levels if labels.declared else None
        return cls(name, Counter(labels.counts()), order, labels.declared)

    def merge(self, other: "Levels") -> "Levels":
        order = self.order if self.order == other.order else None
        return Levels(self.name, self.seen + other.seen, order, self.declared and other.declared)

    @property
    def levels(self) -> tuple[Hashable, ...]:
        """The levels in the user's order, or else sorted."""
        if self.order is not None:
            return tuple(level for level in self.order if level in self.seen)
        seen: Collection[Any] = self.seen
        try:
            return tuple(sorted(seen))
        except TypeError:
            return tuple(
                sorted(seen, key=lambda x: (0, x) if isinstance(x, Real) else (1, repr(x)))
            )


def merge_each(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    """Merge two lists of summaries, or of such lists, entry by entry."""
    pairs = zip(left, right, strict=True)
    return [merge_each(a, b) if isinstance(a, list) else a.merge(b) for a, b in pairs]


def grid_step(values: FloatArray, halvings: int = 0) -> float | None:
    """Find the step of the grid that sorted distinct `values` lie on, if there is one.

    A fifth of the gaps must be one step, or fewer in a sample that was halved. All must be whole
    steps to within 15% of one, as months are in days. A long gap gets a further 1% for each step,
    since the step is estimated.

    >>> grid_step(np.array([0.0, 2, 4, 10, 12])), grid_step(np.array([0.0, 2, 5, 10, 17]))
    (2.0, None)
    """
    if len(values) < 3:
        return None
    for part in values[:64], values:  # most variables fail on their first few values
        gaps = part[1:] - part[:-1]
        single = gaps[gaps < 1.5 * gaps.min()]
        if (5 << halvings) * len(single) < len(gaps):
            return None
    steps = gaps / (step := float(single.mean()))
    return step if (np.abs(steps - np.rint(steps)) <= 0.14 + 0.01 * steps).all() else None


@dataclass(frozen=True)
class LevelRanges:
    """For each level of a factor, the least and greatest value of some variables, (d, 2)."""

    ends: dict[Hashable, FloatArray]

    @classmethod
    def of(cls, labels: Labels, variables: Sequence[FloatArray]) -> "LevelRanges":
        low, high = (np.full((len(variables), len(labels.levels)), x) for x in (np.inf, -np.inf))
        for at, values in enumerate(variables):
            np.minimum.at(low[at], labels.codes, values)
            np.maximum.at(high[at], labels.codes, values)
        return cls(dict(zip(labels.levels, np.stack([low.T, high.T], axis=-1), strict=True)))

    def merge(self, other: "LevelRanges") -> "LevelRanges":
        ends = self.ends | other.ends
        for level in self.ends.keys() & other.ends.keys():
            both = np.stack([self.ends[level], other.ends[level]])
            ends[level] = np.column_stack([both[..., 0].min(axis=0), both[..., 1].max(axis=0)])
        return LevelRanges(ends)


class Codes(NamedTuple):
    """A variable's values, if they are few enough whole numbers to be the codes of groups."""

    values: frozenset[float] | None

    @classmethod
    def of(cls, values: FloatArray) -> "Codes":
        for part in values[:256], values:  # most variables fail on their first few values
            found = pd.unique(part)
            if len(found) > _MAX_CODES or (found != np.rint(found)).any():
                return cls(None)
        return cls(frozenset(found.tolist()))

    def merge(self, other: "Codes") -> "Codes":
        both = self.values and other.values and self.values | other.values
        return Codes(both if both and len(both) <= _MAX_CODES else None)
