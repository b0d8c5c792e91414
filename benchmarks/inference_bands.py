"""How often 95% bands and prediction intervals cover, beside mgcv's."""

import numpy as np
from scipy import stats

from benchmarks.peers import large_basis, r
from benchmarks.suites import ADDITIVE, CURVES, generator
from benchmarks.timing import show
from grshrink import GRShrink

REPLICATES, PEER_REPLICATES = 200, 30

GAM = """
fit <- mgcv::gam(as.formula(formula), data = train, method = "REML")
X <- predict(fit, type = "lpmatrix")
se <- sqrt(rowSums((X %*% fit$Vp) * X))
set.seed(1)
errors <- abs(X %*% t(mgcv::rmvn(1000, 0 * coef(fit), fit$Vp))) / se
list(mean = fitted(fit), se = se, scale = fit$sig2, dof = df.residual(fit),
     largest = quantile(apply(errors, 2, max), 0.95))
"""


def ours(case, draw):
    """Give the pointwise band, the prediction intervals and the simultaneous band."""
    found = GRShrink.from_formula(case.formula(), draw.train).fit().get_prediction()
    return found.conf_int().T, found.conf_int(obs=True).T, found.conf_int(simultaneous=True).T


def mgcv(case, draw):
    """The same from mgcv, with 40 basis functions for a lone smooth and its default otherwise."""
    options = f", k={large_basis(draw)}" if len(case.smooth) == 1 else ""
    fit = r(GAM, formula=case.formula(options), train=draw.train)
    t, se = stats.t.ppf(0.975, fit["dof"]), fit["se"]
    widths = t * se, t * np.sqrt(se**2 + fit["scale"]), fit["largest"] * se
    return [(fit["mean"] - width, fit["mean"] + width) for width in widths]


def coverage(method, case, replicates):
    rng, shares = generator("new responses", 0), []
    for draw in case.draws(replicates):
        mean = draw.target
        targets = mean, mean + case.sigma * rng.normal(size=len(mean)), mean
        band, new, whole = (
            (low <= target) & (target <= high)
            for (low, high), target in zip(method(case, draw), targets, strict=True)
        )
        shares.append([band.mean(), new.mean(), whole.all()])
    return 100 * np.mean(shares, axis=0)


def rows():
    found = []
    for case in CURVES + ADDITIVE:
        found.append([*coverage(ours, case, REPLICATES), *coverage(mgcv, case, PEER_REPLICATES)])
        yield case.name, *np.round(found[-1], 1)
    yield "mean", *np.mean(found, axis=0).round(1)


if __name__ == "__main__":
    kinds = ["band", "prediction", "simultaneous"]
    show(["case", *kinds, *(f"mgcv {kind}" for kind in kinds)], rows())
