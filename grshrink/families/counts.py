"""What the binomial and Poisson families share: a variance that real data often exceed."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from grshrink_bases.blocks import FloatArray, Mask
from grshrink_bases.errors import GRShrinkError

from .base import Family


@dataclass(frozen=True, kw_only=True)
class Counted(Family):
    """A count of events, whose dispersion is 1 in theory.

    Left as None, the dispersion is 1 unless the default prior finds that the data demand more.
    With `quasi` it is estimated under every prior, and the counts need not be whole.
    """

    quasi: bool = False
    #: Learnt: whether a response is a count over its weight, which is then its trials or
    #: exposure. Otherwise every response is a whole count, and a weight repeats its row.
    averaged: bool = False

    discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.quasi, bool):
            raise GRShrinkError(f"quasi must be True or False, not {self.quasi!r}.")

    def for_responses(self, *, whole: bool) -> Self:
        return replace(self, averaged=not whole)

    @property
    def weighs_rows(self) -> bool:
        return self.averaged

    def sizes(self, weights: FloatArray) -> FloatArray:
        """Give each row's trials or exposure."""
        return weights if self.averaged else np.ones_like(weights)

    def spacing(self, weights: FloatArray) -> FloatArray:
        return 1 / self.sizes(weights)

    @abstractmethod
    def excess(
        self, response: FloatArray, mean: FloatArray, sizes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Give each row's score for overdispersion, and half its variance if there is none.

        The score is the squared Pearson residual less 1, and less its regression on the residual,
        so a lone event where few were expected is no evidence (Dean, 1992).
        """


def fractional(values: FloatArray) -> Mask:
    """Mark the values that are not whole numbers, to within rounding."""
    return np.asarray(np.abs(values - np.rint(values)) > 1e-6 * (1 + np.abs(values)))


def whole_part(values: FloatArray) -> FloatArray:
    """Round down, but not from a hair below a whole number."""
    return np.asarray(np.floor(values + 1e-7))
