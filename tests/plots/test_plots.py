import matplotlib
import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink, GRShrinkError, datasets, plots

matplotlib.use("Agg")
from matplotlib import pyplot

BOSTON = datasets.load_boston()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def fit(formula, prior="bgr1", data=BOSTON):
    return GRShrink.from_formula(formula, data).fit(prior)


def test_each_term_gets_a_panel_that_draws_its_table():
    results = fit("medv ~ s(lstat) + s(rm, dis, k=5) + s(age, by=C(chas)) + random(rad) + crim")
    figure = results.plot(residuals=True)
    figure.canvas.draw()
    titles = [ax.get_title().split(", edf")[0] for ax in figure.axes if ax.get_title()]
    assert sorted(titles) == sorted(results.terms.index[1:])
    curve, dots = figure.axes[titles.index("s(lstat)")].lines[:2]
    np.testing.assert_allclose(curve.get_ydata(), results.partial_effect("lstat").effect)
    expected = results.partial_residuals("lstat").partial_residual
    np.testing.assert_allclose(dots.get_ydata(), expected)


def test_plots_draw_on_the_callers_axes():
    results, (figure, axes) = fit("medv ~ mix(lstat, knots=6)"), pyplot.subplots(7)
    assert results.plot("lstat", ax=axes[0]) is figure
    assert plots.evidence(results, ax=axes[1]) is figure
    assert plots.shrinkage(results, ax=axes[2]) is figure
    assert plots.residuals(results, ax=axes[3:]) is figure
    drawn = np.concatenate([line.get_ydata() for line in axes[1].lines])
    np.testing.assert_allclose(np.sort(drawn), np.sort(results.models.log_evidence))
    assert axes[2].lines[0].get_ydata().sum() == pytest.approx(results.edf - 1)
    np.testing.assert_allclose(axes[3].lines[0].get_ydata(), results.resid_pearson)


def test_ties_and_traces_show_the_samplers_output():
    results = fit("medv ~ rm + lstat + crim + age", "dp")
    np.testing.assert_array_equal(plots.ties(results).axes[0].images[0].get_array(), results.ties)
    (sigma,) = (ax for ax in plots.traces(results).axes if ax.get_ylabel() == "sigma")
    np.testing.assert_array_equal(sigma.lines[0].get_ydata(), results.draws["sigma"][0])
    with pytest.raises(GRShrinkError, match="dp"):
        plots.ties(fit("medv ~ rm"))


def test_dates_and_awkward_labels_stay_what_they_are():
    data = pd.DataFrame({"t": pd.date_range("2020", periods=506), "y": BOSTON.medv})
    data["g"] = np.where(BOSTON.chas, r"$\bad{$", "_b")
    results = fit("y ~ s(t, by=g, k=6)", data=data)
    results.remove_data()
    figure = results.plot()
    figure.canvas.draw()
    assert "2021" in [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert len(figure.axes[0].get_legend().get_texts()) == 2
