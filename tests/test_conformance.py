"""What every prior and every basis must do. A new one joins by being registered."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import grshrink
from grshrink import GRShrink, KnotBasis, priors, spline_term
from grshrink_bases import BASES


@dataclass(frozen=True, kw_only=True)
class Hinge(KnotBasis):
    def shape(self, distance):
        return np.maximum(distance, 0)


hinge = spline_term(Hinge)

TERMS = [
    "s(x)",
    "s(x, by=g)",
    "s(x, by=v)",
    "s(x, period=period)",
    "s(x, shape='decreasing')",
    "s(x, z)",
    "ti(x, z)",
    "thin_plate(x, z)",
    "cubic(x, k=6)",
    "thin_plate(x, k=6)",
    "hinge(x, k=6)",
    "random(h)",
    "g:C(h)",
]
MIX = "mix(x, knots=(2, 6))"
CASES = [
    *((prior, "cubic(x, k=5)") for prior in priors.NAMED),
    *((prior, "s(x, k=8)") for prior in ("ridge", "bma", "dp")),
    *((prior, term) for prior in ("adaptive", "bgr1") for term in TERMS),
    (None, MIX),
]
N = 150


def make_frame():
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(rng.random((N, 3)), columns=["x", "z", "v"])
    frame["g"], frame["h"] = rng.permutation(np.arange(N) % 3), rng.permutation(np.arange(N) % 5)
    frame["y"] = np.sin(2 * np.pi * frame.x) + frame.v + 0.4 * frame.g + 0.1 * frame.h
    return frame.assign(y=frame.y + rng.normal(0, 0.3, N), g=frame.g.map("abc".__getitem__))


FRAME = make_frame()


def fit(prior, terms, frame=FRAME, period=1.0):
    return GRShrink.from_formula("y ~ " + " + ".join(terms), frame).fit(prior)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def case(request):
    prior, term = request.param
    terms = [term, "v", "g"]
    return prior, terms, fit(prior, terms)


def assert_same_predictions(results, predictions, edf):
    if results.record.draws is None:
        assert_allclose(predictions, results.fittedvalues, rtol=0, atol=2e-5)
        assert edf == pytest.approx(results.edf, abs=1e-3)
    else:  # Monte Carlo error, at an effective sample size of 400 in each of two runs
        error = results.get_prediction().se_mean * np.sqrt(2 / 400)
        assert (np.abs(predictions - results.fittedvalues) < 4.5 * error).all()


def test_the_cases_cover_every_basis():
    period = 1.0  # noqa: F841
    used = set()
    for term in *TERMS, MIX:
        used |= {
            type(each.basis) for each in GRShrink.from_formula(f"y ~ {term}", FRAME).design.terms
        }
    assert used >= set(BASES.values())


def test_edf_adds_up_by_term_and_by_component(case):
    results = case[2]
    assert results.terms.edf.sum() == pytest.approx(results.edf)
    assert results.components.edf.sum() == pytest.approx(results.edf, abs=1e-6)
    assert 1 <= results.edf <= len(results.params) + 1e-6


def test_predictions_on_the_training_frame_are_the_fitted_values(case):
    results = case[2]
    assert_allclose(results.predict(FRAME), results.fittedvalues, atol=1e-10)
    assert_allclose(results.resid, FRAME.y - results.fittedvalues, atol=1e-10)
    assert results.ssr == pytest.approx((results.resid**2).sum())


def test_the_covariance_is_positive_semi_definite(case):
    results = case[2]
    covariance, bse = results.cov_params().to_numpy(), results.bse.to_numpy()
    assert_allclose(covariance.diagonal(), bse**2, rtol=1e-8, atol=1e-14)
    scales = np.where(bse > 0, bse, 1)
    correlation = covariance / np.outer(scales, scales)
    assert_allclose(correlation, correlation.T, atol=1e-10)
    assert np.linalg.eigvalsh(correlation).min() > -1e-9


def test_units_and_origins_do_not_matter(case):
    prior, terms, results = case
    moved = FRAME.assign(
        x=50 * FRAME.x - 7, z=50 * FRAME.z + 3, v=FRAME.v / 1e4, y=9 * FRAME.y + 40
    )
    if "by=v" not in terms[0]:
        moved["v"] += 0.01
    other = fit(prior, terms, moved, period=50.0)
    assert_same_predictions(results, (other.fittedvalues - 40) / 9, other.edf)


def test_the_order_of_rows_terms_and_levels_does_not_matter(case):
    prior, terms, results = case
    renamed = FRAME.assign(g=FRAME.g.map({"a": "z", "b": "x", "c": "y"}), h=(FRAME.h * 2 + 1) % 5)
    other = fit(prior, terms[::-1], renamed.sample(frac=1, random_state=0).iloc[:, ::-1])
    assert_same_predictions(results, other.fittedvalues.sort_index(), other.edf)


def test_a_loaded_model_is_the_same_model(case, tmp_path):
    _, terms, results = case
    results.save(tmp_path / "model")
    loaded = grshrink.load(tmp_path / "model", functions=[hinge])
    assert str(loaded.summary()) == str(results.summary())
    new = FRAME[:20].assign(x=FRAME.x * 1.2)
    for view in [
        lambda each: each.get_prediction(new).summary_frame(),
        lambda each: each.partial_effect(terms[0], new),
        lambda each: each.conf_int(),
        lambda each: each.terms,
        *(lambda each, name=name: getattr(each, name) for name in results.record.tables),
    ]:
        pd.testing.assert_frame_equal(view(loaded), view(results), check_exact=True)
