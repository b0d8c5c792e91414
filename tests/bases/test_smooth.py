import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grshrink import GRShrink
from grshrink_bases import Smooth
from grshrink_bases.cycles import Cycle


def fitted(mean, rows, seed, k=None):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    data = {"x": x, "y": mean(x) + rng.normal(size=rows)}
    results = GRShrink.from_formula(f"y ~ s(x, k={k})", data).fit()
    return results, np.mean((results.fittedvalues - mean(x)) ** 2)


@pytest.mark.parametrize(("cycles", "rows", "trend"), [(13, 200, 0), (13, 200, 2), (30, 500, 0)])
def test_a_fast_sine_as_high_as_the_noise_is_found(cycles, rows, trend):
    def mean(x):
        return np.sin(2 * np.pi * cycles * x) + trend * np.sin(4 * x)

    assert np.mean([fitted(mean, rows, seed)[1] for seed in range(5)]) < 0.2  # flat gives 0.5


def test_noise_on_a_fine_basis_is_not_taken_for_a_cycle():
    edf = [fitted(lambda x: x, 300, seed, k=120)[0].edf for seed in range(20)]
    assert max(edf) < 8
    assert np.mean(edf) < 3


@given(st.floats(2.5, 60), st.integers(0, 100))
def test_a_cycle_starts_with_its_cosine_and_sine_and_keeps_the_line(repeats, seed):
    x = np.sort(np.random.default_rng(seed).choice(1000, 900, replace=False)) + 1990.0
    basis = Smooth().fit(x).holding(Cycle(repeats))
    line, _, cycle = (basis.columns(x) @ part.expansion for part in basis.parts)
    position = (x - x[0]) / np.ptp(x)
    angles = 2 * np.pi * repeats * position
    np.testing.assert_allclose(line[:, 0], position, atol=1e-9)
    np.testing.assert_allclose(cycle[:, :2].T, [np.cos(angles), np.sin(angles)], atol=0.05)
