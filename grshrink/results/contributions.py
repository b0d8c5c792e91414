"""The linear predictor taken apart: into its terms, and into the columns that `params` multiply."""

from functools import partial

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, dense_all, multiply
from grshrink_bases.errors import DataError
from grshrink_formulas import Design, Table, Term
from grshrink_formulas.limits import MAX_COMPUTED_ENTRIES

from .query import Query, forecasting
from .record import Record


def contributions(record: Record, query: Query) -> pd.DataFrame:
    """Give each term's part, centred as its partial effect is. The intercept takes up the means."""
    design, mean = record.extrapolation.design, record.mean
    names = [term.name for term in design.terms]
    centres = np.zeros(len(names))
    if design.intercept is not None:
        for at, (term, own) in enumerate(zip(design.terms, design.slices, strict=True)):
            if term.centred and at != design.intercept:
                centres[at] = record.column_means[own] @ mean[own]
        centres[design.intercept] = -centres.sum()

    def parts(table: Table) -> FloatArray:
        blocks = (design.term_block(at, table) for at in range(len(names)))
        return np.column_stack(list(map(multiply, blocks, (mean[own] for own in design.slices))))

    values = query.map(parts, design.row_cost) - centres
    frame = pd.DataFrame(values, query.index, names)
    given, whole = query.rows.table.offset, forecasting(record, query).rows.table.offset
    if given is not None:
        frame.insert(frame.shape[1], "offset", query.spread(given), allow_duplicates=True)
    if whole is not None and whole is not given:
        carried = query.spread(whole if given is None else whole - given)
        frame.insert(frame.shape[1], "last residual", carried, allow_duplicates=True)
    return frame


def design_matrix(record: Record, query: Query) -> FloatArray:
    """Give the columns whose coefficients are the reported ones."""
    design = record.extrapolation.design
    plain = sum(term.width for term in design.terms if term.parametric)
    if (size := max(query.rows.nobs, plain) * design.width) > MAX_COMPUTED_ENTRIES:
        raise DataError(
            f"The design matrix needs {size:,} values, over the limit of "
            f"{MAX_COMPUTED_ENTRIES:,}. Ask for fewer rows at a time, or use contributions."
        )
    return query.map(partial(_published, design, _PlainCoding(design)), design.width)


class _PlainCoding:
    """Turns the parametric terms' raw columns into the formula's, by undoing `Design.report`."""

    def __init__(self, design: Design) -> None:
        self.raw, self.reported = (
            np.flatnonzero(
                np.repeat([t.parametric for t in design.terms], [s.stop - s.start for s in spans])
            )
            for spans in (design.slices, design.parameter_slices)
        )
        self.shifts = np.zeros(design.width)
        for term, own in zip(design.terms, design.slices, strict=True):
            self.shifts[own] = term.shift or 0.0
        self.intercept = None if design.intercept is None else design.slices[design.intercept].start
        units = np.zeros((design.width, len(self.raw)))
        units[self.raw, np.arange(len(self.raw))] = 1
        if self.intercept is not None:  # the shifts go back first, as they may be vast
            units[self.intercept] += self.shifts[self.raw]
        report = design.report(units)[self.reported]
        plain = np.array_equal(report, np.eye(len(report)))
        self.inverse = None if plain else np.linalg.solve(report @ report.T, report).T

    def __call__(self, raw: FloatArray) -> FloatArray:
        columns = raw[:, self.raw]
        if self.intercept is not None:
            columns += raw[:, [self.intercept]] * self.shifts[self.raw]
        if self.inverse is None:
            return columns
        coded = columns @ self.inverse
        return np.where(np.abs(coded) > 1e-13 * (np.abs(columns) @ (self.inverse != 0)), coded, 0)


def _published(design: Design, plain: _PlainCoding, table: Table) -> FloatArray:
    raw = dense_all(design.blocks(table))
    matrix = np.empty((len(table), len(design.parameter_names)))
    matrix[:, plain.reported] = plain(raw)
    for term, own, reported in zip(
        design.terms, design.slices, design.parameter_slices, strict=True
    ):
        if not term.parametric:
            cells = raw[:, own].reshape(len(table), term.copies, term.width // term.copies)
            matrix[:, reported] = (cells @ _expansion(term)).reshape(matrix[:, reported].shape)
    return matrix


def _expansion(term: Term) -> FloatArray:
    """Give one level's published columns as combinations of its raw ones."""
    if term.basis is not None:
        return term.basis.expansion
    size = term.width // term.copies
    return np.linalg.inv(term.report(np.eye(term.width, size))[:size])
