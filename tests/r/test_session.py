import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from grshrink.r import session
from grshrink_bases.errors import DataError


@pytest.mark.parametrize(
    "value",
    [
        np.array([1.5, np.nan]),
        np.arange(6.0).reshape(2, 3),
        np.arange(24).reshape(2, 3, 4),
        np.array([[True, False], [False, False]]),
        np.array(['"); stop("', "größe", None], dtype=object),
        np.empty(0),
    ],
)
def test_arrays_survive_a_round_trip(r, value):
    assert_array_equal(r("x", x=value), value)


def test_a_matrix_keeps_its_orientation_in_r(r):
    assert r("x[1, 3]", x=np.arange(6).reshape(2, 3)) == 2
    assert_array_equal(r("matrix(1:6, 2)"), [[1, 3, 5], [2, 4, 6]])


def test_lists_become_dicts_and_lists(r):
    result = r("list(a = x$b[[2]], c = list(NULL, 'z'))", x={"b": [np.ones(2), np.zeros(3)]})
    assert_array_equal(result["a"], np.zeros(3))
    assert result["c"][0] is None
    assert result["c"][1] == "z"


def test_assignments_do_not_outlive_a_call(r):
    r("leaked <- 1")
    assert not r("exists('leaked')")


def test_a_frame_keeps_odd_names_factors_and_missing_values(r):
    frame = pd.DataFrame(
        {
            "body mass": [1.0, np.nan, 3.0],
            '"); stop("': pd.Categorical(["z", None, "a"], categories=["z", "a"]),
            "text": ["p", None, "q"],
            "flag": [True, False, True],
        }
    )
    pd.testing.assert_frame_equal(r("d", d=frame), frame)


def test_an_r_frame_keeps_its_types_and_row_names(r):
    frame = r("""data.frame(
        count = c(1L, NA), flag = c(NA, TRUE), day = as.Date(c("2020-01-02", NA)),
        at = as.POSIXct(c("2020-01-02 03:00", NA), tz = "UTC"),
        wait = as.difftime(c(2, NA), units = "hours"), row.names = c("p", "q"))""")
    assert frame.index.tolist() == ["p", "q"]
    assert frame.isna().sum().eq(1).all()
    assert frame["flag"].dtype == "boolean"
    assert frame.at["p", "day"] == pd.Timestamp("2020-01-02")
    assert frame.at["p", "at"] == pd.Timestamp("2020-01-02 03:00", tz="UTC")
    assert frame.at["p", "wait"] == pd.Timedelta(hours=2)


def test_a_matrix_column_is_refused_by_name(r):
    with pytest.raises(DataError, match="'wide'"):
        r("data.frame(wide = I(diag(2)))")


def test_threads_can_call_r(r):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda x: r("2 * x", x=x)[0], range(4))) == [0, 2, 4, 6]


def test_a_missing_package_is_named(r):
    with pytest.raises(session.RUnavailableError, match=r'install.packages\("absent"\)'):
        session.require("absent")


def test_without_rpy2_the_error_says_what_to_install():
    script = "import sys; sys.modules['rpy2'] = None; import grshrink.r.session as s; s.call('1')"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "RUnavailableError: This needs R and rpy2. Install R" in run.stderr


@pytest.mark.usefixtures("r")
def test_starting_r_leaves_the_library_path_alone():
    script = (
        "import os, grshrink.r.session as s; before = os.environ.get('LD_LIBRARY_PATH'); "
        "s.call('1'); print(os.environ.get('LD_LIBRARY_PATH') == before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"


def test_an_r_frame_keeps_zones_na_levels_and_long_integers(r):
    frame = r("""at <- as.POSIXct(c("2020-07-01 23:00", NA), tz = "America/Denver")
    d <- data.frame(at = at, here = as.POSIXct("2020-07-01 05:00"), g = addNA(factor(c("a", NA))))
    d$parts <- as.POSIXlt(at)
    d$id <- structure(c(2 + 2^-51, -0), class = "integer64")
    d""")
    assert frame.loc[0, ["at", "parts", "here"]].map(lambda t: t.hour).tolist() == [23, 23, 5]
    assert frame.g.tolist() == ["a", "<NA>"]
    assert frame.id.tolist() == [2**62 + 1, pd.NA]


def test_our_code_does_not_see_the_users_globals(r):
    r("assign('c', 4, globalenv()); assign('sum', max, globalenv())")
    try:
        assert r("library(tools); sum(Reduce(c, 1:3)) + nchar(file_ext('a.b'))") == 7
    finally:
        r("rm('c', 'sum', envir = globalenv())")
