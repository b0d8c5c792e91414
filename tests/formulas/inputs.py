"""The frame that these tests vary, and the means to compare fits to it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from grshrink import GRShrink

N = 120
FORMULA = "y ~ s(x) + z + g + k + flag"


def make_frame():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, N),
            "z": rng.normal(size=N),
            "g": rng.choice(list("abc"), N),
            "k": rng.integers(1, 4, N),
            "flag": rng.random(N) < 0.5,
            "w": rng.uniform(0.5, 2, N),
        },
        index=pd.Index(rng.permutation(N) + 1000),
    )
    mean = np.sin(3 * frame.x) + frame.z + (frame.g == "b") + 0.3 * frame.k + frame.flag
    return frame.assign(y=mean + rng.normal(0, 0.3, N))


FRAME = make_frame()


def fit(formula=FORMULA, data=FRAME, prior=None, **options):
    return GRShrink.from_formula(formula, data, eval_env=1, **options).fit(prior)


def assert_same_fit(one, other, tolerance=1e-7):
    assert one.nobs == other.nobs
    assert_allclose(one.fittedvalues, other.fittedvalues, rtol=0, atol=tolerance)
    assert one.edf == pytest.approx(other.edf, abs=10 * tolerance)


def with_value(column, value, row=5, frame=FRAME):
    values = frame[column].to_numpy(dtype=float if isinstance(value, float) else object, copy=True)
    values[row] = value
    return frame.assign(**{column: values})
