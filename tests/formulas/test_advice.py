"""A wrong formula's error says what to write, and that fits the model asked for."""

import numpy as np
import pytest

from grshrink import FormulaError, GRShrinkError

from .inputs import fit


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ('y ~ s(x, bs="cc")', "period="),
        ("y ~ s(x):g", "by=g"),
        ("y ~ s(x, by='g')", "without quotes"),
        ("y ~ s(x, 10)", "k=10"),
        ("y ~ s(x, K=10)", "Did you mean 'k'"),
        ("y ~ s(g)", "is text"),
        ("y ~ s(x) + mix(z)", r"Use s\(\)"),
        ("y ~ random(g):x", "term of its own"),
        ("y ~ s(flags)", "Did you mean 'flag'"),
        ("y ~ . - flags", "Did you mean 'flag'"),
        ("y ~ np.log(type)", "Unknown column 'type'"),
        ("y ~ cubc(x)", "Did you mean 'cubic'"),
        ("y ~ C(g, Treatment('d'))", "reference level"),
        ("y ~ x +", "Cannot read"),
        ("y ~ s(x", "Cannot read"),
        ("x + z", "response"),
        ("y + z ~ x", "one response"),
        ("y ~ 0", "no terms"),
        ("g ~ x", "is text"),
        ("y ~ I(1 < x < 2)", "&"),
        ("y ~ I(x * 1e200)", "units"),
    ],
)
def test_a_wrong_formula_says_what_to_write(formula, message):
    with pytest.raises(GRShrinkError, match=message):
        fit(formula)


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / np.max(x))",
        "I(x / max(x))",
        "I(x > np.median(x))",
        "s(x.rank())",
        "z.shift().fillna(0)",
        "np.cumsum(x)",
        "pd.qcut(x, 3)",
        "pd.cut(x, 3)",
        "I(x[::-1].to_numpy())",
        "x.groupby(g).transform('mean')",
        "capped(x)",
    ],
)
def test_an_expression_that_depends_on_other_rows_points_to_center(term):
    def capped(values):
        return np.minimum(values, values.quantile(0.99))

    with pytest.raises(FormulaError, match=r"center\(\)"):
        fit(f"y ~ {term}")
