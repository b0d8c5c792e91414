"""Each level of a smooth with a factor ``by``: its edf, and the columns that test it.

The hypothesis is that the level's raw coefficients are zero: it has no curve or, beside a common
curve, no departure. Departures average zero, so a level's columns also spill onto all the other
levels. Under the hypothesis the others keep their prior, less what they spill onto this level.
"""

from collections.abc import Iterator

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray, Mask

from ..algebra.decomposition import eigh, svd
from ..fitting.fit import Fit
from ..problem.problem import Columns
from .overlap import INVOLVED
from .reference import Conditioned, Reference


def _on_levels(columns: Columns, own: Mask, span: slice, count: int) -> FloatArray:
    """Give the raw coefficients (levels, width, m) of the `own` columns."""
    units = np.zeros((len(own), own.sum()))
    units[own] = np.eye(units.shape[1])
    return columns.coding.lift(units)[span].reshape(count, (span.stop - span.start) // count, -1)


def level_edf(fit: Fit, position: int) -> FloatArray:
    """Divide a smooth's edf among its levels: the smoother's trace over each one's raw columns."""
    fit = fit.best or fit
    problem, columns = fit.problem, fit.problem.statistic.columns
    hat = fit.hat[problem.widening.others] if problem.widening else fit.hat
    span = problem.design.slices[position]
    traces = hat[span] * (columns[:, span].T @ (columns @ hat))
    return np.asarray(traces.reshape(problem.design.terms[position].copies, -1).sum(axis=1))


def free_levels(reference: Reference, position: int) -> Iterator[tuple[int, FloatArray]]:
    """Give, for each level of a free smooth, the orthonormal directions that test it."""
    problem, (left, _, right, inverse) = reference.problem, reference.free[1]
    columns, design = problem.unshrunk_columns, problem.design
    own = columns.term == position
    levels = _on_levels(columns, own, design.slices[position], design.terms[position].copies)
    for level, raw in enumerate(levels):
        if raw.any():
            _, values, spanned = svd(raw)
            spanned = spanned[:, values > INVOLVED * values[0]].T
            seen = spanned @ right[own]
            shares, turn = eigh(seen @ seen.T)
            weights = turn[:, shares > 1 - INVOLVED].T @ spanned @ inverse[own]
            yield level, left @ np.linalg.qr(weights.T)[0]


def shrunk_levels(
    reference: Reference, position: int, given: Conditioned
) -> Iterator[tuple[int, Mask, Conditioned]]:
    """Give each level's columns given the other levels', from the term's `given` the other terms.

    The mask picks them out among the problem's columns.
    """
    problem = reference.problem
    columns, count = problem.shrunk_columns, problem.design.terms[position].copies
    own = columns.term == position
    copies = np.array([group.copy for group in problem.groups])[problem.group]
    raw = _on_levels(columns, own, problem.design.slices[position], count)
    codes, deviations = copies[own], reference.deviations[own]
    spills = raw[(codes + 1) % count, :, np.arange(len(codes))].T * (count > 1)

    def halves(
        given: Conditioned, live: IntArray, carried: FloatArray
    ) -> Iterator[tuple[int, Mask, Conditioned]]:
        """Split the `live` columns. After them in `given` come effects that spill `carried`."""
        levels, (tested, effects) = np.unique(codes[live]), np.split(given.columns, [len(live)], 1)
        if len(levels) == 1:
            undone = tested @ np.linalg.lstsq(raw[levels[0]][:, live], carried, rcond=1e-10)[0]
            given = given._replace(columns=tested).absorbing(effects - undone)
            yield int(levels[0]), own & (copies == levels[0]), given
            return
        for half in np.array_split(levels, 2):
            kept = np.isin(codes[live], half)
            gone = live[~kept]
            others = np.hstack([tested[:, ~kept] * deviations[gone], effects])
            spilt = np.hstack([spills[:, gone] * deviations[gone], carried])
            turn = np.linalg.qr(spilt.T, mode="complete")[0]  # only its first columns spill
            spilling, rest = np.split(turn, [len(spilt)], axis=1)
            part = given._replace(columns=np.hstack([tested[:, kept], others @ spilling]))
            yield from halves(
                part.absorbing(others @ rest).shortened(), live[kept], spilt @ spilling
            )

    yield from halves(given, np.arange(len(codes)), spills[:, :0])
