"""A basis of your own: straight lines that bend at the knots."""

import numpy as np

from grshrink import GRShrink, KnotBasis, datasets, spline_term


class Hinge(KnotBasis):
    degree = 1  # the powers of x that come before the knots' columns

    def shape(self, distance):
        return np.maximum(distance, 0)


hinge = spline_term(Hinge)

results = GRShrink.from_formula("accel ~ hinge(times, k=15)", datasets.load_mcycle()).fit()
print(results.terms)
print(results.derivative("times", {"times": [10, 18, 25]}))
