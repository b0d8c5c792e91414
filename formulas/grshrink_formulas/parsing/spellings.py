"""mgcv's and scam's smooths in our own terms. Where we lack the model, the error says so.

A term is translated only into one that fits the same kind of function. The basis and the prior are
ours, so ``bs="tp"`` and ``bs="cr"`` are both `s`. The term keeps the name that was typed.
"""

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from grshrink_bases.errors import FormulaError

from .atoms import crossed_in, names_in, written

#: For each of mgcv's ``bs=``: our function of one variable, that of two, and options to add.
_BASES: dict[str, tuple[str, str | None, dict[str, Any]]] = {
    **{name: ("s", "thin_plate", {}) for name in ("tp", "ts", "ds")},
    **{name: ("s", None, {}) for name in ("cr", "cs", "ps", "bs", "cc", "cp")},
    "ad": ("s", "s", {}),
    "mpi": ("s", None, {"shape": "increasing"}),
    "mpd": ("s", None, {"shape": "decreasing"}),
    "cx": ("s", None, {"shape": "convex"}),
    "cv": ("s", None, {"shape": "concave"}),
}
_CYCLIC = ("cc", "cp")
#: The models that we do not have, by the function or by the function and option that ask for them.
LACKING = {
    "lo": "loess",
    "s sp": "smoothing parameters given by hand",
    "s id": "smooths that share a smoothing parameter",
    "s m": "a choice of the penalty's order",
}

_Options = dict[str, ast.expr]


def translated(tree: ast.expr, name: str, is_factor: Callable[[ast.expr], bool]) -> ast.expr:
    """Give the term `tree`, called `name`, in our own spelling."""
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)):
        return tree
    function, variables = tree.func.id, tree.args
    if function not in ("s", "te", "t2", "ti", "lo", "random") or any(
        not k.arg for k in tree.keywords
    ):
        return tree
    if function == "te" and any(map(_is_spline, variables)):  # patsy's own
        return tree
    options = {str(each.arg): each.value for each in tree.keywords}
    if "k" in options and ast.unparse(options["k"]) == "-1":  # mgcv's way to ask for the default
        del options["k"]
    fixed = _literal(options.pop("fx", ast.Constant(False)), name)
    if function in ("te", "t2", "ti"):
        margins = _literal(options.pop("bs", ast.Constant("cr")), name)
        for each in {*np.ravel(margins)} - {"tp", "ts", "cr", "cs", "ps", "bs", *_CYCLIC}:
            raise _lacking(name, f"a surface with a margin of bs={str(each)!r}")
        _add_periods(np.isin(np.resize(margins, len(variables)), _CYCLIC).tolist(), options, name)
        function = "ti" if function == "ti" and len(variables) > 1 else "s"
    elif function == "s" and "bs" in options:
        basis = str(_literal(options.pop("bs"), name))
        if basis in ("re", "fs"):
            function, variables = "random", _grouped(basis, variables, options, name, is_factor)
        else:
            function = _smooth(basis, len(variables), options, name)
    for key in LACKING.keys() & {function, *(f"{function} {option}" for option in options)}:
        raise _lacking(name, LACKING[key])
    keywords = [ast.keyword(key, value) for key, value in options.items()]
    ours = ast.Call(ast.Name(function), variables, keywords)
    if np.any(fixed):
        size = 10 if len(variables) == 1 else 5 if function == "s" else 30  # mgcv's defaults
        ours.keywords += [] if "k" in options else [ast.keyword("k", ast.Constant(size))]
        term = written(ours)
        raise FormulaError(f"For {name} write {term} and pass unshrunk={[term]}.")
    return ours


def _lacking(name: str, what: str) -> FormulaError:
    return FormulaError(f"Cannot fit {name}: grshrink does not have {what}.")


def _is_spline(tree: ast.expr) -> bool:
    called = ast.unparse(tree.func) if isinstance(tree, ast.Call) else ""
    return called.rpartition(".")[2] in ("bs", "cr", "cc", "ns", "cubic", "thin_plate")


def _literal(tree: ast.expr, name: str) -> Any:
    match tree:
        case ast.Constant(value):
            return value
        case ast.Name("TRUE" | "T" | "FALSE" | "F" as flag):
            return flag[0] == "T"
        case ast.Call(ast.Name("c"), items) | ast.List(items) | ast.Tuple(items):
            return [_literal(each, name) for each in items]
    raise FormulaError(f"In {name}, write out the value of {ast.unparse(tree)}.")


def _smooth(basis: str, count: int, options: _Options, name: str) -> str:
    """Choose the function for a ``bs=``, and add to `options` what else that asks for."""
    one, two, more = _BASES.get(basis, (None, None, {}))
    if (function := one if count == 1 else two) is None:
        raise _lacking(name, f"bs={basis!r}" + f" for {count} variables" * (one is not None))
    _add_periods([basis in _CYCLIC], options, name)
    for key in more.keys() & options.keys():
        raise FormulaError(
            f"In {name}, bs={basis!r} already gives the {key}. Leave out one of them."
        )
    options.update({key: ast.Constant(value) for key, value in more.items()})
    return function


def _add_periods(cyclic: list[bool], options: _Options, name: str) -> None:
    """Require a period of the `cyclic` margins, and give a single one to each of them."""
    if not any(cyclic):
        return
    if (period := options.get("period")) is None:
        raise FormulaError(f"In {name}, add period=, the length of the cycle: period=24 for hours.")
    if len(cyclic) > 1 and isinstance(period, ast.Constant):
        options["period"] = ast.Tuple([period if each else ast.Constant(None) for each in cyclic])


def _grouped(
    basis: str,
    variables: list[ast.expr],
    options: _Options,
    name: str,
    is_factor: Callable[[ast.expr], bool],
) -> list[ast.expr]:
    """Give the arguments of ``random`` for a smooth over groups, and add to its `options`."""
    groups = [each for each in variables if len(variables) == 1 or is_factor(each)]
    numbers = [each for each in variables if each not in groups]
    if not groups or len(numbers) > 1 or (basis == "fs" and not numbers):
        raise FormulaError(f"{name} needs a factor, and one number. Put a group's codes in C().")
    if basis == "fs":
        options["curve"] = numbers[0]
    elif numbers:
        options.update(slopes=numbers[0], intercept=ast.Constant(False))
    return [reduce(lambda left, right: ast.BinOp(left, ast.MatMult(), right), groups)]


def check_group(tree: ast.expr) -> None:
    """Refuse arithmetic between groups, whose codes would merge unrelated levels."""
    for each in crossed_in(tree):
        if isinstance(each, ast.BinOp) and names_in(each.left) and names_in(each.right):
            one, other = written(each.left), written(each.right)
            raise FormulaError(
                f"{written(each)} is no group. For crossed groups write random({one}) + "
                f"random({other}), and for pairs random({one}:{other}). Arithmetic needs I()."
            )
