"""Where a model's rows come from while its expressions are being learnt."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace

from grshrink_bases.errors import DataError

from .columns import Column, is_missing
from .frame import Frame
from .rows import Finder, MemoryRows, Merge, Rows, Summary, Table


class Source:
    """Complete rows in one frame. `DaskSource` has them in many.

    `sample` is some of the rows, at least one; all of them if `in_memory`.
    """

    in_memory = True

    def __init__(self, frame: Frame, kept: Mapping[str, Column], *, labelled: bool) -> None:
        if not len(frame):
            counts = {name: is_missing(each).sum() for name, each in frame.columns.items()}
            raise no_rows(frame.dropped, max(counts, key=counts.__getitem__).rstrip("="))
        self.sample, self._kept, self._labelled = frame, deepcopy(kept), labelled

    def reduce(self, function: Callable[[Frame], Summary], merge: Merge[Summary]) -> Summary:
        """Summarise each frame that has rows, and merge the summaries."""
        return function(self.sample)

    def rows(self, encode: Callable[[Frame], Table], find: Finder) -> Rows:
        """Evaluate the frames into the model's own rows."""
        origin = replace(self.sample, columns=self._kept)
        return MemoryRows(encode(self.sample), origin, self._labelled, find)


def no_rows(dropped: int, worst: str | None = None) -> DataError:
    """Word the error for data that leave nothing to fit."""
    cause = "the data or subset is empty, or every weight is 0"
    if dropped:
        cause = f"all {dropped} have a missing value" + f", most often in {worst}" * bool(worst)
    return DataError(f"There are no rows to fit: {cause}.")
