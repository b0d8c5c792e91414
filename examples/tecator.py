"""Fat content from 100 nearly collinear absorbances, on Tecator's Infratec Analyzer."""

from grshrink import GRShrink, cross_validate, datasets, plots

meat = datasets.load_tecator().drop(columns=["water", "protein"])
train, test = meat[:172], meat[172:]

print(cross_validate("fat ~ .", train, ["adaptive", "ridge", "bgr1", "ols"], folds=5))

results = GRShrink.from_formula("fat ~ .", train).fit()
print(results)
print(results.components.head(8))

intervals = results.get_prediction(test).summary_frame()
covered = test.fat.between(intervals.obs_ci_lower, intervals.obs_ci_upper).mean()
error = (results.residuals(test) ** 2).mean() ** 0.5
print(f"On {len(test)} new samples the error is {error:.2f}; 95% intervals hold {covered:.0%}.")

plots.shrinkage(results).savefig("tecator.png")
