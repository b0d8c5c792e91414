import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.uniform(size=(300, 3)), columns=list("abx"))
NOISE = RNG.normal(0, 0.03, 300)


@pytest.mark.parametrize("prior", ["adaptive", "ridge"])
@pytest.mark.parametrize("size", [1e5, 1e7, 1e10])
@pytest.mark.parametrize("terms", ["a + b + x", "a + b + s(x)", "s(a) + b + s(x)"])
def test_a_vast_effect_hides_neither_a_slope_nor_a_curve(terms, size, prior):
    mean = size * DATA.a + DATA.b + np.sin(6 * DATA.x) * ("s(x)" in terms)
    results = GRShrink.from_formula(f"y ~ {terms}", DATA.assign(y=mean + NOISE)).fit(prior)
    assert results.params["b"] == pytest.approx(1, abs=0.02)
    assert (results.fittedvalues - mean).std() < 0.008
    assert results.scale**0.5 == pytest.approx(0.03, rel=0.1)


def test_a_vast_effect_does_not_make_a_moderate_one_look_like_none():
    data = DATA.assign(y=1e7 * DATA.a + 0.03 * DATA.b + NOISE)
    results = GRShrink.from_formula("y ~ a + b + x", data).fit()
    assert 3 < (results.unshrunk_params / results.unshrunk_bse)["b"] < 6
    assert results.params["b"] > 0.8 * results.unshrunk_params["b"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("terms", ["bs(x, df=5)", "bs(x, df=12)", "x + I(2 * x) + a"])
def test_an_exact_response_on_collinear_columns_is_reproduced(terms):
    results = GRShrink.from_formula(f"y ~ {terms}", DATA.assign(y=2 * DATA.x + 1)).fit()
    assert results.resid.abs().max() < 1e-9
