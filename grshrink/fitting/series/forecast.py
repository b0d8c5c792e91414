"""Where each series ended, so that a forecast can start from its last residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Table
from grshrink_formulas.terms.term import Numbers

from ...problem import Posterior
from ...reduction.correlation import Correlated, decay
from ...reduction.working import WorkingRows
from .timelines import Key, Layout


@dataclass(frozen=True, eq=False)
class Ends:
    """The last moment of each series, in the order of their codes."""

    time: Numbers
    step: float
    key: Key
    rho: float
    series: IntArray
    times: FloatArray
    errors: FloatArray  #: the weighted error that the moment's rows share
    known: FloatArray  #: the variance of that estimate, over σ²

    @classmethod
    def of(cls, layout: Layout, posterior: Posterior, working: WorkingRows) -> "Ends | None":
        problem = posterior.problem
        timeline, key = layout.timeline, layout.key
        if layout.time is None or not isinstance(working, Correlated):
            return None
        last = np.flatnonzero(np.roll(np.isinf(timeline.gaps), -1))
        rows = timeline.order[timeline.sizes.cumsum()[last] - 1]
        errors, known = working.state(working.inner.all_residuals(posterior.linear))
        table = problem.rows.table[rows]
        column = problem.rows.align(key.name, "series")[rows] if key.levels else None
        where = key.codes(table, column), table.numbers[layout.time.slot]
        return cls(layout.time, layout.step, key, working.rho, *where, errors[last], known[last])

    def carried(self, table: Table, column: Any) -> FloatArray:
        """Give each row's expected weighted error, the share of its variance left, its correlation
        with its series' last moment, and that moment's time: (n, 4).

        Only a row after the end of its series inherits anything. `column` tells the series apart,
        if the key is outside the formula.
        """
        codes = self.key.codes(table, column)
        at = self.series.searchsorted(codes).clip(max=len(self.series) - 1)
        gaps = (table.numbers[self.time.slot] - self.times[at]) / self.step
        phi = decay(self.rho, np.where((self.series[at] == codes) & (gaps > 1e-6), gaps, np.inf))
        return np.column_stack(
            [phi * self.errors[at], 1 - phi**2 * self.known[at], phi, self.times[at]]
        )
