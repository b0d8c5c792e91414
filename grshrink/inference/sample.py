"""A few sums that tell whether two fits were to the same responses, after their rows are gone."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray
from grshrink_formulas import Rows, Table

from ..reduction.residuals import chunk_rows


class Sample(NamedTuple):
    """Sums over the rows, each beside the sum of its terms' sizes, which scales its rounding."""

    #: (4, 2) of y, its root, the weights and their logs. The order of the rows does not matter.
    moments: FloatArray
    #: (2, 2) of y times a hash of each row's position, and of its label. Other rows can have the
    #: same values if there are few, as for a binary response. Otherwise this is empty.
    placement: FloatArray

    @classmethod
    def of(cls, rows: Rows) -> "Sample":
        moments = rows.reduce(_moments, lambda a, b: a + b, chunk_rows(4))
        response = rows.table.response if rows.in_memory else None
        if response is None or 2 * len(pd.unique(response[:1000])) > len(response[:1000]):
            return cls(moments, np.empty((0, 2)))
        positions = pd.RangeIndex(len(response))
        keys = positions, positions if rows.index is None else rows.index
        hashes = np.array([pd.util.hash_pandas_object(each) for each in keys]) / 2.0**64
        return cls(moments, _sums(hashes * (response + math.e)))  # so that zeros count too

    def same_responses(self, other: "Sample") -> bool:
        placed = len(self.placement) and len(other.placement)
        return bool(
            _agree(self.moments, other.moments)[:2].all()
            and (not placed or _agree(self.placement, other.placement).any())
        )

    def same_weights(self, other: "Sample") -> bool:
        return bool(_agree(self.moments, other.moments)[2:].all())


def _moments(table: Table) -> FloatArray:
    assert table.response is not None
    weights = np.ones(len(table)) if table.weights is None else table.weights
    return _sums(
        np.array([table.response, np.abs(table.response) ** 0.5, weights, np.log(weights)])
    )


def _sums(values: FloatArray) -> FloatArray:
    return np.column_stack([values.sum(axis=1), np.abs(values).sum(axis=1)])


def _agree(one: FloatArray, other: FloatArray) -> FloatArray:
    return np.asarray(np.abs(one[:, 0] - other[:, 0]) <= 1e-12 * one[:, 1])
