"""Effects that are drawn afresh for each level of a group: intercepts, slopes and curves."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from grshrink_bases import Basis, Smooth
from grshrink_bases.blocks import RUN, Block, FloatArray, Mask, dense, multiply

from ..frames.rows import Table
from .term import Piece, Term


@dataclass(frozen=True, eq=False)
class RandomTerm(Term):
    """A few columns for each level of a group. A new level's row is all zeros.

    They are a constant and the slopes in `numbers`. With a `curve` of the one number they are a
    constant, a line, and bends that all share one variance.
    """

    bounds: tuple[tuple[float, float], ...] = ()  #: the range of each slope's variable
    constant: bool = True
    correlated: bool = True
    #: What is taken from each slope's variable, so that a far origin costs no accuracy.
    centres: tuple[float, ...] = ()
    curve: Basis | None = None

    parametric, centred, exchangeable = False, False, True

    @property
    def group(self) -> str:
        return self.categories[0].name

    def unseen(self, table: Table) -> Mask:
        """Mark the rows whose level training did not see."""
        return table.labels[self.categories[0].slot].codes < 0

    @cached_property
    def components(self) -> list[str]:
        """Name the effects that have a variance each."""
        slopes = [each.name + suffix for each in self.numbers for suffix in each.suffixes]
        return ["Intercept"] * self.constant + slopes

    @cached_property
    def _expansion(self) -> FloatArray:
        """A curve's effects as combinations of its basis's raw columns.

        The bends are cleared of any line, over points that are spread as the knots are.
        """
        assert isinstance(self.curve, Smooth) and self.curve.constant is not None
        ((low, high),), (line, bends) = self.curve.limits, self.curve.parts
        constant = self.curve.constant[:, None]
        slope = line.expansion * (high - low) + (low - self.centres[0]) * constant
        straight, breaks = np.hstack([constant, slope]), self.curve.breaks
        points = np.interp(
            np.linspace(0, 1, 8 * len(breaks)), np.linspace(0, 1, len(breaks)), breaks
        )
        raw = dense(self.curve.block(points[:, None]))
        units = straight / np.linalg.norm(raw @ straight, axis=0)
        lines = units @ np.linalg.lstsq(raw @ units, raw @ bends.expansion)[0]
        return np.hstack([straight, bends.expansion - lines])

    @property
    def size(self) -> int:
        """The number of effects that each level has."""
        return len(self.components) if self.curve is None else self.curve.width

    @property
    def width(self) -> int:
        return self.copies * self.size

    @property
    def row_cost(self) -> int:
        return self.size + RUN

    @property
    def has_grid(self) -> bool:
        return len(self.components) - self.constant == len(self.bounds) == len(self.numbers) <= 1

    def effects(self, table: Table) -> FloatArray:
        """Give the (n, size) values that each row's own level's effects multiply."""
        nothing = np.empty((len(table), 0))
        return self.effects_at(np.hstack([nothing, *(x.values(table) for x in self.numbers)]))

    def effects_at(self, x: FloatArray) -> FloatArray:
        """Give them at the values `x` (n, ·) of the slopes' variables."""
        if self.curve is not None:
            return multiply(self.curve.block(x), self._expansion)
        values = np.hstack([np.ones((len(x), int(self.constant))), x])
        if self.centres:
            values[:, 1:] -= self.centres
        return values

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        return self._by_cell(self.effects(table), table)

    def pieces(self, root: FloatArray, *, level: bool, per_level: bool) -> Iterator[Piece]:
        yield Piece("random", slice(0, self.width), np.eye(self.width))

    @property
    def effect_names(self) -> list[str]:
        bends = range(self.size - len(self.components))
        return [*self.components, *(f"bend {at}" for at in bends)]

    def names(self) -> list[str]:
        suffixes = [f":{name}" * (name != "Intercept") for name in self.effect_names]
        return [f"{self.name}[{level}]{suffix}" for level in self.levels for suffix in suffixes]

    @property
    def reporting(self) -> FloatArray:
        """The map from a level's raw effects to those of the formula as written."""
        matrix = np.eye(self.size)
        matrix[0, 1 : 1 + len(self.centres)] = np.negative(self.centres)
        return matrix

    def report(self, raw: FloatArray) -> FloatArray:
        if not self.centres:
            return raw
        return (self.reporting @ raw.reshape(self.copies, self.size, -1)).reshape(raw.shape)

    @cached_property
    def directions(self) -> FloatArray:
        """(h, size, size) the matrices of which the covariance in `frame` is a combination."""
        count, cells = len(self.components), np.eye(self.size)
        pairs = [(a, b) for a in range(count) for b in range(0 if self.correlated else a, a + 1)]
        found = [np.maximum(both := np.outer(cells[a], cells[b]), both.T) for a, b in pairs]
        return np.array(found + [cells[:, count:] @ cells[count:]] * (self.size > count))

    def frame(self, gram: FloatArray) -> FloatArray:
        """Combine the effects so that each tells as much as the noise hides.

        `gram` (size, size) holds an average level's cross-products. Bends are scaled together.
        """
        count, frame = len(self.components), np.eye(self.size)
        lengths = np.sqrt(gram.diagonal()[:count])
        lengths[lengths == 0] = 1
        squares, turn = np.linalg.eigh(gram[:count, :count] / lengths / lengths[:, None])
        whitening = (
            turn / np.sqrt(np.where(squares > 1e-12, squares, 1)) @ turn.T / lengths[:, None]
        )
        frame[:count, :count] = whitening if self.correlated else np.diag(1 / lengths)
        frame[count:] /= np.sqrt(gram[count:, count:].trace() or 1)
        return frame


class Unpooled(RandomTerm):
    """The levels of an unshrunk factor: intercepts whose variance is huge, and is not fitted."""

    @cached_property
    def directions(self) -> FloatArray:
        return np.empty((0, 1, 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Eliminated(Term):
    """Stands in for a `levelwise` term whose effects are integrated out. It has no columns."""

    original: Term
    flat: bool = False  #: whether the effects are unshrunk
    #: (size, size) a root of a level's covariance over σ². Until there is one, unless
    #: the term is `flat`, it is left out.
    root: FloatArray | None = field(default=None, repr=False)

    parametric, centred, exchangeable = False, False, True

    @cached_property
    def term(self) -> RandomTerm:
        """The original as a random term. A factor has the raw columns of a random intercept."""
        if isinstance(self.original, RandomTerm):
            return self.original
        kind = Unpooled if self.flat else RandomTerm
        return kind(self.name, self.variables, (), self.original.categories)

    @property
    def width(self) -> int:
        return 0

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        return np.empty((len(table), 0))

    def names(self) -> list[str]:
        return []
