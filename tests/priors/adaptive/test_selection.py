import numpy as np
import pandas as pd
import pytest

from grshrink import ConvergenceWarning, GRShrink, load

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


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(5, 2, size=(60, 400))).add_prefix("x")
    return data.assign(y=data.iloc[:, :20].sum(axis=1) / 2 + rng.normal(size=60))


def test_intervals_cover_real_effects_that_too_few_rows_cannot_find(wide):
    results = GRShrink.from_formula("y ~ .", wide).fit()
    low, high = results.conf_int().loc["x0":"x19"].to_numpy().T
    assert np.mean((low < 0.5) & (high > 0.5)) >= 0.85
    # A new row's mean is still about as uncertain as the response is variable, and no more.
    new = wide.apply(np.random.default_rng(1).permutation)
    assert results.get_prediction(new).se.mean() < 1.5 * wide.y.std()


def test_every_view_of_one_coefficient_among_many_agrees(wide, tmp_path):
    GRShrink.from_formula("y ~ .", wide).fit().save(tmp_path / "fit")
    results = load(tmp_path / "fit")
    se = results.bse["x3"]
    assert np.sqrt(results.cov_params().loc["x3", "x3"]) == pytest.approx(se)
    assert results.t_test("x3 = 0").sd.item() == pytest.approx(se)
    effect = results.partial_effect("x3")
    slope = effect.se / abs(effect.x3 - wide.x3.mean())
    assert slope.to_numpy() == pytest.approx(se)


def test_columns_that_never_settle_keep_cautious_intervals(wide, monkeypatch):
    monkeypatch.setattr("grshrink.priors.adaptive.selection.MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning):
        results = GRShrink.from_formula("y ~ .", wide).fit()
    low, high = results.conf_int().loc["x0":"x19"].to_numpy().T
    assert np.mean((low < 0.5) & (high > 0.5)) >= 0.85


@pytest.mark.parametrize("seed", range(4))
def test_far_more_columns_than_rows_do_not_feign_a_changing_variance(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60, 1000)), rng.normal(size=60)
    results = GRShrink(y, X).fit()
    assert "varies" not in results.record.notes.get("Noise", "")
    assert results.scale < 1.1 * y.var(ddof=1)
