"""A binary outcome: does a blood assay predict death within five years, beyond age and sex?"""

import pandas as pd

from grshrink import GRShrink, compare, cross_validate, datasets, plots

people = datasets.load_flchain()
people["flc"] = people.kappa + people.lambda_

# Keep those whose fate at five years is known.
early = people.futime < 5 * 365.25
people = people.assign(died=early & (people.death == 1))[~early | (people.death == 1)]

formulas = {"without": "died ~ s(age) + sex", "with": "died ~ s(age) + s(flc) + sex"}
fits = {
    name: GRShrink.from_formula(formula, people, family="binomial").fit()
    for name, formula in formulas.items()
}
print(fits["with"].summary(components=0, ratios=True))
print(compare(fits))

# Does the assay help for people whom the model has not seen?
for name, formula in formulas.items():
    table = cross_validate(formula, people, "adaptive", folds=5, family="binomial")
    print(f"Held-out deviance {name} the assay: {table.adaptive['mean']:.4f}")

# The risk for a woman of 70, at a low, a typical and a high level of the assay.
women = pd.DataFrame({"age": 70, "sex": "F", "flc": [2, 3, 6]}, ["low", "typical", "high"])
risks = fits["with"].get_prediction(women).summary_frame()
print(risks[["mean", "mean_ci_lower", "mean_ci_upper"]].round(3))

fits["with"].plot(which="mean").savefig("mortality.png")
plots.residuals(fits["with"]).savefig("mortality-residuals.png")
