import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink


@pytest.mark.parametrize("prior", ["adaptive", "ridge"])
@pytest.mark.parametrize("others", ["", " + g"])
def test_effects_in_the_faint_directions_of_collinear_columns_are_found(prior, others):
    """The evidence has one mode that fits the three strong directions, and a far higher one."""
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 23))).Q for rows in (200, 23))
    data = pd.DataFrame(left * np.r_[[1] * 3, [1e-3] * 20] @ right).add_prefix("x")
    formula = "y ~ " + " + ".join(data) + others
    data["g"] = rng.choice(list("abcd"), 200)
    mean = left @ np.r_[[10] * 3, [4] * 20] + 3 * (data.g == "a") * bool(others)
    model = GRShrink.from_formula(formula, data.assign(y=mean + rng.normal(size=200)))
    ours, least_squares = (np.mean((model.fit(p).fittedvalues - mean) ** 2) for p in (prior, "ols"))
    assert ours < 1.2 * least_squares
