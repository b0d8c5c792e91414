"""Beta priors on the shrinkage weights (Denison & George, section 2)."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import PriorError, unknown

from ..canonical.form import Shrinkage
from ..kummer import beta_mode, beta_moments
from .base import ComponentRule

_SHAPES = 1e-12, 1e6  # the range over which the closed forms are accurate and quick


@dataclass(frozen=True)
class Beta(ComponentRule):
    """Give each canonical component its own weight w ~ Beta(a, b), equation (2.4).

    ``"bgr1"`` is Beta(1, 0.001), ``"bgr2"`` is Beta(2, 0.001), ``"horseshoe"`` is Beta(0.5, 0.5).

    Parameters
    ----------
    a, b
        The shapes. A smaller `a` shrinks weak components more, and a smaller `b` shrinks strong
        ones less.
    estimate
        Shrink by the posterior "mean" of w (2.10) or by its "mode" (2.11), which needs b > 1/2.

    Examples
    --------
    >>> Beta(1, 1, estimate="mode")
    Beta(a=1, b=1, estimate='mode')
    """

    a: float = 1.0
    b: float = 0.001
    estimate: Literal["mean", "mode"] = "mean"

    def __post_init__(self) -> None:
        low, high = _SHAPES
        for name, shape in ("a", self.a), ("b", self.b):
            if not (isinstance(shape, Real) and low <= float(shape) <= high):
                raise PriorError(
                    f"Beta's {name} must be a positive number, from {low:g} to {high:g}, "
                    f"not {shape!r}."
                )
        if self.estimate not in ("mean", "mode"):
            raise PriorError(unknown("estimate", self.estimate, ["mean", "mode"]))
        if self.estimate == "mode" and self.b <= 0.5:
            raise PriorError(
                f"Under Beta({self.a:g}, {self.b:g}) a weight's posterior never has a mode inside "
                "(0, 1). Use estimate='mean', or b > 0.5."
            )

    def shrinkage(self, t_squared: FloatArray, sizes: FloatArray, nobs: int) -> Shrinkage:
        mean, _, variance, log_bayes_factor = beta_moments(self.a, self.b, t_squared, sizes)
        if self.estimate == "mean":
            return Shrinkage(mean, variance, log_bayes_factor=log_bayes_factor)
        mode = beta_mode(self.a, self.b, t_squared, sizes)
        # The posterior's spread is measured about the mode, so it includes the gap to the mean.
        spread = mean + (mean - mode) ** 2 * t_squared / sizes
        return Shrinkage(mode, variance, spread, log_bayes_factor)
