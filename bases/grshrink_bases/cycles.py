"""A cycle that a curve of time may hold beside its trend: harmonics whose heights drift slowly."""

from typing import NamedTuple

import numpy as np

from . import constants as c
from .basis import Part
from .bsplines import BSplines


class Cycle(NamedTuple):
    """A repeating pattern that a fit has found."""

    repeats: float  #: the number of its periods in the variable's range
    probability: float = 1.0  #: that it is more than chance

    def part(self, splines: BSplines) -> Part:
        """Write as `splines` each harmonic that they resolve, times the cosines of a random walk.

        The features set how fast the harmonics fade, and how far their heights and phases drift.
        """
        breaks = splines.breaks
        position = (splines.nodes[:, None] - breaks[0]) / np.ptp(breaks)
        resolved = int((len(breaks) - 1) / (c.HARMONIC_KNOTS * self.repeats))
        harmonics = min(max(resolved, 1), c.CYCLE_HARMONICS)
        cosines = min(int(self.repeats), c.CYCLE_COSINES)
        harmonic, order, is_sine = np.transpose(
            [
                (harmonic, order, is_sine)
                for harmonic in range(1, harmonics + 1)
                for order in range(cosines // harmonic + 1)
                for is_sine in (0, 1)
            ]
        )
        drifts = order > 0
        angles = 2 * np.pi * (self.repeats * harmonic * position - is_sine / 4)
        heights = np.where(drifts, c.CYCLE_DRIFT / np.maximum(order, 1), 1) / harmonic**c.FADING
        values = heights * np.cos(angles) * np.cos(np.pi * order * position)
        features = np.column_stack([c.FADING_SD * np.log(harmonic), c.CYCLE_DRIFT_SD * drifts])
        return Part("cycle", splines.through(values), features, self.probability)
