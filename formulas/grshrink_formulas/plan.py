"""Sorting a formula's factors into numbers, categories, smooths and random effects."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from grshrink_bases import Basis, SplineTerm, mix, s
from grshrink_bases.errors import DataError, FormulaError, unknown

from .binding import Unlearnt
from .columns import Labels
from .encoder import Categorical, Numeric
from .expressions import Call, Name, Node, columns_of, unwrapped
from .limits import MAX_COMPUTED_ENTRIES, check_term
from .sources import Source
from .transforms import as_number, constants, learn, sample_of, unlearnt_basis


class Bound(NamedTuple):
    """A factor whose names have been given their meanings."""

    name: str
    node: Node
    tree: ast.expr | None = None


@dataclass(eq=False, slots=True)
class Piece:
    """A factor of a plain term."""

    name: str
    variables: tuple[str, ...]
    slot: int  #: its place in `Plan.categorical` if `categorical`, else in `Plan.numeric`
    categorical: bool = False
    contrast: Any = None
    explicit: bool = False  #: whether the formula says that it is a factor


@dataclass(eq=False)
class Special:
    """A smooth, or with no basis a random effect."""

    name: str
    arguments: list[Piece]
    basis: Basis | None = None
    by: Piece | None = None


def function_of(node: Node) -> Any:
    """Give the formula function that `node` is a call of, if any."""
    operation = node.operation if isinstance(node, Call) else None
    return operation.function if isinstance(operation, Unlearnt) else None


@dataclass(eq=False)
class Plan:
    """The variables to compute from each row, and the terms to make of them."""

    source: Source
    flags_are_factors: bool = True
    numeric: list[Numeric] = field(default_factory=list)
    categorical: list[Categorical] = field(default_factory=list)
    terms: list[tuple[Piece, ...] | Special] = field(default_factory=list)
    _pieces: dict[tuple[str, str], Piece] = field(default_factory=dict)
    _rows: int = 0

    def add(self, products: Sequence[tuple[Bound, ...]]) -> None:
        """Plan the terms, and the main effect of each ``by`` variable that lacks one."""
        functions = [function_of(term[0].node) if len(term) == 1 else None for term in products]
        _check_mix(products, functions)
        for term, function in zip(products, functions, strict=True):
            if function is None or not (function == "random" or isinstance(function, SplineTerm)):
                self.terms.append(tuple([self._piece(factor) for factor in term]))
            elif function == "random":
                self.terms.append(Special(term[0].name, [self._piece(_argument(term[0]), "pool")]))
            else:
                self.terms.append(self._smooth(term[0], function))
        for smooth in [term for term in self.terms if isinstance(term, Special)]:
            if smooth.by is not None and not any(self._is_main(t, smooth.by) for t in self.terms):
                self.terms.insert(self.terms.index(smooth), (smooth.by,))

    def _is_main(self, term: tuple[Piece, ...] | Special, by: Piece) -> bool:
        pieces = term if isinstance(term, tuple) else term.arguments if term.basis is None else ()
        if len(pieces) != 1 or pieces[0] is by:
            return len(pieces) == 1
        if not (pieces[0].categorical and by.categorical):
            return False
        one, other = (unwrapped(self.categorical[each.slot].expression) for each in (pieces[0], by))
        return one == other

    def outcome(self, factor: Bound) -> Numeric:
        """Plan the response or an offset."""
        node = learn(factor.node, self.source, factor.name)
        sample = sample_of(node, self.source, factor.name)
        if hasattr(sample, "tz"):
            raise DataError(f"{factor.name} holds dates; subtract a date to model a duration.")
        if isinstance(sample, np.ndarray) and sample.ndim != 1:
            raise DataError(f"{factor.name} has {sample.shape[1]} columns, but must have one.")
        return Numeric(factor.name, as_number(node, self.source, factor.name))

    def _smooth(self, factor: Bound, function: SplineTerm) -> Special:
        call, tree = factor.node, factor.tree
        assert isinstance(call, Call)
        options = constants(call, factor.name)
        if options.get("bs") == "re":
            raise FormulaError(f"For {factor.name} write random({_argument(factor).name}).")
        arguments = [
            self._piece(_argument(factor, at), "number") for at in range(len(call.arguments))
        ]
        variables = [self.numeric[each.slot] for each in arguments]
        basis = unlearnt_basis(function, [v.expression for v in variables], options, factor.name)
        by = None
        if (node := dict(call.options).get("by")) is not None and getattr(
            node, "value", 0
        ) is not None:
            if not columns_of(node):
                raise FormulaError(f"In {factor.name}, by= must be a column, without quotes.")
            given = next(k.value for k in _call(tree).keywords if k.arg == "by")
            by = self._piece(Bound(_name(node, given), node, given))
            variables += [] if by.categorical else [self.numeric[by.slot]]
        if any(variable.width != 1 for variable in variables):
            raise FormulaError(f"In {factor.name}, each variable must be a single column.")
        return Special(factor.name, arguments, basis, by)

    def _piece(self, factor: Bound, role: str = "any") -> Piece:
        """Plan one variable: as what its values suggest, as a "number", or as levels to "pool"."""
        name, node, _ = factor
        if (known := self._pieces.get((name, role))) is not None:
            return known
        contrast = None
        if explicit := function_of(node) == "C":
            assert isinstance(node, Call)
            options = constants(node, name)
            for option in options.keys() - {"contrast", "levels"}:
                raise FormulaError(unknown(f"option of {name}", option, ["contrast", "levels"]))
            contrast = options.get("contrast")
        node = learn(node, self.source, name)
        sample = sample_of(node, self.source, name)
        is_array = isinstance(sample, np.ndarray)
        flag = is_array and sample.dtype == np.bool_ and sample.ndim == 1  # type: ignore[union-attr]
        labelled = isinstance(sample, Labels) or (flag and self.flags_are_factors)
        variables = tuple(columns_of(node))
        if role == "pool" or (labelled and role == "any"):
            explicit = explicit or role == "pool"
            piece = Piece(name, variables, len(self.categorical), True, contrast, explicit)
            self.categorical.append(Categorical(name, node, pooled=role == "pool"))
        elif (twin := self._pieces.get((name, "number"))) is not None:
            piece = twin
        else:
            width = sample.shape[1] if isinstance(sample, np.ndarray) and sample.ndim == 2 else 1
            if width > 1 and not isinstance(node, Name):
                check_term(name, width * len(self.source.sample), "values", MAX_COMPUTED_ENTRIES)
            piece = self._pieces[name, "number"] = Piece(name, variables, len(self.numeric))
            node = node if is_array else as_number(node, self.source, name)
            self.numeric.append(Numeric(name, node, self._rows, width))
            self._rows += width
        self._pieces[name, role] = piece
        return piece


def _call(tree: ast.expr | None) -> ast.Call:
    """Look through ``I()`` to the call of a formula function."""
    assert isinstance(tree, ast.Call)
    return _call(tree.args[0]) if getattr(tree.func, "id", None) == "I" else tree


def _name(node: Node, tree: ast.expr) -> str:
    return node.column if isinstance(node, Name) else ast.unparse(tree)


def _argument(factor: Bound, position: int = 0) -> Bound:
    assert isinstance(factor.node, Call)
    node, tree = factor.node.arguments[position], _call(factor.tree).args[position]
    return Bound(_name(node, tree), node, tree)


def _check_mix(products: Sequence[tuple[Bound, ...]], functions: Sequence[Any]) -> None:
    if mix not in functions:
        return
    position = functions.index(mix)
    mixed = products[position][0]
    if isinstance(mixed.node, Call) and "by" in dict(mixed.node.options):
        raise FormulaError(f"In {mixed.name}: mix() takes no by=. Use s() instead.")
    for at, function in enumerate(functions):
        if at != position and function in (mix, s, "random"):
            raise FormulaError(
                f"{mixed.name} can stand only beside plain terms and fixed bases, not beside "
                f"{products[at][0].name}. Use s() in place of mix()."
            )
