"""The caller's data, held for the columns that a later `fit` may name."""

from dataclasses import dataclass
from typing import Any, Self

from grshrink_bases.errors import DataError


@dataclass(frozen=True)
class Snapshot:
    """A reference that no pickle carries, since a model must not leak columns it does not use."""

    data: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, ()

    def __deepcopy__(self, _: Any) -> Self:
        return self


def out_of_reach(name: str) -> DataError:
    """Word the error for a column that went with the snapshot."""
    return DataError(
        f"The model has no column {name!r}: once pickled, or if made from arrays, it has only "
        f"those that it uses as they are. Give from_formula keep={name!r}."
    )
