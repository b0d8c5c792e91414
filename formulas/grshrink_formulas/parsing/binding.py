"""Deciding what each name in an expression means: a column, a value or a function.

Callers' values are copied, and their arrays of one value per row become columns, so nothing
that comes out refers to the caller's frame or namespace.
"""

import ast
import builtins
import copy
import unicodedata
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from grshrink_bases import SplineTerm
from grshrink_bases.errors import FormulaError, GRShrinkError, unknown

from ..expressions.operations import ELEMENTWISE, Accessor, Builtin, Own, log_to_base
from ..expressions.python import Python
from ..expressions.tree import Call, Constant, Name, Node
from ..frames.columns import Labels
from ..frames.containers import Data
from .atoms import crossed_in, names_in, quoted_name
from .groups import VARYING, varying_in
from .spellings import check_group
from .vocabulary import BUILTIN_NAMES, FUNCTIONS, OPERATORS, POSITIONAL, RESERVED, VALUES


@dataclass(frozen=True)
class Unlearnt:
    """A spline term, stateful transform or piece of syntax that learning will replace."""

    name: str
    function: Any

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise FormulaError(f"{self.name}() must be a term of its own.")


class Binder:
    """Turns Python syntax into expression trees, given the data and the caller's namespace."""

    def __init__(self, data: Data, namespace: Mapping[str, Any], *, arrays: bool = True) -> None:
        self._data = data
        self._scope = ChainMap[str, Any](namespace, VALUES, FUNCTIONS, vars(builtins))  # type: ignore[arg-type]
        self._namespace = namespace
        self._takes_arrays = arrays
        self.arrays: dict[str, Any] = {}  #: the caller's arrays that act as columns

    def variable(self, tree: ast.expr) -> Node:
        """Bind an expression that must have one value per row."""
        node = self._bind(tree, True)
        if isinstance(node, Constant):
            name = quoted_name(tree)
            if name is not None and hasattr(node.value, "__len__") and np.ndim(node.value):
                raise FormulaError(
                    f"{name} is not a column of the data, and the variable of that name has "
                    f"{len(node.value)} values, not one per row."
                )
            for name in names_in(tree)[-1:]:
                raise self._unknown(name)
            raise FormulaError(f"{ast.unparse(tree)} uses no column of the data.")
        return node

    def is_callers(self, tree: ast.expr) -> bool:
        """Whether `tree` calls a function of the caller's own."""
        name = getattr(getattr(tree, "func", None), "id", "")
        own = self._namespace.get(name)
        return name not in RESERVED and callable(own) and own is not FUNCTIONS.get(name)

    def is_factor(self, tree: ast.expr) -> bool:
        """Whether `tree` is a column of labels, or is declared to be a factor."""
        node = self.variable(tree)
        if isinstance(node, Name) and node.column in self._data.names:
            return isinstance(self._data.read([node.column])[node.column], Labels)
        operation = getattr(node, "operation", None)
        return operation == Builtin("interaction") or getattr(operation, "function", 0) == "C"

    def _column(self, name: str) -> str | None:
        if name in self._data.names:
            return name
        if name.isascii() and name in self._scope:
            return None
        # Python normalises identifiers, so the µ of a column's name reaches us as μ.
        return next((n for n in self._data.names if unicodedata.normalize("NFKC", n) == name), None)

    def _columns(self, tree: ast.expr) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._column, names_in(tree)))))

    def _unknown(self, name: str) -> FormulaError:
        hint = " It names the index: use reset_index()." * (name in self._data.index.names)
        return FormulaError(unknown("column", name, self._data.names) + hint)

    def _captured(self, name: str, value: Any, rowwise: bool) -> Node:
        is_array = isinstance(value, list) or len(getattr(value, "shape", ())) in (1, 2)
        fits = is_array and (isinstance(value, pd.Series) or len(value) == len(self._data.index))
        if rowwise and self._takes_arrays and fits:
            self.arrays[name] = value
            return Name(name)
        return Constant(value)

    def _bind(self, tree: ast.expr, rowwise: bool) -> Node:
        """Bind `tree`. A caller's array can become a column only where `rowwise` is true."""
        if (name := quoted_name(tree)) is not None:
            if (column := self._column(name)) is not None:
                return Name(column)
            if name not in self._scope:
                raise self._unknown(name)
            return self._captured(name, self._scope[name], rowwise)
        match tree:
            case ast.Constant(value):
                return Constant(value)
            case ast.Call() if _is_plain(tree):
                return self._call(tree, rowwise)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in OPERATORS
            ):
                return self._operator(tree, OPERATORS[type(op)], [left, right], rowwise)
            case ast.UnaryOp(unary, operand) if type(unary) in OPERATORS:
                return self._operator(tree, OPERATORS[type(unary)], [operand], rowwise)
            case ast.Subscript(matrix, ast.Tuple([ast.Slice(None, None, None), ast.Constant(at)])):
                if not isinstance(whole := self._bind(matrix, rowwise), Constant):
                    return Call(Builtin("column"), (whole, Constant(at)))
            case ast.Attribute():
                owner, path = self._owner(tree)
                if not isinstance(owner, Constant):
                    return Call(Accessor(path, False), (owner,))
                return self._captured(ast.unparse(tree), self._attribute(owner, path), rowwise)
        return self._other(tree, rowwise)

    def _operator(self, tree: ast.expr, name: str, sides: list[ast.expr], rowwise: bool) -> Node:
        nodes = tuple(self._bind(side, rowwise) for side in sides)
        if all(isinstance(node, Constant) for node in nodes):
            return self._other(tree, rowwise)
        return Call(Builtin(f"operator.{name}"), tuple(map(_copied, nodes)))

    def _owner(self, tree: ast.expr) -> tuple[Node, str]:
        """Split ``a.b.c`` into the bound ``a`` and the path ``b.c``."""
        path: list[str] = []
        while isinstance(tree, ast.Attribute):
            path.insert(0, tree.attr)
            tree = tree.value
        if isinstance(tree, ast.Name):
            value = self._scope.get(tree.id)
            if isinstance(value, ModuleType) and hasattr(value, path[0]):
                return Constant(value), ".".join(path)
            if isinstance(value, pd.DataFrame) and self._column(tree.id) is None:
                return Constant(value), ".".join(path)
        return self._bind(tree, True), ".".join(path)

    @staticmethod
    def _attribute(owner: Constant, path: str) -> Any:
        value = owner.value
        for attribute in path.split("."):
            if not hasattr(value, attribute):
                raise FormulaError(unknown("attribute", attribute, dir(value)).split(" Choose")[0])
            value = getattr(value, attribute)
        return value

    def _function(self, name: str) -> Any:
        if name in RESERVED:
            return RESERVED[name]
        own = self._namespace.get(name)
        if callable(own):
            return own
        for known in FUNCTIONS, ELEMENTWISE, vars(builtins):
            if name in known:
                return known[name]
        if hasattr(np, name) and isinstance(getattr(np, name), np.ufunc):
            return getattr(np, name)
        raise FormulaError(unknown("function", name, [*RESERVED, "center", "standardize", "log"]))

    def _call(self, tree: ast.Call, rowwise: bool) -> Node:
        if isinstance(tree.func, ast.Attribute):
            owner, path = self._owner(tree.func)
            if not isinstance(owner, Constant):
                arguments = (_copied(self._bind(each, False)) for each in tree.args)
                return Call(Accessor(path, True), (owner, *arguments), self._options(tree))
            name, function = ast.unparse(tree.func), self._attribute(owner, path)
        elif isinstance(tree.func, ast.Name):
            name, function = tree.func.id, self._function(tree.func.id)
        else:
            raise FormulaError(f"Cannot read {ast.unparse(tree)}: a function must have a name.")
        if isinstance(function, str | SplineTerm):
            return self._term(tree, name, function)
        given = tree.args
        if function is np.column_stack and given and isinstance(given[0], ast.List | ast.Tuple):
            stacked = tuple(map(self.variable, given[0].elts))
            return Call(Builtin("column_stack"), stacked)
        if any(isinstance(each, ast.List | ast.Tuple) and self._columns(each) for each in given):
            return self._other(tree, rowwise)
        nodes = tuple(_copied(self._bind(each, rowwise)) for each in given)
        options = self._options(tree)
        if getattr(function, "__module__", None) == "math":
            function = getattr(np, function.__name__, function)
        if function is np.log and len(nodes) + ("base" in dict(options)) == 2:
            function, nodes, options = log_to_base, (*nodes, *dict(options).values()), ()
        if function in (np.maximum, np.minimum) and len(nodes) > 2:
            return reduce(lambda one, other: Call(Builtin(function.__name__), (one, other)), nodes)
        if isinstance(function, np.ufunc) and len(nodes) > function.nin:  # numpy would write to it
            raise FormulaError(f"{name}() takes {function.nin} argument(s), not {len(nodes)}.")
        if all(isinstance(node, Constant) for node in (*nodes, *dict(options).values())):
            return self._folded(tree, Call(function, nodes, options), rowwise)
        if function is patsy.builtins.te and any(isinstance(node, Name) for node in nodes):
            raise FormulaError(f"{ast.unparse(tree)} must be a term of its own.")
        if hasattr(function, "__patsy_stateful_transform__"):
            return Call(Unlearnt(name, function), nodes, options)
        builtin = BUILTIN_NAMES.get(id(function))
        return Call(Own(name, function) if builtin is None else Builtin(builtin), nodes, options)

    def _term(self, tree: ast.Call, name: str, function: "str | SplineTerm") -> Node:
        """Bind one of the functions that only formulas have."""
        if not tree.args:
            raise FormulaError(f"{name}() needs a variable.")
        if function in ("I", "offset") and (len(tree.args) > 1 or tree.keywords):
            raise FormulaError(f"{name}() takes one variable and no options.")
        if function in ("cbind", "interaction"):
            if tree.keywords:
                raise FormulaError(f"{name}() takes variables and no options.")
            operation = Builtin("column_stack" if function == "cbind" else "interaction")
            return Call(operation, tuple(map(self.variable, tree.args)))
        if function == "random":
            return self._random(tree)
        if function == "I":
            return self._bind(tree.args[0], True)
        if isinstance(function, SplineTerm) and isinstance(tree.args[-1], ast.Constant):
            raise FormulaError(f"{name}() takes variables; give options by name, as in k=10.")
        keys = POSITIONAL.get(name if name in POSITIONAL else str(function), ())
        count = 1 if keys else len(tree.args)
        if len(tree.args) > count + len(keys):
            raise FormulaError(f"{name}() takes one variable, and then {', '.join(keys)}.")
        variables = tuple(map(self.variable, tree.args[:count]))
        options = tuple(zip(keys, map(self._setting, tree.args[count:]), strict=False))
        for key in dict(options).keys() & {each.arg for each in tree.keywords}:
            raise FormulaError(f"{name}() takes one variable, so this gives it {key} twice.")
        if function == "relevel":
            return self._relevelled(variables[0], dict(options + self._options(tree)))
        return Call(Unlearnt(name, function), variables, options + self._options(tree))

    def _random(self, tree: ast.Call) -> Node:
        """Bind a random term. Its arguments are the group, then what varies by group."""
        if len(tree.args) > 1:
            raise FormulaError("random() takes one group. Give slopes as in random(g, slopes=x).")
        check_group(tree.args[0])
        self.variable(crossed_in(tree.args[0])[0])  # so that a constant is refused
        variables = self._crossed(tree.args[0]), *map(self.variable, varying_in(tree))
        settings = (each for each in tree.keywords if each.arg not in VARYING)
        options = tuple((str(each.arg), self._setting(each.value)) for each in settings)
        return Call(Unlearnt("random", "random"), variables, options)

    def _crossed(self, tree: ast.expr) -> Node:
        """Bind a group or a ``by=``, where ``a:b`` is the factor of their pairs."""
        if len(factors := crossed_in(tree)) == 1:
            return self._bind(tree, True)
        return Call(Builtin("interaction"), tuple(map(self.variable, factors)))

    def _relevelled(self, variable: Node, options: dict[str, Node]) -> Node:
        if options.keys() != {"ref"} or not isinstance(reference := options["ref"], Constant):
            raise FormulaError('relevel() takes a factor and a level, as in relevel(g, "b").')
        contrast = Constant(patsy.builtins.Treatment(reference.value))
        return Call(Unlearnt("relevel", "C"), (variable,), (("contrast", contrast),))

    def _options(self, tree: ast.Call) -> tuple[tuple[str, Node], ...]:
        return tuple(
            (str(k.arg), self._crossed(k.value) if k.arg == "by" else self._setting(k.value))
            for k in tree.keywords
        )

    def _setting(self, tree: ast.expr) -> Node:
        """Bind an option. In ``s(x, k=k)``, the caller's number is meant even beside a column k."""
        if isinstance(tree, ast.Name) and tree.id in ("T", "F") and tree.id not in self._scope:
            return Constant(tree.id == "T")
        if isinstance(tree, ast.Name) and isinstance(
            self._scope.get(tree.id), int | np.integer | type
        ):
            return Constant(self._scope[tree.id])
        return _copied(self._bind(tree, False))

    def _folded(self, tree: ast.expr, call: Call, rowwise: bool) -> Node:
        """Make a call that reads no column, once and for all."""
        arguments = [node.value for node in call.arguments if isinstance(node, Constant)]
        options = {key: node.value for key, node in call.options if isinstance(node, Constant)}
        try:
            with np.errstate(all="ignore"):
                value = call.operation(*arguments, **options)
        except GRShrinkError:
            raise
        except Exception as error:
            for name in names_in(tree):
                if name not in VALUES and callable(self._scope.get(name)):
                    raise self._unknown(name) from error
            raise FormulaError(f"Cannot evaluate {ast.unparse(tree)}: {error}") from error
        return self._captured(ast.unparse(tree), value, rowwise)

    def _other(self, tree: ast.expr, rowwise: bool) -> Node:
        """Leave any other syntax to Python, as a function of the columns that it reads."""
        code = ast.unparse(tree)
        columns = self._columns(tree)
        if columns and isinstance(tree, ast.BoolOp | ast.Compare | ast.UnaryOp | ast.IfExp):
            raise FormulaError(
                f"Python cannot apply {code} to whole columns. Write conditions as in "
                "I((x > 0) & ~(z > 1)), g.isin([1, 2]) or np.where(x > 0, x, 0)."
            )
        free = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
        scope = {name: self._scope[name] for name in free if name in self._scope}
        if not columns:
            return self._folded(tree, Call(Python(code, (), scope), ()), rowwise)
        scope = {name: _copy(value) for name, value in scope.items() if name not in columns}
        return Call(Own(code, Python(code, tuple(columns), scope)), tuple(map(Name, columns)))


def _is_plain(call: ast.Call) -> bool:
    starred = any(isinstance(each, ast.Starred) for each in call.args)
    return not starred and all(each.arg for each in call.keywords)


def _copy(value: Any) -> Any:
    mutable = isinstance(value, list | dict | set | np.ndarray | pd.Series | pd.DataFrame)
    return copy.deepcopy(value) if mutable else value


def _copied(node: Node) -> Node:
    return Constant(_copy(node.value)) if isinstance(node, Constant) else node
