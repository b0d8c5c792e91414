"""A number, a matrix of them, or their products."""

from dataclasses import dataclass

import numpy as np

from grshrink_bases.blocks import Block

from ..frames.rows import Table
from .term import Term


@dataclass(frozen=True, eq=False)
class NumericTerm(Term):
    """Columns less their training mean, so that a far origin costs no accuracy."""

    order: tuple[str, ...] = ()  #: the names of `numbers`, as typed
    shift: tuple[float, ...] = ()  #: what is taken from each column
    bounds: tuple[tuple[float, float], ...] = ()  #: each column's range before that

    plain = columnwise = True

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        return np.subtract(self.values(table), self.shift)

    def names(self) -> list[str]:
        if len(self.numbers) > 1:
            return super().names()
        return [self.name + suffix for suffix in self.numbers[0].suffixes]  # quick, for wide models
