"""Errors that follow an AR(1) process along the rows, and the whitening that undoes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from grshrink_bases.blocks import Banded, Block, FloatArray, IntArray, add, scale_rows
from grshrink_formulas import Design, Rows, Table

from .passes import Chunk, Statistic, reduce_rows, triangular
from .working import Statistics


@dataclass(frozen=True, eq=False)
class Errors:
    """A model's rows, with the correlation `rho` between those that are neighbours in `order`.

    `read` turns a chunk of `rows` into weighted columns whose errors are independent, with
    the variance of the original ones.
    """

    statistics: Statistics  #: of the rows as they are
    order: IntArray | None = None
    rho: float = 0.0
    #: The statistics of differenced rows, which every `rho` of one sign shares.
    _steps: dict[Sequence[object], Statistic] = field(default_factory=dict, repr=False)

    @cached_property
    def rows(self) -> Rows:
        """The rows or, if each needs its neighbour, a table of their positions."""
        rows = self.statistics.rows
        return rows.transform(_numbered) if self.rho else rows

    @cached_property
    def neighbours(self) -> IntArray:
        """The positions (2, n) of the row before each and the row after: its own at the ends."""
        order = self.order
        assert order is not None
        neighbours = np.empty((2, len(order)), dtype=np.intp)
        neighbours[:, order] = np.append(order[0], order[:-1]), np.append(order[1:], order[-1])
        return neighbours

    def read(self, design: Design, table: Table) -> Chunk:
        if not self.rho:
            return _weighted(design, table)
        scale = 1 / np.sqrt(1 - self.rho**2)
        return self._filtered(1, scale, -self.rho * scale, design, table)

    def at(self, design: Design, positions: IntArray) -> Chunk:
        """Read the rows at `positions`, weighted but not whitened."""
        return _weighted(design, self.statistics.rows.table[positions])

    def _filtered(
        self, first: float, own: float, lagged: float, design: Design, table: Table
    ) -> Chunk:
        """Form `own` × row + `lagged` × previous row, or `first` × the row that has none."""
        positions = positions_in(table)
        previous = self.neighbours[0, positions]
        opens = previous == positions
        factors = np.where(opens, first, own), np.where(opens, 0, lagged)
        pairs = zip(
            self.at(design, positions).blocks, self.at(design, previous).blocks, strict=True
        )
        return Chunk([_merged(*map(scale_rows, pair, factors)) for pair in pairs], None)

    def whitened(self, design: Design) -> Statistic:
        """Reduce the whitened rows. One pass over differenced rows serves every `rho`.

        With r = |ρ|, and G, D and E the cross-products of the rows, of their differences (sums,
        if ρ < 0) and of the two end rows, the whitened ones are
        ((1 − r)² G + r D + r (1 − r) E) / (1 − r²).
        """
        assert self.order is not None
        plain, size, sign = self.statistics.of(design), abs(self.rho), np.sign(self.rho)
        if plain.nobs <= design.width + 2:
            root = self.read(design, self.rows.table).weighted()
        else:
            key = (sign, *(term.basis for term in design.terms))
            if key not in self._steps:
                differences = partial(self._filtered, 0, 1, -sign)
                self._steps[key] = reduce_rows(design, self.rows, differences)
            parts = [
                (1 - size) * plain.root,
                np.sqrt(size) * self._steps[key].root,
                np.sqrt(size * (1 - size)) * self.at(design, self.order[[0, -1]]).weighted(),
            ]
            root = triangular(np.vstack(parts)) / np.sqrt(1 - size**2)
        log_determinant = (plain.nobs - 1) * float(np.log1p(-(size**2)))
        return replace(plain, root=root, log_weights=plain.log_weights - log_determinant)


class Whitened(Statistics):
    """The statistics from which any prior fits a model with correlated errors."""

    def __init__(self, errors: Errors) -> None:
        super().__init__(errors.statistics.rows)
        self.errors = errors

    def of(self, design: Design) -> Statistic:
        return self.errors.whitened(design)


def positions_in(table: Table) -> IntArray:
    """Give the positions that a chunk of `Errors.rows` holds when there is a correlation."""
    return np.asarray(table.numbers[0], dtype=np.intp)


def _numbered(table: Table) -> Table:
    return Table(np.arange(len(table), dtype=np.float64)[None])


def _weighted(design: Design, table: Table) -> Chunk:
    chunk = Chunk.of(design, table)
    return chunk if chunk.weights is None else scaled(chunk, np.sqrt(chunk.weights))


def scaled(chunk: Chunk, factors: FloatArray) -> Chunk:
    """Multiply each row by its entry of `factors`, which take the place of any weights."""
    return Chunk([scale_rows(block, factors) for block in chunk.blocks], None)


def _merged(one: Block, other: Block) -> Block:
    """Add blocks, joining runs that coincide so that they cancel before they are squared."""
    if isinstance(one, Banded) and isinstance(other, Banded) and len(one.start) == len(other.start):
        shared = other.values * (one.start == other.start)[..., None]
        one = one._replace(values=one.values + shared)
        other = other._replace(values=other.values - shared)
    return add([one, other])
