"""Weekly CO₂ at Mauna Loa: a trend, a yearly cycle, and errors that are far from independent."""

import pandas as pd
from statsmodels.datasets import co2

from grshrink import GRShrink

weeks = co2.load_pandas().data.reset_index(names="date")

results = GRShrink.from_formula("co2 ~ s(date) + s(date, period='year')", weeks).fit()
print(results.summary(components=3))

# Derivatives along a date are per day.
decades = {"date": pd.to_datetime(["1965", "1975", "1985", "1995"])}
growth = results.derivative("s(date)", decades).set_index("date")
print("Growth in ppm a year:", 365.25 * growth[["derivative", "lower", "upper"]], sep="\n")

ahead = pd.DataFrame({"date": pd.date_range("2002-01-01", periods=4, freq="QS")})
print(results.get_prediction(ahead).summary_frame().set_axis(ahead.date))

results.plot(rug=False).savefig("co2.png")
