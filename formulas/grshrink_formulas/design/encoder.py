"""Evaluating a model's expressions on a frame, into the table that the design reads."""

import pickle
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases.blocks import FloatArray
from grshrink_bases.errors import DataError

from ..expressions.evaluation import evaluate, finite_numbers
from ..expressions.operations import unwrapped
from ..expressions.tree import Name, Node, columns_of
from ..frames.column_types import ColumnType
from ..frames.columns import Column, Labels, as_labels, listed
from ..frames.frame import OFFSET, WEIGHTS, Frame
from ..frames.rows import Table
from ..frames.text import folded, warn
from .response import Check, check_response, proportions

_STRETCH = 8192


class Numeric(NamedTuple):
    """An expression that fills rows ``start : start + width`` of `Table.numbers`."""

    name: str
    expression: Node
    start: int = 0
    width: int = 1


@dataclass(frozen=True, eq=False)
class Categorical:
    """An expression that fills one entry of `Table.labels`."""

    name: str
    expression: Node
    levels: tuple[Hashable, ...] | None = None  #: None until they are learnt
    pooled: bool = False  #: whether a new level is allowed, as under ``random``

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {level: code for code, level in enumerate(self.levels or ())}

    def recode(self, labels: Labels) -> Labels:
        """Match `labels` to the training levels, giving -1 where there is none."""
        known = self.levels
        return labels if known is None else Labels(labels.recoded(self._positions), known)

    def evaluate(self, frame: Frame) -> Labels:
        labels = as_labels(evaluate(self.expression, frame, self.name))
        if labels.codes.min() < 0:
            raise DataError(f"{self.name} has no level for {frame.first(labels.codes < 0)}.")
        known = self.recode(labels)
        if self.levels is not None and known.codes.min() < 0:
            self._check_new(labels[known.codes < 0].seen(), self.levels)
        return known

    def _check_new(self, new: Sequence[Hashable], levels: Sequence[Hashable]) -> None:
        """Let only a pooled factor have `new` levels, and notice old ones in disguise."""
        kinds = {isinstance(level, str) for level in levels}
        for level in (level for level in new if isinstance(level, str) not in kinds):
            raise DataError(
                f"{self.name} has the level {level!r}, which is {'not ' * (True in kinds)}text, "
                f"unlike its training levels {listed(levels, 3)}. Give it the type that it had."
            )
        twins = {each: self._folded[key] for each in new if (key := folded(each)) in self._folded}
        shown = "; ".join([f"{one!r} is not {other!r}" for one, other in twins.items()][:5])
        if not self.pooled:
            hint = (
                f"Note that {shown}." if twins else "Only a term in random() predicts new levels."
            )
            raise DataError(
                f"{self.name} has the level {new[0]!r}, which was not in the training rows. The "
                f"known levels are {listed(levels)}. {hint}"
            )
        if twins:
            warn(f"{self.name} has new levels that resemble known ones: {shown}.")

    @cached_property
    def _folded(self) -> dict[Hashable, Hashable]:
        return {folded(level): level for level in self.levels or ()}


@dataclass(frozen=True, eq=False)
class Encoder:
    """Everything that is computed from the columns of a frame."""

    numeric: tuple[Numeric, ...]
    categorical: tuple[Categorical, ...]
    response: Numeric | None  #: two columns wide for successes and failures
    offsets: tuple[Numeric, ...]  #: the formula's ``offset()`` terms
    weights: str | None  #: the column of weights
    offset: str | None  #: the column given as ``offset=``
    types: dict[str, ColumnType]
    optional: tuple[str, ...]  #: columns whose missing values the expressions handle

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the caller's own functions by value, so that another process can call them."""
        import cloudpickle

        values = tuple(getattr(self, each.name) for each in fields(self))
        return _unpickle, (cloudpickle.dumps(values),)

    def __call__(
        self,
        frame: Frame,
        *,
        response: bool = True,
        only: Collection[str] | None = None,
        check: Check | None = None,
    ) -> Table:
        """Evaluate on complete rows. With `only`, whatever reads any other column is zero."""

        def is_wanted(variable: Numeric | Categorical) -> bool:
            return only is None or all(name in only for name in columns_of(variable.expression))

        count = len(frame)
        width = self.numeric[-1].start + self.numeric[-1].width if self.numeric else 0
        numbers = (np.empty if only is None else np.zeros)((width, count))
        if count:
            _fill(numbers, [*filter(is_wanted, self.numeric)], frame)
        labels = tuple(
            each.evaluate(frame)
            if count and is_wanted(each)
            else Labels(np.zeros(count, dtype=np.int32), each.levels or ())
            for each in self.categorical
        )
        offsets = [_vector(each, frame) for each in self.offsets if is_wanted(each)]
        if self.response and OFFSET in frame.columns:
            offsets.append(_vector(Numeric(OFFSET, Name(OFFSET)), frame))
        offset = np.sum(offsets, axis=0) if offsets else None
        weights = _weights(frame) if self.response and WEIGHTS in frame.columns else None
        if not response or self.response is None:
            return Table(numbers, labels, None, weights, offset)
        values = _matrix(self.response, frame)
        if len(values) == 2:
            values[0], trials = proportions(values, self.response.name, frame)
            weights = trials if weights is None else trials * weights
        table = Table(numbers, labels, values[0], weights, offset)
        if check is not None:
            check_response(check, table, self.response.name, frame)
        return table

    def column(self, table: Table, name: str) -> Column | None:
        """Find the data's column `name` in `table`, if the formula uses it as it is."""
        for variable, labels in zip(self.categorical, table.labels, strict=True):
            if unwrapped(variable.expression) == Name(name):
                return labels
        starts = (each.start for each in self.numeric if each.expression == Name(name))
        return next((table.numbers[start] for start in starts), None)

    def inputs(self) -> list[str]:
        """Name the columns that a term or an offset reads, other than as `column` finds them."""
        nodes = [unwrapped(each.expression) for each in self.categorical]
        nodes += [each.expression for each in self.numeric]
        hidden: list[Node] = [node for node in nodes if not isinstance(node, Name)]
        hidden += [each.expression for each in self.numeric if each.width > 1]
        hidden += [each.expression for each in self.offsets]
        return [name for node in hidden for name in columns_of(node)]

    def recode(self, table: Table) -> Table:
        """Give a table that was made before the levels were known the final codes."""
        pairs = zip(self.categorical, table.labels, strict=True)
        labels = tuple(variable.recode(each) for variable, each in pairs)
        return replace(table, labels=labels)


def _unpickle(values: bytes) -> Encoder:
    return Encoder(*pickle.loads(values))


def _fill(numbers: FloatArray, variables: Sequence[Numeric], frame: Frame) -> None:
    """Evaluate `variables` into their rows of `numbers`.

    Plain columns are copied a stretch at a time, since they may be interleaved in one matrix.
    """
    plain = []
    for variable in variables:
        node = variable.expression
        column = frame.columns[node.column] if isinstance(node, Name) else None
        if type(column) is np.ndarray and column.ndim == variable.width == 1:
            plain.append((numbers[variable.start], column))
        else:
            _evaluate(numbers, variable, frame)
    for start in range(0, len(frame), _STRETCH):
        stretch = slice(start, start + _STRETCH)
        rows = stretch if frame.positions is None else frame.positions[stretch]
        for target, column in plain:
            target[stretch] = column[rows]


def _evaluate(numbers: FloatArray, variable: Numeric, frame: Frame) -> None:
    name, expression, start, width = variable
    values = finite_numbers(expression, frame, name)
    if values.ndim == 1 and width == 1:
        numbers[start] = values
    elif values.shape[1:] == (width,):
        numbers[start : start + width] = values.T
    else:
        raise DataError(f"{name} must have {width} column(s), but has the shape {values.shape}.")


def _matrix(variable: Numeric, frame: Frame) -> FloatArray:
    matrix = np.empty((variable.width, len(frame)))
    if len(frame):
        _fill(matrix, [variable], frame)
    return matrix


def _vector(variable: Numeric, frame: Frame) -> FloatArray:
    return np.asarray(_matrix(variable, frame)[0])


def _weights(frame: Frame) -> FloatArray:
    weights = _vector(Numeric("weights", Name(WEIGHTS)), frame)
    if (negative := weights < 0).any():
        raise DataError(f"weights are precisions, but are negative in {frame.first(negative)}.")
    return weights
