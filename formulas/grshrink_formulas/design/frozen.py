"""The frozen record of what training learnt, which turns any rows into raw columns."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from grshrink_bases import Basis
from grshrink_bases.blocks import Block, FloatArray, dense
from grshrink_bases.errors import FormulaError, unknown

from ..expressions.remembered import Event
from ..frames.rows import Table
from ..parsing.atoms import spelt
from ..parsing.groups import without_bars
from ..terms.intercept import InterceptTerm
from ..terms.recoding import recoded
from ..terms.term import Term
from .encoder import Encoder
from .new_data import NewRows, new_rows, term_rows
from .response import Check, Support


def _slices(sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)))


@dataclass(frozen=True, eq=False)
class Design:
    """A model's terms, and how to compute them from data. It holds no rows.

    Its *raw* columns are chosen for accuracy: numbers less their training mean, one column per
    cell of each factor, and each basis's own raw columns. `report` turns their coefficients
    into those of the formula as written.
    """

    terms: tuple[Term, ...]
    encoder: Encoder
    formula: str | None  #: None for arrays
    response_shift: float
    labelled: bool  #: whether results carry labels
    #: Without a formula: whether new columns are matched by name ("frame") or position ("array").
    exog: Literal["frame", "array"] | None = None
    _support: Support | None = None

    def __repr__(self) -> str:
        return f"<Design of {len(self.terms)} terms for {self.formula or self.response_name}>"

    @property
    def response_name(self) -> str:
        return self.encoder.response.name if self.encoder.response else ""

    @property
    def event(self) -> Hashable | None:
        """The label that counts as 1, if the response is two labels."""
        operation = self.encoder.response and getattr(
            self.encoder.response.expression, "operation", None
        )
        return operation.levels[1] if isinstance(operation, Event) else None

    @property
    def has_trials(self) -> bool:
        """Whether the response is successes and failures, whose total multiplies the weights."""
        return self.encoder.response is not None and self.encoder.response.width == 2

    @property
    def support(self) -> Support | None:
        """The training response's range, and whether it is whole. Files do not hold it."""
        return self._support

    @property
    def weighted(self) -> bool:
        """Whether the training rows had weights."""
        return self.encoder.weights is not None or self.has_trials

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """Each term's raw columns."""
        return _slices([term.width for term in self.terms])

    @property
    def width(self) -> int:
        """The number of raw columns."""
        return int(self.slices[-1].stop)

    @cached_property
    def row_cost(self) -> int:
        """Roughly, the numbers held for one row while its columns are evaluated."""
        return sum(term.row_cost for term in self.terms)

    @cached_property
    def intercept(self) -> int | None:
        """The position of the intercept among the terms."""
        return next((at for at, t in enumerate(self.terms) if isinstance(t, InterceptTerm)), None)

    @cached_property
    def _constant(self) -> InterceptTerm:
        """The intercept, or one that reads no column."""
        return next((t for t in self.terms if isinstance(t, InterceptTerm)), InterceptTerm(""))

    def find(self, name: str) -> int:
        """Give the position of the term `name`, however it is spaced and quoted.

        If only one term fits, ``"s(x)"`` or ``"x"`` will do for ``s(x, k=20)``, and ``"g"``
        for ``C(g)``, or with ``"random(g)"`` for ``random(g, slopes=x)``.
        """
        names = [term.name for term in self.terms]
        if name in names:
            return names.index(name)
        wanted = spelt(without_bars(str(name)))

        def is_same(term: Term) -> bool:
            return sorted(spelt(term.name).split(":")) == sorted(wanted.split(":"))

        def is_short_for(term: Term) -> bool:
            variables = (
                term.categories[0].name if term.exchangeable else ",".join(term.argument_names)
            )
            return wanted == spelt(f"{term.name.partition('(')[0]}({variables})")

        def is_variable_of(term: Term) -> bool:
            if term.exchangeable and term.categories[0].name == name:
                return True
            return term.variables == (name,) or (bool(term.basis) and term.axes[0].name == name)

        for fits in is_same, is_short_for, is_variable_of:
            found = [at for at, term in enumerate(self.terms) if fits(term)]
            if len(found) == 1:
                return found[0]
            if found:
                raise FormulaError(f"{name!r} could be any of {[names[at] for at in found]}.")
        raise FormulaError(unknown("term", name, names))

    def with_bases(self, bases: Mapping[int, Basis]) -> "Design":
        """Give the smooths at these positions other learnt bases. The rows stay valid."""
        terms = list(self.terms)
        for position, basis in bases.items():
            terms[position] = replace(terms[position], basis=basis)
        return replace(self, terms=tuple(terms))

    def supported_by(self, rows: int) -> "Design":
        """Let each ``s(x)`` keep only the bends that its share of this many `rows` supports."""
        terms = tuple(term.supported_by(rows) for term in self.terms)
        return self if terms == self.terms else replace(self, terms=terms)

    @cached_property
    def _shifts(self) -> FloatArray:
        """What is taken from each raw column."""
        return np.concatenate([term.shift or np.zeros(term.width) for term in self.terms])

    @cached_property
    def _runs(self) -> list[tuple[int, int, slice | None]]:
        """Group terms, by first and last position, that are adjacent rows of `Table.numbers`."""
        runs: list[tuple[int, int, slice | None]] = []
        for at, term in enumerate(self.terms):
            if not term.shift or len(term.numbers) > 1 or term.numbers[0].lookup is not None:
                runs.append((at, at, None))
                continue
            first, start = at, term.numbers[0].slot
            stop = start + len(term.shift)
            if runs and (before := runs[-1][2]) is not None and before.stop == start:
                first, start = runs.pop()[0], before.start
            runs.append((first, at, slice(start, stop)))
        return runs

    def blocks(self, table: Table) -> list[Block]:
        """Compute the raw columns, in order. Adjacent numeric terms share one block."""
        units: FloatArray | int = 1
        if self._constant.slot is not None:  # new rows may have other values there
            units = dense(self._constant.block(table))
            units = 1 if np.all(units == 1) else units
        blocks = []
        for first, last, rows in self._runs:
            if rows is None:
                term, memory = self.terms[first], table.memory
                blocks.append(
                    memory.block(term, table) if memory and term.basis else term.block(table)
                )
                continue
            shifts = self._shifts[self.slices[first].start : self.slices[last].stop]
            blocks.append(table.numbers[rows].T - shifts * units)
        return blocks

    def term_block(self, position: int, table: Table, derivative: int = 0, axis: int = 0) -> Block:
        """Compute one term's raw columns or, for a smooth, their derivative along `axis`."""
        term = self.terms[position]
        if derivative and term.basis is None:
            raise FormulaError(f"{term.name} is not a smooth, so it has no derivative to give.")
        return term.block(table, derivative, axis)

    def arguments(self, position: int, table: Table) -> FloatArray:
        """Give a smooth's (n, d) variables, or a numeric term's columns before their shift."""
        return self.terms[position].values(table)

    def display(self, position: int, axis: int, values: FloatArray) -> "FloatArray | pd.Index[Any]":
        """Give values of a term's variable as the user knows them: times as times."""
        clock = self.terms[position].axes[axis].clock
        return values if clock is None else clock.display(values)

    @cached_property
    def parameter_names(self) -> list[str]:
        """The names of the coefficients that `report` gives."""
        return [name for term in self.terms for name in term.names()]

    @cached_property
    def parameter_slices(self) -> tuple[slice, ...]:
        """Each term's reported coefficients."""
        return _slices([t.width if t.exchangeable else len(t.names()) for t in self.terms])

    @cached_property
    def _recoded(self) -> list[int]:
        """The positions of factor terms, and of the other terms that share effects with them."""

        def numbers(term: Term) -> frozenset[str]:
            return frozenset(each.name for each in term.numbers)

        shared = {numbers(term) for term in self.terms if term.codings}
        terms = enumerate(self.terms if shared else ())
        return [at for at, term in terms if term.parametric and numbers(term) in shared]

    def report(self, raw: FloatArray) -> FloatArray:
        """Turn raw coefficients, along axis 0, into the user's units and contrast coding."""
        matrix = np.array(raw[:, None] if raw.ndim == 1 else raw, dtype=np.float64)
        if not matrix.size:
            return np.empty((self.parameter_slices[-1].stop, 0))
        if self.intercept is not None:
            matrix[self.slices[self.intercept]] -= self._shifts @ matrix
        if not all(term.columnwise for term in self.terms):
            parts = [t.report(matrix[at]) for t, at in zip(self.terms, self.slices, strict=True)]
            shared = recoded({at: self.terms[at] for at in self._recoded}, parts)
            matrix = np.concatenate([shared.get(at, part) for at, part in enumerate(parts)])
        if self.intercept is not None:
            matrix[self.parameter_slices[self.intercept]] /= self._constant.constant
        return matrix[:, 0] if raw.ndim == 1 else matrix

    def new_rows(
        self,
        data: Any,
        *,
        offset: Any = None,
        weights: Any = None,
        response: bool = False,
        check: Check | None = None,
        exclude: Collection[int] = (),
    ) -> NewRows:
        """Read new data as the training data were read.

        `offset` and `weights` are values or a column's name, and default to the column that
        training named. With `response`, that is read too, and passed to `check` as in
        `prepare`; rows of weight zero or of no trials are then left out.

        The columns that only the terms at the positions `exclude` read are not needed. Those terms'
        raw columns then mean nothing, so their coefficients must be set to zero.
        """
        terms = [term for at, term in enumerate(self.terms) if at not in exclude]
        options = {"offset": offset, "weights": weights, "response": response, "check": check}
        return new_rows(self.encoder, terms, data, self.exog, **options)

    def lazily(self, function: Callable[..., Any], data: Any, offset: Any = None) -> Any:
        """Map ``function(partition, offset=)`` over a Dask DataFrame, to a lazy Series."""
        from ..frames.partitions import map_partitions

        wanted = {*self.encoder.types, self.encoder.weights, self.encoder.offset}
        return map_partitions(function, data, wanted, offset)

    def term_rows(self, position: int, data: Any) -> NewRows:
        """Read new data that need hold only the variables of one term."""
        return term_rows(self.encoder, self.terms[position], data, self.exog)
