import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink


def by_level(function, levels, rows):
    rng, g = np.random.default_rng(0), np.arange(levels * rows) % levels
    mean = function(x := rng.uniform(size=len(g)), g)
    frame = pd.DataFrame({"x": x, "g": pd.Categorical(g), "y": mean + rng.normal(0, 0.5, len(g))})
    results = GRShrink.from_formula("y ~ s(x, by=g)", frame).fit()
    return results.terms["columns"].iloc[-1] / levels, np.mean((results.fittedvalues - mean) ** 2)


def test_many_gentle_curves_keep_few_columns():
    columns, error = by_level(lambda x, g: np.sin(6 * x + g), 24, 100)
    assert columns < 12 and error < 0.015


@pytest.mark.parametrize(("levels", "cycles"), [(24, 5), (4, 14)])
def test_cycles_that_cancel_between_levels_are_found(levels, cycles):
    _, error = by_level(lambda x, g: np.sin(2 * np.pi * (cycles * x + g / levels)), levels, 200)
    assert error < 0.04  # a flat curve has 0.5


def test_faint_detail_at_every_value_is_not_worth_a_thousand_columns():
    rng = np.random.default_rng(0)
    values, which = rng.uniform(size=1500), rng.integers(1500, size=60_000)
    x, quirks = values[which], rng.normal(0, 0.15, 1500)[which]
    data = {"x": x, "y": np.sin(6 * x) + quirks + rng.normal(size=len(x))}
    results = GRShrink.from_formula("y ~ s(x)", data).fit()
    assert results.terms["columns"].iloc[-1] < 300
    assert np.mean((results.fittedvalues - np.sin(6 * x)) ** 2) < 0.003


def test_rounding_error_grows_no_basis():
    shares = pd.DataFrame(np.random.default_rng(0).dirichlet([0.2] * 3, 2000), columns=[*"abc"])
    results = GRShrink.from_formula("a ~ s(b) + s(c)", shares).fit()
    assert results.terms["columns"].max() < 30 and np.abs(results.resid).max() < 1e-10
