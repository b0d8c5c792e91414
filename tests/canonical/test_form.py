from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grshrink import GRShrink, priors, shrinkage_function
from grshrink.canonical.form import Canonical, Scale, Shrinkage


def balanced(seed):
    rng = np.random.default_rng(seed)
    cells = list(product("abc", "pqr", [-1.0, 1.0], [-1.0, 1.0])) * 2
    data = pd.DataFrame(cells, columns=["g", "h", "u", "v"])
    data["x"] = rng.uniform(size=len(data))
    data["y"] = (data.g == "a") + 0.3 * data.u + np.sin(4 * data.x) + rng.normal(size=len(data))
    return data


def fit(formula, data, prior="bgr1"):
    return GRShrink.from_formula(formula, data).fit(prior)


@given(
    st.integers(0, 10_000),
    st.sampled_from(["g + h + u + v", "g*h + u*v", "g*u + h", "g + h + cubic(x, k=6) + u"]),
    st.sampled_from(["bgr1", "horseshoe", "grp"]),
)
def test_a_balanced_design_does_not_depend_on_any_order(seed, terms, prior):
    data, rng = balanced(seed), np.random.default_rng(seed)
    first = fit("y ~ " + terms, data, prior)
    other = data.sample(frac=1, random_state=seed)
    other["g"] = other.g.map(dict(zip("abc", rng.permutation(list("xyz")), strict=True)))
    second = fit("y ~ " + " + ".join(rng.permutation(terms.split(" + "))), other, prior)
    np.testing.assert_allclose(second.fittedvalues.sort_index(), first.fittedvalues, atol=1e-8)
    np.testing.assert_allclose(second.terms.edf[first.terms.index], first.terms.edf, atol=1e-8)


@given(st.integers(0, 10_000), st.integers(-8, 8), st.integers(-8, 8), st.floats(-1e5, 1e5))
def test_units_and_origins_do_not_matter(seed, x_power, y_power, origin):
    data, formula = balanced(seed), "y ~ thin_plate(x, k=6) + u + g"
    data["u"] += data.x
    moved = data.assign(x=(data.x + origin) * 10.0**x_power, u=3 * data.u + origin)
    moved["y"] = (data.y + origin) * 10.0**y_power
    first, second = fit(formula, data), fit(formula, moved)
    restored = second.fittedvalues / 10.0**y_power - origin
    np.testing.assert_allclose(restored, first.fittedvalues, atol=1e-6)
    assert second.edf == pytest.approx(first.edf, abs=1e-6)


def test_orthogonal_columns_are_shrunk_one_by_one():
    model = GRShrink.from_formula("y ~ u*v", balanced(0))
    plain, shrunk = model.fit("ols"), model.fit("bgr1")
    expected = plain.params[1:] * shrinkage_function("bgr1", plain.tvalues[1:].to_numpy())
    np.testing.assert_allclose(shrunk.params[1:], expected, rtol=1e-10)


def test_the_levels_of_a_balanced_factor_share_one_weight():
    components = fit("y ~ g + h", balanced(0)).components.query("shrunk")
    weights = components.groupby("term").edf.agg(["min", "max", "count"])
    np.testing.assert_allclose(weights["min"], weights["max"])
    assert weights["count"].tolist() == [2, 2]
    assert weights["min"]["g"] != pytest.approx(weights["min"]["h"])


def test_a_copied_column_shares_its_effect_evenly():
    data = balanced(0).assign(twin=lambda d: 10 * d.x)
    both, one = fit("y ~ x + twin", data, "ols"), fit("y ~ x", data, "ols")
    assert both.params["x"] == pytest.approx(10 * both.params["twin"])
    np.testing.assert_allclose(both.fittedvalues, one.fittedvalues)
    assert both.edf == pytest.approx(2)


class UnitRidge(priors.Prior):
    def posterior(self, problem):
        canonical = Canonical.of(problem)
        mean = canonical.pooled(canonical.eigenvalues / (1 + canonical.eigenvalues))
        shrinkage = Shrinkage(mean / canonical.sizes)
        return problem.posterior(canonical.estimate(shrinkage, Scale(1.0, np.inf, 1.0)))


def test_a_wide_model_keeps_the_prior_variance_where_the_rows_say_nothing():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(3, 1, (22, 31))).add_prefix("x").rename(columns={"x30": "y"})
    data["g"] = list("abcd" * 5 + "ab")
    model = GRShrink.from_formula("y ~ .", data[:12], standardize=False, unshrunk=["x0"])
    results = model.fit(UnitRidge())
    X = np.column_stack([np.ones(22), data.filter(like="x"), pd.get_dummies(data.g)]).astype(float)
    covariance = np.linalg.inv(X[:12].T @ X[:12] + np.diag(np.arange(35) > 1))
    prediction = results.get_prediction(data)
    np.testing.assert_allclose(prediction.predicted_mean, X @ covariance @ X[:12].T @ data.y[:12])
    np.testing.assert_allclose(prediction.var_pred_mean, ((X @ covariance) * X).sum(axis=1))
    np.testing.assert_allclose(results.bse.filter(like="x"), np.sqrt(covariance.diagonal()[1:31]))
    np.testing.assert_allclose(results.sample(20_000, data).std(), prediction.se_mean, rtol=0.03)
