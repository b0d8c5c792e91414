"""A spline of one or two variables, perhaps for each level of a factor or times a number.

A basis's raw columns can fit a constant, and so can the intercept. To tell them apart, the columns
that priors shrink are made orthogonal over the training rows: first to the constant, then each
part to the polynomial parts before it. A straight line is then no part of the wiggles.

Each level's curve is then moved to average zero over the rows of all the levels. The factor's own
coefficients thus compare the levels at the same values of x. Were each curve centred on its own
rows, they would be the crude differences, confounded by x.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from grshrink_bases import Basis
from grshrink_bases.blocks import NEGLIGIBLE, Block, FloatArray, scale_rows

from ..frames.rows import Table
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
        means = self._pooled_means(root)
        for copy in range(self.copies):
            raw = slice(copy * basis.width, (copy + 1) * basis.width)
            own = root[:, raw]
            earlier: FloatArray = np.empty((basis.width, 0))
            if constant is not None:
                earlier = _orthonormal(own, constant[:, None])
                if level and self.by is None:
                    yield Piece("polynomial", raw, constant[:, None], copy=copy)
            for part, (role, expansion, features) in enumerate(basis.parts):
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
                if constant is not None and means is not None:
                    expansion = expansion - np.outer(constant, means @ expansion)
                yield Piece(role, raw, expansion, features, copy, part)

    def _pooled_means(self, root: FloatArray) -> FloatArray | None:
        """Average the basis's raw columns over the rows of all the levels, if there are levels."""
        if self.basis.constant is None or not self.categories:
            return None
        copies = root.reshape(len(root), self.copies, self.basis.width)
        ones = copies @ self.basis.constant
        return np.asarray(np.einsum("rc,rcw->w", ones, copies) / (ones**2).sum())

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
