"""Every container and dtype gives the fit on plain columns."""

import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import GRShrink
from grshrink_formulas import prepare

from .inputs import FRAME, N, assert_same_fit, fit, make_frame, with_value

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


IDS = [None, *(2**60 + k for k in FRAME.k[1:].tolist())]
LONGER = [each and each + 2**70 for each in IDS]
LONG = {
    "Int64": lambda: FRAME.assign(id=pd.array(IDS, "Int64")),
    "UInt64": lambda: FRAME.assign(id=pd.array(IDS, "UInt64") + 2**63),
    "arrow-backed": lambda: FRAME.assign(id=pd.array(IDS, "int64[pyarrow]")),
    "objects": lambda: FRAME.assign(id=np.array(IDS, object)),
    "decimals": lambda: FRAME.assign(id=[each and Decimal(each) for each in IDS]),
    "list": lambda: {**FRAME.to_dict("list"), "id": IDS},
    "records": lambda: FRAME.assign(id=np.array(IDS, object)).to_dict("records"),
    "polars": lambda: pl.from_pandas(FRAME).with_columns(id=pl.Series(IDS)),
    "Int128": lambda: pl.from_pandas(FRAME).with_columns(id=pl.Series(LONGER, dtype=pl.Int128)),
    "pyarrow": lambda: pa.Table.from_pandas(FRAME).append_column("id", pa.array(IDS)),
    "dask": lambda: dd.from_pandas(FRAME.assign(id=pd.array(IDS, "Int64")), 3, sort=False),
}


@pytest.mark.parametrize("make", LONG.values(), ids=LONG)
def test_long_ids_with_a_missing_one_stay_distinct(make):
    for term in "random({})", "C({})", "random({}:g)":
        results = fit("y ~ " + term.format("id"), make())
        expected = fit("y ~ " + term.format("k"), FRAME[1:]).fittedvalues
        assert_allclose(np.asarray(results.predict(make())), [np.nan, *expected], atol=1e-7)


def test_long_whole_numbers_with_a_missing_one_are_still_numbers():
    frame = FRAME.assign(t=pd.array([None, *(FRAME.x[1:] * 2**60).astype(int)], "Int64"))
    results = fit("y ~ t", frame)
    assert_same_fit(results, fit("y ~ x", FRAME[1:]))
    assert_allclose(results.predict(FRAME.assign(t=FRAME.x * 2**60))[1:], results.fittedvalues)


@pytest.mark.parametrize("levels", [[5, 10, 15], ["5", "10", "15"], ["low", "mid", "high"]])
def test_arrow_dictionaries_and_polars_enums_are_categoricals(levels):
    frame = FRAME.assign(v=pd.Categorical.from_codes(FRAME.k - 1, levels, ordered=True))
    table = pa.Table.from_pandas(frame)
    forms = [table, table.to_pandas(types_mapper=pd.ArrowDtype)]
    if isinstance(levels[0], str):
        forms.append(pl.from_pandas(frame.astype({"v": str})).cast({"v": pl.Enum(levels)}))
    formula = f"y ~ v + x:I(v > {levels[1]!r})"
    for form in forms:
        pd.testing.assert_series_equal(fit(formula, form).params, fit(formula, frame).params)


def test_a_categorised_dask_frame_is_read_in_any_order_of_columns():
    frame = FRAME[["x", "g", "y", "z"]]
    lazy = dd.from_pandas(frame, 3, sort=False).categorize("g")
    results = fit("y ~ z + g + x", lazy, "ols")
    assert_allclose(
        results.predict(lazy).compute(), fit("y ~ z + g + x", frame, "ols").fittedvalues
    )


def test_the_integer_that_r_stores_for_na_is_missing():
    passed = FRAME.assign(k=np.where(np.arange(N) < 4, -(2**31), FRAME.k).astype(np.int32))
    assert_same_fit(fit("y ~ k", passed), fit("y ~ k", FRAME[4:]))


def test_a_models_rows_give_back_every_column_that_a_term_reads():
    frame = with_value("y", np.nan).assign(t=pd.date_range("2020", periods=N))
    formula = "y ~ log(x) + s(t) + C(k) + g:flag + z + offset(log(w))"
    rows = pickle.loads(pickle.dumps(prepare(formula, frame)[1]))
    for name in frame.columns.drop("y"):
        assert rows.column(name).tolist() == frame.dropna()[name].tolist()
