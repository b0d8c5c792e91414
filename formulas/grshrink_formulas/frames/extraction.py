"""Choosing the columns and rows of the caller's data that a model is fitted to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import IntArray
from grshrink_bases.errors import DataError, unknown

from .columns import Column, as_numbers, is_flag
from .containers import Data, aligned
from .frame import OFFSET, WEIGHTS, Frame


@dataclass(frozen=True, eq=False)
class Extraction:
    """Which columns and rows of the caller's data a model uses."""

    names: Sequence[str]
    optional: tuple[str, ...]
    arrays: Mapping[str, Any]  #: the caller's own, by the names that they have as columns
    weights: Any
    offset: Any
    subset: Any
    missing: str
    labelled: bool = True
    #: Leaves out further rows that count for nothing, before any is dropped as incomplete.
    screen: Callable[[Frame], Frame] | None = None

    def __post_init__(self) -> None:
        if self.missing not in ("drop", "raise", "none"):
            raise DataError(unknown("value of missing", self.missing, ("drop", "raise")))

    def __call__(self, data: Data) -> Frame:
        columns: dict[str, Column] = data.read(dict.fromkeys(self.names))
        for name, values in self.arrays.items():
            columns[name] = aligned(values, data.index if self.labelled else len(data.index), name)
        for name, given in (WEIGHTS, self.weights), (OFFSET, self.offset):
            if given is not None:
                columns[name] = per_row(given, data, name, labelled=self.labelled)
        frame = Frame(columns, data.index, _subset_positions(self.subset, data))
        frame = self.screen(frame) if self.screen else frame
        missing = "drop" if self.missing == "drop" else "raise"
        return frame.complete(self.optional, missing, None if self.weights is None else WEIGHTS)


def per_row(given: Any, data: Data, name: str, *, labelled: bool = True) -> Column:
    """Read an argument that is a column's name, or one value per row."""
    if isinstance(given, str):
        return data.read([given])[given]
    return aligned(given, data.index if labelled else len(data.index), name)


def _subset_positions(subset: Any, data: Data) -> IntArray | None:
    """Find the rows that `subset` picks: a boolean column or its name, or index labels."""
    if subset is None:
        return None
    if isinstance(subset, slice):
        try:
            return np.arange(len(data.index))[
                data.index.slice_indexer(subset.start, subset.stop, subset.step)
            ]
        except (KeyError, TypeError) as error:
            raise DataError(f"subset is not a slice of the data's index: {error}") from None
    if isinstance(subset, set):
        subset = list(data.index[data.index.isin(subset)].unique())
    if isinstance(subset, str):
        column = data.read([subset])[subset]
    elif not is_flag(column := aligned(subset, _length(subset), "subset")):
        labels = pd.Index(list(subset))
        if not (known := labels.isin(data.index)).all():
            raise DataError(
                f"subset has the label {labels[~known].tolist()[0]!r}, which the data lack."
            )
        return np.asarray(data.index.get_indexer_for(labels))
    else:
        column = aligned(subset, data.index, "subset")
    if not is_flag(column):
        raise DataError(f"The subset column {subset!r} must hold True and False.")
    return np.flatnonzero(as_numbers(column, "subset") == 1)


def _length(subset: Any) -> int:
    if not hasattr(subset, "__len__"):
        raise DataError(f"subset must be a mask, index labels or a column's name, not {subset!r}.")
    return len(subset)
