"""Reading rows to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grshrink_bases.blocks import Mask
from grshrink_bases.errors import DataError

from ..expressions.tree import columns_of
from ..frames.columns import as_column
from ..frames.containers import Data, is_frame, matrix_columns
from ..frames.extraction import per_row
from ..frames.frame import OFFSET, WEIGHTS, Frame
from ..frames.memory import MemoryRows
from ..frames.rows import Rows, Table
from ..terms.term import Term
from .encoder import Encoder
from .response import Check, with_trials


@dataclass(frozen=True, eq=False)
class NewRows:
    """The complete rows of new data, and where they stood in it."""

    rows: Rows
    complete: Mask  #: one per input row
    index: "pd.Index[Any] | None"  #: of every input row; None for an array


def _named(data: Any, names: Sequence[str], by_name: bool) -> tuple[Data, bool]:
    """Name the columns of new rows for a model of arrays, and say whether they have labels."""
    if isinstance(data, pd.Series) and len(names) == 1 and names[0] not in data.index:
        return Data(data.to_frame(names[0])), True
    if is_frame(data) or (isinstance(data, pd.Series) and set(names) <= set(map(str, data.index))):
        named = Data(data)
        if by_name or isinstance(data, dict):
            return named, True
        columns = list(named.read(named.names).values())
    else:
        named, columns = None, list(matrix_columns([data] if np.isscalar(data) else data, "exog"))
        if len(columns) == 1 < len(names) and getattr(data, "ndim", 1) == 1:  # one row
            columns = [as_column([x], "exog") for x in np.array(data, dtype=object).ravel()]
    if len(columns) != len(names):
        raise DataError(
            f"The model has {len(names)} columns, but the new rows have {len(columns)}."
        )
    renamed = Data(dict(zip(names, columns, strict=True)))
    if named is not None:
        renamed.index = named.index
    return renamed, named is not None


def _read(given: Any, encoder: Encoder, used: Sequence[str], exog: str | None) -> tuple[Data, bool]:
    if isinstance(given, pd.Series) and [str(given.name)] == list(used):
        return Data(given.to_frame()), True
    names = list(encoder.types)
    data, labelled = _named(given, names, exog == "frame") if exog else (Data(given), True)
    data.first_used = used
    return data, labelled


def _finish(frame: Frame, table: Table, labelled: bool) -> NewRows:
    complete = np.full(len(frame.index), frame.positions is None)
    if frame.positions is not None:
        complete[frame.positions] = True
    rows = MemoryRows(table, Frame({}, frame.index, frame.positions, frame.dropped), labelled)
    return NewRows(rows, complete, frame.index if labelled else None)


def new_rows(
    encoder: Encoder,
    terms: Sequence[Term],
    given: Any,
    exog: str | None,
    *,
    offset: Any,
    weights: Any,
    response: bool,
    check: Check | None,
) -> NewRows:
    """Evaluate `terms`, and the offsets, on the complete rows of `given`."""
    outcome = [encoder.response] if response and encoder.response else []
    if exog and response:
        raise DataError("A model of arrays cannot find its response in new data.")
    others = (name for each in (*encoder.offsets, *outcome) for name in columns_of(each.expression))
    names = dict.fromkeys([*(name for term in terms for name in term.variables), *others])
    data, labelled = _read(given, encoder, list(names), exog)
    for name in (name for name in names if name not in data.names):
        readers = [term for term in terms if name in term.variables]
        if readers and all(term.exchangeable for term in readers):
            raise DataError(
                f"The new data have no column {name!r}. To predict for the population, pass "
                f"exclude={[term.name for term in readers]}."
            )
    columns = data.read(names)
    if offset is None and encoder.offset == OFFSET:
        raise DataError("The model has an offset, so new rows need offset= too (0 for none).")
    if offset is not None or encoder.offset is not None:
        offset = encoder.offset if offset is None else offset
        columns[OFFSET] = per_row(offset, data, OFFSET, labelled=labelled)
    if weights is None and encoder.weights in data.names:
        weights = encoder.weights
    if weights is not None:
        columns[WEIGHTS] = per_row(weights, data, WEIGHTS, labelled=labelled)
    frame = Frame(columns, data.index, types=encoder.types)
    if outcome:
        frame = with_trials(outcome[0].expression, outcome[0].name, frame)
        frame = frame.complete(encoder.optional, "drop", WEIGHTS if weights is not None else None)
    else:
        frame = frame.complete((*encoder.optional, WEIGHTS), "drop", None)
    return _finish(frame, encoder(frame, response=response, only=names, check=check), labelled)


def term_rows(encoder: Encoder, term: Term, given: Any, exog: str | None) -> NewRows:
    """Evaluate one term's variables on the complete rows of `given`."""
    data, labelled = _read(given, encoder, term.variables, exog)
    frame = Frame(data.read(term.variables), data.index, types=encoder.types)
    frame = frame.complete(encoder.optional, "drop", None)
    return _finish(frame, encoder(frame, response=False, only=term.variables), labelled)
