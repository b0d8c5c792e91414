"""A design, its terms and its expressions, as they are saved."""

from typing import Any

from grshrink_formulas.design.encoder import Categorical, Encoder, Numeric
from grshrink_formulas.design.frozen import Design
from grshrink_formulas.expressions.operations import Accessor, Builtin
from grshrink_formulas.expressions.remembered import (
    Event,
    NaturalSpline,
    PatsySpline,
    Polynomials,
    Spline,
)
from grshrink_formulas.expressions.times import Elapsed
from grshrink_formulas.expressions.tree import Call, Constant, Name
from grshrink_formulas.frames.column_types import ColumnType
from grshrink_formulas.terms.contrasts import Contrasts
from grshrink_formulas.terms.factor import FactorTerm
from grshrink_formulas.terms.intercept import InterceptTerm
from grshrink_formulas.terms.numeric import NumericTerm
from grshrink_formulas.terms.random import RandomTerm
from grshrink_formulas.terms.smooth import SmoothTerm
from grshrink_formulas.terms.term import Category, Numbers

_TERM = "name variables numbers categories"

RECORDS: dict[str, tuple[type, str]] = {
    "Design": (Design, "terms encoder formula response_shift labelled exog"),
    "InterceptTerm": (InterceptTerm, f"{_TERM} slot constant"),
    "NumericTerm": (NumericTerm, f"{_TERM} order shift bounds"),
    "FactorTerm": (FactorTerm, f"{_TERM} order codings effects"),
    "RandomTerm": (RandomTerm, f"{_TERM} bounds constant correlated centres curve"),
    "SmoothTerm": (
        SmoothTerm,
        f"{_TERM} basis arguments gridded distinct level_limits by_is_codes departs_from",
    ),
    "Numbers": (Numbers, "name suffixes slot lookup clock"),
    "Category": (Category, "name levels slot contrasts"),
    "Coding": (Contrasts, "reduced_names full_names reference reduced full"),
    "Encoder": (Encoder, "numeric categorical response offsets weights offset types optional"),
    "Numeric": (Numeric, "name expression start width"),
    "Categorical": (Categorical, "name expression levels pooled"),
    "ColumnType": (ColumnType, "kind zone categories ordered"),
    "Name": (Name, "column"),
    "Constant": (Constant, "value"),
    "Call": (Call, "operation arguments options"),
    "Builtin": (Builtin, "name"),
    "Member": (Accessor, "path called"),
    "Spline": (Spline, "basis"),
    "PatsySpline": (PatsySpline, "name knots degree constraints"),
    "NaturalSpline": (NaturalSpline, "knots intercept"),
    "Polynomials": (Polynomials, "means lengths"),
    "Event": (Event, "levels"),
    "Elapsed": (Elapsed, "origin zone"),
}


def _term(old: dict[str, Any]) -> Any:
    """Format 1 had one tag for every kind of term."""
    tag = f"{old['kind'].title()}Term"
    if tag == "InterceptTerm" and "numbers" in old:
        old["slot"] = old.pop("numbers")[0]["Numbers"]["slot"]
    foreign = {"kind", "regular", *(("order", "bounds") if tag == "InterceptTerm" else ())}
    return {tag: {name: value for name, value in old.items() if name not in foreign}}


def _design(old: dict[str, Any]) -> Any:
    constant = old.pop("constant")
    for term in old["terms"]:
        term.get("InterceptTerm", {})["constant"] = constant
    return {"Design": old}


def _category(old: dict[str, Any]) -> Any:
    return {"Category": {"contrasts": old.pop("coding", None), **old}}


def _transform(old: list[Any]) -> Any:
    """Format 1 held patsy's own attributes."""
    state = dict(old[1]["dict"])
    found = {"knots": state.get("_all_knots"), "constraints": state.get("_constraints")}
    return {"PatsySpline": {"name": old[0], "degree": int(state.get("_degree", 0)), **found}}


UPGRADES: dict[int, dict[str, Any]] = {
    1: {"Term": _term, "Design": _design, "Category": _category, "transform": _transform}
}
