"""Trying an expression on the training rows: its kind of column, and its origin if it is a time."""

from functools import partial

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError

from ..expressions.evaluation import evaluate
from ..expressions.times import Elapsed
from ..expressions.tree import Call, Name, Node
from ..frames.columns import Column, Times
from ..frames.frame import Frame
from ..frames.rows import Source


def sample_of(node: Node, source: Source, name: str) -> Column:
    """Evaluate `node` on a few rows, to see what kind of column it is."""
    frame = source.sample
    if isinstance(node, Name) and isinstance(column := frame.columns[node.column], np.ndarray):
        return column
    return evaluate(node, frame.take(np.arange(min(len(frame), 64))), name)


def as_number(node: Node, source: Source, name: str) -> Node:
    """Measure `node` in days if it is a date or a duration."""
    sample = sample_of(node, source, name)
    if isinstance(sample, pd.DatetimeIndex):
        origin = source.reduce(partial(_first_second, node, name), min)
        return Call(Elapsed(origin, sample.tz), (node,))
    return Call(Elapsed(None), (node,)) if isinstance(sample, Times) else node


def _first_second(node: Node, name: str, frame: Frame) -> int:
    dates = pd.DatetimeIndex(evaluate(node, frame, name))  # type: ignore[arg-type]
    if dates.hasnans:
        raise DataError(f"{name} is missing in {frame.first(np.asarray(dates.isna()))}.")
    return int(dates.min().to_datetime64().astype("datetime64[s]").astype(np.int64))
