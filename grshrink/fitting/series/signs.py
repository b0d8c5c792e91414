"""Signs, in a fit with correlated errors, that the correlation stands in for part of the curve."""

import numpy as np

from ...priors import constants
from ...problem import Posterior
from ..noise.steering import Steering


def innovations_show(posterior: Posterior, current: Steering) -> tuple[bool, bool]:
    """Whether a series' innovations hold a wave, and whether most are differences of white noise.

    Either means that the curve may be too fine for its basis.
    """
    assert current.correlation is not None
    order = current.correlation.layout.timeline.order
    innovations = current.working.all_residuals(posterior.linear)[order]
    power, signs = np.abs(np.fft.rfft(innovations)) ** 2, np.sign(innovations)
    wave = power.max() > constants.WAVE_SHARE * power.sum()
    return bool(wave), bool(signs[1:] @ signs[:-1] / len(signs) < constants.ALTERNATING)
