"""The time of each feature through each interface, on few rows and on many."""

import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy import signal, special

import grshrink
from benchmarks.timing import best, duration, hardware, show
from grshrink import GRShrink
from grshrink.sklearn import GRShrinkClassifier, GRShrinkRegressor

SIZES = 1_000, 200_000
#: The terms, the response, and the options of the model and of its fit.
FEATURES = {
    "Clean noise": ("s(x) + s(z)", "clean", {}, {}),
    "Learnt noise": ("s(x) + s(z)", "uneven", {}, {}),
    "Stated noise": ("s(x) + s(z)", "uneven", {}, {"noise": "~ s(x)"}),
    "A series": ("s(t) + s(x)", "series", {}, {}),
    "Binomial": ("s(x) + s(z)", "event", {"family": "binomial"}, {}),
    "Negative binomial": ("s(x) + s(z)", "count", {"family": "negative_binomial"}, {}),
    "Random slopes": ("s(x) + z + (z | g)", "grouped", {}, {}),
    "An interaction": ("s(x) + s(z) + ti(x, z)", "twisted", {}, {}),
    "A shape": ("s(x) + s(z, shape='increasing')", "clean", {}, {}),
}


def data(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(5)
    (x, z), e, g = rng.uniform(size=(2, n)), rng.normal(size=n), rng.integers(n // 20, size=n)
    mean, (u, v) = np.sin(5 * x) + z**2, rng.normal(size=(2, n // 20))[:, g]
    responses = {
        "clean": mean + e,
        "uneven": mean + e * np.exp(2 * x - 1),
        "series": np.sin(5 * x) + np.arange(n) / n + signal.lfilter([1], [1, -0.6], e),
        "event": rng.binomial(1, special.expit(mean)),
        "count": rng.negative_binomial(2, 2 / (2 + np.exp(mean))),
        "grouped": mean + u + v * z + e,
        "twisted": mean + np.sin(4 * x * z) + e,
    }
    return pd.DataFrame({"x": x, "z": z, "t": np.arange(n), "g": g, **responses})


def row(name: str, n: int) -> list[str]:
    (terms, response, model, options), frame = FEATURES[name], data(n)
    X, y = frame[["x", "z", "t", "g"]], frame[response]

    def formula(rows=frame):
        return GRShrink.from_formula(f"{response} ~ {terms}", rows, **model).fit(**options)

    def arrays():
        """Arrays have no smooths, so they get the two variables' cubics."""
        powers = np.vander(frame.x, 4), np.vander(frame.z, 4)[:, :3]
        return GRShrink(y.to_numpy(), np.hstack(powers), **model).fit()

    def sklearn():
        if response == "event":
            return GRShrinkClassifier(terms).fit(X, y)
        return GRShrinkRegressor(terms, **model, **options).fit(X, y)

    lazy, results = dd.from_pandas(frame, npartitions=4), formula()
    with tempfile.TemporaryDirectory() as folder:
        results.save(path := Path(folder, "model"))
        times = [
            best(formula),
            best(arrays) if terms == "s(x) + s(z)" and not options else np.nan,
            best(sklearn),
            best(lambda: formula(lazy)) if response != "series" else np.nan,
            best(lambda: grshrink.load(path).get_prediction(frame).summary_frame()),
            best(lambda: results.marginal_effects("x")),
        ]
    return [name, f"{n:,}", *map(duration, times)]


if __name__ == "__main__":
    print(hardware())
    header = ["formula", "arrays", "scikit-learn", "Dask", "load and predict", "marginal effects"]
    sizes = [*map(int, sys.argv[1:])] or SIZES
    show(["feature", "rows", *header], (row(name, n) for name in FEATURES for n in sizes))
