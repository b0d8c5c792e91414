"""Results that others have published: NIST's certified values and the paper's tables."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.paper_study import METHODS, PUBLISHED, simulate
from grshrink import GRShrink, datasets

POLYNOMIAL = "y ~ x + " + " + ".join(f"I(x**{power})" for power in range(2, 11))


def certified(name):
    """NIST's coefficients and their standard errors."""
    text = (datasets.FOLDER / "nist" / f"{name}.dat").read_text()
    return np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)", text, re.MULTILINE), dtype=float).T


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("name", "formula", "digits"), [("Longley", "y ~ .", 10), ("Filip", POLYNOMIAL, 6)]
)
def test_ols_matches_nist(name, formula, digits, standardize):
    data = getattr(datasets, f"load_{name.lower()}")()
    results = GRShrink.from_formula(formula, data, standardize=standardize).fit("ols")
    assert_allclose([results.params, results.bse], certified(name), rtol=10.0**-digits)


@pytest.mark.parametrize("basis", PUBLISHED)
def test_bgr1_bgr2_and_lse_agree_with_the_papers_table(basis):
    chosen = {name: METHODS[name] for name in ("BGR1", "BGR2", "LSE")}
    columns = [list(METHODS).index(name) for name in chosen]
    for (p, sigma), published in PUBLISHED[basis].items():
        means, errors = np.array(published)[:, columns]
        ours = simulate(basis, p, sigma, chosen, replicates=40)
        assert np.all(np.abs(ours.mean() - means) < 3 * np.hypot(ours.sem(), errors)), (p, sigma)
