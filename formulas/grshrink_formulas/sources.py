"""Where a model's rows come from while its expressions are being learnt."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from .columns import Column, is_missing
from .frames import Frame
from .rows import MemoryRows, Rows, Summary, no_rows

if TYPE_CHECKING:
    from .encoder import Encoder


class Source(ABC):
    """Complete rows, in one frame or in many."""

    sample: Frame  #: some of the rows, at least one; all of them if `in_memory`
    in_memory: bool

    @abstractmethod
    def reduce(
        self, function: Callable[[Frame], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """Summarise each frame that has rows, and merge the summaries."""

    @abstractmethod
    def rows(self, encode: "Encoder") -> Rows:
        """Evaluate the frames into the model's own rows."""


class MemorySource(Source):
    """One frame."""

    in_memory = True

    def __init__(self, frame: Frame, kept: Mapping[str, Column], *, labelled: bool) -> None:
        if not len(frame):
            missing = {
                name.rstrip("="): is_missing(each).sum() for name, each in frame.columns.items()
            }
            raise no_rows(frame.dropped, max(missing, key=missing.__getitem__))
        self.sample = frame
        self._kept = deepcopy(kept)
        self._labelled = labelled

    def reduce(
        self, function: Callable[[Frame], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return function(self.sample)

    def rows(self, encode: "Encoder") -> Rows:
        frame = self.sample
        origin = replace(frame, columns=self._kept)
        return MemoryRows(encode(frame), origin, self._labelled, encode.column)
