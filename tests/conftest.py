"""Fixtures and settings that all the tests share.

GRSHRINK_EXAMPLES=2000 gives the property tests a larger budget, with fresh random examples.
"""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from grshrink.r import session

budget = os.environ.get("GRSHRINK_EXAMPLES")
settings.register_profile(
    "grshrink",
    max_examples=int(budget or 20),
    derandomize=budget is None,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("grshrink")


@pytest.fixture(scope="session")
def r():
    """Give `r(code, **values)`, which evaluates R code; without R, skip, or fail under CI."""
    try:
        session.require("mgcv", "MASS", "BMS", "glmnet", "rjags", "lme4", "nlme", "reticulate")
    except session.RUnavailableError as error:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"Not checked against live R. {error}")
    return session.call


@pytest.fixture(scope="session")
def survey():
    """Give unbalanced rows in clusters, with unequal and skewed errors."""
    rng = np.random.default_rng(0)
    n = 160
    frame = pd.DataFrame(
        {
            "x": rng.uniform(size=n),
            "z": rng.normal(3, 2, n),
            "u": rng.normal(size=n),
            "g": rng.choice(list("abcd"), n, p=[0.4, 0.3, 0.2, 0.1]),
            "site": rng.integers(25, size=n),
            "w": rng.uniform(0.5, 3, n),
        }
    )
    noise = (0.3 + frame.x) * (rng.exponential(size=n) - 1) + rng.normal(0, 0.3, 25)[frame.site]
    return frame.assign(y=10 + np.sin(4 * frame.x) + 0.1 * frame.z + 0.3 * (frame.g == "b") + noise)


@pytest.fixture(scope="session")
def series():
    """Give `series(n, rho, seed)`: a line plus AR(1) noise of unit variance, along `t`."""

    def make(n, rho, seed=0):
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=n)
        for i in range(1, n):
            noise[i] = rho * noise[i - 1] + np.sqrt(1 - rho**2) * noise[i]
        t = np.arange(n) / n
        columns = {"t": t, "z": rng.normal(size=n), "w": rng.uniform(0.5, 2, n), "mean": 3 * t}
        return pd.DataFrame(columns).assign(y=3 * t + noise)

    return make
