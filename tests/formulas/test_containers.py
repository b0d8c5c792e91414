"""Every container and dtype gives the fit on plain columns."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import GRShrink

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
