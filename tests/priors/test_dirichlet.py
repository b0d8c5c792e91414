"""The Dirichlet process sampler against enumeration, its own prior, JAGS and ridge."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import gammaln, logsumexp

from grshrink import ConvergenceWarning, GRShrink, datasets
from grshrink.priors import DirichletProcess
from grshrink.priors.dirichlet import sampler
from grshrink.priors.dirichlet.partitions import cluster_counts, representative, tie_probabilities
from grshrink.priors.dirichlet.urn import beta_urn
from grshrink.priors.sampling.diagnostics import diagnose
from grshrink_bases.errors import DataError, PriorError

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    import arviz

JAGS = Path(__file__).parents[2] / "benchmarks" / "dirichlet_jags.R"
ESS = 10_000
#: Four and a half standard errors, for a quantity whose posterior sd is 1.
ERROR = 4.5 / np.sqrt(ESS)


def linear(n=30, coefficients=(4, 4, 0, 0, 1, -3, 0, 4), seed=0):
    """Centred, unit-length columns and a response with σ = 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(coefficients))) + 0.8 * rng.normal(size=(n, 1))
    X = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=0)
    return X, 2 + X @ coefficients + rng.normal(size=n)


def fit(X, y, prior="dp", **options):
    return GRShrink(y, np.column_stack([np.ones(len(y)), X])).fit(prior, **options)


def monte_carlo_z(draws, expected):
    """How many standard errors the means of (quantity, chain, draw) `draws` are from `expected`."""
    errors = draws.std(axis=(1, 2)) / np.sqrt(diagnose(draws.astype(float))[1])
    return (draws.mean(axis=(1, 2)) - expected) / errors


@cache
def partitions(size):
    if size == 0:
        return [()]
    return [(*old, k) for old in partitions(size - 1) for k in range(max(old, default=-1) + 2)]


def enumerate_partitions(X, y, log_count_prior, taus=(3.0,), sigmas=(1.0,), log_scale_prior=0.0):
    """Sum over all partitions, and a grid of scales. Return the mean, ties, edf and mean σ."""
    y, tau, sigma = y - y.mean(), np.array(taus)[:, None, None], np.array(sigmas)[:, None]
    logs, summaries = [], []
    for labels in map(np.array, partitions(X.shape[1])):
        members = np.eye(labels.max() + 1)[labels]
        left, values, right = np.linalg.svd(X @ members, full_matrices=False)
        scores, variances = left.T @ y, sigma**2 + (tau * values) ** 2
        log = log_scale_prior - (np.log(variances) + scores**2 / variances).sum(axis=2) / 2
        log -= (len(y) - 1 - len(values)) * np.log(sigmas)
        log -= (y @ y - scores @ scores) / (2 * np.square(sigmas))
        total = log.max() + np.log(np.exp(log - log.max()).sum())
        weights = np.exp(log - total)
        slopes = np.tensordot(weights, tau**2 * values / variances)
        logs.append(total + log_count_prior[labels.max() + 1] + gammaln(members.sum(axis=0)).sum())
        mean = members @ right.T @ (slopes * scores)
        summaries.append((mean, members @ members.T, slopes @ values, (weights @ sigmas).sum()))
    weights = np.exp(logs - logsumexp(logs))
    return [np.tensordot(weights, each, 1) for each in zip(*summaries, strict=True)]


def count_prior(size, a=0.5, b=0.5, centre=2.0):
    """Integrate α^K Γ(α) / Γ(α + size) over α's prior, for K from 1; entry 0 is unused."""

    def density(log_ratio, count):
        alpha, share = centre * np.exp(log_ratio), 1 / (1 + np.exp(-log_ratio))
        return share**a * (1 - share) ** b * alpha**count / np.prod(alpha + np.arange(size))

    return np.array(
        [1, *(integrate.quad(density, -12.05, 12.05, (k,))[0] for k in range(1, size + 1))]
    )


@cache
def exact_at_eight():
    return enumerate_partitions(*linear(), np.arange(9) * np.log(1.5))


@pytest.mark.parametrize(
    "settings",
    [
        {"EFFORT": 2},
        {"SWAPS": 0, "SPLITS": 0},
        {"COLLAPSED": 0, "MOST_SLOTS": 0},
        {"COLLAPSED": 0, "MOST_SLOTS": 4, "SPLITS": 3},
    ],
    ids=["every move, some skipped", "single moves", "values held", "values held, with splits"],
)
def test_means_ties_and_edf_match_all_4140_partitions(monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setattr(sampler, name, value)
    mean, ties, edf, _ = exact_at_eight()
    results = fit(*linear(), DirichletProcess(1.5, tau=3, min_ess=ESS), sigma=1)
    assert_allclose((results.params[1:] - mean) / results.bse[1:], 0, atol=ERROR)
    assert_allclose(results.ties, ties, atol=0.5 * ERROR)
    assert results.edf == pytest.approx(1 + edf, abs=0.3)  # an average over 160 draws


def test_the_default_priors_match_enumeration_and_quadrature():
    X, y = linear(15, (6, 6, 0, 0, -3))
    unit = np.sqrt(np.linalg.lstsq(X, y - y.mean())[1][0] / 9)
    taus, sigmas = np.exp(np.linspace(-6, 8, 70)), unit * np.exp(np.linspace(-1.5, 2, 50))
    log_prior = np.log(taus * stats.halfcauchy.pdf(taus, scale=np.linalg.norm(y - y.mean())))
    log_noise = np.log(sigmas**2 * stats.invgamma.pdf(sigmas**2, 0.001, scale=0.001 * unit**2))
    mean, ties, _, sigma = enumerate_partitions(
        X, y, np.log(count_prior(5)), taus, sigmas, log_prior[:, None] + log_noise
    )
    results = fit(X, y, DirichletProcess(min_ess=ESS))
    assert_allclose((results.params[1:] - mean) / results.bse[1:], 0, atol=ERROR)
    assert_allclose(results.ties, ties, atol=0.5 * ERROR)
    assert abs(monte_carlo_z(results.draws["sigma"][None], sigma)) < 4


def test_more_columns_than_rows_match_enumeration():
    X, y = linear(4, (9, 9, 0, 0, -5, 0))
    mean, ties, _, _ = enumerate_partitions(X, y, np.arange(7) * np.log(6))
    results = fit(X, y, DirichletProcess(6, tau=3, min_ess=ESS), sigma=1)
    assert_allclose((results.params[1:] - mean) / results.bse[1:], 0, atol=ERROR)
    assert_allclose(results.ties, ties, atol=0.5 * ERROR)


def test_nearly_collinear_columns_match_enumeration():
    x = np.linspace(0, 1, 50)
    X = np.maximum(x[:, None] - np.linspace(0.4, 0.5, 6), 0) ** 3
    X = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=0)
    y = X @ [3e4, -6e4, 0, 6e4, -3e4, 0] + np.random.default_rng(0).normal(size=50)
    mean, ties, _, _ = enumerate_partitions(X, y, np.zeros(7), taus=[1e5])
    results = fit(X, y, DirichletProcess(1, tau=1e5, min_ess=ESS), sigma=1)
    assert_allclose((results.params[1:] - mean) / results.bse[1:], 0, atol=ERROR)
    assert_allclose(results.ties, ties, atol=0.5 * ERROR)


def restaurant(size, rng):
    """Draw α, with α / (α + 2) ~ Beta(2, 3), and then a partition."""
    alpha, labels = 2 * rng.gamma(2) / rng.gamma(3), np.arange(size)
    for j in range(1, size):
        if rng.random() < j / (j + alpha):
            labels[j] = labels[rng.integers(j)]
    return labels


@pytest.mark.parametrize(("rows", "collapsed"), [(6, 300), (2, 0)])
def test_geweke_alternating_sweeps_with_new_data_keeps_the_prior(monkeypatch, rows, collapsed):
    monkeypatch.setattr(sampler, "COLLAPSED", collapsed)
    rng, runs, steps = np.random.default_rng(1), 800, 15
    X = 0.25 * (rng.normal(size=(rows, 8)) + 0.5)
    urn = beta_urn(4, 2, 3, 2)
    processes = [
        sampler.Process(np.arange(4), urn, 0.8, known=False),
        sampler.Process(np.arange(4, 7), beta_urn(3, 2, 3, 2), 0.5, known=False),
        sampler.Process(np.array([7]), None, 0.3, known=False),
    ]
    model = sampler.build_model(X, np.zeros(rows), rows, processes, sampler.ScalePrior(3, 2))
    state = sampler.initial_state(model, processes, rng)
    chain, draws = sampler.start_chain(model, state, rng), []
    # Runs start afresh from the prior, so their means are independent. One long run would stick
    # in the tails of the half-Cauchy priors, and have no trustworthy standard error.
    for noises in rng.normal(size=(runs, steps, rows)):
        state.scales[:3] = np.abs(rng.standard_cauchy(3)) * [0.8, 0.5, 0.3]
        state.scales[3] = np.sqrt(2 / rng.gamma(3))
        state.labels[:] = [*restaurant(4, rng), *4 + restaurant(3, rng), 7]
        state.coefficients[:] = rng.normal(size=8)[state.labels] * state.scales[model.process]
        for noise in noises:
            model.y[:] = X @ state.coefficients + state.scales[-1] * noise
            draws.append(chain(1, 1))
    labels, tau, sigma, beta = (
        np.concatenate([draw[name] for draw in draws])
        for name in ("labels", "tau", "sigma", "coefficients")
    )
    counts = cluster_counts(labels[:, :4])
    alpha = urn.draw(counts, rng)
    uniforms = np.array(
        [
            *stats.halfcauchy.cdf(tau, scale=[0.8, 0.5, 0.3]).T,
            *stats.norm.cdf(beta[:, [0, 5, 7]] / tau).T,
            stats.invgamma.cdf(sigma**2, 3, scale=2),
            stats.beta.cdf(alpha / (alpha + 2), 2, 3),
        ]
    )
    tied = stats.beta.expect(lambda share: (1 - share) / (1 + share), (2, 3))  # 1 / (1 + α)
    quantities = [
        *uniforms,
        *(uniforms - 0.5) ** 2,
        labels[:, 0] == labels[:, 3],
        labels[:, 4] == labels[:, 5],
    ]
    means = np.reshape(quantities, (-1, runs, steps)).mean(axis=2).T
    z = stats.ttest_1samp(means - ([1 / 2] * 8 + [1 / 12] * 8 + [tied] * 2), 0).statistic
    assert np.abs(z).max() < 4


def test_jags_agrees(r):
    X, y = linear(20, (5, 5, 0, 0, -3))
    theirs = r(JAGS.read_text(), X=X, y=y, precision=1.0, sticks=12, draws=2500)["draws"].T
    results = fit(X, y, DirichletProcess(1.0, min_ess=ESS))
    ties = np.array([theirs[0] == theirs[1], theirs[2] == theirs[3], theirs[0] == theirs[4]])
    ours = [*results.params[1:], results.draws["sigma"].mean()]
    ours += list(results.ties.to_numpy()[[0, 2, 0], [1, 3, 4]])
    quantities = np.concatenate([theirs, ties]).reshape(9, 4, -1)
    assert np.abs(monte_carlo_z(quantities, ours)).max() < 4.5


@pytest.mark.parametrize("precision", [1e12, np.inf])
@pytest.mark.parametrize("n", [30, 5])
def test_a_huge_precision_gives_ridge(precision, n):
    X, y = linear(n)
    inverse = np.linalg.inv(X.T @ X + (0.7 / 2) ** 2 * np.eye(8))
    results = fit(X, y, DirichletProcess(precision, tau=2, min_ess=ESS), sigma=0.7)
    assert_allclose(results.params[1:], inverse @ X.T @ y, rtol=1e-9)
    assert results.edf == pytest.approx(1 + np.trace(inverse @ X.T @ X), rel=1e-9)
    assert_allclose(results.cov_params()[1:, 1:], 0.49 * inverse, atol=ERROR * inverse.max())
    assert_array_equal(results.ties, np.eye(8))


@given(st.integers(2, 6), st.floats(0.5, 4), st.floats(0.5, 4), st.floats(0.5, 20))
def test_the_urn_opens_clusters_by_the_ratio_of_their_prior_weights(size, a, b, centre):
    weights = count_prior(size, a, b, centre)
    assert_allclose(
        beta_urn(size, a, b, centre).opening[1:-1], weights[2:] / weights[1:-1], rtol=1e-3
    )


def test_the_representative_grouping_is_the_usual_one():
    labels = np.array([[0, 1, 2, 3], [0, 0, 0, 0], *[[0, 0, 1, 1]] * 3, [0, 1, 2, 2]])
    ties = tie_probabilities(labels)
    assert ties[0, 1] == pytest.approx(4 / 6)
    assert list(labels[representative(labels, ties)]) == [0, 0, 1, 1]


def test_clear_groups_are_recovered_and_arviz_reads_the_draws():
    results = fit(*linear(80, np.repeat([20, 0, -20], 4)))
    assert list(results.clusters.cluster) == list(np.repeat([0, 1, 2], 4))
    assert results.cluster_counts.set_index("clusters").probability.idxmax() == 3
    assert set(results.draws) == {"params", "sigma", "clusters", "precision", "tau"}
    table = arviz.summary(arviz.convert_to_dataset(results.draws), round_to="none")
    assert table.r_hat["sigma"] == pytest.approx(results.diagnostics.rhat["sigma"])
    assert results.diagnostics.rhat.max() < 1.01
    assert results.diagnostics.ess.min() > 400
    pooled = results.draws["params"].reshape(-1, 13)
    assert_allclose(results.conf_int(), np.quantile(pooled, [0.025, 0.975], axis=0).T)


def test_the_numbers_depend_on_the_seed_but_not_on_the_threads():
    one, four = (fit(*linear(), DirichletProcess(threads=threads)) for threads in (1, 4))
    assert_array_equal(one.draws["params"], four.draws["params"])
    assert not np.array_equal(one.params, fit(*linear(), seed=1).params)


@pytest.mark.parametrize("factor", [1e-30, 1e8])
def test_units_do_not_matter(factor):
    X, y = linear()
    assert_allclose(
        fit(X * 1e3, y * factor).fittedvalues / factor, fit(X, y).fittedvalues, rtol=1e-6
    )


def test_the_order_of_columns_and_levels_matters_only_within_monte_carlo_error():
    X, y = linear(40, (5, 0))
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "g": list("pqrs") * 10})
    frame["y"] = y + (frame.g == "p")
    prior = DirichletProcess(min_ess=ESS)
    one = GRShrink.from_formula("y ~ a + b + g", frame).fit(prior)
    other = GRShrink.from_formula("y ~ C(g, Treatment('r')) + b + a", frame).fit(prior)
    errors = one.get_prediction().summary_frame().mean_se
    assert_allclose((one.fittedvalues - other.fittedvalues) / errors, 0, atol=1.5 * ERROR)
    assert list(one.ties.index) == ["a", "b", "g[p]", "g[q]", "g[r]", "g[s]"]


def test_precise_data_keep_their_small_sigma():
    X, y = linear(60, (4e5, 4e5, 0, -1e5))
    assert np.sqrt(fit(X, y).scale) == pytest.approx(np.sqrt(fit(X, y, "ols").scale), rel=0.1)


@pytest.mark.parametrize("term", ["s(times)", "cubic(times, k=16)", "thin_plate(times, k=14)"])
def test_a_smooth_follows_the_motorcycle_data(term):
    results = GRShrink.from_formula(f"accel ~ {term}", datasets.load_mcycle()).fit("dp")
    assert 20 < np.sqrt(results.scale) < 25
    assert 6 < results.edf < 16
    assert all("knot" in name for name in results.ties.index)


def test_each_smooth_and_random_term_has_its_own_process():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(90, 4)), columns=list("xzab")).assign(
        g=np.arange(90) % 5
    )
    frame["y"] = np.sin(5 * frame.x) + frame.a + rng.normal(scale=0.3, size=90)
    terms = ["cubic(x, k=6)", "thin_plate(z, k=5)", "random(g)"]
    results = GRShrink.from_formula("y ~ a + b + " + " + ".join(terms), frame).fit("dp")
    process = results.clusters.process.to_numpy()
    assert set(process) == {"plain terms", *terms}
    assert not results.ties.to_numpy()[process[:, None] != process].any()
    assert "precision[random(g)]" in results.draws


@pytest.mark.parametrize(("n", "slope"), [(30, 0), (30, 2), (5, 0)])
def test_a_response_without_noise_is_reproduced(n, slope):
    X, _ = linear(n)
    results = fit(np.column_stack([X, X[:, 1], np.full(n, 3)]), 5 + slope * X[:, 0])
    assert_allclose(results.fittedvalues, 5 + slope * X[:, 0], atol=1e-6)
    assert np.isfinite(results.bse).all()


def test_a_short_run_says_that_it_has_not_converged():
    with pytest.warns(ConvergenceWarning):
        results = fit(*linear(), DirichletProcess(max_sweeps=50))
    assert "NO: R-hat" in str(results.summary())


def test_too_few_rows_are_refused():
    with pytest.raises(DataError, match="three rows more"):
        fit(*linear(3))


@pytest.mark.parametrize(
    "option",
    [
        {"precision": 0},
        {"precision": np.nan},
        {"tau": np.inf},
        {"precision_prior": (1, 1)},
        {"precision_prior": (1, -1, 1)},
    ],
)
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(PriorError, match=next(iter(option))):
        DirichletProcess(**option)
