"""A term of a design: which of a table's variables it reads, and what columns it makes."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import NEGLIGIBLE, Block, FloatArray, indicators, scale_rows, split_by

from .coding import Coding, orthonormal_effects
from .expressions import Elapsed
from .rows import Table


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
    coding: Coding | None = None


class Piece(NamedTuple):
    """Combinations of a term's raw columns that priors scale, and shrink, as one group."""

    role: Literal["factor", "random", "polynomial", "knots"]
    raw: slice  #: among the term's own columns
    expansion: FloatArray  #: (raw columns, m)
    features: FloatArray | None = None  #: as for `Part`
    copy: int = 0  #: which level of a smooth's ``by`` factor
    part: int = 0  #: position among a smooth's basis's parts


@dataclass(frozen=True, eq=False, slots=True)
class Term:
    """One term of a formula, or one column of an array.

    Its raw columns are one set per cell of `categories` (the last varies fastest). A set is a
    smooth's basis, times the number that it is ``by``, or else the products of `numbers`.
    """

    name: str
    kind: Literal["intercept", "numeric", "factor", "random", "smooth"]
    variables: tuple[str, ...] = ()  #: the columns of the data that it reads
    numbers: tuple[Numbers, ...] = ()
    categories: tuple[Category, ...] = ()
    #: Of a numeric term: what is taken from each column, and each column's range before that.
    shift: tuple[float, ...] = ()
    bounds: tuple[tuple[float, float], ...] = ()
    #: Of a factor term: for each block of coefficients, the factors in it, by position in
    #: `categories`, and whether each is coded in full.
    codings: tuple[tuple[tuple[int, bool], ...], ...] = ()
    #: Of a factor term: the subsets of `categories` that no term of lower order has.
    effects: tuple[tuple[int, ...], ...] = ()
    order: tuple[str, ...] = ()  #: the names of `numbers` and `categories`, as typed
    #: Of a smooth: its basis and variables, and whether they are a series without repeats.
    basis: Basis | None = None
    arguments: tuple[Numbers, ...] = ()
    regular: bool = False

    @property
    def copies(self) -> int:
        """The number of cells: of a smooth, the levels of a factor ``by``, or 1."""
        return prod(len(each.levels) for each in self.categories)

    @property
    def width(self) -> int:
        """The number of raw columns."""
        if self.basis is not None:
            return self.copies * self.basis.width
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
        pieces = self.numbers or self.categories
        return pieces[0].name if pieces and self.kind == "smooth" else None

    @property
    def axes(self) -> tuple[Numbers, ...]:
        """A smooth's variables, or the numbers that another term multiplies."""
        return self.arguments or self.numbers

    @property
    def argument_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.axes)

    @property
    def is_time(self) -> tuple[bool, ...]:
        return tuple(each.clock is not None for each in self.axes)

    @property
    def parametric(self) -> bool:
        """Whether its coefficients mean something singly, so that tables list them."""
        return self.kind not in ("smooth", "random")

    @property
    def plain(self) -> bool:
        """Whether it is parametric and not the intercept: a term that may be left unshrunk."""
        return self.kind in ("numeric", "factor")

    @property
    def columnwise(self) -> bool:
        """Whether each raw column is dense, and is shrunk as it is. Other terms have `pieces`."""
        return self.kind in ("intercept", "numeric")

    @property
    def exchangeable(self) -> bool:
        """Whether its coefficients are draws about zero, unrelated to the other terms."""
        return self.kind == "random"

    @property
    def centred(self) -> bool:
        """Whether its partial effect is shown about its mean over the training rows."""
        return self.kind not in ("intercept", "random")

    @property
    def has_grid(self) -> bool:
        """Whether its effect can be shown without data: not so for a product of numbers."""
        single = self.kind == "numeric" and self.width == len(self.axes) == 1
        return self.kind == "smooth" or single or (bool(self.categories) and not self.numbers)

    @property
    def row_cost(self) -> int:
        """Roughly, how many numbers one row's `block` holds."""
        sparse = self.kind in ("factor", "random") or (self.basis is not None and self.basis.sparse)
        return 4 if sparse else self.width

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
        if self.kind == "random":
            yield Piece("random", slice(0, self.width), np.eye(self.width))
        elif self.kind == "factor":
            for contrasts in self.contrasts():
                cells = np.eye(self.width)[:, contrasts.any(axis=1)] if per_level else contrasts
                yield Piece("factor", slice(0, self.width), cells)
        else:
            yield from self._smooth_pieces(root, level)

    def _smooth_pieces(self, whole: FloatArray, level: bool) -> Iterator[Piece]:
        assert self.basis is not None
        basis, constant = self.basis, self.basis.constant
        for copy in range(self.copies):
            raw = slice(copy * basis.width, (copy + 1) * basis.width)
            root = whole[:, raw]
            earlier: FloatArray = np.empty((basis.width, 0))
            if constant is not None:
                earlier = _orthonormal(root, constant[:, None])
                if level and self.by is None:
                    yield Piece("polynomial", raw, constant[:, None], copy=copy)
            for part, (kind, expansion, features) in enumerate(basis.parts):
                if basis.orthogonal:
                    values = root @ expansion
                    explained = (root @ earlier).T @ values
                    left = ((values - root @ earlier @ explained) ** 2).sum(axis=0)
                    informed = left.sum() > NEGLIGIBLE**2 * (values**2).sum()
                    expansion = (expansion - earlier @ explained) * informed
                    if kind == "polynomial":
                        earlier = np.hstack([earlier, _orthonormal(root, expansion)])
                yield Piece(kind, raw, expansion, features, copy, part)

    def contrasts(self) -> list[FloatArray]:
        """For each numeric column, an orthonormal basis (width, m) of what the term adds.

        It treats all levels alike, so shrinking along it does not depend on the coding.
        """
        cells = orthonormal_effects([len(each.levels) for each in self.categories], self.effects)
        count = self.width // self.copies
        if count == 1:
            return [cells]
        return [np.asarray(np.kron(cells, unit[:, None]), np.float64) for unit in np.eye(count)]

    def values(self, table: Table) -> FloatArray:
        """Give a smooth's (n, d) variables, or the products of another term's numbers."""
        if self.arguments:
            columns = [each.values(table) for each in self.arguments]
            return columns[0] if len(columns) == 1 else np.hstack(columns)
        values = self.numbers[0].values(table) if self.numbers else np.ones((len(table), 1))
        for each in self.numbers[1:]:
            crossed = each.values(table)[:, :, None] * values[:, None]
            values = crossed.reshape(len(table), crossed.shape[1] * crossed.shape[2])
        return values

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        """Give the raw columns before any shift, or a smooth's derivative along `axis`."""
        if self.kind == "random":
            return indicators(table.labels[self.categories[0].slot].codes, self.width)
        block: Block = self.values(table)
        if self.basis is not None:
            block = self.basis.block(np.asarray(block), derivative, axis)
            for by in self.numbers:
                block = scale_rows(block, by.values(table)[:, 0])
        if not self.categories:
            return block
        cells = table.labels[self.categories[0].slot].codes
        for each in self.categories[1:]:
            cells = cells * len(each.levels) + table.labels[each.slot].codes
        return split_by(block, cells, self.copies)


def _orthonormal(root: FloatArray, expansion: FloatArray) -> FloatArray:
    """Recombine columns so that they are orthonormal over the rows, dropping null ones."""
    values = root @ expansion
    squares = values.T @ values
    if len(squares) == 1:
        return expansion / np.sqrt(squares[0]) if squares[0, 0] > 0 else expansion[:, :0]
    lengths, turn = np.linalg.eigh(squares)
    kept = lengths > 1e-12 * lengths[-1]
    return np.asarray(expansion @ turn[:, kept] / np.sqrt(lengths[kept]))
