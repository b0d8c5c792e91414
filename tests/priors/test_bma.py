"""Model averaging against BMS, against refitting every model, and on awkward designs."""

import itertools

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, stats

from grshrink import GRShrink, datasets
from grshrink.priors import BMA
from grshrink.priors.bma import enumeration, refit
from grshrink_bases.errors import DataError, PriorError

BMS = """
fit <- BMS::bms(cbind(y, X), g = c, mprior = mprior, mcmc = "enumerate", user.int = FALSE)
table <- coef(fit, order.by.pip = FALSE)
list(inclusion = unname(table[, 1]), mean = unname(table[, 2]), sd = unname(table[, 3]))
"""


def linear(n=60, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    return X, 3 + X[:, 0] - 0.5 * X[:, 1 % p] + rng.normal(size=n)


def frame_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def fit(X, y, prior="bma", **options):
    return GRShrink(y, np.column_stack([np.ones(len(y)), X])).fit(prior, **options)


def refit_every_model(blocks, y, sigma=None):
    """Average over subsets of centred blocks with c = n, each fitted by a pseudo-inverse."""
    n, y = len(y), y - y.mean()
    X = np.hstack(blocks) - np.hstack(blocks).mean(axis=0)
    models = np.array(list(itertools.product([False, True], repeat=len(blocks))))
    shrinkage, logs, hats = n / (n + 1), [], []
    for model in models:
        span = linalg.orth(X * np.repeat(model, [b.shape[1] for b in blocks]), 1e-9)
        hats.append(shrinkage * span @ span.T)
        left = y @ y - y @ hats[-1] @ y
        misfit = (n - 1) * np.log(left) if sigma is None else left / sigma**2
        logs.append(-(misfit + span.shape[1] * np.log(n + 1)) / 2)
    weights = np.exp(logs - np.max(logs)) / np.exp(logs - np.max(logs)).sum()
    hat = np.tensordot(weights, hats, 1)
    return weights @ models, hat @ y, 1 + np.trace(hat)


@pytest.mark.parametrize(
    ("n", "p", "c", "ours", "theirs"),
    [
        (60, 6, 60, "auto", "uniform"),
        (14, 10, 5.5, "auto", "uniform"),
        (60, 7, 60, "size", "random"),
    ],
)
def test_enumeration_matches_bms(r, n, p, c, ours, theirs):
    X, y = linear(n, p)
    expected, results = r(BMS, X=X, y=y, c=c, mprior=theirs), fit(X, y, BMA(c, ours))
    assert_allclose(results.inclusion.probability, expected["inclusion"], rtol=1e-8)
    assert_allclose(results.params[1:], expected["mean"], rtol=1e-8)
    assert_allclose(results.bse[1:], expected["sd"], rtol=1e-8)


def test_enumeration_matches_bms_on_boston(r):
    boston = datasets.load_boston()
    X, y = boston.drop(columns="medv").to_numpy(float), boston.medv.to_numpy()
    expected = r(BMS, X=X, y=y, c=len(y), mprior="uniform")
    results = GRShrink.from_formula("medv ~ .", boston).fit("bma")
    assert list(results.inclusion.index) == list(boston.columns.drop("medv"))
    assert_allclose(results.params[results.inclusion.index], expected["mean"], rtol=1e-8)
    assert_allclose(results.bse[results.inclusion.index], expected["sd"], rtol=1e-8)


@given(st.integers(1, 6), st.sampled_from([None, 0.7]), st.integers(0, 2**32))
def test_updating_equals_refitting_every_model(p, sigma, seed):
    X, y = linear(25, p, seed)
    inclusion, fitted, edf = refit_every_model(np.hsplit(X, p), y, sigma)
    results = fit(X, y, sigma=sigma)
    assert_allclose(results.inclusion.probability, inclusion, rtol=1e-9)
    assert_allclose(results.fittedvalues, y.mean() + fitted, atol=1e-10)
    assert results.edf == pytest.approx(edf, rel=1e-10)


def test_batching_the_tree_changes_nothing(monkeypatch):
    whole = fit(*linear())
    monkeypatch.setattr(enumeration, "BATCH", 50)
    split = fit(*linear())
    assert_allclose(split.params, whole.params, rtol=1e-12)
    assert_allclose(split.cov_params(), whole.cov_params(), atol=1e-14)


def test_ill_conditioned_columns_match_forty_digit_arithmetic():
    x = np.linspace(0, 1, 40)
    X = np.column_stack([np.vander(x, 4), np.maximum(x[:, None] - [0.02, 0.05, 0.6], 0) ** 3])[
        :, [0, 1, 2, 4, 5, 6]
    ]
    X = np.column_stack([X, np.maximum(x - 0.1, 0) ** 3])
    y = np.sin(6 * x) + np.random.default_rng(0).normal(scale=0.2, size=40)
    assert np.linalg.cond(X) ** 2 > 1e10
    with mpmath.workdps(40):
        columns = np.vectorize(mpmath.mpf)(X)
        gram, products = columns.T @ columns, columns.T @ y
        total, mean, shrinkage = 1, np.zeros(7, dtype=object), mpmath.mpf(40) / 41
        for model in map(np.flatnonzero, list(itertools.product([0, 1], repeat=7))[1:]):
            system = mpmath.matrix(gram[model][:, model].tolist())
            beta = shrinkage * np.array(list(mpmath.lu_solve(system, products[model].tolist())))
            weight = mpmath.exp(beta @ products[model] / 0.08) / mpmath.sqrt(41) ** len(model)
            total += weight
            mean[model] += weight * beta
        mean = (mean / total).astype(float)
    results = GRShrink(y, X, standardize=False).fit("bma", sigma=0.2)
    assert_allclose(results.params, mean, rtol=1e-8)


def test_the_evidence_is_the_density_of_y():
    X, y = linear(8, 1)

    def density(sigma):
        slab = np.eye(8) + 8 * X @ X.T / (X.T @ X)
        return np.mean(
            [stats.multivariate_normal.pdf(y, cov=sigma**2 * v) for v in (np.eye(8), slab)]
        )

    model = GRShrink(y, X)
    assert model.fit("bma", sigma=2).log_evidence == pytest.approx(np.log(density(2)))
    integral = integrate.quad(lambda t: density(np.exp(t)), -2, 5, epsabs=0)[0]
    assert model.fit("bma").log_evidence == pytest.approx(np.log(integral))


def nested_frame():
    rng = np.random.default_rng(3)
    town = np.arange(48) % 6
    frame = pd.DataFrame({"town": town, "region": town // 3, "x": rng.normal(size=48)})
    frame["height"], frame["other"] = np.sqrt(town), rng.integers(3, size=48)
    return frame.assign(y=0.35 * town + 0.3 * frame.x + rng.normal(size=48))


@pytest.mark.parametrize("method", ["enumerate", "sample"])
def test_factors_enter_whole_even_when_they_are_aliased(method):
    frame = nested_frame()
    names = ["C(town)", "C(region)", "C(other)", "x", "height"]
    blocks = [pd.get_dummies(frame[c]).to_numpy(float) for c in ("town", "region", "other")]
    blocks += [frame[["x"]].to_numpy(), frame[["height"]].to_numpy()]
    inclusion, fitted, edf = refit_every_model(blocks, frame.y.to_numpy())
    model = GRShrink.from_formula("y ~ " + " + ".join(names), frame)
    results = model.fit(BMA(method=method, min_ess=10_000))
    error = 1e-9 if method == "enumerate" else 4 * 0.5 / np.sqrt(10_000)
    assert_allclose(results.inclusion.probability[names], inclusion, atol=error)
    assert_allclose(results.fittedvalues, frame.y.mean() + fitted, atol=error)
    assert results.edf == pytest.approx(edf, abs=2 * error)


def test_the_reference_level_does_not_matter():
    frame = nested_frame()
    one = GRShrink.from_formula("y ~ C(town) + x", frame).fit("bma")
    other = GRShrink.from_formula("y ~ x + C(town, Treatment(4))", frame).fit("bma")
    assert_allclose(one.get_prediction().summary_frame(), other.get_prediction().summary_frame())


def test_copies_of_a_column_share_its_effect():
    X, y = linear(p=3)
    results = fit(np.column_stack([X, 2 * X[:, 0]]), y)
    assert results.params[1] == pytest.approx(2 * results.params[4], rel=1e-9)
    assert results.bse[1] == pytest.approx(2 * results.bse[4], rel=1e-9)


def test_spline_columns_enter_singly():
    results = GRShrink.from_formula("accel ~ cubic(times, k=9)", datasets.load_mcycle()).fit("bma")
    assert len(results.inclusion) == 9
    assert results.models.probability.is_monotonic_decreasing
    assert results.models.model.iloc[0].count("+") + 1 == results.models["size"].iloc[0]


@pytest.mark.parametrize(("model_prior", "sigma"), [("uniform", None), ("size", 1.0)])
def test_the_sampler_agrees_with_enumeration(model_prior, sigma):
    X, y = linear(16, 12)
    exact = fit(X, y, BMA(model_prior=model_prior), sigma=sigma)
    sampled = fit(X, y, BMA(model_prior=model_prior, method="sample", min_ess=6400), sigma=sigma)
    assert sampled.diagnostics.rhat.max() < 1.01
    assert_allclose(sampled.inclusion, exact.inclusion, atol=4 * 0.5 / 80)
    assert_allclose((sampled.params - exact.params) / exact.bse, 0, atol=4 / 80)
    assert_allclose(sampled.bse, exact.bse, rtol=0.08)


def test_the_sampler_repeats_whatever_the_thread_count():
    X, y = linear(80, 24)
    one, three = (fit(X, y, BMA(threads=threads)) for threads in (1, 3))
    assert_array_equal(one.params, three.params)
    assert not np.array_equal(one.params, fit(X, y, seed=1).params)


def test_a_few_strong_columns_are_found_among_more_columns_than_rows(monkeypatch):
    X, y = linear(40, 120)
    y += 2 * X[:, 0] - 2 * X[:, 1]
    results = fit(X, y)
    assert list(np.flatnonzero(results.inclusion.probability > 0.5)) == [0, 1]
    assert results.edf < 5
    monkeypatch.setattr(refit, "CORRELATED", 1)
    assert_allclose(fit(X, y).bse[1:], results.bse[1:], atol=1e-10)


@pytest.mark.parametrize("method", ["enumerate", "sample"])
@pytest.mark.parametrize("slope", [0, 2])
def test_a_response_without_noise_gives_a_finite_fit(method, slope):
    X, _ = linear(p=3)
    results = fit(X, 5 + slope * X[:, 0], BMA(method=method))
    assert_allclose(results.params[1:], [slope, 0, 0], atol=1e-9)
    assert np.isfinite(results.bse).all()


@given(st.integers(-30, 30))
def test_the_units_of_y_do_not_matter(power):
    X, y = linear()
    assert_allclose(fit(X, y * 10.0**power).params / 10.0**power, fit(X, y).params, rtol=1e-9)


def test_a_model_with_nothing_to_choose_is_its_mean():
    frame = frame_of(*linear())
    results = GRShrink.from_formula("y ~ 1", frame).fit("bma")
    assert results.params.item() == pytest.approx(frame.y.mean())
    assert list(results.models.model) == ["(none)"]


def test_too_few_rows_and_too_many_models_are_refused():
    with pytest.raises(DataError, match="three rows more"):
        fit(*linear(3, 2))
    with pytest.raises(PriorError, match="too many to enumerate"):
        fit(*linear(p=30), BMA(method="enumerate"))


@pytest.mark.parametrize(
    "option", [{"c": 0}, {"c": "n"}, {"top": 0}, {"method": "mcmc"}, {"model_prior": "flat"}]
)
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(PriorError, match=next(iter(option))):
        BMA(**option)


@pytest.mark.parametrize("sigma", [None, 1e-4])
def test_precise_data_keep_their_small_effects_and_their_noise(sigma):
    X, _ = linear(p=3)
    y = 1e3 * X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 1e-4, 60)
    results = fit(X, y, sigma=sigma)
    assert_allclose(results.params[1:], [1e3, 1, 0], rtol=0, atol=1e-4)
    assert 0.7e-4 < results.scale**0.5 < 1.7e-4


@pytest.mark.parametrize("prior", ["bma", "dp"])
def test_too_small_a_sigma_does_not_grow_a_basis_to_fit_the_noise(prior):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=150)
    model = GRShrink.from_formula(
        "y ~ s(x)", {"x": x, "y": np.sin(6 * x) + rng.normal(0, 0.3, 150)}
    )
    results = model.fit(prior, sigma=0.1)
    assert len(results.params) == len(model.fit("ridge").params)
    assert results.scale == pytest.approx(0.01)
