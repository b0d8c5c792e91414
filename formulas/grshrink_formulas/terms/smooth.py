"""A spline of one or two variables, perhaps for each level of a factor or times a number.

A basis's raw columns can fit a constant, and so can the intercept. To tell them apart, the columns
that priors shrink are made orthogonal over the training rows: first to the constant, then each
part to the polynomial parts before it. A straight line is then no part of the wiggles.

Each level's curve is then moved to average zero over the rows of all the levels. The factor's own
coefficients thus compare the levels at the same values of x. Were each curve centred on its own
rows, they would be the crude differences, confounded by x.

Beside a common curve, the levels' curves are departures from it. What one level's piece adds to it
is then taken in part from all of them, so that the departures average zero at every x.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from grshrink_bases import Basis, Smooth
from grshrink_bases.blocks import NEGLIGIBLE, Block, FloatArray, scale_rows

from ..frames.rows import Table
from .support import supported
from .term import Numbers, Piece, Term


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothTerm(Term):
    """A basis of `arguments`. Its ``by`` variable is among `numbers` or `categories`."""

    basis: Basis = field()
    arguments: tuple[Numbers, ...]
    gridded: bool = False  #: whether it has one variable, which is a time or lies on a grid
    distinct: int = 0  #: the distinct values of its first variable; an estimate past a million
    by_is_codes: bool = False  #: whether a numeric ``by`` is a few whole numbers, as groups are
    #: (copies, variables, 2): each level's least and greatest values, under a factor ``by``.
    level_limits: FloatArray | None = None
    #: Beside a common curve, whether that is the levels' mean curve or the first level's.
    departs_from: Literal["mean", "first"] | None = None
    #: The number of training rows, if a curve may keep only the bends that they support.
    _rows: int = 0

    parametric, has_grid = False, True

    @property
    def width(self) -> int:
        return self.copies * self.basis.width

    @property
    def by(self) -> str | None:
        return next((each.name for each in self.numbers or self.categories), None)

    @property
    def axes(self) -> tuple[Numbers, ...]:
        return self.arguments

    @property
    def row_cost(self) -> int:
        return super().row_cost if self.basis.sparse else self.width

    def values(self, table: Table) -> FloatArray:
        columns = [each.values(table) for each in self.arguments]
        return columns[0] if len(columns) == 1 else np.hstack(columns)

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        block = self.basis.block(self.values(table), derivative, axis)
        for by in self.numbers:
            block = scale_rows(block, by.values(table)[:, 0])
        return self._by_cell(block, table)

    def pieces(self, root: FloatArray, *, level: bool, per_level: bool) -> Iterator[Piece]:
        basis, constant = self.basis, self.basis.constant
        means, shares = self._averages(root)
        for copy in range(self.departs_from == "first", self.copies):
            raw = slice(copy * basis.width, (copy + 1) * basis.width)
            own = root[:, raw]
            earlier: FloatArray = np.empty((basis.width, 0))
            if constant is not None:
                earlier = _orthonormal(own, constant[:, None])
                if level and self.by is None:
                    yield Piece("polynomial", raw, constant[:, None], copy=copy)
            for part, (role, expansion, features, probability) in enumerate(basis.parts):
                expansion = basis.centred(expansion, means)
                if basis.orthogonal:
                    values = own @ expansion
                    explained = (own @ earlier).T @ values
                    left = ((values - own @ earlier @ explained) ** 2).sum(axis=0)
                    # Rounding error is judged by the size of the terms that were added up.
                    informed = (
                        left > (NEGLIGIBLE * np.linalg.norm(own, axis=0) @ abs(expansion)) ** 2
                    )
                    expansion = (expansion - earlier @ explained) * informed
                    if role == "polynomial":
                        earlier = np.hstack([earlier, _orthonormal(own, expansion)])
                if self._rows and role == "knots":
                    expansion = self._supported(expansion, root, copy)
                if constant is not None and self.categories:
                    expansion = expansion - np.outer(constant, means @ expansion)
                if self.departs_from == "mean":
                    spread = (np.arange(self.copies) == copy)[:, None] - shares[copy]
                    expansion, raw = np.kron(spread, expansion), slice(0, self.width)
                yield Piece(role, raw, expansion, features, copy, part, probability)

    def supported_by(self, rows: int) -> "SmoothTerm":
        is_open = isinstance(self.basis, Smooth) and self.basis.k is None
        return replace(self, _rows=rows) if is_open else self

    def _supported(self, bends: FloatArray, root: FloatArray, copy: int) -> FloatArray:
        copies = root.reshape(len(root), self.copies, self.basis.width)
        copies = copies / (np.linalg.norm(copies.sum(axis=2)) or 1.0)
        own, pooled = copies[:, copy] * self._rows**0.5, copies.reshape(-1, self.basis.width)
        limits = self.basis.limits if self.level_limits is None else self.level_limits[copy]
        return supported(self.basis, bends, own, pooled, np.array(limits[0]))

    def _averages(self, root: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give the raw columns' means over the rows of all the levels, and each level's share."""
        copies = root.reshape(len(root), self.copies, self.basis.width)
        if self.basis.constant is None:
            return np.zeros(self.basis.width), np.full(self.copies, 1 / self.copies)
        ones = copies @ self.basis.constant
        sizes = (ones**2).sum(axis=0)
        total = sizes.sum() or 1.0
        return np.einsum("rc,rcw->w", ones, copies) / total, sizes / total

    def names(self) -> list[str]:
        columns = range(self.basis.expansion.shape[1])
        copies = [f":{self.by}[{level}]" for level in self.levels] or [""]
        return [f"{self.name}[{column}]{copy}" for copy in copies for column in columns]

    def report(self, raw: FloatArray) -> FloatArray:
        solved = self.basis.published(raw.reshape(self.copies, self.basis.width, raw.shape[1]))
        return solved.reshape(self.copies * solved.shape[1], raw.shape[1])


def _orthonormal(root: FloatArray, expansion: FloatArray) -> FloatArray:
    """Recombine columns so that they are orthonormal over the rows, dropping null ones."""
    values = root @ expansion
    squares = values.T @ values
    if len(squares) == 1:
        return expansion / np.sqrt(squares[0]) if squares[0, 0] > 0 else expansion[:, :0]
    lengths, turn = np.linalg.eigh(squares)
    kept = lengths > 1e-12 * lengths[-1]
    return np.asarray(expansion @ turn[:, kept] / np.sqrt(lengths[kept]))
