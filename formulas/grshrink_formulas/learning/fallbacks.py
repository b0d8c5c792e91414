"""Choosing which of the columns that ``s(.)`` stands for get a smooth."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from ..expressions.tree import Name
from ..frames.columns import Labels
from ..frames.frame import Frame
from ..frames.rows import Source
from ..parsing.model import Bound

#: The fewest distinct values for a smooth. Fewer are usually codes or ratings.
_ENOUGH = 10

_Products = Sequence[tuple[Bound, ...]]


def with_fallbacks(products: _Products, source: Source) -> _Products:
    """Make plain terms of the columns that are labels, or have few values in the training rows."""
    names = [atom.fallback for term in products for atom in term if atom.fallback is not None]
    if not names:
        return products
    found: list[set[Any]] = source.reduce(partial(_some_values, names), _united)
    plain = {name for name, values in zip(names, found, strict=True) if len(values) < _ENOUGH}

    def chosen(atom: Bound) -> Bound:
        return Bound(name, Name(name)) if (name := atom.fallback or "") in plain else atom

    return [tuple(map(chosen, term)) for term in products]


def _some_values(names: Sequence[str], frame: Frame) -> list[set[Any]]:
    columns = (frame[name] for name in names)
    return [
        set() if isinstance(each, Labels) or each.ndim > 1 else set(pd.unique(each)[:_ENOUGH])
        for each in columns
    ]


def _united(left: list[set[Any]], right: list[set[Any]]) -> list[set[Any]]:
    return [set(list(one | other)[:_ENOUGH]) for one, other in zip(left, right, strict=True)]
