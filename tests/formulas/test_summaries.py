"""The first pass gives the same answer however the rows are ordered or split."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grshrink_formulas import prepare
from grshrink_formulas.learning import summaries
from grshrink_formulas.learning.summaries import Distinct, Spread


def pieces(values, seed, count):
    rng = np.random.default_rng(seed)
    cuts = np.sort(rng.choice(np.arange(1, len(values)), count, replace=False))
    return np.split(rng.permutation(values), cuts)


@given(st.integers(0, 1000), st.integers(0, 6), st.sampled_from([(50_000,), (20_000, 2)]))
def test_thinned_distinct_values_do_not_depend_on_the_split(seed, count, shape):
    values = np.random.default_rng(seed).normal(size=shape).round(5 if len(shape) == 1 else 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summaries, "MAX_VALUES", 2**14)
        patch.setattr(summaries, "MAX_POINTS", 2**11)
        whole = Distinct.of(values)
        merged = reduce(Distinct.merge, map(Distinct.of, pieces(values, seed, count)))
    np.testing.assert_array_equal(merged.points, whole.points)
    assert whole.halvings > 0 and len(whole.kept) <= 2**11
    np.testing.assert_array_equal(whole.points.min(axis=0), values.min(axis=0))
    np.testing.assert_array_equal(whole.points.max(axis=0), values.max(axis=0))


@pytest.mark.parametrize("values", [np.arange(3e5), 1.7e15 + 1e7 * np.arange(3e5)])
def test_thinning_a_grid_keeps_its_quantiles(values, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_VALUES", 200_000)
    shares = np.linspace(0, 1, 21)
    ranks = values.searchsorted(np.quantile(Distinct.of(values).points, shares))
    kept = len(Distinct.of(values).kept)
    assert kept < len(values) / 16
    # Kolmogorov's bound for a random sample of that size, at the 1% level.
    np.testing.assert_allclose(ranks / len(values), shares, atol=1.63 / np.sqrt(kept))


@given(st.integers(0, 1000), st.integers(0, 6))
def test_merged_moments_are_those_of_all_the_rows(seed, count):
    values = 1e6 + np.random.default_rng(seed).normal(size=(50, 2))
    merged = reduce(Spread.merge, map(Spread.of, pieces(values, seed, count)))
    np.testing.assert_allclose(merged.mean, values.mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(merged.squares / 50, values.var(axis=0), rtol=1e-8)


def test_rows_are_replayed_in_order_and_remember_where_they_stood():
    y = np.arange(100.0)
    data = {"y": y, "x": np.where(y % 10 == 3, np.nan, y), "g": [f"g{each:.0f}" for each in y]}
    _, rows = prepare("y ~ x", data, keep=["g"])
    kept = y[y % 10 != 3]
    assert rows.reduce(lambda table: table.response.tolist(), list.__add__, 7) == kept.tolist()
    np.testing.assert_array_equal(rows.map(lambda table: table.response, 7), kept)
    some = rows.take(np.array([5, 0]))
    assert some.align(y, "groups").tolist() == some.index.tolist() == [6, 0]
    assert some.align("g", "groups").tolist() == ["g6", "g0"]
    assert some.align("x", "groups").tolist() == [6, 0]


def test_every_distinct_value_is_kept_up_to_the_limit_however_often_it_repeats():
    values = np.arange(float(summaries.MAX_VALUES))
    np.testing.assert_array_equal(Distinct.of(np.tile(values, 2)).points, values)
