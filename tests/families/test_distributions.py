import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

from grshrink import families
from grshrink.families import predictive
from grshrink.families.links import LINKS

MEAN, WEIGHT = 0.4, 5.0
#: Each family, and scipy's distribution of its response times a size, at `MEAN` and `WEIGHT`.
KNOWN = [
    (families.Gaussian(link="log", dispersion=2), stats.norm(MEAN, 0.4**0.5), 1),
    (families.Binomial(averaged=True), stats.binom(5, MEAN), 5),
    (families.Binomial(averaged=True, dispersion=2), stats.betabinom(5, 1.2, 1.8), 5),
    (families.Poisson(averaged=True), stats.poisson(2), 5),
    (families.Poisson(averaged=True, dispersion=3), stats.nbinom(1, 1 / 3), 5),
    (families.NegativeBinomial(theta=0.7), stats.nbinom(0.7, 0.7 / 1.1), 1),
    (families.NegativeBinomial(theta=5000), stats.nbinom(5000, 5000 / 5000.4), 1),
    (families.Gamma(dispersion=2), stats.gamma(2.5, scale=MEAN / 2.5), 1),
    (families.InverseGaussian(dispersion=2), stats.invgauss(MEAN / 2.5, scale=2.5), 1),
    (families.Beta(precision=3), stats.beta(1.2, 1.8), 1),
    (families.Student(nu=3, dispersion=4), stats.t(3, MEAN, 2), 1),
]
NAMES = [family.name for family, _, _ in KNOWN]
LEVELS = np.array([0.001, 0.1, 0.5, 0.8, 0.999])


@pytest.mark.parametrize(("family", "known", "size"), KNOWN, ids=NAMES)
def test_each_distribution_is_scipys(family, known, size):
    values, mean = known.ppf(LEVELS), np.full(5, MEAN)
    weights = np.full(5, WEIGHT if family.weighs_rows else 1.0)
    logs = known.logpmf(values) if family.discrete else known.logpdf(values)
    assert_allclose(family.log_likelihood(values / size, mean, weights), logs, rtol=1e-9)
    assert_allclose(family.cdf(values / size, mean, weights), known.cdf(values), rtol=1e-9)
    assert_allclose(family.response_variance(mean) / weights, known.var() / size**2)
    found = predictive.quantiles(family, LEVELS, family.predictor(mean), 0 * mean, weights)
    assert_allclose(found[0], values / size, rtol=1e-7)


@pytest.mark.parametrize(("family", "known", "size"), KNOWN, ids=NAMES)
def test_the_score_is_the_slope_of_the_deviance(family, known, size):
    values, eta = known.ppf(LEVELS[1:-1]) / size, family.predictor(np.full(3, MEAN))
    above, below = (family.deviance(values, family.mean(eta + h)) for h in (1e-5, -1e-5))
    score, _ = family.scoring(values, eta, family.mean(eta))
    assert_allclose(score, (below - above) / 4e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("power", "dispersion", "y"),
    [(1.5, 1, 0.01), (1.05, 2, 4), (1.95, 0.3, 3), (1.3, 0.002, 2.1), (1.7, 30, 500)],
)
def test_the_tweedie_series_agree_with_the_sums_of_every_term(power, dispersion, y):
    family, mean = families.Tweedie(power=power, dispersion=dispersion), 2.0
    events, shape = mean ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
    numbers = np.arange(1, 1700)
    amounts = stats.gamma(numbers * shape, scale=mean / (events * shape))
    density = special.logsumexp(stats.poisson.logpmf(numbers, events) + amounts.logpdf(y))
    below = stats.poisson.pmf(numbers, events) @ amounts.cdf(y)
    rows = np.array([y, 0]), np.full(2, mean), np.ones(2)
    assert_allclose(family.log_likelihood(*rows), [density, -events], rtol=1e-7)
    assert_allclose(family.cdf(*rows), np.exp(-events) + np.array([below, 0]), atol=1e-7)


@given(st.floats(1e-9, 1 - 1e-9), st.floats(0.05, 5000))
def test_the_beta_deviance_is_measured_from_the_likeliest_mean(y, precision):
    def loss(logit):
        mean = 1 / (1 + np.exp(-logit))
        return -2 * stats.beta.logpdf(y, mean * precision, (1 - mean) * precision)

    least = optimize.minimize_scalar(loss, bounds=(-16, 16), options={"xatol": 1e-9}).fun
    found = families.Beta(precision=precision).deviance(np.array([y]), np.array([0.5]))
    assert_allclose(found, loss(0.0) - least, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", LINKS)
@given(mean=st.floats(0.01, 0.99))
def test_a_link_has_its_inverse_and_its_slope(name, mean):
    link, means = LINKS[name], np.array([mean, mean + 1e-7, mean - 1e-7])
    eta = link.predictor(means)
    assert_allclose(link.mean(eta), means)
    assert_allclose(link.slope(eta, means)[0], 2e-7 / (eta[1] - eta[2]), rtol=1e-5)


@pytest.mark.parametrize("se", [0.1, 1.0])
def test_quantiles_allow_for_doubt_about_the_mean(se):
    family, one = families.Gamma(dispersion=0.1), np.ones(1)

    def chance(y):
        def at(u):
            return stats.gamma.cdf(y, 10, scale=np.exp(1 + se * u) / 10) * stats.norm.pdf(u)

        return integrate.fixed_quad(at, -8, 8, n=300)[0]

    found = predictive.quantiles(family, LEVELS, one, se * one, one)[0]
    assert_allclose([chance(y) for y in found], LEVELS, atol=2e-5)


def test_a_tweedie_quantile_below_the_chance_of_zero_is_zero():
    family, one = families.Tweedie(power=1.5, dispersion=2), np.ones(1)
    found = predictive.quantiles(family, np.array([0.36, 0.38]), 0 * one, 0 * one, one)[0]
    assert found[0] == 0 < found[1]  # the chance is 1 / e
