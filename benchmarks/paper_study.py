"""The simulation study of Denison & George (2012), and the figures that they published."""

import numpy as np
import pandas as pd

from grshrink import GRShrink

POINTS = np.arange(201) / 200
GRID = pd.DataFrame({"x": POINTS})
METHODS = {
    "BMA": "bma",
    "GRN": "grn",
    "BGR1": "bgr1",
    "BGR2": "bgr2",
    "STR": "strawderman",
    "LSE": "ols",
}

#: Tables 1 and 2. For each basis and (p, σ), the mean SSE of each method and its standard error.
PUBLISHED = {
    "cubic": {
        (8, 0.2):  ([2.694, 2.540, 2.543, 2.547, 2.560, 2.560],
                    [0.018, 0.016, 0.016, 0.016, 0.017, 0.017]),
        (8, 0.3):  ([3.283, 3.022, 3.015, 3.016, 3.037, 3.045],
                    [0.053, 0.046, 0.046, 0.045, 0.042, 0.043]),
        (10, 0.2): ([1.346, 1.272, 1.265, 1.268, 1.296, 1.299],
                    [0.024, 0.022, 0.022, 0.022, 0.023, 0.023]),
        (10, 0.3): ([1.803, 1.671, 1.670, 1.687, 1.764, 1.765],
                    [0.037, 0.038, 0.038, 0.038, 0.041, 0.041]),
        (12, 0.2): ([0.707, 0.732, 0.721, 0.729, 0.766, 0.767],
                    [0.027, 0.031, 0.031, 0.032, 0.033, 0.033]),
        (12, 0.3): ([1.220, 1.295, 1.317, 1.354, 1.452, 1.465],
                    [0.050, 0.048, 0.050, 0.051, 0.055, 0.055]),
        (14, 0.2): ([0.435, 0.611, 0.623, 0.642, 0.696, 0.699],
                    [0.019, 0.025, 0.026, 0.026, 0.027, 0.027]),
        (14, 0.3): ([1.064, 1.352, 1.367, 1.415, 1.554, 1.565],
                    [0.049, 0.063, 0.062, 0.064, 0.073, 0.073]),
    },
    "thin_plate": {
        (6, 0.2):  ([2.704, 2.618, 2.610, 2.601, 2.595, 2.595],
                    [0.028, 0.024, 0.024, 0.023, 0.023, 0.023]),
        (6, 0.3):  ([3.025, 2.907, 2.884, 2.876, 2.881, 2.884],
                    [0.037, 0.035, 0.034, 0.034, 0.035, 0.035]),
        (8, 0.2):  ([1.112, 1.076, 1.066, 1.061, 1.063, 1.063],
                    [0.026, 0.021, 0.021, 0.021, 0.020, 0.020]),
        (8, 0.3):  ([1.552, 1.412, 1.397, 1.394, 1.416, 1.421],
                    [0.048, 0.041, 0.041, 0.041, 0.042, 0.042]),
        (10, 0.2): ([0.536, 0.571, 0.569, 0.568, 0.574, 0.574],
                    [0.020, 0.018, 0.018, 0.018, 0.018, 0.018]),
        (10, 0.3): ([0.882, 1.044, 1.032, 1.028, 1.055, 1.061],
                    [0.036, 0.041, 0.041, 0.040, 0.042, 0.043]),
        (12, 0.2): ([0.371, 0.527, 0.528, 0.524, 0.527, 0.528],
                    [0.018, 0.018, 0.019, 0.018, 0.018, 0.018]),
        (12, 0.3): ([0.749, 1.120, 1.104, 1.095, 1.137, 1.146],
                    [0.034, 0.053, 0.049, 0.048, 0.047, 0.048]),
    },
}  # fmt: skip


def first_curve(x):
    return 2 * x + np.exp(-64 * (2 * x - 1) ** 2)


def second_curve(x):
    return np.sin(6 * x) + 2 * np.exp(-64 * (2 * x - 1) ** 2)


def sample(curve, sigma, rng):
    x = rng.uniform(size=200)
    return pd.DataFrame({"x": x, "y": curve(x) + sigma * rng.normal(size=200)})


def sse(results, curve):
    """The paper's error: squared distance from the true curve, summed over 201 points."""
    return np.sum((results.predict(GRID).to_numpy() - curve(POINTS)) ** 2)


def simulate(basis, p, sigma, methods, replicates=100):
    """Section 4.1, with no intercept, no scaling and σ known: SSE by data set and method."""
    formula = f"y ~ 0 + {basis}(x, k={p}, knots='even', bounds=(0, 1))"
    rng = np.random.default_rng([len(basis), p, round(10 * sigma)])
    rows = []
    for _ in range(replicates):
        model = GRShrink.from_formula(formula, sample(first_curve, sigma, rng), standardize=False)
        rows.append([sse(model.fit(prior, sigma=sigma), first_curve) for prior in methods.values()])
    return pd.DataFrame(rows, columns=list(methods))
