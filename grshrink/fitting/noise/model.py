"""What is kept of the noise: how its variance changes, and its shape."""

from dataclasses import dataclass, replace

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Design, Table

from ...reduction.residuals import fitted, shifted

#: The normal scores at which the shape is kept.
SCORES = np.linspace(-3.5, 3.5, 29)


@dataclass(frozen=True, eq=False)
class Variance:
    """A log variance that is additive in some of a row's variables.

    It was either asked for by a formula, and reads the table of that formula's design, or it was
    found, and reads the model's own table with the fitted mean as one more variable.
    """

    design: Design
    coefficients: FloatArray
    limits: tuple[float, float]  #: of the log variance
    edf: float  #: beside the level, which is σ's
    asked: bool = False

    def of(self, table: Table, mean: FloatArray) -> FloatArray:
        """Give the variance over σ² of each of the model's rows, whose fitted values are `mean`."""
        return self.at(self.table_for(table, mean, self.asked))

    def at(self, table: Table) -> FloatArray:
        """Evaluate on the design's own table."""
        logs = fitted(self.design, self.coefficients, held_level(self.design, table))
        return np.asarray(np.exp(logs.clip(*self.limits)))

    def times(self, factor: float) -> "Variance":
        (low, high), log = self.limits, float(np.log(factor))
        coefficients = shifted(self.design, self.coefficients, -log)
        return replace(self, coefficients=coefficients, limits=(low + log, high + log))

    @staticmethod
    def table_for(table: Table, mean: FloatArray, asked: bool) -> Table:
        if asked:
            assert table.side is not None
            return table.side
        return Table(np.vstack([table.numbers, mean]), table.labels)


def held_level(design: Design, table: Table) -> Table:
    """Move rows to the edge of the data that each curve was learnt from, if they are beyond it."""
    numbers = table.numbers.copy()
    for term in design.terms:
        if term.basis:
            ranges = zip(term.axes, term.basis.limits, term.basis.periods, strict=True)
            for axis, ends, period in ranges:
                if axis.lookup is None and period is None:
                    numbers[axis.slot] = numbers[axis.slot].clip(*ends)
    return replace(table, numbers=numbers)


@dataclass(frozen=True, eq=False)
class Noise:
    """The distribution of a new row's error. By default it is normal, with one variance."""

    variance: Variance | None = None
    #: The standardised errors' quantiles at `SCORES`, unless they are normal.
    shape: FloatArray | None = None
    #: Whether no response was negative. Then at most one new row in n + 1 is, if it is like them.
    positive: bool = False

    def variances(self, table: Table, mean: FloatArray) -> FloatArray:
        """Give the variance over σ² of rows of weight 1, whose fitted values are `mean`."""
        return np.ones(len(table)) if self.variance is None else self.variance.of(table, mean)

    def excess(self, scores: FloatArray) -> FloatArray:
        """Say how far the errors' quantiles lie above the normal ones at these normal `scores`."""
        if self.shape is None:
            return np.zeros_like(scores)
        inside = scores.clip(SCORES[0], SCORES[-1])
        return np.asarray(np.interp(inside, SCORES, self.shape - SCORES))
