"""The raw columns and their report, against patsy's own design matrices."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grshrink_bases import cubic, s, thin_plate
from grshrink_bases.blocks import dense
from grshrink_formulas import grid_step, prepare, prepare_arrays

RNG = np.random.default_rng(0)
N = 400
FRAME = pd.DataFrame(
    {
        "y": RNG.normal(size=N),
        "x": RNG.uniform(1, 2, N),
        "z": RNG.normal(5, 1, N),
        "k": RNG.integers(1, 5, N),
        "g": RNG.choice(list("abc"), N),
        "h": pd.Categorical(RNG.choice(list("uv"), N), categories=list("vu")),
        "flag": RNG.random(N) < 0.4,
        "t": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.permutation(N), unit="D"),
    }
)
NAMES = {
    "np": np,
    "pd": pd,
    "cubic": cubic,
    "thin_plate": thin_plate,
    "two": 2,
    "extra": RNG.normal(size=(N, 2)),
    "whole": [[1, 0], [0, 1], [-1, 2]],
    "trend": [[-1], [0], [1]],
    "double": lambda values: 2 * values,
}


def raw_columns(design, rows):
    return np.hstack([dense(block) for block in design.blocks(rows.table)])


def assert_matches_patsy(formula):
    design, rows = prepare(formula, FRAME, namespace=NAMES)
    y, expected = patsy.dmatrices(formula, FRAME, eval_env=patsy.EvalEnvironment([NAMES]))
    assert design.parameter_names == expected.design_info.column_names
    assert [term.name for term in design.terms] == expected.design_info.term_names
    raw = raw_columns(design, rows)
    spans = [np.eye(design.width)[:, where] for where in design.slices]
    spans = [
        span @ term.basis.expansion if term.basis else span
        for span, term in zip(spans, design.terms, strict=True)
    ]
    coefficients = np.hstack(spans)
    np.testing.assert_allclose(
        expected @ design.report(coefficients), raw @ coefficients, atol=1e-8
    )
    np.testing.assert_allclose(rows.table.response, y[:, 0])
    assert np.linalg.matrix_rank(raw @ coefficients) == np.linalg.matrix_rank(expected)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x + z + g",
        "0 + x + g + h",
        "g * h * C(k)",
        "g:h",
        "0 + g:h",
        "g:h + g:C(k)",
        "x * g + z:h",
        "g / x",
        "(x + z + g)**2 - x:z",
        "x:z + z:g:x",
        "flag + x + flag:x + flag * g",
        "0 + flag",
        "flag:x",
        "g:flag",
        "C(g, Sum) * C(k, Poly) + C(h, Helmert):x",
        "0 + C(g, Diff) + C(k, Treatment(reference=3))",
        "C(g, Treatment('b')):C(k, Sum)",
        "C(g, levels=['c', 'a', 'b'])",
        "C(g, whole) + x",
        "0 + C(g, whole)",
        "C(g, trend) + x",
        "C(k - 1) + I(x > 1.5) + I(g == 'a'):z",
        "np.log(x) + I(z**two) + center(x):standardize(z, ddof=1) + double(z)",
        "bs(x, df=5) * g + cr(z, df=4)",
        "te(cr(x, df=3), cc(z, df=3))",
        "extra * bs(x, df=3) + g:extra",
        "extra[:, 0] + np.column_stack([x, z])",
        "cubic(x, k=5) + thin_plate(z, k=4) + g",
        "g + cubic(x, k=5):g",
        "C(t.dt.month) + g.str.upper() + x.clip(1.2, 1.8) + k.isin([1, 2])",
        "pd.cut(x, [0, 1.5, 3]) + np.where(z > 5, x, 0)",
        "Q('x') + I(z[:])",
    ],
)
def test_names_and_coefficients_are_those_of_patsy(terms):
    assert_matches_patsy(f"np.exp(y) ~ {terms}")


@given(
    st.lists(
        st.lists(
            st.sampled_from(["x", "z", "g", "C(h, Sum)", "flag", "extra"]),
            min_size=1,
            max_size=3,
            unique=True,
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from("01"),
)
def test_any_sum_of_products_is_coded_as_patsy_codes_it(terms, intercept):
    assert_matches_patsy(f"y ~ {intercept} + " + " + ".join(map(":".join, terms)))


def test_contrasts_are_orthonormal_and_add_only_what_lower_terms_lack():
    design, _ = prepare("y ~ g * C(k) + x:g", FRAME)
    main, crossed, slopes = (design.terms[design.find(n)] for n in ("g", "C(k):g", "x:g"))
    for term, rank in (main, 2), (crossed, 6), (slopes, 3):
        (basis,) = term.contrasts()
        np.testing.assert_allclose(basis.T @ basis, np.eye(rank), atol=1e-12)
    cells = crossed.contrasts()[0].reshape(3, 4, 6)
    assert max(np.abs(cells.sum(axis=0)).max(), np.abs(cells.sum(axis=1)).max()) < 1e-12


def test_a_smooth_by_a_factor_has_a_copy_per_level_and_brings_the_main_effect():
    design, rows = prepare("y ~ s(x, by=g, k=6)", FRAME)
    assert [term.name for term in design.terms] == ["Intercept", "g", "s(x, by=g, k=6)"]
    expected = np.hstack([s(FRAME.x, k=6) * (FRAME[["g"]] == g).to_numpy() for g in "abc"])
    np.testing.assert_allclose(dense(design.term_block(2, rows.table)), expected)
    assert len(prepare("y ~ C(g, Sum) + s(x, by=g)", FRAME)[0].terms) == 3


def test_a_smooth_by_a_number_is_multiplied_by_it():
    design, rows = prepare("y ~ s(x, by=z, k=6)", FRAME)
    assert [term.name for term in design.terms][1] == "z"
    expected = s(FRAME.x, k=6) * FRAME[["z"]].to_numpy()
    np.testing.assert_allclose(dense(design.term_block(2, rows.table)), expected)


def test_a_new_level_of_a_random_effect_is_a_row_of_zeros():
    design, _ = prepare("y ~ 0 + random(g)", FRAME)
    new = design.new_rows({"g": ["b", "new"]})
    assert raw_columns(design, new.rows).tolist() == [[0, 1, 0], [0, 0, 0]]


def test_one_term_is_evaluated_from_its_own_variables_alone():
    design, rows = prepare("y ~ s(np.log(x), by=h) + z + g", FRAME)
    at = design.find("s( np.log(x), by = h)")
    alone = design.term_rows(at, FRAME[["x", "h"]]).rows.table
    np.testing.assert_array_equal(
        dense(design.term_block(at, alone)), dense(design.term_block(at, rows.table))
    )


def test_dates_are_days_from_the_first_and_display_as_dates():
    design, rows = prepare('y ~ s(t, period="week")', FRAME)
    days = design.arguments(1, rows.table)[:, 0]
    np.testing.assert_array_equal(days, (FRAME.t - FRAME.t.min()).dt.days)
    assert list(design.display(1, 0, days)) == list(FRAME.t)
    assert design.terms[1].basis.period == 7


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_design_with_a_local_function_can_be_copied(clone):
    formula = "y ~ double(x) + bs(z, df=4) + C(g, Sum) + s(t)"
    design, rows = prepare(formula, FRAME, namespace=NAMES)
    again = clone(design)
    np.testing.assert_array_equal(
        raw_columns(again, again.new_rows(FRAME).rows), raw_columns(design, rows)
    )


def test_a_constant_column_of_an_array_is_its_intercept():
    exog = np.column_stack([FRAME.x, np.full(N, 2.0), FRAME.z])
    design, rows = prepare_arrays(FRAME.y.to_numpy(), exog)
    assert (design.parameter_names, design.intercept) == (["x1", "const", "x2"], 1)
    assert rows.index is None and not design.labelled
    np.testing.assert_allclose(exog @ design.report(np.eye(3)), raw_columns(design, rows))
    new = np.array([[1.0, 0.0, 3.0], [2.0, 5.0, 1.0]])
    np.testing.assert_allclose(
        new @ design.report(np.eye(3)), raw_columns(design, design.new_rows(new).rows)
    )


def test_a_frame_of_mixed_columns_keeps_its_order_and_names():
    exog = FRAME[["x", "g", "flag"]].assign(one=1)
    design, rows = prepare_arrays(FRAME.y, exog)
    assert design.parameter_names == ["x", "g[T.b]", "g[T.c]", "flag", "one"]
    expected = np.column_stack([exog.x, exog.g == "b", exog.g == "c", exog.flag, exog.one])
    np.testing.assert_allclose(
        expected @ design.report(np.eye(design.width)), raw_columns(design, rows), atol=1e-12
    )


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (np.arange(50) // 2 * 3, 3),
        (np.cumsum(RNG.choice([1, 1, 2, 7, 40], 200)) / 12, 1 / 12),
        (pd.date_range("2001", periods=90, freq="MS").delete(range(9, 40)).to_julian_date(), 30.4),
        (np.round(1959 + np.arange(50) / 12, 3), 1 / 12),
        (RNG.random(200), None),
        (np.arange(50.0) ** 2, None),
    ],
)
def test_a_grid_may_have_repeats_and_gaps(values, step):
    assert grid_step(np.unique(values)) == (step and pytest.approx(step, rel=0.01))
    term = prepare("y ~ s(x)", {"y": np.arange(len(values)), "x": values})[0].terms[1]
    assert (term.gridded, term.distinct) == (step is not None, len(np.unique(values)))


@pytest.mark.parametrize("data", [FRAME, dd.from_pandas(FRAME.sort_values("z"), 9, sort=False)])
def test_a_smooth_by_a_factor_knows_where_each_level_ends(data):
    limits = prepare("y ~ s(x, z, by=h)", data)[0].terms[-1].level_limits
    expected = FRAME.groupby("h", observed=True)[["x", "z"]].agg(["min", "max"])
    np.testing.assert_array_equal(limits.reshape(2, 4), expected)


def test_the_columns_of_excluded_terms_are_not_needed():
    design, rows = prepare("y ~ s(x, by=h) + z:k + random(g) + offset(k)", FRAME)
    left_out = [design.find("random(g)"), design.find("z:k")]
    table = design.new_rows(FRAME[["x", "h", "k"]].assign(z=np.nan), exclude=left_out).rows.table
    at = design.find("s(x)")
    np.testing.assert_array_equal(*(dense(design.term_block(at, t)) for t in (table, rows.table)))
    np.testing.assert_array_equal(table.offset, FRAME.k)
    with pytest.raises(ValueError, match=r"exclude=\['random\(g\)'\]"):
        design.new_rows(FRAME.drop(columns="g"))
