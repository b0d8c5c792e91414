"""What a training column held, so that later rows can be read in the same way."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import tzinfo
from numbers import Number
from typing import Literal

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError

from .columns import (
    Column,
    Labels,
    as_column,
    as_labels,
    as_numbers,
    as_series,
    is_long,
    is_missing,
)


@dataclass(frozen=True)
class ColumnType:
    """A kind of column, with its time zone or its declared levels."""

    kind: Literal["number", "label", "date", "duration"]
    zone: tzinfo | None = None
    categories: tuple[Hashable, ...] | None = None
    ordered: bool = False

    @classmethod
    def of(cls, column: Column, *, categories: bool) -> "ColumnType":
        """Describe `column`, with its declared `categories` if an expression may rely on them."""
        if isinstance(column, np.ndarray) or (isinstance(column, Labels) and is_long(column)):
            return NUMBER
        if not isinstance(column, Labels):
            return cls("date", column.tz) if hasattr(column, "tz") else cls("duration")
        if categories and column.declared:
            return cls("label", None, tuple(column.levels), column.ordered)
        return cls("label")

    def conform(self, column: Column, name: str) -> Column:
        """Convert `column` to this type."""
        if self.kind == "number":
            return column if isinstance(column, np.ndarray) else as_numbers(column, name)
        if self.kind == "label":
            if self.categories is None:
                return column
            labels = as_labels(column)
            levels = list(dict.fromkeys([*self.categories, *labels.levels]))
            codes = labels.recoded({level: code for code, level in enumerate(levels)})
            return Labels(codes, levels, True, self.ordered)
        try:
            return self._times(column)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} held {self.kind}s in training, but not now: {error}") from None

    def _times(self, column: Column) -> Column:
        is_text = isinstance(column, Labels) and not any(
            isinstance(x, Number) for x in column.levels
        )
        if is_text or is_missing(column).all():
            text = as_series(column).astype(object)
            dated = self.kind == "date"
            parsed = pd.to_datetime(text, format="ISO8601") if dated else pd.to_timedelta(text)
            column = as_column(parsed, "")
        if self.kind == "date" and isinstance(column, pd.DatetimeIndex):
            if column.tz is None and self.zone is not None:
                return column.tz_localize(self.zone)
            return column if column.tz is None else column.tz_convert(self.zone)
        if self.kind == "duration" and isinstance(column, pd.TimedeltaIndex):
            return column
        raise TypeError(f"it holds values such as {as_series(column[:1]).tolist()[0]!r}.")


NUMBER = ColumnType("number")
