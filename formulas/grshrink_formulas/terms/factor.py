"""A factor, or a product of factors and perhaps numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grshrink_bases.blocks import FloatArray

from ..limits import MANY_LEVELS
from .contrasts import orthonormal_effects
from .term import Piece, Term


@dataclass(frozen=True, eq=False)
class FactorTerm(Term):
    """A column for each cell. Priors shrink only what the terms of lower order cannot fit."""

    order: tuple[str, ...] = ()  #: the names of `numbers` and `categories`, as typed
    #: For each block of coefficients, the factors in it, by position in `categories`, and whether
    #: each is coded in full.
    codings: tuple[tuple[tuple[int, bool], ...], ...] = ()
    #: The subsets of `categories` that no term of lower order has.
    effects: tuple[tuple[int, ...], ...] = ()

    plain = True

    @property
    def levelwise(self) -> bool:
        return self.eliminable and self.width > MANY_LEVELS

    @property
    def eliminable(self) -> bool:
        if self.numbers or len(self.categories) > 1:
            return False
        contrasts = self.categories[0].contrasts
        return contrasts is not None and contrasts.reduced is None

    def pieces(self, root: FloatArray, *, level: bool, per_level: bool) -> Iterator[Piece]:
        for contrasts in self.contrasts():
            cells = np.eye(self.width)[:, contrasts.any(axis=1)] if per_level else contrasts
            yield Piece("factor", slice(0, self.width), cells)

    def contrasts(self) -> list[FloatArray]:
        """For each numeric column, an orthonormal basis (width, m) of what the term adds.

        It treats all levels alike, so shrinking along it does not depend on the coding.
        """
        cells = orthonormal_effects([len(each.levels) for each in self.categories], self.effects)
        count = self.width // self.copies
        if count == 1:
            return [cells]
        return [np.asarray(np.kron(cells, unit[:, None]), np.float64) for unit in np.eye(count)]
