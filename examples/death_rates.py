"""Counts with an exposure: how do deaths per person-year rise with age, and with a blood assay?"""

import numpy as np
import pandas as pd

from grshrink import GRShrink, datasets, plots

people = datasets.load_flchain()
flc = people.kappa + people.lambda_
people["assay"] = pd.qcut(flc, [0, 0.5, 0.9, 1], ["lower half", "middle", "top tenth"])

# Share out each person's follow-up among the ages at which it was lived.
people["span"] = people.futime.clip(lower=1) / 365.25
lived = people.loc[people.index.repeat(np.ceil(people.span))]
year = lived.groupby(level=0).cumcount()
lived = lived.assign(
    age=lived.age + year,
    years=(lived.span - year).clip(upper=1),
    deaths=lived.death * (lived.span - year <= 1),
)
cells = lived.groupby(["age", "sex", "assay"], observed=True)[["deaths", "years"]].sum()
cells = cells.reset_index()

# The offset makes this a model of the rate. The summary would say if the counts were overdispersed.
formula = "deaths ~ s(age) + sex + assay + offset(log(years))"
rates = GRShrink.from_formula(formula, cells, family="poisson").fit()
print(rates.summary(components=0, ratios=True))

wider = GRShrink.from_formula(formula, cells, family="negative_binomial").fit()
print(f"AIC is {rates.aic:.1f}, against {wider.aic:.1f} for a negative binomial.")

# The deaths to expect in 1,000 years lived by men in the assay's lower half, and their range.
men = pd.DataFrame({"age": [60, 75, 90], "sex": "M", "assay": "lower half", "years": 1000})
expected = rates.quantiles(men, [0.05, 0.95]).assign(mean=rates.predict(men))
print(expected.set_index(men.age).round(1))

rates.plot().savefig("death-rates.png")
plots.residuals(rates).savefig("death-rates-residuals.png")
