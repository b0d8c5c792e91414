import itertools

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from grshrink.kummer import beta_mode, beta_moments


def exact(a, b, t_squared, size):
    """The four quantities from the raw moments of w, at 120 digits."""
    with mpmath.workdps(120):
        a, b, z = mpmath.mpf(a), mpmath.mpf(b), mpmath.mpf(t_squared) / 2
        c = b + mpmath.mpf(size) / 2
        whole, first, second = (
            mpmath.beta(a + j, c) * mpmath.hyp1f1(a + j, a + c + j, z, maxterms=10**6)
            for j in range(3)
        )
        mean = first / whole
        evidence = mpmath.log(whole / mpmath.beta(a, b))
        return [float(x) for x in (mean, 1 - mean, second / whole - mean**2, evidence)]


def assert_exact(cases):
    ours = np.array(beta_moments(*np.transpose(cases))).T
    for case, got in zip(cases, ours, strict=True):
        expected = exact(*case)
        assert_allclose(got[:3], expected[:3], rtol=1e-10, err_msg=str(case))
        assert abs(got[3] - expected[3]) <= 1e-10 * max(1, abs(expected[3])), case


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


def test_moments_and_evidence_match_mpmath_over_the_whole_range():
    shapes = [0.001, 0.5, 1, 7.3, 100]
    squares = [0, 1e-12, 0.3, 9, 70, 163, 180, 590, 610, 1500, 2e4, 3e4, 2e11, 1e20]
    assert_exact(list(itertools.product(shapes, shapes, squares, [1])))


def test_the_default_priors_extreme_shapes_match_mpmath():
    shapes = [(1e-11, 10), (1e-5, 10), (5, 5), (10, 1e-15)]
    squares = [0, 2, 60, 110, 150, 240, 250, 400, 1e9]
    assert_exact([(a, b, t, m) for a, b in shapes for t in squares for m in (1, 6)])


def test_thousands_of_components_sharing_a_weight_match_mpmath():
    shapes = [(1e-11, 10), (1, 0.5), (10, 1e-15)]
    ratios = [0.1, 0.9, 1, 1.15, 1.4, 2, 3.9, 4.3, 15, 1e6]
    assert_exact([(a, b, m * x, m) for a, b in shapes for x in ratios for m in (400, 3000)])


@given(powers_of_ten(-3, 2), powers_of_ten(-3, 2), powers_of_ten(-3, 6), st.integers(1, 50))
def test_any_prior_matches_mpmath(a, b, t_squared, size):
    assert_exact([(a, b, t_squared, size)])


@given(powers_of_ten(-11, 2), powers_of_ten(-15, 2), st.integers(1, 2000))
def test_stronger_signals_are_shrunk_less(a, b, size):
    moments = beta_moments(a, b, np.geomspace(1e-2, 1e7, 60), size)
    assert np.all(np.diff(moments.shrinkage) > 0)
    assert np.all(moments.variance > 0)
    assert_allclose(moments.shrinkage + moments.complement, 1, rtol=1e-14)


@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_results_have_the_broadcast_shape(shape):
    assert all(part.shape == shape for part in beta_moments(1, 2, np.ones(shape)))


@given(st.floats(0.05, 20), st.floats(0.55, 20), st.floats(0, 200), st.integers(1, 4))
def test_the_mode_is_the_interior_peak_of_the_density(a, b, t_squared, size):
    w = np.linspace(0, 1, 100_001)[1:-1]
    density = (a - 1) * np.log(w) + (b + size / 2 - 1) * np.log1p(-w) + w * t_squared / 2
    rising = np.flatnonzero(np.diff(density) > 0)
    peak = w[rising[-1] + 1] if rising.size else 0
    assert beta_mode(a, b, t_squared, size) == pytest.approx(peak, abs=3e-5)
