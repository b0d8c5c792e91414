"""Four smooths, from frame and formula to fitted model, beside mgcv's bam and gamrs."""

import sys

import numpy as np
import pandas as pd

from benchmarks.suites import GU_WAHBA, null
from benchmarks.timing import best, best_in_r, duration, hardware, r, show
from grshrink import GRShrink

COLUMNS = ["x0", "x1", "x2", "x3"]
FORMULA = "y ~ " + " + ".join(f"s({x})" for x in COLUMNS)
TARGETS = {400: 1, 10_000: 4, 100_000: 10, 1_000_000: 15}


def four_smooths(n: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Gu and Wahba's three curves and a null term, with σ = 2, and their true sum."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({x: rng.uniform(size=n) for x in COLUMNS})
    mean = sum(f(frame[x].to_numpy()) for f, x in zip([*GU_WAHBA, null], COLUMNS, strict=True))
    return frame.assign(y=mean + 2 * rng.normal(size=n)), mean


def bam(formula: str, discrete: bool = True) -> str:
    return (
        f"mgcv::bam({formula}, data = data, discrete = {str(discrete).upper()}, nthreads = cores)"
    )


def cubic_terms(columns, k: int = 30) -> str:
    return " + ".join(f"s({x}, k = {k}, bs = 'cr')" for x in columns)


def fastest_bam(formula: str, data: pd.DataFrame) -> float:
    """Time bam on one thread and on two, and keep the better."""
    return min(best_in_r(bam(formula), data=data, cores=cores) for cores in (1, 2))


def gamrs(frame: pd.DataFrame, columns=COLUMNS, k: int = 30):
    from gamrs import Gam

    return Gam(k_default=k).fit(frame[columns], frame["y"])


def compare(n: int) -> list[str]:
    frame, mean = four_smooths(n)
    formula = "y ~ " + cubic_terms(COLUMNS)
    ours = best(lambda: GRShrink.from_formula(FORMULA, frame).fit())
    peers = fastest_bam(formula, frame), best(lambda: gamrs(frame))
    small = best(lambda: gamrs(frame, k=10))
    fits = (
        GRShrink.from_formula(FORMULA, frame).fit().fittedvalues,
        r(f"as.vector(fitted({bam(formula)}))", data=frame, cores=1),
        *(gamrs(frame, k=k).predict(frame[COLUMNS]) for k in (30, 10)),
    )
    errors = [np.mean((np.asarray(fit) - mean) ** 2) for fit in fits]
    return [
        f"{n:,}",
        *map(duration, (ours, *peers)),
        f"{min(peers) / ours:.2f}",
        str(TARGETS.get(n, "")),
        duration(small),
        " / ".join(f"{error / errors[0]:.2f}" for error in errors[1:]),
    ]


def uneven(n: int) -> list[str]:
    """The same curves in noise whose sd varies fivefold with two variables. bam ignores that."""
    frame, mean = four_smooths(n)
    frame["y"] = mean + (frame.y - mean) * np.exp(frame.x0 - 0.5 + np.sin(6 * frame.x1) / 2)
    ours = best(lambda: GRShrink.from_formula(FORMULA, frame).fit())
    theirs = fastest_bam("y ~ " + cubic_terms(COLUMNS), frame)
    return [f"{n:,}", duration(ours), duration(theirs), f"{theirs / ours:.2f}"]


if __name__ == "__main__":
    print(hardware())
    header = ["rows", "grshrink", "bam", "gamrs", "times faster", "target", "gamrs, k = 10"]
    sizes = [*map(int, sys.argv[1:] or TARGETS)]
    show([*header, "their errors over ours"], map(compare, sizes))
    show(["rows", "grshrink", "bam", "times faster"], map(uneven, sizes))
