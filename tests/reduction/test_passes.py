from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grshrink import GRShrink
from grshrink.reduction import working
from grshrink.reduction.passes import reduce_rows
from grshrink_formulas import Table, prepare

READ = partial(working.read_chunk, 0.0)


def frame(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(size=(n, 3)), columns=["x", "z", "u"])
    data["g"], data["w"] = rng.choice(list("abcde"), n), rng.lognormal(size=n)
    return data.assign(y=np.sin(5 * data.x) + data.z + rng.normal(size=n))


FORMULAS = [
    "y ~ s(x) + s(z) + u + g",
    "y ~ u + s(x, by=g) + random(g)",
    "y ~ s(x, z, k=5) + g:u",
    "y ~ 0 + cubic(x) + thin_plate(z) + s(u, period=0.3)",
]


@pytest.mark.parametrize("n", [20, 900, 40_000])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_the_statistic_has_the_cross_products_of_the_rows(formula, weights, n):
    design, rows = prepare(formula, frame(n), weights=weights)
    root, whole = reduce_rows(design, rows, READ).root, READ(design, rows.table).weighted()
    assert len(root) <= min(n, design.width + 2)
    np.testing.assert_allclose(root.T @ root, whole.T @ whole, atol=1e-10 * n)


@given(st.integers(0, 100), st.integers(3, 9))
def test_nearly_collinear_columns_are_not_squared(seed, digits):
    data = frame(5000, seed)
    data["near"] = data.x + 10.0**-digits * data.u
    fit = GRShrink.from_formula("y ~ x + near + cubic(z, k=12)", data).fit("ols")
    same_span = GRShrink.from_formula("y ~ x + u + cubic(z, k=12)", data).fit("ols")
    assert fit.edf == pytest.approx(15)
    np.testing.assert_allclose(fit.fittedvalues, same_span.fittedvalues, atol=1e-6)


def test_smooths_of_one_variable_that_nearly_alias_do_not_depend_on_row_order():
    data = frame(180, 213).assign(x=lambda d: 4 * d.x, f=lambda d: d.u < 0.5)
    formula = "y ~ s(x, period=3) + s(x, by=f) + cubic(x, k=5)"
    one, other = (GRShrink.from_formula(formula, d).fit("bgr1") for d in (data, data[::-1]))
    np.testing.assert_allclose(one.fittedvalues, other.fittedvalues[::-1], atol=1e-3)


def test_a_nearly_perfect_fit_keeps_its_residual_variance():
    data = frame(20_000)
    noise = 1e-9 * np.random.default_rng(1).normal(size=len(data))
    fit = GRShrink.from_formula("y ~ cubic(x)", data.assign(y=data.x**3 + noise)).fit("ols")
    assert fit.scale == pytest.approx(noise.var(), rel=1e-2)


def test_a_statistic_taken_from_finer_knots_is_the_same(monkeypatch):
    monkeypatch.setattr(working, "_MANY_ROWS", 0)
    design, rows = prepare("y ~ u + s(x, by=g) + s(z)", frame(4000).replace({"g": {"d": "a"}}))
    passes = []
    monkeypatch.setattr(working, "reduce_rows", lambda *a: passes.append(a) or reduce_rows(*a))
    statistics, position = working.WorkingRows(rows, 0.0), design.find("s(z)")
    for each in design, design.with_bases({position: design.terms[position].basis.refined()}):
        root, direct = statistics.statistic(each).root, reduce_rows(each, rows, READ).root
        np.testing.assert_allclose(root.T @ root, direct.T @ direct, atol=1e-8)
    assert len(passes) == 1


def test_fits_under_several_priors_share_one_pass(monkeypatch):
    passes = []
    monkeypatch.setattr(working, "reduce_rows", lambda *a: passes.append(a) or reduce_rows(*a))
    model = GRShrink.from_formula("y ~ cubic(x) + g", frame(300))
    for prior in "ols", "bgr1", "grn":
        model.fit(prior)
    assert len(passes) == 1


@given(st.integers(1, 60_000), st.integers(500, 20_000))
def test_chunks_hold_every_row_once_and_are_no_more_than_needed(n, size):
    chunks = Table(np.arange(float(n))[None]).chunks(size)
    assert len(chunks) == -(-n // size) and max(map(len, chunks)) <= size
    assert np.array_equal(np.concatenate([each.numbers[0] for each in chunks]), np.arange(n))
