"""Deciding how to read the response and the offsets."""

from collections.abc import Hashable
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from grshrink_bases.errors import DataError

from ..design.encoder import Numeric
from ..expressions.evaluation import evaluate
from ..expressions.remembered import Event
from ..expressions.tree import Call, Node
from ..frames.columns import Column, Labels, as_labels, is_flag, listed
from ..frames.frame import Frame
from ..frames.rows import Source
from ..parsing.model import Bound
from .summaries import Levels
from .transforms import learn
from .trials import as_number, sample_of

#: With more labels than this among its first rows, a response is numbers held as text.
_FEW = 10
_BINOMIAL = 'For a binomial model, pass family="binomial".'


def outcome(atom: Bound, source: Source) -> Numeric:
    """Plan an offset: one number for each row."""
    node = learn(atom.node, source, atom.name)
    return _one_column(node, sample_of(node, source, atom.name), source, atom.name)


def response_of(atom: Bound, source: Source, *, binary: bool) -> Numeric:
    """Plan the response. A `binary` one may also be two labels, or two columns of counts."""
    name, node = atom.name, learn(atom.node, source, atom.name)
    sample = sample_of(node, source, name)
    if isinstance(sample, np.ndarray) and sample.shape[1:] == (2,):
        if not binary:
            raise DataError(f"{name} has 2 columns, but must have one. {_BINOMIAL}")
        return Numeric(name, node, 0, 2)
    if isinstance(sample, Labels) and not is_flag(sample) and len(sample.seen()) <= _FEW:
        found = source.reduce(partial(_levels, node, name), Levels.merge)
        levels = tuple(found.order) if found.order and len(found.order) == 2 else found.levels
        if binary and len(levels) == 2:
            return Numeric(name, Call(Event(levels), (node,)))
        if not all(isinstance(each, Real) or _is_numeral(each) for each in levels):
            if binary:
                count, shown = len(levels), listed(levels)
                raise DataError(
                    f"A binomial response has two labels, but {name} has {count}: {shown}."
                )
            if len(levels) == 2:
                raise DataError(f"{name} holds two labels, {listed(levels)}. {_BINOMIAL}")
    return _one_column(node, sample, source, name)


def _is_numeral(label: Hashable) -> bool:
    return isinstance(label, str) and not pd.isna(pd.to_numeric(label, errors="coerce"))


def _levels(node: Node, name: str, frame: Frame) -> Levels:
    return Levels.of(name, as_labels(evaluate(node, frame, name)))


def _one_column(node: Node, sample: Column, source: Source, name: str) -> Numeric:
    if hasattr(sample, "tz"):
        raise DataError(f"{name} holds dates; subtract a date to model a duration.")
    if isinstance(sample, np.ndarray) and sample.ndim != 1:
        raise DataError(f"{name} has {sample.shape[1]} columns, but must have one.")
    return Numeric(name, as_number(node, source, name))
