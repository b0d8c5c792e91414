"""A sample of the rows that depends neither on their order nor on how they are partitioned."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import FloatArray, IntArray
from grshrink_formulas import Rows, Table
from grshrink_formulas.frames.frame import Frame
from grshrink_formulas.frames.memory import MemoryRows

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CHUNK_ROWS, _HASHED_COLUMNS = 2**16, 3


def sample_of(rows: Rows, size: int) -> Table:
    """Gather about `size` rows, chosen by a hash of their values, or all if there are no more.

    A hash takes or leaves identical rows together. Where that would make a poor sample, they are
    chosen by position.
    """
    if rows.nobs <= size and rows.in_memory:
        return rows.table
    for key in _by_value, _by_position:
        parts = rows.reduce(partial(_chosen, key, size / rows.nobs), operator.add, _CHUNK_ROWS)
        table = _joined(parts)
        if rows.nobs <= size or np.count_nonzero(np.diff(np.sort(_by_value(table)))) > size / 2:
            break
    return table


def as_rows(table: Table) -> Rows:
    """Let a table be passed over as a model's rows are."""
    return MemoryRows(table, Frame({}, pd.RangeIndex(len(table))), False)


def _chosen(key: Callable[[Table], IntArray], share: float, table: Table) -> list[Table]:
    return [table[np.flatnonzero(key(table) >> np.uint64(32) < share * 2**32)]]


def _mixed(columns: Sequence[FloatArray]) -> IntArray:
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        hashes += column.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
    return hashes


def _by_value(table: Table) -> IntArray:
    assert table.response is not None
    return _mixed([*table.numbers[:_HASHED_COLUMNS], table.response])


def _by_position(table: Table) -> IntArray:
    return _mixed([np.arange(len(table), dtype=np.float64)] * 2)


def _joined(tables: Sequence[Table]) -> Table:
    def joined(name: str) -> Any:
        parts = [getattr(table, name) for table in tables]
        return None if parts[0] is None else np.concatenate(parts, axis=-1)

    labels = tuple(
        replace(each[0], codes=np.concatenate([part.codes for part in each]))
        for each in zip(*(table.labels for table in tables), strict=True)
    )
    sides = [table.side for table in tables if table.side is not None]
    vectors = {name: joined(name) for name in ("response", "weights", "offset")}
    return Table(joined("numbers"), labels, side=_joined(sides) if sides else None, **vectors)
