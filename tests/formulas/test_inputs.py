"""The data that users really bring: each gives the fit on clean data, or an error that says why."""

import csv
import datetime
import random  # noqa: F401  (a caller's name that a formula function shares)
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import DataError, FormulaError, GRShrink, GRShrinkError

N = 120
FORMULA = "y ~ s(x) + z + g + k + flag"


def make_frame():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, N),
            "z": rng.normal(size=N),
            "g": rng.choice(list("abc"), N),
            "k": rng.integers(1, 4, N),
            "flag": rng.random(N) < 0.5,
            "w": rng.uniform(0.5, 2, N),
        },
        index=pd.Index(rng.permutation(N) + 1000),
    )
    mean = np.sin(3 * frame.x) + frame.z + (frame.g == "b") + 0.3 * frame.k + frame.flag
    return frame.assign(y=mean + rng.normal(0, 0.3, N))


FRAME = make_frame()


def fit(formula=FORMULA, data=FRAME, prior=None, **options):
    return GRShrink.from_formula(formula, data, eval_env=1, **options).fit(prior)


def assert_same_fit(one, other, tolerance=1e-7):
    assert one.nobs == other.nobs
    assert_allclose(one.fittedvalues, other.fittedvalues, rtol=0, atol=tolerance)
    assert one.edf == pytest.approx(other.edf, abs=10 * tolerance)


def with_value(column, value, row=5, frame=FRAME):
    values = frame[column].to_numpy(dtype=float if isinstance(value, float) else object, copy=True)
    values[row] = value
    return frame.assign(**{column: values})


@pytest.fixture(scope="module")
def plain():
    return fit()


# Missing and infinite values


@pytest.mark.parametrize("term", ["s(x)", "center(x)", "np.log(x)", "bs(x, df=5)", "I(x > 2)"])
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_missing_value_gives_the_fit_on_the_complete_rows(term, column):
    row = FRAME.x.argmax()
    results = fit(f"y ~ {term}", with_value(column, np.nan, row))
    expected = fit(f"y ~ {term}", FRAME.drop(FRAME.index[row]))
    assert_same_fit(results, expected)
    assert_allclose(results.params, expected.params)
    assert results.fittedvalues.index.equals(expected.fittedvalues.index)


def test_the_summary_counts_dropped_rows_and_unused_columns_drop_none():
    holed = with_value("g", None, 7, with_value("x", np.nan)).assign(unused=np.nan)
    results = fit(data=holed)
    assert (results.nobs, results.record.dropped) == (N - 2, 2)
    assert any("dropped" in x.lower() and "2" in x for x in str(results.summary()).splitlines())


def test_a_column_with_no_values_is_named():
    with pytest.raises(DataError, match=r"no rows.*most often in z"):
        fit(data=with_value("x", np.nan).assign(z=None))


def test_missing_raise_names_the_column_and_row():
    with pytest.raises(DataError, match=f"x is missing in row {FRAME.index[5]}"):
        fit(data=with_value("x", np.nan), missing="raise")


def test_an_expression_that_fills_missing_values_keeps_their_rows():
    holed = with_value("z", np.nan)
    filled = holed.assign(z=holed.z.fillna(0), gap=holed.z.isna())
    assert_same_fit(fit("y ~ z.fillna(0) + np.isnan(z)", holed), fit("y ~ z + gap", filled))


@pytest.mark.parametrize("hole", [("x", np.nan), ("g", None), ("k", pd.NA), ("flag", None)])
def test_missing_values_in_new_data_stay_in_place_in_every_method(plain, hole):
    whole = FRAME[:8].set_axis(list("aabbccdd"))
    new = with_value(*hole, frame=whole)
    methods = [
        plain.predict,
        plain.residuals,
        lambda data: plain.get_prediction(data).summary_frame(),
        lambda data: plain.sample(3, data).T,
        lambda data: plain.partial_effect(hole[0], data)[["effect", "se"]],
    ]
    for method in methods:
        result, expected = method(new), method(whole).to_numpy(copy=True)
        expected[5] = np.nan
        assert result.index.equals(new.index)
        assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("rows", [FRAME[:0], FRAME[:2].assign(x=None), FRAME[:2].assign(g=np.nan)])
def test_new_data_with_no_complete_row_gives_only_nan(plain, rows):
    assert plain.predict(rows).isna().tolist() == [True] * len(rows)
    assert plain.get_prediction(rows).summary_frame().isna().to_numpy().sum() == 6 * len(rows)


@pytest.mark.parametrize(
    ("formula", "column", "value", "named"),
    [
        ("y ~ s(x)", "x", np.inf, "x"),
        ("y ~ I(1 / x)", "x", np.inf, "x"),
        ("y ~ x", "y", -np.inf, "y"),
        ("y ~ np.log(x)", "x", 0.0, r"np.log\(x\)"),
        ("y ~ s(np.log(x))", "x", -1.0, r"np.log\(x\)"),
        ("y ~ center(np.sqrt(x))", "x", -1.0, r"center\(np.sqrt\(x\)\)"),
    ],
)
def test_an_infinite_value_is_named_with_its_row(formula, column, value, named):
    bad, message = with_value(column, value), f"{named} is .* row {FRAME.index[5]}"
    with pytest.raises(DataError, match=message):
        fit(formula, bad)
    with pytest.raises(DataError, match=message):
        fit(formula).residuals(bad)


def test_arrays_drop_missing_rows_and_refuse_infinite_ones():
    y, exog = FRAME.y.to_numpy(), np.column_stack([np.ones(N), FRAME.x, FRAME.z])
    expected = GRShrink(y[1:], exog[1:]).fit()
    assert_same_fit(GRShrink(np.ma.array(y, mask=np.arange(N) == 0), exog).fit(), expected)
    exog[0, 2] = np.nan
    assert_same_fit(GRShrink(y, exog).fit(), expected)
    assert_allclose(expected.predict(exog), [np.nan, *expected.fittedvalues])
    exog[0, 2] = np.inf
    with pytest.raises(DataError, match="infinite in row 0"):
        GRShrink(y, exog)


# New data


def test_new_data_in_any_form_gives_the_values_of_a_large_batch(plain):
    expected = plain.get_prediction(FRAME).summary_frame().to_numpy()[3:4]
    row = FRAME.drop(columns="y").assign(other="text").iloc[3:4, ::-1]
    record = row.to_dict("records")[0]
    forms = row, row.iloc[0], record, [record], row.to_dict("list"), pl.from_pandas(row)
    for form in (*forms, pa.Table.from_pandas(row), row.to_records()):
        assert_allclose(plain.get_prediction(form).summary_frame(), expected, rtol=1e-10)


def test_new_rows_for_arrays_are_matched_by_name_or_else_by_position():
    exog = FRAME[["x", "z"]].assign(const=1.0)
    results = GRShrink(FRAME.y.sort_index(), exog).fit()
    expected = results.fittedvalues.to_numpy()
    unnamed = GRShrink(FRAME.y.to_numpy(), exog.to_numpy()).fit()
    assert_allclose(unnamed.predict(exog.set_axis(["x2", "x1", "const"], axis=1)), expected)
    assert_allclose(results.predict(exog.iloc[:, ::-1]), expected)
    assert_allclose(results.predict(exog.to_numpy().tolist()), expected)
    assert_allclose(results.predict(exog.to_numpy()[0]), expected[:1])
    with pytest.raises(DataError, match="has 3 columns, but the new rows have 2"):
        results.predict(np.ones((4, 2)))
    with pytest.raises(DataError, match="Unknown column 'z'"):
        results.predict(exog.rename(columns={"z": "Z"}))


@pytest.mark.parametrize("term", ["s(x)", "cubic(x)", "thin_plate(x)", "mix(x)", "bs(x, df=5)"])
def test_predictions_beyond_the_data_are_continuous_with_widening_bands(term):
    beyond = {"x": FRAME.x.max() + np.array([0, 1e-7, 1, 10, 1e4])}
    table = fit(f"y ~ {term}").get_prediction(beyond).summary_frame()
    assert np.isfinite(table.to_numpy()).all()
    assert table["mean"][1] == pytest.approx(table["mean"][0], abs=1e-4)
    assert table.mean_se[1:].is_monotonic_increasing
    line = fit(f"I(2 * x + 1) ~ {term}").predict({"x": [-10, 20]})
    assert_allclose(line, [-19, 41], atol=1e-3)


@pytest.mark.parametrize("term", ["g", "C(g)", "g:z", "s(x, by=g)"])
def test_an_unseen_level_is_named_with_the_known_ones(term):
    with pytest.raises(DataError, match=r"g\)? has the level 'd'.*'a', 'b', 'c'"):
        fit(f"y ~ {term}").predict(with_value("g", "d"))


def test_levels_are_matched_by_label():
    results = fit("y ~ g + C(k)")
    new = FRAME[FRAME.g != "a"]
    recoded = new.assign(g=pd.Categorical(new.g, ["c", "unused", "b"]), k=new.k.astype(float))
    assert_array_equal(results.predict(recoded), results.predict(new))


def test_an_expression_on_an_ordered_categorical_keeps_the_training_order():
    ordered = FRAME.assign(g=pd.Categorical(FRAME.g, list("cab"), ordered=True))
    results = fit("y ~ I(g > 'a') + g.cat.codes", ordered)
    assert_allclose(results.predict(FRAME), results.fittedvalues)


def test_an_unused_level_changes_nothing(plain):
    results = fit(data=FRAME.assign(g=pd.Categorical(FRAME.g, ["none", "a", "b", "c"])))
    pd.testing.assert_series_equal(results.params, plain.params)


# Containers and dtypes

HOLED = with_value("flag", None, 1, with_value("k", np.nan, 2, with_value("g", None, 3)))
CONTAINERS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "decimals": lambda frame: frame.assign(x=frame.x.map(Decimal), y=frame.y.map(Decimal)),
    "sparse": lambda frame: frame.astype({"z": "Sparse[float]"}),
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "polars enum": lambda frame: pl.from_pandas(frame).cast({"g": pl.Enum(list("abc"))}),
    "pyarrow": pa.Table.from_pandas,
    "arrow dictionary": lambda frame: pa.Table.from_pandas(frame.astype({"g": "category"})),
    "lists": lambda frame: frame.to_dict("list"),
    "arrays": lambda frame: {"short": [1], **{name: frame[name].to_numpy() for name in frame}},
    "shuffled series": lambda frame: {**dict(frame.items()), "z": frame.z.sort_index()},
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_fit_on_plain_dtypes(convert):
    for frame, clean in (FRAME, FRAME), (HOLED, FRAME.drop(FRAME.index[1:4])):
        results, expected = fit(data=convert(frame)), fit(data=clean)
        assert list(results.params.index) == list(expected.params.index)
        assert_same_fit(results, expected)
        assert_allclose(expected.predict(convert(frame)), expected.predict(frame))


@pytest.mark.parametrize("name", ["nullable", "arrow-backed", "objects", "polars", "pyarrow"])
def test_the_array_constructor_takes_the_same_containers(name):
    convert, frame = CONTAINERS[name], FRAME.reset_index(drop=True)
    exog = frame[["x", "k", "flag"]].assign(one=1)
    expected = GRShrink(FRAME.y.to_numpy(), exog.to_numpy(float)).fit()
    results = GRShrink(convert(frame)["y"], convert(exog)).fit()
    assert_same_fit(results, expected)


def test_narrow_types_give_the_float64_answer():
    narrow = FRAME.assign(
        k=(FRAME.x * 1000 + 49_000).astype(np.int32),
        small=FRAME.k.astype(np.uint8),
        z=FRAME.z.astype(np.float32),
        y=FRAME.y > 1,
        other=FRAME.z > 0,
    )
    formula = "y ~ I(k**2) + I(small - 2) + np.exp(z) + flag + I(flag + other):x + np.log(k)"
    wide = narrow.drop(columns="g").astype(float)
    assert_same_fit(fit(formula, narrow), fit(formula, wide), 1e-10)


@pytest.mark.parametrize("term", ["s(t)", "t", "cubic(t):g", "center(t)", "s(t, period='year')"])
def test_times_are_elapsed_days_in_any_unit_or_zone(term):
    seconds = np.round(FRAME.x * 3e7) - np.round(FRAME.x * 3e7).min()
    durations = pd.to_timedelta(seconds, unit="s")
    dates = pd.Timestamp("2020-03-01", tz="Europe/Paris") + durations
    numeric = term.replace("'year'", "365.25")
    expected = fit(f"y ~ {numeric}", FRAME.assign(t=seconds / 86_400))
    for times in durations, dates.dt.tz_convert(None), dates:
        results = fit(f"y ~ {term}", FRAME.assign(t=times))
        assert_same_fit(results, expected)
    tokyo = FRAME.assign(t=dates.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"))
    for new in tokyo, tokyo.astype({"t": object}), pl.from_pandas(tokyo), tokyo.astype({"t": str}):
        assert_allclose(results.predict(new), expected.fittedvalues, atol=1e-7)
    with pytest.raises(DataError, match="t held dates"):
        results.predict(FRAME.assign(t=seconds))


def test_dates_of_every_kind_are_dates_and_effects_show_them():
    dates = pd.Series(pd.date_range("2001-01-01", periods=N, freq="MS"), FRAME.index)
    expected = fit("y ~ s(t)", FRAME.assign(t=dates))
    for kind in dates.dt.date, dates.dt.to_period("M"), dates.astype("date32[pyarrow]"):
        assert_same_fit(fit("y ~ s(t)", FRAME.assign(t=kind)), expected)
    assert list(expected.partial_effect("s(t)").t.iloc[[0, -1]]) == [dates.min(), dates.max()]
    first = expected.predict({"t": [datetime.date(2001, 1, 1), None]})
    assert_allclose(first, [expected.fittedvalues.iloc[0], np.nan])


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


def test_the_callers_data_is_neither_changed_nor_relied_on():
    frame, extra, power = make_frame(), np.linspace(0, 1, N), [2]
    weights = frame.w.to_numpy(copy=True)
    formula = "y ~ s(x) + g + extra + I(z ** power[0])"
    model = GRShrink.from_formula(formula, frame, weights=weights)
    expected = fit(formula, frame, weights=weights).fittedvalues
    pd.testing.assert_frame_equal(frame, FRAME)
    frame.loc[:, ["x", "y", "z"]], frame.loc[:, "g"], extra[:], weights[:], power[0] = (
        0,
        "a",
        0,
        1,
        5,
    )
    assert_array_equal(model.fit().fittedvalues, expected)
    assert_allclose(model.fit().predict(FRAME.assign(extra=np.linspace(0, 1, N))), expected)


# Scale, weights and offsets


@pytest.mark.parametrize("prior", [None, "bgr1"])
@pytest.mark.parametrize("terms", ["s(x) + z", "cubic(x) + z", "x + z"])
def test_extreme_units_and_origins_change_nothing(terms, prior):
    frame = FRAME.assign(x=FRAME.x.rank() ** 2)
    expected = fit(f"y ~ {terms}", frame, prior)
    moved = frame.assign(x=1.7e15 + 1e7 * frame.x, z=1e-8 * frame.z, y=1e8 * (frame.y + 1e6))
    results = fit(f"y ~ {terms}", moved, prior)
    assert_allclose(results.predict(moved) / 1e8 - 1e6, expected.fittedvalues, atol=1e-6)
    assert results.edf == pytest.approx(expected.edf, abs=1e-5)


@pytest.mark.parametrize("terms", [["flag", "g"], ["g:flag", "g:C(k)", "x:g"]])
def test_without_an_intercept_the_order_of_factors_changes_nothing(terms):
    assert_same_fit(*(fit("y ~ 0 + " + " + ".join(order)) for order in (terms, terms[::-1])))


def test_the_scale_of_weights_changes_neither_coefficients_nor_bands():
    one, other = fit(weights="w"), fit(weights=FRAME.w * 1e9)
    assert_allclose(one.params, other.params, atol=1e-6)
    assert_allclose(one.get_prediction().conf_int(), other.get_prediction().conf_int(), atol=1e-6)


def test_rows_of_weight_zero_are_left_out_whatever_they_hold():
    out = (FRAME.x > 2.7) | (FRAME.g == "c")
    frame = FRAME.assign(w=FRAME.w * ~out, z=FRAME.z.mask(out, np.inf))
    assert_same_fit(fit(data=frame, weights="w"), fit(data=FRAME[~out], weights="w"), 1e-12)


def test_weights_offsets_and_subsets_are_aligned_by_index():
    ordered = FRAME.sort_index()
    chosen = FRAME[FRAME.flag]
    expected = smf.wls("I(y - z) ~ x + g", chosen, weights=chosen.w).fit().params
    for subset in ordered.flag, FRAME.flag.to_numpy(), "flag", chosen.index[::-1]:
        options = {"weights": ordered.w, "offset": ordered.z, "subset": subset}
        pd.testing.assert_series_equal(fit("y ~ x + g", FRAME, "ols", **options).params, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": FRAME.z}, "negative in row"),
        ({"weights": with_value("w", np.inf).w}, "weights is infinite"),
        ({"weights": np.zeros(N)}, "no rows"),
        ({"weights": FRAME.w.reset_index(drop=True)}, "index of weights does not match"),
        ({"weights": [1, 2]}, f"2 values for {N} rows"),
        ({"weights": "W"}, "Did you mean 'w'"),
        ({"offset": "g"}, "is text"),
        ({"subset": [1, 2]}, "label 1"),
        ({"subset": "x"}, "True and False"),
        ({"missing": "drops"}, "Did you mean 'drop'"),
        ({"weight": "w"}, "Did you mean 'weights'"),
        ({"family": "binomial"}, "Gaussian"),
        ({"prior": "bgr"}, "Did you mean 'bgr"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(GRShrinkError, match=message):
        fit(**options)


def test_an_offset_carries_over_to_new_data():
    expected = fit("I(y - z) ~ s(x)").fittedvalues + FRAME.z
    assert_allclose(fit("y ~ s(x) + offset(z)").predict(FRAME), expected)
    assert_allclose(fit("y ~ s(x)", offset="z").predict(FRAME), expected)
    by_value = fit("y ~ s(x)", offset=FRAME.z.to_numpy())
    assert_allclose(by_value.predict(FRAME, offset=FRAME.z.sort_index()), expected)
    with pytest.raises(DataError, match="need offset="):
        by_value.predict(FRAME)


def test_prediction_intervals_take_the_new_rows_weights():
    results, new = fit(weights="w"), FRAME[::-1]
    assert_allclose(results.get_prediction(new).var_resid, results.scale / new.w)
    assert_allclose(results.get_prediction(new, weights=4).var_resid, results.scale / 4)
    with pytest.warns(UserWarning, match="weight 1"):
        assert_allclose(results.get_prediction(new.drop(columns="w")).var_resid, results.scale)


# Degenerate designs


@pytest.mark.parametrize("term", ["s(v)", "cubic(v)", "thin_plate(v)", "mix(v)"])
@pytest.mark.parametrize("values", [FRAME.x * (np.arange(N) % 5 == 0), FRAME.k, FRAME.flag])
def test_few_distinct_values_give_a_smaller_basis_on_all_the_rows(term, values):
    results = fit(f"y ~ {term}", FRAME.assign(v=values))
    assert results.nobs == N and results.edf <= values.nunique() + 1e-6
    assert np.isfinite(results.get_prediction().summary_frame().to_numpy()).all()


@pytest.mark.parametrize("term", ["s(x, z)", "thin_plate(x, z)"])
def test_a_surface_is_fitted_to_a_few_repeated_sites(term):
    sites = FRAME.iloc[np.tile(np.arange(12), 5)]
    noise = np.random.default_rng(0).normal(0, 0.1, 60)
    results = fit(f"y ~ {term}", sites.assign(y=sites.y + noise))
    assert results.nobs == 60 and results.edf <= 12 + 1e-6
    assert_allclose(results.fittedvalues, sites.y, atol=0.2)


@pytest.mark.parametrize("extra", ["constant", "copy", "I(z - 2 * k)", "x", "single"])
def test_a_redundant_column_leaves_the_fit_stable_and_is_named(extra):
    frame = FRAME.assign(constant=0.1, copy=FRAME.z, single="only")
    base = "y ~ cubic(x) + z + k"
    assert_same_fit(fit(f"{base} + {extra}", frame, "ols"), fit(base, frame, "ols"))
    results = fit(f"y ~ s(x) + z + k + {extra}", frame)
    assert_allclose(results.fittedvalues, fit("y ~ s(x) + z + k").fittedvalues, atol=0.1)
    assert extra in results.findings.aliased
    assert "alias" in str(results.summary()).lower()


@pytest.mark.parametrize("prior", [None, "bgr1"])
def test_more_columns_than_rows_give_edf_that_add_up(prior):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(20, 50))).add_prefix("v")
    results = fit("y ~ .", wide.assign(y=3 * wide.v0 + rng.normal(size=20)), prior)
    assert results.terms.edf.sum() == pytest.approx(results.edf) and 1 <= results.edf <= 20


@pytest.mark.parametrize("terms", ["x", "s(x)", "cubic(x) + g", "mix(x)"])
@pytest.mark.parametrize("y", [0 * FRAME.x, 0 * FRAME.x + 0.1, 2 * FRAME.x])
def test_an_exact_response_is_fitted_exactly(terms, y):
    results = fit(f"y ~ {terms}", FRAME.assign(y=y))
    assert_allclose(results.get_prediction().conf_int(), np.c_[y, y], atol=1e-4)
    assert "nan" not in str(results.summary()).split()


@pytest.mark.parametrize("terms", ["x", "s(x)", "cubic(x) + g", "mix(x)"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_very_few_rows_give_a_finite_fit_or_say_so(terms, count):
    try:
        table = fit(f"y ~ {terms}", FRAME[:count]).get_prediction().summary_frame()
    except GRShrinkError as error:
        assert "row" in str(error)
    else:
        assert count and np.isfinite(table.to_numpy()).all()


# Names and spellings


@pytest.mark.parametrize("name", ["body mass", "2nd", "a.b", "lambda", "größe", "µg", "a'b^c", "s"])
def test_any_column_name_works_in_backticks_q_and_a_dot(name):
    frame, expected = FRAME[["y", "x"]].rename(columns={"x": name}), fit("y ~ s(x)")
    for formula in f"y ~ s(`{name}`)", f"y ~ s(Q({name!r}))", f"y ~ . - `{name}` + s(`{name}`)":
        assert_allclose(fit(formula, frame).predict(frame), expected.fittedvalues)
    assert list(fit("y ~ .", frame).params.index) == ["Intercept", name]
    if name.isidentifier() and name != "lambda":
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


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("I(k^2 + 1) + I(-x^2)", "I(k**2 + 1) + I(-(x**2))"),
        ("I(x * (flag | (z > 0)))", "np.where(np.logical_or(flag, z > 0), x, 0)"),
        ("np.select([x > 2], [z], 0)", "ifelse(x > 2, z, 0)"),
        ("(x + z + g)^2", "(x + z + g)**2"),
        ("factor(k) + as.factor(flag)", "C(k) + C(flag)"),
        ("log(x) + sqrt(x) + sin(pi * z)", "np.log(x) + np.sqrt(x) + np.sin(np.pi * z)"),
        ("ifelse(flag == TRUE, x, 0)", "np.where(flag, x, 0)"),
        ("cubic(x, knots=c(1.5, 2))", "cubic(x, knots=[1.5, 2])"),
        ("scale(x) +\n pmax(z, 0)", "x + np.maximum(z, 0)"),
        (". - w - x", "z + g + k + flag"),
    ],
)
def test_spellings_from_r_work(theirs, ours):
    assert_same_fit(fit(f"y ~ {theirs}", prior="ols"), fit(f"y ~ {ours}", prior="ols"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1|k)", r"random\(k\)"),
        ("y ~ (1 + x | g)", r"random\(g\)"),
        ("y ~ (x || k)", r"random\(k\)"),
        ("y ~ x + 1|k", r"random\(k\)"),
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ('y ~ s(x, bs="cc")', "period="),
        ('y ~ s(g, bs="re")', r"random\(g\)"),
        ("y ~ te(x, z)", r"s\(x, z\)"),
        ("y ~ ti(x, z)", r"s\(x, z\)"),
        ("y ~ poly(x, 2)", r"I\(x\*\*2\)"),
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


def test_a_thousand_terms_can_be_joined_with_plus():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 1201))).add_prefix("v")
    results = fit("v0 ~ " + " + ".join(wide.columns[1:]), wide, "bgr1")
    assert_same_fit(results, fit("v0 ~ .", wide, "bgr1"))


REFUSALS = """
import resource
import numpy as np, pandas as pd
from grshrink import GRShrink, GRShrinkError
n = 100_000
row = np.arange(n)
data = pd.DataFrame({"y": row % 7, "x": np.sqrt(row), "a": row % 5000, "b": row % 4999})
data["name"] = "id" + pd.Series(row).astype(str)
wide = pd.DataFrame(np.ones((3, 400))).add_prefix("v")
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 2**29,) * 2)
for terms in TERMS:
    try:
        GRShrink.from_formula(*(("v0 ~ .**3", wide) if "." in terms else ("y ~ " + terms, data)))
    except GRShrinkError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_a_model_that_is_too_large_is_refused_by_name_under_a_memory_cap():
    named = {
        "name": "name",
        "random(name)": "name",
        "C(x)": "C(x)",
        "s(x, k=10**7)": "s(x, k=10 ** 7)",
        "bs(x, df=10**7)": "bs(x, df=10 ** 7)",
        "C(a):C(b)": "C(a):C(b)",
        "C(a, Sum)": "C(a, Sum)",
        "s(x, by=C(a))": "s(x, by=C(a))",
        "bs(x, df=3000)": "bs(x, df=3000)",
        "C(a) + C(b) + C(a + b)": "C(a + b)",
        ".**3": "products",
    }
    script = REFUSALS.replace("TERMS", repr(list(named)))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name, message in zip(named.values(), done.stdout.splitlines(), strict=True):
        assert name in message and "limit" in message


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
