"""Signs, in a fit with correlated errors, that the correlation stands in for part of the curve."""

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.constants import MAX_INTERVALS

from ...priors import constants
from ...priors.normal.growth import smooth_width
from ...problem import Posterior
from ...reduction.working import WorkingRows
from ..noise.steering import Steering


def innovations_show(posterior: Posterior, current: Steering) -> tuple[bool, bool]:
    """Whether a series' innovations hold a wave, and whether most are differences of white noise.

    Either means that the curve may be too fine for its basis.
    """
    innovations = _in_time(posterior, current, current.working)
    power, signs = _power(innovations), np.sign(innovations)
    wave = power.max() > constants.WAVE_SHARE * power.sum()
    needed = constants.PER_CYCLE * _cycles(power, posterior, current)
    wave |= smooth_width(posterior.design) < needed < MAX_INTERVALS
    return bool(wave), bool(signs[1:] @ signs[:-1] / len(signs) < constants.ALTERNATING)


def hides_cycle(posterior: Posterior, current: Steering, width: int) -> bool:
    """Whether the correlation was found without a cycle that `width` columns could follow.

    Either the residuals still hold it, or only the prior's last steps have fitted it.
    """
    power = _power(_in_time(posterior, current, current.working))
    if 0 < _cycles(power, posterior, current) < width / 2:
        return True
    return posterior.completed().estimate.cyclic > constants.CYCLIC


def _cycles(power: FloatArray, posterior: Posterior, current: Steering) -> int:
    """Count those of a wave that is clear in the innovations' `power` and large in the residuals.

    It is 0 if there is no such wave.
    """
    peak = int(power.argmax())
    if not power[peak] > power.mean() * np.log(constants.CYCLE_ODDS * len(power)):
        return 0
    errors = _power(_in_time(posterior, current, current.independent))
    return peak * bool(errors[peak] > constants.WAVE_SHARE * errors.sum())


def _in_time(posterior: Posterior, current: Steering, rows: WorkingRows) -> FloatArray:
    assert current.correlation is not None
    return rows.all_residuals(posterior.linear)[current.correlation.layout.timeline.order]


def _power(values: FloatArray) -> FloatArray:
    return np.asarray(np.abs(np.fft.rfft(values)) ** 2)
