"""The time of every other path, small and large, beside its nearest peer."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold

import grshrink
from benchmarks.speed import COLUMNS, FORMULA, bam, cubic_terms, fastest_bam, four_smooths, gamrs
from benchmarks.timing import best, best_in_r, duration, hardware, show
from grshrink import GRShrink, cubic, thin_plate  # noqa: F401  (statsmodels' formulas call them)

SIZES = 2_000, 200_000
SMOOTHS = cubic_terms(COLUMNS)


def data(n: int) -> pd.DataFrame:
    frame, rng = four_smooths(n, seed=1)[0], np.random.default_rng(2)
    group, site = rng.integers(5, size=n), rng.integers(1000, size=n)
    return frame.assign(
        g=np.array(list("abcde"))[group],
        site=[f"site {j}" for j in site],
        w=rng.uniform(0.5, 2, n),
        y=frame.y + group * frame.x3 + rng.normal(size=1000)[site],
    )


def fitting(formula: str, frame, prior=None, **options):
    return lambda: GRShrink.from_formula(formula, frame, **options).fit(prior)


def against_bam(ours: str, theirs: str, frame: pd.DataFrame):
    factors = frame.astype({name: "category" for name in ("g", "site") if name in frame})
    return best(fitting(ours, frame)), "bam", fastest_bam(f"y ~ {theirs}", factors)


def against_both(frame: pd.DataFrame, columns, **options):
    ours = best(fitting("y ~ " + " + ".join(f"s({x})" for x in columns), frame, **options))
    formula = f"y ~ {cubic_terms(columns)}" + (", weights = w" if options else "")
    peers = {"bam": fastest_bam(formula, frame[[*columns, "y", *options.values()]])}
    if not options and len(frame) * len(columns) < 1e6:
        peers["gamrs"] = best(lambda: gamrs(frame, columns))
    return ours, *min(peers.items(), key=lambda peer: peer[1])


def skewed(n):
    frame = data(n)
    return against_both(frame.assign(**{x: np.exp(6 * frame[x] ** 3) for x in COLUMNS}), COLUMNS)


def weights(n):
    return against_both(data(n), COLUMNS, weights="w")


def twenty_smooths(n):
    noise = pd.DataFrame(np.random.default_rng(3).uniform(size=(n, 16))).add_prefix("z")
    return against_both(data(n).join(noise), [*COLUMNS, *noise])


def text_factor(n):
    return against_bam(f"{FORMULA} + g", f"{SMOOTHS} + g", data(n))


def by_factor(n):
    return against_bam("y ~ s(x2, by=g)", "g + s(x2, by = g, k = 30, bs = 'cr')", data(n))


def surface(n):
    return against_bam("y ~ s(x0, x2)", "te(x0, x2, k = 10)", data(n))


def random_1000_levels(n):
    return against_bam(
        "y ~ s(x2) + random(site)", cubic_terms(["x2"]) + " + s(site, bs = 're')", data(n)
    )


def against_ols(formula: str, frame: pd.DataFrame):
    ours = best(fitting(formula, frame, "bgr1"))
    return ours, "smf.ols", best(lambda: smf.ols(formula, frame).fit())


def cubic_basis(n):
    return against_ols("y ~ cubic(x2, k=12) + cubic(x0, k=8)", data(n))


def thin_plate_basis(n):
    return against_ols("y ~ thin_plate(x2, k=12) + thin_plate(x0, k=8)", data(n))


def one_spline_against_its_ready_columns(n):
    frame = data(n)[["x2", "y"]]
    ready = pd.DataFrame(cubic(frame.x2, k=10)).add_prefix("b").assign(y=frame.y)
    formula = "y ~ " + " + ".join(ready.columns[:-1])
    ours = best(fitting("y ~ cubic(x2, k=10)", frame, "bgr1"))
    return ours, "smf.ols", best(lambda: smf.ols(formula, ready).fit())


def mix(n):
    frame = data(n)[["x2", "y"]]
    theirs = best_in_r("mgcv::gam(y ~ s(x2, k = 40), data = data, method = 'REML')", data=frame)
    return best(fitting("y ~ mix(x2)", frame)), "gam, one basis", theirs


def linear(n, p, prior):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(n, p))
    y = X[:, :5] @ [3, -2, 1.5, 1, 1] + 2 * rng.normal(size=n)
    exog, peer = sm.add_constant(X), ElasticNetCV(l1_ratio=[0.1, 0.5, 0.9, 1], cv=5)
    return best(lambda: GRShrink(y, exog).fit(prior)), "ElasticNetCV", best(lambda: peer.fit(X, y))


def default_on_5000_columns(n):
    return linear(n, 5000, None)


def default_on_40_columns(n):
    return linear(n, 40, None)


def dp_on_40_columns(n):
    return linear(n, 40, "dp")


def bma_on_15_columns(n):
    return linear(n, 15, "bma")


def predicting(n, ours, theirs, with_errors):
    train, new = data(10_000), data(n)[COLUMNS]
    results, peer = fitting(FORMULA, train)(), gamrs(train)
    setup = f"fit <- {bam(f'y ~ {SMOOTHS}')}\n"
    code = f"predict(fit, new, se.fit = {with_errors})"
    peers = {"bam": best_in_r(code, setup, data=train, new=new, cores=1)}
    peers["gamrs"] = best(lambda: theirs(peer, new))
    return best(lambda: ours(results, new)), *min(peers.items(), key=lambda each: each[1])


def predict(n):
    return predicting(n, lambda fit, x: fit.predict(x), lambda fit, x: fit.predict(x), "FALSE")


def get_prediction(n):
    return predicting(
        n,
        lambda fit, x: fit.get_prediction(x).summary_frame(),
        lambda fit, x: fit.predict_ci(x),
        "TRUE",
    )


def fit_and_summary(n):
    frame = data(n)
    code = f"capture.output(summary({bam(f'y ~ {SMOOTHS}')}))"
    ours = best(lambda: str(fitting(FORMULA, frame)().summary()))
    return ours, "bam", best_in_r(code, data=frame, cores=1)


def cross_validate(n):
    frame = data(n)[[*COLUMNS, "y"]]
    folds = [(frame.iloc[train], frame.iloc[test]) for train, test in KFold(10).split(frame)]
    code = f"""whole <- data
    for (fold in 0:9) {{
        held <- seq_len(nrow(whole)) %% 10 == fold
        data <- whole[!held, ]
        predict({bam(f"y ~ {SMOOTHS}")}, whole[held, ])
    }}"""
    peers = {
        "bam": best_in_r(code, data=frame, cores=1),
        "gamrs": best(lambda: [gamrs(train).predict(test[COLUMNS]) for train, test in folds]),
    }
    ours = best(lambda: grshrink.cross_validate(FORMULA, frame, ["adaptive"], folds=10))
    return ours, *min(peers.items(), key=lambda each: each[1])


def load(n):
    frame = data(n)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), str(Path(folder, "theirs"))
        fitting(FORMULA, frame)().save(ours)
        setup = f"saveRDS({bam(f'y ~ {SMOOTHS}')}, path)\n"
        peer = best_in_r("readRDS(path)", setup, data=frame, cores=1, path=theirs)
        return best(lambda: grshrink.load(ours)), "readRDS of bam", peer


PATHS = {
    **dict.fromkeys([skewed, text_factor, weights, by_factor, surface, twenty_smooths], SIZES),
    random_1000_levels: (5_000, 200_000),
    **dict.fromkeys([cubic_basis, thin_plate_basis], SIZES),
    one_spline_against_its_ready_columns: (200,),
    mix: (200, 20_000),
    **dict.fromkeys([default_on_40_columns, dp_on_40_columns, bma_on_15_columns], (200, 200_000)),
    default_on_5000_columns: (100,),
    **dict.fromkeys([predict, get_prediction], (1, 1_000_000)),
    **dict.fromkeys([fit_and_summary, load], SIZES),
    cross_validate: (2_000, 50_000),
}


def rows(names):
    for path, sizes in PATHS.items():
        for n in sizes if not names or path.__name__ in names else ():
            ours, peer, theirs = path(n)
            name = path.__name__.replace("_", " ")
            yield name, f"{n:,}", duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    print(hardware())
    show(["path", "rows", "grshrink", "peer", "peer's time", "times faster"], rows(sys.argv[1:]))
