"""The statistics of a model's rows, kept for each design that a prior has asked about."""

from dataclasses import replace

import numpy as np

from grshrink_bases import Basis, Smooth
from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Design, Rows

from .passes import Statistic, reduce_rows, triangular

#: From this many rows a pass costs more than the algebra on a wider design, up to this width.
_MANY_ROWS, _WIDEST = 150_000, 640
_FINE_WIDTH = 90


class Statistics:
    """A model's rows, and what has been learnt from them.

    A pass over the rows takes as long with many knots as with few. So where rows are many, each
    ``s(x)`` is reduced on finer knots than were asked for, and can then grow without another.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._known: dict[tuple[Basis | None, ...], Statistic] = {}

    def of(self, design: Design) -> Statistic:
        """Give the statistic of `design`. It does not depend on what was asked before."""
        key = tuple(term.basis for term in design.terms if term.basis is not None)
        if key not in self._known:
            self._known[key] = self._from_finer(design) or reduce_rows(design, self.rows)
        return self._known[key]

    def _from_finer(self, design: Design) -> Statistic | None:
        if self.rows.nobs < _MANY_ROWS:
            return None
        found = {j: pair for j, term in enumerate(design.terms) if (pair := _finer(term.basis))}
        fine = design.with_bases({j: basis for j, (basis, _) in found.items()})
        if not found or fine.width > _WIDEST:
            return None
        statistic = self.of(fine)
        parts = [statistic.columns[:, columns] for columns in fine.slices]
        for j, (_, coarsening) in found.items():
            parts[j] = parts[j] @ np.kron(np.eye(design.terms[j].copies), coarsening)
        return replace(statistic, root=triangular(np.hstack([*parts, statistic.root[:, -2:]])))


def _finer(basis: Basis | None) -> tuple[Smooth, FloatArray] | None:
    """Refine a curve's basis until it is fine, and write the given one in terms of that."""
    if not isinstance(basis, Smooth):
        return None
    fine = basis
    while fine.width < _FINE_WIDTH and (following := fine.refined()):
        fine = following
    coarsening = None if fine is basis else basis.splines.within(fine.splines)
    return None if coarsening is None else (fine, coarsening)
