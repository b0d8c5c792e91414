import numpy as np
import pytest
from numpy.testing import assert_allclose

from grshrink_bases import Smooth
from grshrink_bases.blocks import column_sums, dense_all, indicators, split_by, squared_products


@pytest.mark.parametrize("rows", [50, 3000])
def test_sums_over_banded_rows_are_those_of_the_rows_written_out(rows):
    rng = np.random.default_rng(0)
    x, codes = rng.uniform(size=(rows, 1)), rng.integers(5, size=rows)
    curve = Smooth(k=12).fit(x[:, 0]).block(x)
    blocks = [x, split_by(curve, codes, 5), rng.normal(size=(rows, 3)), indicators(codes, 5)]
    written, root = dense_all(blocks), rng.normal(size=(69, 69))
    assert_allclose(squared_products(blocks, root), ((written @ root) ** 2).sum(axis=1))
    assert_allclose(column_sums(blocks, x[:, 0]), x[:, 0] @ written)
