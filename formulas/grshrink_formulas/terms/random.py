"""A random intercept."""

from collections.abc import Iterator

import numpy as np

from grshrink_bases.blocks import FloatArray

from .term import Piece, Term


class RandomTerm(Term):
    """A column for each level of a group. A new level's row is all zeros."""

    parametric, centred, exchangeable = False, False, True

    def pieces(self, root: FloatArray, *, level: bool, per_level: bool) -> Iterator[Piece]:
        yield Piece("random", slice(0, self.width), np.eye(self.width))

    def names(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels]
