"""How do men's wages change with age, and does that depend on their education?"""

import numpy as np
import pandas as pd

from grshrink import GRShrink, compare, datasets

wages = datasets.load_wage()

# One age curve for all, then one for each level of education.
shared = GRShrink.from_formula("np.log(wage) ~ s(age) + education + year", wages).fit()
separate = GRShrink.from_formula("np.log(wage) ~ s(age, by=education) + year", wages).fit()
print(shared.summary())
print(compare({"shared": shared, "separate": separate}))

# Up to what age are wages surely still rising?
slope = shared.derivative("s(age)")
print(f"Wages rise until at least {slope.age[slope.simultaneous_lower > 0].max():.0f}.")

# The range of one man's wage, in thousands of dollars.
men = pd.DataFrame({"age": [25, 45], "education": "4. College Grad", "year": 2009})
print(np.exp(shared.get_prediction(men).summary_frame()[["obs_ci_lower", "obs_ci_upper"]]))

shared.plot().savefig("wages.png")
