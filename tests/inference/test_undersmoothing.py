import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from grshrink import GRShrink, priors
from grshrink.inference.undersmoothing import allowance


def test_the_allowance_is_what_separates_a_fit_from_one_with_a_lighter_penalty(survey):
    model = GRShrink.from_formula("y ~ cubic(x, k=8)", survey)
    tight, loose = (model.fit(priors.Ridge(penalty), sigma=1).posterior for penalty in (0.3, 0.01))
    shift = (loose.mean - tight.mean)[:, None]
    found = tight.covariance.widened(allowance(tight)).matrix(lambda raw: raw)
    expected = loose.covariance.widened(shift).matrix(lambda raw: raw)
    assert_allclose(found, expected, atol=1e-3 * expected.max())


def test_a_simultaneous_band_holds_a_curve_with_a_kink():
    held = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=100)
        mean = 4 * np.maximum(x - 0.6, 0)
        data = pd.DataFrame({"x": x, "y": mean + 0.2 * rng.normal(size=100)})
        found = GRShrink.from_formula("y ~ s(x)", data).fit().get_prediction()
        low, high = found.conf_int(simultaneous=True).T
        held += ((low <= mean) & (mean <= high)).all()
    assert held >= 18
