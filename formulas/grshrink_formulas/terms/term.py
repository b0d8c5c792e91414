"""What every kind of term provides.

A term reads some of a table's variables and makes *raw* columns of them, which are chosen to be
cheap and accurate. It also says how priors should see those columns (`Term.pieces`) and how users
should (`Term.names`, `Term.report`). Code elsewhere asks for a trait, and never for the kind.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import RUN, Block, FloatArray, split_by

from ..expressions.times import Elapsed
from ..frames.rows import Table
from .contrasts import Contrasts


class Numbers(NamedTuple):
    """Numeric columns in a term: rows of `Table.numbers`, or values looked up by level."""

    name: str
    suffixes: tuple[str, ...]  #: one per column, for the names of coefficients
    slot: int  #: the first row of `Table.numbers`; with `lookup`, the entry of `Table.labels`
    lookup: FloatArray | None = None  #: (levels, columns)
    clock: Elapsed | None = None

    def values(self, table: Table) -> FloatArray:
        """Give the (n, columns) values."""
        if self.lookup is None:
            return table.numbers[self.slot : self.slot + len(self.suffixes)].T
        return self.lookup.take(table.labels[self.slot].codes, axis=0)


class Category(NamedTuple):
    """A factor in a term."""

    name: str
    levels: tuple[Hashable, ...]
    slot: int  #: the entry of `Table.labels`
    contrasts: Contrasts | None = None


class Piece(NamedTuple):
    """Combinations of a term's raw columns that priors scale, and shrink, as one group."""

    role: Literal["factor", "random", "polynomial", "knots", "cycle"]
    raw: slice  #: among the term's own columns
    expansion: FloatArray  #: (raw columns, m)
    features: FloatArray | None = None  #: as for `Part`
    copy: int = 0  #: which level of a smooth's ``by`` factor
    part: int = 0  #: position among a smooth's basis's parts
    probability: float = 1.0  #: as for `Part`


@dataclass(frozen=True, eq=False)
class Term:
    """One term of a formula, or one column of an array.

    Its raw columns are one set per cell of `categories`, of which the last varies fastest. Unless
    a kind says otherwise, a set is the products of `numbers`.
    """

    name: str
    variables: tuple[str, ...] = ()  #: the columns of the data that it reads
    numbers: tuple[Numbers, ...] = ()
    categories: tuple[Category, ...] = ()

    # The kinds that have these declare and describe them again.
    order: tuple[str, ...] = field(default=(), init=False)
    shift: tuple[float, ...] = field(default=(), init=False)
    bounds: tuple[tuple[float, float], ...] = field(default=(), init=False)
    codings: tuple[tuple[tuple[int, bool], ...], ...] = field(default=(), init=False)
    basis: Basis | None = field(default=None, init=False)
    gridded: bool = field(default=False, init=False)
    distinct: int = field(default=0, init=False)
    by_is_codes: bool = field(default=False, init=False)
    level_limits: FloatArray | None = field(default=None, init=False)

    #: Whether its coefficients mean something singly, so that tables list them.
    parametric: ClassVar[bool] = True
    #: Whether it is parametric and not the intercept: a term that may be left unshrunk.
    plain: ClassVar[bool] = False
    #: Whether each raw column is dense, and is shrunk as it is. Other terms have `pieces`.
    columnwise: ClassVar[bool] = False
    #: Whether its coefficients are draws about zero, unrelated to the other terms.
    exchangeable: ClassVar[bool] = False
    #: Whether its partial effect is shown about its mean over the training rows.
    centred: ClassVar[bool] = True

    @property
    def copies(self) -> int:
        """The number of cells: of a smooth, the levels of a factor ``by``, or 1."""
        return prod(len(each.levels) for each in self.categories)

    @property
    def width(self) -> int:
        """The number of raw columns."""
        return len(self.shift) or self.copies * prod(len(each.suffixes) for each in self.numbers)

    @property
    def levels(self) -> tuple[Hashable, ...]:
        """The label of each cell; for several factors, a tuple of levels."""
        if len(self.categories) <= 1:
            return self.categories[0].levels if self.categories else ()
        return tuple(product(*(each.levels for each in self.categories)))

    @property
    def by(self) -> str | None:
        """The name of a smooth's ``by`` variable."""
        return None

    @property
    def axes(self) -> tuple[Numbers, ...]:
        """A smooth's variables, or the numbers that another term multiplies."""
        return self.numbers

    @property
    def argument_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.axes)

    @property
    def is_time(self) -> tuple[bool, ...]:
        return tuple(each.clock is not None for each in self.axes)

    @property
    def has_grid(self) -> bool:
        """Whether its effect can be shown without data: not so for a product of numbers."""
        return not self.numbers if self.categories else self.width == len(self.axes) == 1

    @property
    def levelwise(self) -> bool:
        """Whether it has so many levels, or may have, that its columns are never written out."""
        return self.exchangeable

    @property
    def eliminable(self) -> bool:
        """Whether a fit can eliminate it a level at a time."""
        return self.exchangeable

    @property
    def row_cost(self) -> int:
        """Roughly, how many numbers one row's `block` holds."""
        return self.width if self.columnwise else RUN

    def values(self, table: Table) -> FloatArray:
        """Give the (n, d) values along `axes`: unless a kind says otherwise, their products."""
        values = self.numbers[0].values(table) if self.numbers else np.ones((len(table), 1))
        for each in self.numbers[1:]:
            crossed = each.values(table)[:, :, None] * values[:, None]
            values = crossed.reshape(len(table), crossed.shape[1] * crossed.shape[2])
        return values

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        """Give the raw columns or, if the term has a `basis`, their derivative along `axis`."""
        return self._by_cell(self.values(table), table)

    def _by_cell(self, block: Block, table: Table) -> Block:
        if not self.categories:
            return block
        cells = table.labels[self.categories[0].slot].codes
        for each in self.categories[1:]:
            cells = cells * len(each.levels) + table.labels[each.slot].codes
        return split_by(block, cells, self.copies)

    def pieces(self, root: FloatArray, *, level: bool, per_level: bool) -> Iterator[Piece]:
        """Give the working columns of a term that is not `columnwise`.

        Parameters
        ----------
        root : (r, width)
            Has the cross-products of the term's raw columns.
        level
            Whether a smooth must fit a constant too, as the model has no intercept.
        per_level
            Whether a factor gets a column per level, in place of orthonormal contrasts.
        """
        return iter(())

    def supported_by(self, rows: int) -> "Term":
        """Adapt to a prior that learns no smoothness, and has this many `rows` to go on."""
        return self

    def names(self) -> list[str]:
        """Name the coefficients that users see, as patsy would."""
        found = []
        for coding in self.codings or ((),):
            suffixes = {each.name: each.suffixes for each in self.numbers}
            for position, full in coding:
                name, _, _, contrasts = self.categories[position]
                assert contrasts is not None
                suffixes[name] = contrasts.full_names if full else contrasts.reduced_names
            parts = [[name + s for s in suffixes[name]] for name in self.order if name in suffixes]
            found += [":".join(each[::-1]) for each in product(*parts[::-1])]
        return found

    def report(self, raw: FloatArray) -> FloatArray:
        """Turn `raw` coefficients (width, q) into those that `names` lists.

        Factors share effects with other terms, so `recoding` reports those together.
        """
        return raw
