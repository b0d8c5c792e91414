"""The names that a formula knows without being told, R's spellings among them."""

import ast
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from grshrink_bases import cubic, mix, s, thin_plate
from grshrink_bases.terms import ti

from ..expressions.operations import ELEMENTWISE

#: Functions that no variable of the caller's can hide. A string stands for one that is syntax.
RESERVED: dict[str, Any] = {
    **{term.__name__: term for term in (s, ti, cubic, thin_plate, mix)},
    **{name: name for name in ("C", "I", "offset", "random")},
}
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    "abs": np.abs,
    "c": lambda *values: list(values),
    "ceiling": np.ceil,
    **{name: name for name in ("cbind", "interaction", "ns", "poly", "relevel", "scale")},
    "factor": "C",
    "ifelse": np.where,
    "pmax": np.maximum,
    "pmin": np.minimum,
    "pow": np.power,
    "round": np.round,
}
VALUES = {"np": np, "pd": pd, "pi": np.pi, "TRUE": True, "FALSE": False, "NULL": None}
#: The names of the arguments that follow a function's variable.
POSITIONAL = {
    "C": ("contrast", "levels"),
    "factor": ("levels",),
    "relevel": ("ref",),
    "poly": ("degree",),
    "ns": ("df", "knots", "intercept", "bounds"),
    "scale": ("center", "scale", "ddof"),
}
BUILTIN_NAMES = {id(function): name for name, function in reversed(ELEMENTWISE.items())}
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
