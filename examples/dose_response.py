"""How does the risk of death rise with the level of a protein in the blood, at a given age?"""

from grshrink import GRShrink, datasets, plots

subjects = datasets.load_flchain()

# More of the protein can only do harm, and so can age. The summary would say if the data disagreed.
formula = "death ~ s(kappa, shape='increasing') + s(age, shape='increasing') + sex"
results = GRShrink.from_formula(formula, subjects, family="binomial").fit()
print(results.summary(components=0))

# The risk at some levels, for a woman and a man of 70.
levels = results.grid("sex", at={"kappa": [0.5, 1, 2, 4], "age": 70})
print(levels.join(results.get_prediction(levels).summary_frame().filter(like="mean")).round(3))

# The risk that each level adds to that of the lowest, averaged over the subjects.
print(results.marginal_effects({"kappa": [0.5, 1, 2, 4]}).round(3))

plots.predictions(results, "kappa", "sex", at={"age": 70}).figure.savefig("dose_response.png")
