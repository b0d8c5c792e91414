import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import grshrink
from grshrink import GRShrink, GRShrinkError, plots

matplotlib.use("Agg")
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def loaded(survey, tmp_path_factory):
    path, formula = tmp_path_factory.mktemp("plots") / "model", "y ~ s(x, by=g) + z + random(site)"
    GRShrink.from_formula(formula, survey, family="gamma").fit().save(path)
    return grshrink.load(path)


def test_a_grid_holds_the_other_columns_typical(loaded, survey):
    grid = loaded.grid("x", at={"site": [1, 2]}, data=survey, points=3)
    assert_allclose(grid.x.unique(), np.linspace(survey.x.min(), survey.x.max(), 3))
    assert (len(grid), set(grid.g), set(grid.site)) == (6, {"a"}, {1, 2})
    assert (survey.z < grid.z[0]).mean() == pytest.approx(0.5, abs=0.01)


def test_predictions_are_drawn_for_each_level_and_for_the_population(loaded, survey):
    lines = (
        plots.predictions(loaded, "g", "x", data=survey, at={"z": 1}, observed=True).axes[0].lines
    )
    for level, curve, rows in zip("abcd", lines[:4], lines[4:], strict=True):
        new = pd.DataFrame({"x": curve.get_xdata(), "g": level, "z": 1})
        assert_allclose(curve.get_ydata(), loaded.predict(new, exclude="site"))
        assert_allclose(rows.get_xydata(), survey[survey.g == level][["x", "y"]])


def test_two_numbers_give_a_surface_and_a_factor_its_levels(loaded, survey):
    filled = plots.predictions(loaded, "x", "z", data=survey).axes[0].collections[0]
    means = loaded.predict(loaded.grid("x", "z", data=survey), exclude="site")
    assert means.min() <= filled.zmin < means.median() < filled.zmax <= means.max()
    points = plots.predictions(loaded, "site", data=survey).axes[0].lines[0].get_ydata()
    assert_allclose(points, loaded.predict(loaded.grid("site", data=survey)))


def test_a_difference_is_drawn_where_both_levels_have_rows(loaded, survey):
    x, y = plots.difference(loaded, "x", "d", "a", which="mean").axes[0].lines[0].get_data()
    assert_allclose(y, loaded.difference("x", "d", "a", {"x": x}, which="mean").effect)
    assert survey.x[survey.g == "d"].min() <= min(x) < max(x) <= survey.x[survey.g == "d"].max()


def test_centiles_are_the_quantiles_of_a_new_response(loaded, survey):
    rows, *lines = plots.centiles(loaded, "x", [0.1, 0.9], at={"g": "b"}, data=survey).axes[0].lines
    expected = loaded.quantiles(
        loaded.grid("x", at={"g": "b"}, data=survey), [0.1, 0.9], exclude="site"
    )
    assert_allclose([line.get_ydata() for line in lines], expected.T)
    assert len(rows.get_xdata()) == (survey.g == "b").sum()


def test_dates_stay_dates():
    days = pd.date_range("2020", periods=60, tz="Asia/Tokyo")
    data = pd.DataFrame({"day": days, "y": np.random.default_rng(0).normal(size=60).cumsum()})
    line = (
        plots.predictions(GRShrink.from_formula("y ~ s(day)", data).fit(), "day").axes[0].lines[0]
    )
    assert line.get_xdata()[-1] == days[-1]


def test_a_loaded_model_asks_for_data(loaded):
    with pytest.raises(GRShrinkError, match="Pass data"):
        plots.predictions(loaded, "x")
