"""A second design on a model's rows, from columns that its formula need not use."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import DataError, FormulaError
from grshrink.saving.tree import Reader, to_tree
from grshrink_bases.blocks import dense_all
from grshrink_formulas import beside, prepare

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.random((90, 4)), columns=list("yxzw"), index=np.arange(90) + 100)
FRAME = FRAME.assign(sex=RNG.choice(["f", "m"], 90), k=RNG.integers(0, 3, 90), secret="hidden")
FRAME.loc[103, ["y", "z", "sex"]] = None
FRAME.loc[107, ["w", "z"]] = 0, np.nan
USED = FRAME.drop([103, 107])
CONTAINERS = {
    "pandas": lambda frame: frame,
    "dict": lambda frame: dict(frame.items()),
    "polars": pl.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=4),
}


def side_columns(design, rows):
    def columns(table):
        return np.column_stack([table.response, dense_all(design.blocks(table.side))])

    return rows.reduce(columns, lambda a, b: np.vstack([a, b]), 7)


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_a_side_design_is_the_one_learnt_on_the_models_rows(convert):
    names = {"half": lambda values: values / 2}
    _, rows = prepare("y ~ x + C(k)", convert(FRAME), weights="w", offset="x")
    design, rows = beside(rows, "~ s(z, k=6) + sex + half(x) + k", names)
    expected, own = prepare("y ~ s(z, k=6) + sex + half(x) + k", USED, namespace=names)
    assert design.parameter_names == expected.parameter_names
    columns = dense_all(expected.blocks(own.table))
    assert_allclose(side_columns(design, rows), np.column_stack([USED.y, columns]), atol=1e-12)
    assert (rows.nobs, rows.dropped) == (88, 1)
    assert rows.reduce(lambda t: t.side.weights is t.side.offset is None, min, 50)
    arrays = []
    tree = to_tree(design, arrays)
    loaded = Reader(arrays.__getitem__, names).read(tree)
    new = loaded.new_rows(USED.drop(columns=["y", "w"])).rows.table
    assert_allclose(dense_all(loaded.blocks(new)), columns, atol=1e-12)


def test_the_side_follows_rows_that_are_reordered_before_or_after():
    _, rows = prepare("y ~ x", FRAME, weights="w")
    order = RNG.permutation(rows.nobs)
    for moved in beside(rows.take(order), "~ z")[1], beside(rows, "~ z")[1].take(order):
        assert_array_equal(moved.table.side.numbers[0], USED.z.iloc[order])


@pytest.mark.parametrize("name", ["pandas", "dask"])
def test_a_missing_value_in_a_side_column_is_named_with_its_row(name):
    holed = FRAME.assign(z=FRAME.z.mask(FRAME.index > 180))
    _, rows = prepare("y ~ x", CONTAINERS[name](holed))
    with pytest.raises(DataError, match="z is missing in row 107"):
        beside(rows, "~ z")
    assert beside(rows, "~ z.fillna(0)")[1].nobs == 89
    with pytest.raises(FormulaError, match="Did you mean 'sex'"):
        beside(rows, "~ Sex")


@pytest.mark.parametrize("formula", ["y ~ x", "~ ."])
def test_a_side_formula_has_no_response_and_no_dot(formula):
    with pytest.raises(FormulaError, match="no response"):
        beside(prepare("y ~ x", FRAME)[1], formula)


def test_any_column_is_found_as_it_was_when_the_model_was_made():
    frame = USED.copy()
    _, rows = prepare("y ~ x", frame, subset=frame.x > 0.5)
    frame["sex"] = "other"
    frame.index = frame.index[::-1]
    for each in rows, copy.deepcopy(rows):
        assert_array_equal(each.align("sex", "groups"), USED.sex[USED.x > 0.5])


@pytest.mark.parametrize("name", ["pandas", "dask"])
def test_a_pickle_has_only_the_columns_that_are_used_or_kept(name):
    _, rows = prepare("y ~ x + C(k)", CONTAINERS[name](USED), keep=["sex"])
    pickled = pickle.dumps(rows)
    assert name == "dask" or b"hidden" not in pickled
    formula = "~ np.log(x) + C(sex, Sum) + k"
    again = pickle.loads(pickled)
    assert_array_equal(side_columns(*beside(again, formula)), side_columns(*beside(rows, formula)))
    with pytest.raises(DataError, match="keep='z'"):
        beside(again, "~ z")
