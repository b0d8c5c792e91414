"""What each step of the default prior adds: the error without it, over the error with it."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from benchmarks import awkward, suites
from benchmarks.timing import show
from grshrink import GRShrink, priors
from grshrink.priors import constants
from grshrink.priors.adaptive import averaging, prior

DRAWS = 10
SUITES = {
    "curves": suites.CURVES,
    "additive": suites.ADDITIVE,
    "linear": suites.LINEAR,
    "fast sines": suites.FAST_SINES[:2],
    "awkward noise": awkward.awkward(300),
}
#: For each step: a patch that takes it out, and the options of the fit.
WITHOUT = {
    "The model of the noise": (nullcontext(), {"noise": "constant"}),
    "A variance for each plain column": (patch.object(prior, "select", lambda *_: None), {}),
    "The profile": (patch.object(constants, "PROFILE_ROWS", 1e9), {}),
    "Restraining the profile on few rows": (patch.object(constants, "PROFILE_ROWS", 0), {}),
    "Growing the basis": (patch.object(constants, "MAX_PASSES", 0), {}),
    "The scan of the residuals": (patch.object(constants, "SCAN_ROWS", np.inf), {}),
    "Averaging over shapes": (patch.object(prior, "average", lambda *_: None), {}),
    "The gate": (patch.object(averaging, "_gate", lambda *_: 1.0), {}),
    "The Beta step": (nullcontext(), {"prior": priors.Adaptive(concentration=1e4)}),
    "Holding faint components": (patch.object(constants, "FAINT", 1e-9), {}),
}


def log_error(cases, **options):
    def error(case, draw):
        results = GRShrink.from_formula(case.formula(), draw.train).fit(**options)
        return draw.error(results.predict(draw.test))

    return np.mean([np.log(np.mean([error(c, d) for d in c.draws(DRAWS)])) for c in cases])


def rows():
    whole = np.array([log_error(cases) for cases in SUITES.values()])
    for name, (removal, options) in WITHOUT.items():
        with removal:
            found = np.array([log_error(cases, **options) for cases in SUITES.values()])
        yield name, *(f"{ratio:.3f}" for ratio in np.exp(found - whole))


if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore")  # the step that is taken out cannot converge
    show(["without", *SUITES], rows())
