"""A wrong formula's error says what to write, and that fits the model asked for."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grshrink import FormulaError, GRShrinkError

from .inputs import FRAME, N, assert_same_fit, fit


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


#: A formula that is refused, where its error's advice stands, and the model that it asked for.
ADVISED = [
    ("{x}^3", r"write (I\(.*\))\.", "cube"),
    ("({x}:z)^2", r"write (I\(.*\))\.", "squared"),
    ("s({x}, k=5):{g}", r"write (.*)\.$", "s(x, k=5, by=g)"),
    ("flag:{g}:s({x}, k=4)", r"write (.*)\.$", "s(x, k=4, by=pair)"),
    ("I({a} ^ {b})", r"exclusive or write (.*);", "either"),
    ("I({a} ^ {b})", r"power write (.*)\.$", "power"),
    ("(1|{k} + {j})", r"crossed groups write (.*), and", "random(k) + random(j)"),
    ("random({k} * {j})", r"for pairs (.*)\. Arith", "random(cell)"),
]
WIDER = FRAME.assign(j=np.arange(N) % 4, high=FRAME.z > 0, cube=FRAME.x**3)
WIDER = WIDER.assign(
    squared=(WIDER.x * WIDER.z) ** 2,
    pair=WIDER.g + WIDER.flag.astype(str),
    either=WIDER.flag ^ WIDER.high,
    power=WIDER.flag.astype(int) ** WIDER.high.astype(int),
    cell=10 * WIDER.k + WIDER.j,
)
ROLES = {"x": "x", "g": "g", "a": "flag", "b": "high", "k": "k", "j": "j"}


@pytest.mark.parametrize(("wrong", "advice", "meant"), ADVISED)
@settings(max_examples=6)
@given(
    st.sampled_from(["{}_1", "{}.v", "`{} (kg)`", "Q('{}-1')", "`{}:|/`", "é{}"]),
    st.sampled_from(["", "w + "]),
)
def test_any_formula_that_an_error_advises_fits_the_model_asked_for(
    wrong, advice, meant, form, rest
):
    typed = {role: form.format(role) for role in ROLES}
    names = {
        role: text.removeprefix("Q('").removesuffix("')").strip("`") for role, text in typed.items()
    }
    frame = WIDER.assign(**{names[role]: WIDER[column] for role, column in ROLES.items()})
    with pytest.raises(FormulaError) as error:
        fit(f"y ~ {rest}{wrong.format(**typed)}", frame)
    advised = re.search(advice, str(error.value))[1]
    assert_same_fit(*(fit(f"y ~ {rest}{each}", frame, "ols") for each in (advised, meant)))


def test_the_advice_for_a_fixed_smooth_gives_mgcvs_degrees_of_freedom():
    with pytest.raises(FormulaError) as error:
        fit("y ~ s(x, k=5, fx=TRUE)")
    term, unshrunk = re.search(r"write (.*) and pass unshrunk=(.*)\.$", str(error.value)).groups()
    assert fit(f"y ~ {term}", unshrunk=eval(unshrunk)).edf == pytest.approx(5)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + 1|k", "parentheses"),
        ("y ~ (x * z|k)", r"I\(\)"),
        ("y ~ s(x, by=g:k)", r"C\(k\)"),
        ("y ~ s(x, k, bs='fs')", r"C\(\)"),
        ("y ~ np.sqrt(x, z)", "takes 1 argument"),
        ("y ~ poly(k, 3)", "distinct values"),
        ("y ~ poly(x, z)", "give it a value"),
        ("y ~ poly(x, z, degree=2)", "one variable"),
        ("y ~ te(x, z):g", "term of its own"),
    ],
)
def test_a_spelling_that_could_be_misread_is_refused(formula, message):
    with pytest.raises(GRShrinkError, match=message):
        fit(formula)
