"""How often compare's approximate tests reject at the 5% level, when they should not and should."""

import numpy as np
import pandas as pd

from benchmarks.suites import generator
from benchmarks.timing import show
from grshrink import GRShrink
from grshrink.results.comparison.nesting import nested_test

ROWS, DRAWS = 200, 400
#: The smaller and larger formulas, the mean that both can fit, and what only the larger can.
CASES = {
    "line, curve": ("x", "s(x)", lambda d: d.x, lambda d: 0.5 * np.sin(6 * d.x)),
    "one curve, three": (
        "g + s(x)",
        "g + s(x, by=g)",
        lambda d: np.sin(6 * d.x),
        lambda d: (d.g == "a") * np.cos(5 * d.x),
    ),
    "three shrunk terms": ("x", "x + z + u + g", lambda d: d.x, lambda d: (d.z + d.u) / 2),
}


def rejected(name, cov_type, size):
    small, large, shared, extra = CASES[name]
    pvalues = []
    for replicate in range(DRAWS):
        rng = generator(name, replicate)
        data = pd.DataFrame(rng.uniform(size=(ROWS, 3)), columns=list("xzu"))
        data["g"] = rng.choice(list("abc"), ROWS)
        data["y"] = shared(data) + size * extra(data) + rng.normal(size=ROWS)
        models = (GRShrink.from_formula(f"y ~ {terms}", data) for terms in (small, large))
        if test := nested_test(*(each.fit(cov_type=cov_type) for each in models)):
            pvalues.append(test.pvalue)
    return f"{100 * np.mean(np.array(pvalues) < 0.05):.1f}" if pvalues else ""


if __name__ == "__main__":
    settings = [(kind, size) for kind in ("nonrobust", "HC3") for size in (0, 1)]
    rows = ([name, *(rejected(name, *each) for each in settings)] for name in CASES)
    show(["fits", "null", "real", "null, HC3", "real, HC3"], rows)
