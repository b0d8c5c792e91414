"""Intervals for linear functions of the coefficients, from a covariance or from draws."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real

import numpy as np
from scipy import special

from grshrink_bases.blocks import Block, FloatArray, multiply_all
from grshrink_bases.errors import GRShrinkError

from .record import Record

#: Draws behind a simultaneous band.
SIMULATIONS = 4000


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise GRShrinkError(f"alpha must be between 0 and 1, as 0.05 is for 95%; got {alpha!r}.")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise GRShrinkError(f"seed must be a whole number, 0 or more, not {seed!r}.")


def pointwise(record: Record, centre: FloatArray, se: FloatArray, alpha: float) -> FloatArray:
    """Give t intervals (n, 2), which allow for the uncertainty in σ."""
    check_alpha(alpha)
    critical = -special.stdtrit(record.sigma_dof, alpha / 2)
    return np.column_stack([centre - critical * se, centre + critical * se])


def from_draws(draws: FloatArray, alpha: float) -> FloatArray:
    """Give the central interval (n, 2) of each row of `draws` (n, size)."""
    check_alpha(alpha)
    rank = np.array([alpha / 2, 1 - alpha / 2]) * (draws.shape[1] - 1)
    below, ordered = rank.astype(np.intp), np.sort(draws, axis=1)
    return np.asarray(
        ordered[:, below] + (rank - below) * (ordered[:, below + 1] - ordered[:, below])
    )


def pooled_draws(record: Record) -> FloatArray | None:
    """Set a sampler's chains end to end: (p, size)."""
    return None if record.draws is None else record.draws.reshape(-1, len(record.mean)).T


def sample(record: Record, size: int, seed: int) -> FloatArray:
    """Draw raw coefficients (p, size): a sampler's own, or else from a multivariate t."""
    check_seed(seed)
    rng = np.random.default_rng(seed)
    if (draws := pooled_draws(record)) is not None:
        return draws[:, rng.choice(draws.shape[1], size, replace=size > draws.shape[1])]
    return record.mean[:, None] + record.covariance.sample(size, rng) * _scales(record, size, rng)


def _scales(record: Record, size: int, rng: np.random.Generator) -> FloatArray | float:
    """Draw what turns normal deviations into Student's."""
    dof = record.sigma_dof
    return np.sqrt(dof / rng.chisquare(dof, size)) if np.isfinite(dof) else 1.0


def simulated_rows(record: Record) -> Callable[[Sequence[Block]], FloatArray]:
    """Give the map from rows' blocks to their products with `simulated_errors`, or the like."""
    if record.draws is not None:
        return partial(multiply_all, coefficients=simulated_errors(record))
    rng = np.random.default_rng(0)
    draw, scales = (
        record.covariance.row_sampler(SIMULATIONS, rng),
        _scales(record, SIMULATIONS, rng),
    )
    return lambda blocks: draw(blocks) * scales


def simulated_errors(record: Record) -> FloatArray:
    """Draw the coefficients' deviations from their mean, the same ones every time."""
    return sample(record, SIMULATIONS, seed=0) - record.mean[:, None]


def largest_errors(errors: FloatArray, se: FloatArray) -> FloatArray:
    """Find each draw's largest standardised error over the rows of `errors` (n, size)."""
    return np.asarray((np.abs(errors) / np.where(se > 0, se, np.inf)[:, None]).max(0, initial=0))


def simultaneous(
    centre: FloatArray, se: FloatArray, largest: FloatArray, alpha: float
) -> FloatArray:
    """Give the band (n, 2) that holds a whole curve with probability 1 − alpha."""
    check_alpha(alpha)
    critical = np.quantile(largest, 1 - alpha)
    return np.column_stack([centre - critical * se, centre + critical * se])
