"""Figures 1 to 9 of Denison & George (2012). Each function draws one on the axes it is given."""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

from benchmarks.paper_study import GRID, first_curve, sample, second_curve, simulate, sse
from grshrink import GRShrink, priors, theoretical_risk

MU = np.linspace(0, 10, 201)
MIX_PRIOR = priors.Beta(1, 0.25)
BASES = {
    "thin_plate": {"label": "thin plate", "color": "C0", "marker": "o", "markersize": 4},
    "cubic": {"label": "cubic", "color": "C1", "marker": "s", "markersize": 4},
}


def render(draw):
    figure = Figure(figsize=(6.4, 3.8), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes)
    axes.legend(frameon=False)
    return figure


def risk_curves(axes, title, rules):
    axes.axhline(1, color="0.6", linewidth=1, label="least squares")
    axes.plot(MU, theoretical_risk("grn", MU), color="black", linewidth=2.2, label="GRN")
    for (label, rule), style in zip(rules.items(), ["-", "--", "-.", ":"], strict=True):
        axes.plot(MU, theoretical_risk(rule, MU), style, label=label)
    axes.set(title=title, xlabel="μ", ylabel="risk", xlim=(0, 10), ylim=0)


def classical_risks(axes):
    rules = {name.upper(): name for name in ("gri1", "gri", "grp", "grc")}
    risk_curves(axes, "Figure 1. Generalized ridge rules", rules)


def orthogonal_bayes_risks(axes):
    rules = {f"c = {c}": priors.OrthogonalBayes(c) for c in (50, 200, 500, 1000)}
    risk_curves(axes, "Figure 2. The orthogonalized Bayesian model", rules)


def beta_risks(axes):
    shapes = (1, 1), (0.75, 0.75), (1, 0.001), (2, 0.001)
    rules = {f"Beta({a}, {b})": priors.Beta(a, b) for a, b in shapes}
    risk_curves(axes, "Figure 3. Posterior means under Beta priors", rules)


def data_and_truth(axes, title, data, curve):
    axes.plot(data["x"], data["y"], ".", color="0.6", markersize=4, label="data")
    axes.plot(GRID["x"], curve(GRID["x"]), color="black", linewidth=1.2, label="truth")
    axes.set(title=title, xlabel="x", ylabel="y")


def first_data(axes):
    data = sample(first_curve, 0.3, np.random.default_rng(0))
    data_and_truth(axes, "Figure 4. The first function, σ = 0.3", data, first_curve)


def bma_against_c(axes):
    scales = [25, 50, 100, 200, 400, 700, 1000]
    methods = {c: priors.BMA(c=c) for c in scales} | {"BGR1": "bgr1"}
    for basis, p in ("thin_plate", 8), ("cubic", 10):
        means, style = simulate(basis, p, 0.3, methods).mean(), BASES[basis]
        axes.plot(scales, means[scales], **style | {"label": f"BMA, {style['label']}"})
        axes.axhline(means["BGR1"], color=style["color"], ls="--", label=f"BGR1, {style['label']}")
    axes.set(title="Figure 5. Model averaging with seven knots", xlabel="c", ylabel="mean SSE")
    axes.set_ylim(top=2.7)  # room for the legend


@cache
def second_sample():
    return sample(second_curve, 0.3, np.random.default_rng(0))


@cache
def mixture(prior=MIX_PRIOR):
    formula = "y ~ mix(x, placement='even', bounds=(0, 1), sigma='mad')"
    return GRShrink.from_formula(formula, second_sample()).fit(prior)


@cache
def candidates():
    """The mixture's table of models, with the SSE of each when it is fitted alone."""
    models, errors = mixture().models.sort_values("knots"), []
    for basis, knots in zip(models["basis"], models["knots"], strict=True):
        k = knots + (3 if basis == "cubic" else 1)
        formula = f"y ~ {basis}(x, k={k}, knots='even', bounds=(0, 1))"
        model = GRShrink.from_formula(formula, second_sample())
        errors.append(sse(model.fit(MIX_PRIOR, sigma=mixture().scale ** 0.5), second_curve))
    return models.assign(sse=errors)


def against_knots(axes, models, column, **overrides):
    for basis, style in BASES.items():
        chosen = models[models["basis"] == basis].sort_values("knots")
        axes.plot(chosen["knots"], chosen[column], **style | overrides)
    axes.set(xlabel="knots")


def second_data(axes):
    data_and_truth(axes, "Figure 6. The second function, σ = 0.3", second_sample(), second_curve)


def evidence(axes):
    against_knots(axes, candidates(), "log_evidence")
    faint = {"linestyle": ":", "marker": None, "label": None}
    against_knots(axes, mixture("bgr1").models, "log_evidence", **faint)
    axes.plot([], [], ":", color="0.4", label="the same under BGR1")
    axes.set(title="Figure 7. Normalised evidence under Beta(1, 0.25)", ylabel="log evidence")


def errors(axes):
    against_knots(axes, candidates(), "sse")
    axes.axhline(sse(mixture(), second_curve), color="black", ls="--", label="the average")
    axes.set(title="Figure 8. The error of each model", ylabel="SSE", yscale="log")
    axes.set_yticks([1, 2, 5, 10, 20], labels=["1", "2", "5", "10", "20"])
    axes.minorticks_off()


def average(axes):
    data_and_truth(axes, "Figure 9. The average over models", second_sample(), second_curve)
    band = mixture().get_prediction(GRID).summary_frame()
    axes.plot(GRID["x"], band["mean"], "--", color="C3", label="posterior mean")
    low, high = band["mean_ci_lower"], band["mean_ci_upper"]
    axes.fill_between(GRID["x"], low, high, color="C3", alpha=0.2, linewidth=0, label="95% band")


def describe_mixture():
    best = candidates().loc[candidates()["probability"].idxmax()]
    return (
        f"The most probable model is {best['basis']} with {best['knots']} knots "
        f"(probability {best['probability']:.2f}, SSE {best['sse']:.2f}). "
        f"The average has SSE {sse(mixture(), second_curve):.2f}."
    )


ALL = (
    classical_risks,
    orthogonal_bayes_risks,
    beta_risks,
    first_data,
    bma_against_c,
    second_data,
    evidence,
    errors,
    average,
)
