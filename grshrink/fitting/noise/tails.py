"""How far out an error must be for its row to be wild, and how far for it to be gross."""

from typing import NamedTuple

import numpy as np
from scipy import special

from grshrink_bases.blocks import FloatArray

from ...priors import constants


class Tails(NamedTuple):
    """Three sizes of standardised error. By default no row is wild."""

    scale: float = 1.0  #: their sd, less what lone or balanced wild rows add
    wild: float = np.inf  #: from which a row steers the prior as if it lay here
    gross: float = np.inf  #: from which it would move its own fitted value too far

    @classmethod
    def of(cls, errors: FloatArray, leverage: float, least: float = 0.0) -> "Tails":
        """Find them from `errors` whose rows have this mean `leverage`, and at `least` this sd.

        The scale is Huber's proposal 2. Wild rows that keep to one side are a part of the
        distribution, as claims are among a majority of zeros, so their variance is added back.
        """
        squares = errors**2
        rank = min(int(len(squares) - np.sqrt(len(squares))), len(squares) - 1)
        bound = float(np.partition(squares, rank)[rank])
        for _ in range(100):
            variance = float(np.minimum(squares, bound).mean())
            if constants.WILD**2 * variance <= 1.001 * bound:
                break
            bound = constants.WILD**2 * variance
        excess = errors - errors.clip(-np.sqrt(bound), np.sqrt(bound))
        variance += one_sidedness(excess.sum(), excess @ excess) * (squares.mean() - variance)
        scale = max(variance**0.5, least)
        far = max(constants.WILD, constants.PULL / np.sqrt(leverage))
        return cls(scale, constants.WILD * scale, far * scale)

    def are_reached(self, errors: FloatArray, dof: float) -> bool:
        """Whether the largest error is one that normal errors would hardly ever show."""
        chance = constants.FALSE_ALARM / (2 * len(errors))
        return bool(np.abs(errors).max() > -self.scale * special.stdtrit(dof, chance))

    def kept(self, errors: FloatArray) -> FloatArray:
        """Give the share of each error that is left once it is pulled in to `wild`."""
        return np.asarray(1 / np.maximum(np.abs(errors) / self.wild, 1))

    def trust(self, errors: FloatArray) -> FloatArray:
        """Give each row's share of its weight, which fades fast beyond `gross`."""
        return np.asarray(np.maximum(np.abs(errors) / self.gross, 1) ** -4.0).clip(1e-30)


def one_sidedness(total: float, squares: float) -> float:
    """Say how far some errors, with this `total` and sum of `squares`, are a tail: from 0 to 1.

    This is Mallows' shrinkage of their total, under which a few alone, or balanced ones, count nil.
    """
    return max(1 - constants.LONE * squares / total**2, 0.0) if total**2 else 0.0
