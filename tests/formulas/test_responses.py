"""Binomial responses, and the checks that a family makes on any response."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import DataError
from grshrink.saving.tree import Reader, to_tree
from grshrink_formulas import prepare, prepare_arrays

FRAME = pd.DataFrame(
    {
        "x": [0.1, 0.4, np.nan, 0.9, 0.5, 0.7],
        "dead": [1, 0, 0, 3, 2, 0],
        "n": [4, 2, 0, 3, 8, 0],
        "w": [1.0, 2, 3, 4, 5, 6],
        "said": ["yes", "no", "no", "yes", None, "no"],
    },
    index=list("abcdef"),
)
BOTH = pytest.mark.parametrize(
    "convert", [pd.DataFrame, lambda f: dd.from_pandas(f, npartitions=3)]
)


def outcome(rows):
    def read(table):
        return np.c_[
            table.response, np.ones(len(table)) if table.weights is None else table.weights
        ]

    return rows.reduce(read, lambda a, b: np.vstack([a, b]), 100).T


def saved(design):
    arrays = []
    return Reader(arrays.__getitem__, {}).read(to_tree(design, arrays))


@BOTH
@pytest.mark.parametrize(
    ("response", "event", "expected"),
    [
        ("said", "yes", [1, 0, 1, 0]),
        ("factor(said, levels=['yes', 'no'])", "no", [0, 1, 0, 1]),
        ("I(said == 'yes')", None, [1, 0, 1, 0]),
    ],
)
def test_the_second_of_two_labels_is_the_event(convert, response, event, expected):
    design, rows = prepare(f"{response} ~ x", convert(FRAME), binary=True)
    assert design.event == saved(design).event == event
    assert_array_equal(outcome(rows)[0], expected)
    new = saved(design).new_rows(FRAME[:1], response=True)
    assert_array_equal(new.rows.table.response, expected[:1])


def test_a_third_label_is_named_in_training_and_in_new_data():
    other = FRAME.fillna({"said": "maybe"})
    with pytest.raises(DataError, match="has 3: 'maybe', 'no', 'yes'"):
        prepare("said ~ x", other, binary=True)
    with pytest.raises(DataError, match="'maybe' is neither 'no' nor 'yes'"):
        prepare("said ~ x", FRAME, binary=True)[0].new_rows(other, response=True)


@BOTH
def test_counts_become_a_proportion_whose_trials_multiply_the_weights(convert):
    design, rows = prepare("cbind(dead, n - dead) ~ x", convert(FRAME), weights="w", binary=True)
    expected = [[0.25, 0, 1, 0.25], [4, 4, 12, 40]]
    assert_allclose(outcome(rows), expected)
    assert (rows.nobs, rows.dropped, design.has_trials) == (4, 0, True)
    new = saved(design).new_rows(FRAME, response=True)
    assert_allclose(outcome(new.rows), expected)
    assert new.complete.tolist() == [True, True, False, True, True, False]
    assert design.new_rows(FRAME[["x"]]).rows.nobs == 5


def test_arrays_take_two_columns_or_two_labels():
    counts = FRAME[["dead"]].assign(alive=FRAME.n - FRAME.dead)
    for endog in counts, counts[::-1], counts.to_numpy(), counts.to_numpy().tolist():
        _, rows = prepare_arrays(endog, FRAME[["x"]], binary=True)
        assert_allclose(outcome(rows), [[0.25, 0, 1, 0.25], [4, 2, 3, 8]])
    assert prepare_arrays(FRAME.said.tolist(), FRAME[["x"]], binary=True)[0].event == "yes"


@BOTH
def test_a_negative_count_is_named_with_its_row(convert):
    with pytest.raises(DataError, match="one is -1 in row 'd'"):
        prepare("cbind(dead, 2 - dead) ~ x", convert(FRAME), binary=True)


@pytest.mark.parametrize("response", ["said", "cbind(dead, n - dead)"])
def test_a_binomial_response_in_another_model_points_to_the_family(response):
    with pytest.raises(DataError, match='family="binomial"'):
        prepare(f"{response} ~ x", FRAME)


@BOTH
def test_a_check_names_the_first_bad_row_and_its_value(convert):
    def small(response, weights):
        return (
            (response * weights > 9, "The product must be small") if weights is not None else None
        )

    message = "The product must be small, but dead is 3 in row 'd'"
    with pytest.raises(DataError, match=message):
        prepare("dead ~ x", convert(FRAME), weights="w", check=small)
    design, _ = prepare("dead ~ x", convert(FRAME), check=small)
    with pytest.raises(DataError, match=message):
        design.new_rows(FRAME, weights="w", response=True, check=small)


@BOTH
def test_the_responses_range_ignores_the_offset_and_is_not_saved(convert):
    design, _ = prepare("n ~ offset(x)", convert(FRAME))
    assert design.support == (0, 8, True) and saved(design).support is None
    assert prepare("I(n / 2) ~ 1", convert(FRAME))[0].support == (0, 4, False)
