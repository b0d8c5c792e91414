"""Deciding what to compute from each row, and which terms to make of it.

Whether an expression is a number or a factor depends on the data, so each is tried on a few rows.
One that several terms use is computed once, and gets one place in the `Table`.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grshrink_bases import Basis, SplineTerm, mix, s
from grshrink_bases.errors import FormulaError, unknown
from grshrink_bases.terms import ti

from ..design.encoder import Categorical, Numeric
from ..expressions.operations import Builtin, unwrapped
from ..expressions.tree import Call, Name, Node, columns_of
from ..frames.columns import Labels
from ..frames.rows import Source
from ..limits import MAX_COMPUTED_ENTRIES, check_term
from ..parsing.atoms import crossed_in, quoted, written
from ..parsing.groups import VARYING, varying_in
from ..parsing.model import Bound, function_of
from .transforms import constants, learn, unlearnt_basis
from .trials import as_number, sample_of

#: The columns of each level's curve, unless k= says otherwise.
_CURVE_COLUMNS = 10


@dataclass(eq=False, slots=True)
class Variable:
    """A column, or several, that a term is made from."""

    name: str
    columns: tuple[str, ...]  #: of the data
    slot: int  #: its place in `Plan.categorical` if `categorical`, else in `Plan.numeric`
    categorical: bool = False
    contrast: Any = None
    explicit: bool = False  #: whether the formula says that it is a factor
    ordered: bool = False  #: whether its levels are declared to have an order


@dataclass(eq=False)
class Special:
    """A smooth, or a random term: its `arguments` then have slopes, or a curve on `basis`."""

    name: str
    arguments: list[Variable]
    basis: Basis | None = None
    by: Variable | None = None
    main: tuple[Variable, ...] = ()  #: the term that is the main effect of `by`
    group: Variable | None = None  #: of a random term
    constant: bool = True  #: whether each of its levels has an intercept
    correlated: bool = True


@dataclass(eq=False)
class Plan:
    """The variables to compute from each row, and the terms to make of them."""

    source: Source
    flags_are_factors: bool = True
    numeric: list[Numeric] = field(default_factory=list)
    categorical: list[Categorical] = field(default_factory=list)
    terms: list[tuple[Variable, ...] | Special] = field(default_factory=list)
    _planned: dict[tuple[str, str], Variable] = field(default_factory=dict)
    _rows: int = 0

    def add(self, products: Sequence[tuple[Bound, ...]]) -> None:
        """Plan the terms, and the main effect of each ``by`` variable that lacks one."""
        functions = [function_of(term[0].node) if len(term) == 1 else None for term in products]
        _check_mix(products, functions)
        _check_products(products)
        for term, function in zip(products, functions, strict=True):
            if function is None or not (function == "random" or isinstance(function, SplineTerm)):
                self.terms.append(tuple([self._variable(atom) for atom in term]))
            elif function == "random":
                self.terms.append(self._random(term[0]))
            else:
                self.terms.append(self._smooth(term[0], function))
        for smooth in [term for term in self.terms if isinstance(term, Special)]:
            fitted = [self._cells(term) for term in self.terms if smooth.by]
            if smooth.by and self._cells(smooth.main) not in fitted:
                self.terms.insert(self.terms.index(smooth), smooth.main)

    def _cells(self, term: tuple[Variable, ...] | Special) -> set[Node | Variable]:
        """Identify what `term` gives a coefficient each, however its factors are wrapped."""
        parts = (
            term
            if isinstance(term, tuple)
            else (term.group,)
            if term.group and term.constant
            else ()
        )
        found: set[Node | Variable] = {each for each in parts if not each.categorical}
        for node in (self.categorical[each.slot].expression for each in parts if each.categorical):
            found.update(map(unwrapped, _factors_of(unwrapped(node)) or [node]))
        return found

    def _crossed(self, node: Node, tree: ast.expr, name: str) -> tuple[Variable, ...]:
        """Plan the factors of ``by=a:b``, if that is what `node` is."""
        trees = crossed_in(tree)
        if len(trees) == 1:
            return ()
        pairs = zip(_factors_of(node), trees, strict=True)
        factors = tuple(self._variable(Bound(_name(n, t), n, t)) for n, t in pairs)
        for each in (each for each in factors if not each.categorical):
            raise FormulaError(
                f"In {name}, by= crosses factors, but {each.name} is a number. If it holds codes, "
                f"write C({each.name})."
            )
        return factors

    def _random(self, atom: Bound) -> Special:
        call, tree, name = atom.node, _call(atom.tree), atom.name
        assert isinstance(call, Call)
        given = {str(each.arg) for each in tree.keywords}
        valid = [*VARYING, "correlated", "intercept", *["k"] * ("curve" in given)]
        for option in given - set(valid):
            raise FormulaError(unknown(f"option of {name}", option, valid))
        options = constants(call, name)
        flags = [options.pop(key, True) for key in ("intercept", "correlated")]
        if not all(isinstance(flag, bool) for flag in flags):
            raise FormulaError(f"In {name}, intercept= and correlated= are True or False.")
        group = self._variable(_argument(atom), "pool")
        pairs = zip(call.arguments[1:], varying_in(tree), strict=True)
        role, basis = "number" if "curve" in given else "any", None
        varying = [self._variable(Bound(_name(n, t), n, t), role) for n, t in pairs]
        if "curve" in given:
            first = self.numeric[varying[0].slot] if varying else None
            if first is None or first.width * len(varying) > 1 or not flags[0]:
                raise FormulaError(
                    f"In {name}, curve= takes one number, and brings its own intercept and slope. "
                    "Put other slopes in a term of their own, with intercept=False."
                )
            basis = unlearnt_basis(s, [first.expression], {"k": _CURVE_COLUMNS, **options}, name)
        if not (varying or flags[0]):
            raise FormulaError(f"{name} has neither an intercept nor slopes.")
        return Special(name, list(dict.fromkeys(varying)), basis, None, (), group, *flags)

    def _smooth(self, atom: Bound, function: SplineTerm) -> Special:
        call, tree = atom.node, atom.tree
        assert isinstance(call, Call)
        options = constants(call, atom.name)
        arguments = [
            self._variable(_argument(atom, at), "number") for at in range(len(call.arguments))
        ]
        variables = [self.numeric[each.slot] for each in arguments]
        basis = unlearnt_basis(function, [v.expression for v in variables], options, atom.name)
        by = None
        main: tuple[Variable, ...] = ()
        if (node := dict(call.options).get("by")) is not None and getattr(
            node, "value", 0
        ) is not None:
            if not columns_of(node):
                raise FormulaError(f"In {atom.name}, by= must be a column, without quotes.")
            given = next(k.value for k in _call(tree).keywords if k.arg == "by")
            by = self._variable(Bound(_name(node, given), node, given))
            main = self._crossed(node, given, atom.name) or (by,)
            variables += [] if by.categorical else [self.numeric[by.slot]]
        if any(variable.width != 1 for variable in variables):
            raise FormulaError(f"In {atom.name}, each variable must be a single column.")
        return Special(atom.name, arguments, basis, by, main)

    def _variable(self, atom: Bound, role: str = "any") -> Variable:
        """Plan one variable: as what its values suggest, as a "number", or as levels to "pool"."""
        name, node = atom.name, atom.node
        if (known := self._planned.get((name, role))) is not None:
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
            explicit = explicit or role == "pool" or bool(_factors_of(node))
            planned = Variable(name, variables, len(self.categorical), True, contrast, explicit)
            planned.ordered = isinstance(sample, Labels) and sample.ordered
            self.categorical.append(Categorical(name, node, pooled=role == "pool"))
        elif (twin := self._planned.get((name, "number"))) is not None:
            planned = twin
        else:
            width = sample.shape[1] if isinstance(sample, np.ndarray) and sample.ndim == 2 else 1
            if width > 1 and not isinstance(node, Name):
                check_term(name, width * len(self.source.sample), "values", MAX_COMPUTED_ENTRIES)
            planned = self._planned[name, "number"] = Variable(name, variables, len(self.numeric))
            node = node if is_array else as_number(node, self.source, name)
            self.numeric.append(Numeric(name, node, self._rows, width))
            self._rows += width
        self._planned[name, role] = planned
        return planned


def _call(tree: ast.expr | None) -> ast.Call:
    """Look through ``I()`` to the call of a formula function."""
    assert isinstance(tree, ast.Call)
    return _call(tree.args[0]) if getattr(tree.func, "id", None) == "I" else tree


def _name(node: Node, tree: ast.expr) -> str:
    return node.column if isinstance(node, Name) else written(tree)


def _argument(atom: Bound, position: int = 0) -> Bound:
    assert isinstance(atom.node, Call)
    node, tree = atom.node.arguments[position], _call(atom.tree).args[position]
    return Bound(_name(node, tree), node, tree)


def _check_mix(products: Sequence[tuple[Bound, ...]], functions: Sequence[Any]) -> None:
    if mix not in functions:
        return
    position = functions.index(mix)
    mixed = products[position][0]
    if isinstance(mixed.node, Call) and "by" in dict(mixed.node.options):
        raise FormulaError(f"In {mixed.name}: mix() takes no by=. Use s() instead.")
    for at, function in enumerate(functions):
        if at != position and function in (mix, s, ti, "random"):
            raise FormulaError(
                f"{mixed.name} can stand only beside plain terms and fixed bases, not beside "
                f"{products[at][0].name}. Use s() in place of mix()."
            )


def _factors_of(node: Node) -> tuple[Node, ...]:
    is_crossed = isinstance(node, Call) and node.operation == Builtin("interaction")
    return node.arguments if isinstance(node, Call) and is_crossed else ()


def _check_products(products: Sequence[tuple[Bound, ...]]) -> None:
    """Refuse a smooth in a product, giving the spelling of the curves that it asks for."""
    for term in (term for term in products if len(term) > 1):
        smooths = [atom for atom in term if function_of(atom.node) in (s, ti)]
        if len(smooths) == 1 and "by=" not in smooths[0].name:
            others = (atom for atom in term if atom is not smooths[0])
            by = ":".join(
                quoted(a.node.column) if isinstance(a.node, Name) else a.name for a in others
            )
            raise FormulaError(
                f"{smooths[0].name} must be a term of its own. For a curve that varies with {by}, "
                f"write {smooths[0].name[:-1]}, by={by})."
            )
