import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

from grshrink.algebra.decomposition import decompose_gram, eigh, independent_blocks


@given(st.lists(st.integers(20, 60), min_size=8, max_size=10), st.integers(0, 99))
def test_independent_blocks_give_the_singular_values_of_the_whole(sizes, seed):
    rng = np.random.default_rng(seed)
    X = linalg.block_diag(*(rng.normal(size=(size + 5, size)) for size in sizes))
    X = np.linalg.qr(rng.normal(size=(len(X), len(X))))[0] @ X
    assert [each.stop - each.start for each in independent_blocks(X.T @ X)] == sizes
    (left, values, right, _), _ = decompose_gram(X, 1e-13)
    assert_allclose(values, linalg.svdvals(X))
    assert_allclose(left * values @ right.T, X, atol=1e-10)


def test_eigenvalues_are_found_where_divide_and_conquer_fails(monkeypatch):
    def fail(_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "eigh", fail)
    assert_allclose(eigh(np.array([[2.0, 1.0], [1.0, 2.0]]))[0], [1, 3])
