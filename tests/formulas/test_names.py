"""Any name or label works, and stays text."""

import csv
import random  # noqa: F401  (a caller's name that a formula function shares)

import pytest
from numpy.testing import assert_allclose

from grshrink import FormulaError

from .inputs import FRAME, assert_same_fit, fit


@pytest.mark.parametrize("name", ["body mass", "2nd", "a.b", "lambda", "größe", "µg", "a'b^c", "s"])
def test_any_column_name_works_in_backticks_q_and_a_dot(name):
    frame, expected = FRAME[["y", "x"]].rename(columns={"x": name}), fit("y ~ s(x)")
    for formula in f"y ~ s(`{name}`)", f"y ~ s(Q({name!r}))", f"y ~ . - `{name}` + s(`{name}`)":
        assert_allclose(fit(formula, frame).predict(frame), expected.fittedvalues)
    assert list(fit("y ~ .", frame).params.index) == ["Intercept", name]
    if name.replace(".", "").isidentifier() and name != "lambda":
        assert_same_fit(fit(f"y ~ s({name})", frame), expected)
    else:
        for bare in f"y ~ {name}", f"y ~ s({name})":
            with pytest.raises(FormulaError, match="write `"):
                fit(bare, frame)


def test_variables_and_columns_may_share_a_functions_name():
    s, k, cubic, C, center = 5, 5, lambda v: v**3, "text", 0  # noqa: F841
    frame = FRAME.rename(columns={"x": "s", "g": "C", "z": "np", "k": "random"})
    results = fit("y ~ cubic(s, k=s) + C(C) + center(np) + np.abs(np) + random(random)", frame)
    assert_same_fit(results, fit("y ~ cubic(x, k=k) + g + z + abs(z) + random(k)"))


@pytest.mark.parametrize("text", ["<b>", "50%_a&b", "=1+1", '"); stop("'])
def test_names_and_levels_stay_text(text):
    frame = FRAME.assign(g=FRAME.g.replace("b", text)).rename(columns={"z": text})
    results = fit("y ~ . - w", frame)
    assert text in results.params.index and any("g[" in n for n in results.params.index)
    summary = results.summary()
    assert text in summary.as_text()
    assert "<b>" not in summary.as_html() and "50%_a&b" not in summary.as_latex()
    assert not any(
        cell.startswith("=") for row in csv.reader(summary.as_csv().splitlines()) for cell in row
    )
