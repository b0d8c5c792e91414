import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def outcomes():
    """Give rows with a response of each kind, all about one linear predictor."""
    rng, n = np.random.default_rng(3), 300
    frame = pd.DataFrame(
        {
            "x": rng.uniform(size=n),
            "z": rng.normal(size=n),
            "g": rng.choice(list("abc"), n),
            "site": rng.integers(20, size=n),
            "w": rng.integers(1, 9, n),
            "o": rng.uniform(-0.2, 0.2, n),
        }
    )
    eta = (0.8 * np.sin(5 * frame.x) + 0.2 * frame.z + 0.3 * (frame.g == "b")).to_numpy()
    mean, chance = np.exp(eta), 1 / (1 + np.exp(-eta))
    return frame.assign(
        binary=rng.binomial(1, chance),
        share=rng.binomial(frame.w, chance) / frame.w,
        count=rng.poisson(3 * mean),
        spread=rng.negative_binomial(2, 2 / (2 + 3 * mean)),
        amount=rng.gamma(5, mean / 5),
        cost=rng.gamma(rng.poisson(1.5 * mean**0.5), mean**0.5),
        part=rng.beta(8 * chance, 8 * (1 - chance)),
        heavy=eta + 0.4 * rng.standard_t(4, n),
    )
