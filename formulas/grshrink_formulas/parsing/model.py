"""A whole formula with its names bound, and what that says about the columns that it reads."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..expressions.operations import Accessor, Builtin
from ..expressions.tree import Call, Name, Node, columns_of, walk
from ..frames.containers import Data
from .atoms import Atom
from .binding import Binder, Unlearnt
from .spellings import translated
from .syntax import Formula


class Bound(NamedTuple):
    """An atom whose names have been given their meanings."""

    name: str
    node: Node
    tree: ast.expr | None = None
    fallback: str | None = None  #: as for `Atom`


def function_of(node: Node) -> Any:
    """Give the formula function that `node` is a call of, if any."""
    operation = node.operation if isinstance(node, Call) else None
    return operation.function if isinstance(operation, Unlearnt) else None


@dataclass(frozen=True)
class BoundFormula:
    """The response, the terms and the ``offset()`` terms, as expressions."""

    response: Bound | None
    products: Sequence[tuple[Bound, ...]]
    offsets: Sequence[Bound] = ()

    @classmethod
    def of(cls, parsed: Formula, data: Data, binder: Binder) -> "BoundFormula":
        known: dict[str, Bound] = {}

        def bind(atom: Atom) -> Bound:
            if atom.key not in known:
                tree = atom.tree
                if tree is None or atom.column in data.names:
                    node: Node = Name(str(atom.column))
                else:
                    if not binder.is_callers(tree):
                        tree = translated(tree, atom.name, binder.is_factor)
                    node = binder.variable(tree)
                name = 'Q("Intercept")' if atom.name == "Intercept" else atom.name
                known[atom.key] = Bound(name, node, tree, atom.fallback)
            return known[atom.key]

        for atom in parsed.removed:  # so that "- misspelt" is an error, not a term left in
            bind(atom)
        response, products, offsets = parsed.response and bind(parsed.response), [], []
        for term in parsed.terms:
            bound = tuple(map(bind, term))
            node = bound[0].node
            if len(bound) == 1 and isinstance(node, Call) and function_of(node) == "offset":
                offsets.append(Bound(bound[0].name, node.arguments[0]))
            else:
                products.append(bound)
        return cls(response, products, offsets)

    @cached_property
    def _nodes(self) -> list[Node]:
        terms = filter(None, [self.response]), self.offsets, *self.products
        return [atom.node for term in terms for atom in term]

    @cached_property
    def columns(self) -> list[str]:
        """The columns that are read."""
        return list(dict.fromkeys(name for node in self._nodes for name in columns_of(node)))

    @cached_property
    def computed(self) -> set[str]:
        """The columns that go through an expression, which may rely on their declared levels."""
        return {name for node in self._nodes if not _is_bare(node) for name in columns_of(node)}

    @cached_property
    def optional(self) -> tuple[str, ...]:
        """The columns whose missing values are handled wherever they are used."""
        calls = (node for node in self._nodes if isinstance(node, Call))
        allowed: dict[Node, set[str]] = {node: _missing_allowed(node) for node in calls}
        optional = set[str]().union(*allowed.values())
        for node in self._nodes if optional else ():
            optional -= set(columns_of(node)) - allowed.get(node, set())
        return tuple(sorted(optional))


def _is_bare(node: Node) -> bool:
    """Whether `node` uses its column as it is, so that only the levels seen matter."""
    if isinstance(node, Call) and (function_of(node) or node.operation == Builtin("interaction")):
        return all(map(_is_bare, (*node.arguments, *dict(node.options).values())))
    return not isinstance(node, Call)


def _missing_allowed(node: Node) -> set[str]:
    """Name the columns whose missing values `node` handles itself, as ``x.fillna(0)`` does."""
    aware = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num"}
    allowed: set[str] = set()
    for each in walk(node):
        match each:
            case Call(Builtin(name) | Accessor(name), (argument, *_)) if name in aware:
                allowed.update(n.column for n in walk(argument) if isinstance(n, Name))
    return allowed
