"""Reading the response: numbers as they are, and a binomial one as a proportion and its trials."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from grshrink_bases.blocks import FloatArray, Mask

from ..expressions.evaluation import evaluate
from ..expressions.operations import Builtin
from ..expressions.tree import Call, Name, Node
from ..frames.frame import Frame, RowError
from ..frames.rows import Table

#: Given the response and any weights, marks the rows that a family cannot have, and says why.
Check: TypeAlias = Callable[[FloatArray, FloatArray | None], tuple[Mask, str] | None]


class Support(NamedTuple):
    """The values that the training response takes."""

    low: float
    high: float
    whole: bool  #: whether all are whole numbers

    @classmethod
    def of(cls, values: FloatArray, ends: tuple[float, float] | None = None) -> "Support":
        """Summarise `values`, whose least and greatest are `ends` if those are known."""
        low, high = ends or (values.min(), values.max())
        whole = all(np.array_equal(part, np.rint(part)) for part in (values[:16], values))
        return cls(float(low), float(high), whole)

    def merge(self, other: "Support") -> "Support":
        whole = self.whole and other.whole
        return Support(min(self.low, other.low), max(self.high, other.high), whole)


def with_trials(node: Node, name: str, frame: Frame) -> Frame:
    """Leave out the rows in which a response of successes and failures has neither."""
    stacked = isinstance(node, Call) and node.operation == Builtin("column_stack")
    if not (len(frame) and (stacked or isinstance(node, Name))):
        return frame
    counts = evaluate(node, frame, name)
    if not isinstance(counts, np.ndarray) or counts.ndim != 2:
        return frame
    return frame.take(np.flatnonzero((counts != 0).any(axis=1)))


def proportions(counts: FloatArray, name: str, frame: Frame) -> tuple[FloatArray, FloatArray]:
    """Turn successes and failures (2, n) into the share of successes, and the trials."""
    if (negative := counts.T < 0).any():
        raise RowError(
            f"{name} holds counts of successes and failures, but one is "
            f"{counts.T[negative][0]:g} in {frame.first(negative)}."
        )
    trials = counts.sum(axis=0)
    return counts[0] / trials, trials


def check_response(check: Check, table: Table, name: str, frame: Frame) -> None:
    """Raise for the first row that `check` marks."""
    assert table.response is not None
    if (found := check(table.response, table.weights)) is not None and found[0].any():
        marked, text = found
        value = table.response[marked][0]
        raise RowError(f"{text.rstrip('.')}, but {name} is {value:.15g} in {frame.first(marked)}.")
