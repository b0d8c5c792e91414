"""Text that stands for numbers or dates is refused, and labels that nearly match are shown."""

import pandas as pd
import pytest

from grshrink import GRShrinkError

from .inputs import FRAME, N, assert_same_fit, fit, with_value


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (FRAME.x.map("{:.2f}".format).str.replace(".", ","), r"'\d,\d\d'"),
        (FRAME.x.map("{:.0%}".format).str.replace("%", " kg"), r"'\d+ kg'"),
        (with_value("x", "n/a").x, "'n/a'"),
        (with_value("x", "n/a").x.astype(str), "'n/a'"),
        (with_value("k", "?").k, r"'\?'"),
        (pd.date_range("2020", periods=N).strftime("%Y-%m-%d"), "'2020-"),
    ],
)
@pytest.mark.parametrize("term", ["s(v)", "v", "np.log(v)", "I(v * 2)", "v:z", "s(x, by=v)"])
def test_numbers_held_as_text_are_shown_in_an_error(values, shown, term):
    with pytest.raises(GRShrinkError, match=shown):
        fit(f"y ~ {term}", FRAME.assign(v=values))


def test_a_few_numeric_codes_and_anything_in_c_are_factors():
    codes = FRAME.assign(k=FRAME.k.astype(str), x=FRAME.x.map("{:.1f}".format))
    assert_same_fit(fit("y ~ k", codes), fit("y ~ C(k)"))
    bands = FRAME.assign(age=[f"{5 * (at % 15)}-{5 * (at % 15) + 4}" for at in range(N)])
    assert len(fit("y ~ age", bands).params) == 15
    assert len(fit("y ~ C(x)", codes).params) == codes.x.nunique()
