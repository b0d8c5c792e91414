"""Fixtures and settings that all the tests share.

GRSHRINK_EXAMPLES=2000 gives the property tests a larger budget, with fresh random examples.
"""

import os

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
        session.require("mgcv", "MASS", "BMS", "glmnet", "rjags")
    except session.RUnavailableError as error:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"Not checked against live R. {error}")
    return session.call
