import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize, sparse

from grshrink.algebra.blockwise import Extent, multiply_levels
from grshrink.algebra.cone import least_in_cone
from grshrink.algebra.covariance import Covariance
from grshrink.algebra.levels import LevelFactor, LevelGram

ROWS = np.arange(72)
#: Each row's level in groups that are nested, equal and crossed.
GROUPS = [ROWS // 3, ROWS // 6, ROWS // 18, ROWS // 3, ROWS % 5, ROWS % 7]


def factored(chosen, sizes, seed):
    """Give a factor, and its terms' dense columns and Λ in the order of elimination."""
    rng, columns, roots = np.random.default_rng(seed), [], []
    for at, size in zip(chosen, sizes, strict=False):
        indicators = np.eye(GROUPS[at].max() + 1)[GROUPS[at]]
        columns.append((indicators[:, :, None] * rng.normal(size=(72, 1, size))).reshape(72, -1))
        roots.append(rng.normal(size=(size, size)))
    extents = [Extent(z.shape[1] // len(r), len(r)) for z, r in zip(columns, roots, strict=True)]
    rows = sparse.csr_array(np.hstack(columns))
    gram = LevelGram.of((rows.T @ rows).tocsr(), extents)
    repeated = [np.kron(np.eye(extents[at].levels), roots[at]) for at in gram.order]
    factor = LevelFactor(gram, [roots[at] for at in gram.order])
    return factor, np.hstack([columns[at] for at in gram.order]), linalg.block_diag(*repeated)


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=4, unique=True),
    st.lists(st.integers(1, 4), min_size=4, max_size=4),
    st.integers(0, 100),
)
def test_elimination_agrees_with_dense_algebra(chosen, sizes, seed):
    factor, Z, scale = factored(chosen, sizes, seed)
    precision = np.eye(len(scale)) + scale.T @ Z.T @ Z @ scale
    inverse, products = np.linalg.inv(precision), Z.T @ np.cos(np.outer(ROWS, [1, 2]))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(precision)[1])
    solved = factor.backward(factor.scores(products))
    assert_allclose(solved, inverse @ scale.T @ products, atol=1e-9)
    gram = factor.gram
    for span, extent, informed in zip(gram.spans, gram.extents, factor.informed, strict=True):
        own = (np.eye(len(scale)) - inverse)[span, span].reshape(*extent, *extent)
        assert_allclose(informed, np.einsum("lalb->ab", own), atol=1e-9)
    covariance = Covariance(np.empty((len(scale), 0)), levels=factor.covariance)
    expected = scale @ inverse @ scale.T
    assert_allclose(covariance.matrix(lambda raw: raw), expected, atol=1e-9)
    assert_allclose(covariance.variances(lambda raw: raw, levelwise=True), expected.diagonal())
    assert_allclose(covariance.of_rows(Z), (Z @ expected @ Z.T).diagonal())


@pytest.mark.parametrize(("chosen", "crossed"), [((2, 0, 1), 0), ((4, 0), 5), ((0, 5, 1), 7)])
def test_only_crossed_terms_are_left_dense(chosen, crossed):
    assert factored(chosen, [1] * 3, 0)[0].gram.crossed == crossed


def test_the_compiled_product_of_many_levels_may_overwrite_its_input():
    blocks, values = np.random.default_rng(0).normal(size=(2, 2500, 3, 3))
    expected = blocks @ values
    multiply_levels(blocks, values, values)
    assert_allclose(values, expected, atol=1e-12)


@given(st.integers(0, 1000), st.booleans())
def test_no_valid_covariance_is_lower_than_the_one_found(seed, on_boundary):
    rng = np.random.default_rng(seed)
    directions = np.array([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
    root, half, gradient = rng.normal(size=(2, 2)), rng.normal(size=(5, 3)), 5 * rng.normal(size=3)
    start = root * [1, not on_boundary] @ root.T + 1e-9 * np.eye(2)

    def height(x):
        return gradient @ x + np.sum((half @ x) ** 2) / 2

    def by_root(entries):
        lower = np.array([[entries[0], 0], entries[1:]])
        return height((lower @ lower.T - start)[np.tril_indices(2)])

    found = least_in_cone(start, gradient, half.T @ half, directions)
    assert np.linalg.eigvalsh(start + np.tensordot(found, directions, 1))[0] > -1e-12
    assert height(found) <= optimize.minimize(by_root, np.ones(3)).fun + 1e-7
