import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from grshrink import GRShrink, datasets, plots

matplotlib.use("Agg")
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_the_fitted_sd_is_drawn_along_the_variable_that_it_follows():
    data = datasets.load_mcycle()
    results = GRShrink.from_formula("accel ~ s(times)", data).fit()
    spread, _ = plots.noise(results).axes
    times, sd = spread.lines[-1].get_data()
    assert spread.get_xlabel() == "times"
    assert_allclose(sd, results.get_prediction({"times": times}).var_resid ** 0.5)


def test_a_stated_noise_gets_a_panel_a_variable_and_a_wild_row_stands_out(survey):
    results = GRShrink.from_formula("y ~ s(x)", survey).fit(noise="~ z + g")
    results.remove_data()
    data = survey.assign(y=survey.y + 50 * (survey.index == 9), x=survey.x.where(survey.index > 2))
    *spreads, shape = plots.noise(results, data=data).axes
    assert {ax.get_xlabel() for ax in spreads} == {"z", "g"}
    assert np.max(shape.lines[1].get_ydata()) == results.residuals(data, pearson=True)[9]
