import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from grshrink import GRShrink, GRShrinkError, cubic, priors

PRIOR = priors.Beta(1, 0.25)


def truth(x):
    return np.sin(6 * x) + 2 * np.exp(-64 * (2 * x - 1) ** 2)


def frame(x, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=len(x))
    return pd.DataFrame({"x": x, "z": z, "y": truth(x) + 0.2 * z + rng.normal(0, 0.3, len(x))})


DATA = frame(np.random.default_rng(1).uniform(size=200))


def test_the_average_is_that_of_the_single_fits_weighed_by_evidence():
    mixed = GRShrink.from_formula("y ~ mix(x, knots=(6, 12)) + z", DATA).fit()
    models, sigma = mixed.models, np.sqrt(mixed.scale)
    singles = [
        GRShrink.from_formula(
            f"y ~ {m.basis}(x, k={m.knots + (3 if m.basis == 'cubic' else 1)}, "
            f"knots='{m.placement}') + z",
            DATA,
        ).fit(PRIOR, sigma=sigma)
        for m in models.itertuples()
    ]
    probability = special.softmax([single.log_evidence for single in singles])
    np.testing.assert_allclose(models.probability, probability, atol=1e-10)
    np.testing.assert_allclose(models.edf, [single.edf for single in singles])
    new = pd.DataFrame({"x": np.linspace(DATA.x.min(), DATA.x.max(), 25), "z": 1.0})
    frames = [single.get_prediction(new).summary_frame() for single in singles]
    means, ses = (np.array([f[column] for f in frames]) for column in ("mean", "mean_se"))
    mean, prediction = probability @ means, mixed.get_prediction(new)
    np.testing.assert_allclose(prediction.predicted_mean, mean, atol=1e-7)
    variance = probability @ (ses**2 + (means - mean) ** 2)
    np.testing.assert_allclose(prediction.var_pred_mean, variance, rtol=1e-5)
    np.testing.assert_allclose(mixed.best_model.predict(new), means[0], atol=1e-9)
    assert mixed.ssr == pytest.approx((mixed.resid**2).sum())
    assert mixed.components.edf.sum() == pytest.approx(probability @ models.edf)


def test_the_evidence_is_the_density_of_the_data():
    formula = "y ~ 0 + mix(x, bases='cubic', knots=(4, 5), placement='even', bounds=(0, 1))"
    results = GRShrink.from_formula(formula, DATA, standardize=False).fit(sigma=2.0)
    for model in results.models.itertuples():
        X = cubic(DATA.x, k=model.knots + 3, knots="even", bounds=(0, 1))
        t = np.linalg.svd(X, full_matrices=False)[0].T @ DATA.y / 2
        factors = [
            integrate.quad(
                lambda w, t=each: np.exp(w * t**2 / 2), 0, 1, weight="alg", wvar=(0, -0.25)
            )[0]
            / special.beta(1, 0.25)
            for each in t
        ]
        expected = stats.norm.logpdf(DATA.y, 0, 2).sum() + np.log(factors).sum()
        assert model.log_evidence == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spread", ["skewed", "gap"])
def test_uneven_x_does_not_blow_up(spread, seed):
    u = np.random.default_rng(seed).uniform(size=200)
    x = u**5 if spread == "skewed" else np.where(u < 0.7, u * 0.85, 0.5 + u / 2)
    results = GRShrink.from_formula("y ~ mix(x) + z", frame(x, seed)).fit()
    grid = pd.DataFrame({"x": np.linspace(0, 1, 101), "z": 0.0})
    assert np.abs(results.predict(grid) - truth(grid.x)).max() < 3


def test_the_papers_estimate_of_sigma_resists_outliers():
    spoilt = DATA.assign(y=DATA.y + 5 * (DATA.index % 60 == 0))
    robust = GRShrink.from_formula("y ~ mix(x, sigma='mad') + z", spoilt).fit()
    plain = GRShrink.from_formula("y ~ mix(x) + z", spoilt).fit()
    assert abs(np.sqrt(robust.scale) - 0.3) < 0.1 < np.sqrt(plain.scale) - 0.5


def test_a_prior_without_evidence_is_refused_with_those_that_have_one():
    with pytest.raises(GRShrinkError, match=r"grn does not.*bgr1, bgr2, horseshoe"):
        GRShrink.from_formula("y ~ mix(x)", DATA).fit("grn")


def test_too_few_rows_are_named():
    with pytest.raises(GRShrinkError, match="too few"):
        GRShrink.from_formula("y ~ mix(x)", DATA[:7]).fit()
