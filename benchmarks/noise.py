"""The default fit under awkward noise and on real tables, beside mgcv on the same draws.

Name suites on the command line to run only those: ``python -m benchmarks.noise awkward``.
"""

import sys

import numpy as np

from benchmarks import awkward, peers, suites
from benchmarks.accuracy import errors
from benchmarks.timing import hardware, show
from grshrink import GRShrink

SIMULATED = {"awkward": awkward.AWKWARD, "held-out-awkward": awkward.HELD_OUT_AWKWARD}
TABLES = {
    "real": suites.REAL,
    "skewed": awkward.SKEWED,
    "held-out-real": suites.HELD_OUT_REAL,
    "held-out-skewed": awkward.HELD_OUT_SKEWED,
}


def outcomes(case, obs, **options):
    """Give each draw's error, and the predictions, intervals and targets of all the draws."""
    found, columns = [], []
    for draw in case.draws():
        results = GRShrink.from_formula(case.formula(), draw.train).fit(**options)
        prediction = results.get_prediction(draw.test)
        found.append(draw.error(prediction.predicted_mean))
        columns.append([prediction.predicted_mean, *prediction.conf_int(obs=obs).T, draw.target])
    return np.array(found), np.hstack(columns)


def covered(columns):
    _, lower, upper, target = columns
    return (lower <= target) & (target <= upper)


def interval_score(columns):
    """Gneiting and Raftery's score of 95% intervals: the width, plus 40 times any miss."""
    _, lower, upper, target = columns
    return np.mean(upper - lower + 40 * ((lower - target).clip(0) + (target - upper).clip(0)))


def with_mean(rows, averaged):
    """Format the rows, and add the geometric mean of the columns at the positions `averaged`."""
    kept = []
    for row in rows:
        kept.append(row)
        yield [f"{cell:.2f}" if j in averaged else cell for j, cell in enumerate(row)]
    means = {j: f"{np.exp(np.mean([np.log(row[j]) for row in kept])):.3f}" for j in averaged}
    yield ["geometric mean", *(means.get(j, "") for j in range(1, len(kept[0])))]


def simulated(case):
    (ours, columns), theirs = outcomes(case, False), errors(peers.mgcv_40, case)
    size, coverage = f"{len(case.draw(0).train):,}", f"{100 * covered(columns).mean():.1f}"
    return case.name, size, ours.mean() / theirs.mean(), ours.max() / theirs.max(), coverage


def table(case):
    ours, columns = outcomes(case, True)
    constant, plain = outcomes(case, True, noise="constant")
    ridge, theirs = outcomes(case, True, prior="ridge")[0], errors(peers.mgcv, case).mean()
    fifths = columns[0].argsort().argsort() * 5 // columns.shape[1]
    coverage = 100 * np.bincount(fifths, covered(columns)) / np.bincount(fifths)
    return (
        case.name,
        f"{len(case.draw(0).train):,}",
        *(each.mean() / theirs for each in (ours, constant, ridge)),
        interval_score(columns) / interval_score(plain),
        f"{coverage.min():.0f} to {coverage.max():.0f}",
    )


if __name__ == "__main__":
    print(hardware())
    for name in sys.argv[1:] or SIMULATED | TABLES:
        if name in SIMULATED:
            rows = with_mean(map(simulated, SIMULATED[name]), (2, 3))
            show([name, "rows", "error", "worst draw", "covered"], rows)
        else:
            header = ["default", 'noise="constant"', "ridge", "interval score", "covered by fifth"]
            show([name, "rows", *header], with_mean(map(table, TABLES[name]), (2, 3, 4, 5)))
