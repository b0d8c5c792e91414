"""Text that stands for numbers or dates is refused, and labels that nearly match are shown."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from grshrink import DataError, GRShrinkError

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


AMOUNTS = pd.Series(np.arange(N) * 37.5 - 1200, FRAME.index)
DAYS = pd.Series(pd.date_range("2020-01-05", periods=N), FRAME.index)
CLOCK = pd.Series(pd.to_timedelta(np.arange(N) * 7, unit="min"), FRAME.index)
WRITTEN = {
    "currency": (AMOUNTS, AMOUNTS.map("CHF {}".format)),
    "thousands": (AMOUNTS, AMOUNTS.map("${:,.2f}".format)),
    "accounts": (AMOUNTS, AMOUNTS.map(lambda v: f"({-v})" if v < 0 else f"{v}")),
    "minus": (AMOUNTS, AMOUNTS.map(lambda v: f"{v}".replace("-", "−"))),
    "comma": (AMOUNTS, AMOUNTS.map(lambda v: f"{v:_.2f} €".replace(".", ",").replace("_", "."))),
    "percent": (AMOUNTS, AMOUNTS.map("{}%".format)),
    "stray": (AMOUNTS.mask(AMOUNTS == 0), AMOUNTS.map(lambda v: f"{v}" if v else "n/a")),
    "time": (CLOCK, (DAYS + CLOCK).dt.time),
    "minutes": (CLOCK, (DAYS + CLOCK).dt.strftime("%H:%M")),
    **{
        form: (DAYS, DAYS.dt.strftime(form))
        for form in ("%d-%b-%y", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%F")
    },
}


@pytest.mark.parametrize(("meant", "text"), WRITTEN.values(), ids=WRITTEN)
@pytest.mark.parametrize("term", ["v", "s(v)"])
def test_the_conversion_that_an_error_gives_recovers_the_values(meant, text, term):
    for data in FRAME.assign(v=text), pd.concat([FRAME.assign(v=text)] * 3):
        with pytest.raises(DataError) as error:
            fit(f"y ~ {term}", data)
        code = re.search(r'as with (.*"coerce"\))\.', str(error.value))[1]
        assert_array_equal(eval(code, {"pd": pd, "data": data})[:N], meant)


@pytest.mark.parametrize("form", ["Q{} of FY20", "{:x}-ab", "about {} or so"])
def test_text_with_a_value_for_most_rows_is_a_factor_only_on_request(form):
    frame = FRAME.assign(v=[form.format(min(at, 70)) for at in range(N)])
    with pytest.raises(DataError, match=r"value of their own.*C\(v\)"):
        fit("y ~ v", frame)
    assert (
        len(fit("y ~ C(v)", frame).params)
        == len(fit("y ~ v", frame.astype({"v": "category"})).params)
        == 71
    )
    assert len(fit("y ~ v", pd.concat([frame, frame])).params) == 71


@pytest.mark.parametrize("other", [1.0, np.nan])
def test_a_row_of_units_is_shown_even_if_it_was_dropped(other):
    frame = with_value("x", other, 0, with_value("y", "kg", 0, FRAME.astype({"y": str})))
    with pytest.raises(DataError, match="'kg' is text"):
        fit("y ~ x", frame)


@pytest.mark.parametrize(
    ("one", "twin"), [*(("a", x) for x in ("a ", "A", "a.", "\u00a0a")), ("é", "e\u0301"), (1, "1")]
)
@pytest.mark.parametrize("term", ["C(g)", "random(g)"])
def test_labels_that_differ_only_by_accident_are_shown(one, twin, term):
    frame = with_value("g", twin, frame=FRAME.astype({"g": object}).replace({"g": {"a": one}}))
    with pytest.warns(UserWarning, match="differ only in") as caught:
        fit(f"y ~ {term}", frame)
    assert repr(one) in str(caught[0].message) and repr(twin) in str(caught[0].message)
    assert "tests" in caught[0].filename


def test_a_blank_label_and_rounded_ids_are_noticed_but_grades_are_not():
    with pytest.warns(UserWarning, match="blank label ''"):
        fit("y ~ g", with_value("g", ""))
    with pytest.warns(UserWarning, match="may have merged"):
        fit("y ~ random(k)", FRAME.assign(k=2.0**60 + 300 * FRAME.k))
    with warnings.catch_warnings(action="error"):
        fit("y ~ g", FRAME.assign(g=np.resize(["A+", "A-", "A", "<5", ">5", "5"], N)))


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (FRAME.k.astype(str), FRAME.k),
        (FRAME.k.map("{:03}".format), FRAME.k),
        (FRAME.g, FRAME.k),
        (FRAME.k.astype("category"), FRAME.k.astype(str)),
        (FRAME.k, FRAME.k.astype(str)),
    ],
)
def test_groups_of_another_type_in_new_data_are_refused(trained, new):
    with pytest.raises(DataError, match=r"which is (not )?text|is text, not a number"):
        fit("y ~ random(v)", FRAME.assign(v=trained)).predict(FRAME.assign(v=new))


def test_a_new_level_that_resembles_a_known_one_is_shown():
    frame = FRAME.astype({"k": str})
    with pytest.warns(UserWarning, match="'2 ' is not '2'"):
        fit("y ~ random(k)", frame).predict({"k": "2 "})
    with pytest.raises(DataError, match="'B' is not 'b'"):
        fit("y ~ g").predict({"g": "B"})
    with pytest.raises(DataError, match=r"random\(\) predicts new levels"):
        fit("y ~ g").predict({"g": "d"})
