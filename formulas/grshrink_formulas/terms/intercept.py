"""The intercept."""

from dataclasses import dataclass

from grshrink_bases.blocks import FloatArray

from ..frames.rows import Table
from .term import Term


@dataclass(frozen=True, eq=False)
class InterceptTerm(Term):
    """A column of ones, or an array's constant column over its training value."""

    slot: int | None = None  #: an array's column, as a row of `Table.numbers`
    constant: float = 1.0  #: its training value

    columnwise, centred = True, False

    def block(self, table: Table, derivative: int = 0, axis: int = 0) -> FloatArray:
        if self.slot is None:
            return self.values(table)
        return table.numbers[self.slot, :, None] / self.constant

    def names(self) -> list[str]:
        return [self.name]
