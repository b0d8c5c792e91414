"""From a formula's text to its terms, each a product of atoms.

patsy builds the tree of operators. It is multiplied out here, as patsy's own way recurses once per
term and knows no dot.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from patsy import PatsyError
from patsy.parse_formula import parse_formula

from grshrink_bases.errors import FormulaError

from ..limits import MAX_COLUMNS
from .atoms import DOT, Atom, dotted_among, names_in, quoted, read_atom, respelt, restored
from .groups import nested, without_bars

Product = tuple[Atom, ...]
_Products = dict[frozenset[str], Product]
_SMOOTH_DOT = re.compile(rf"s\({DOT}(,.*)?\)")
#: The columns that a dot stands for, and whether the formula names each as well.
_Others = dict[str, bool]


class Formula(NamedTuple):
    """A formula with its operators multiplied out."""

    response: Atom | None
    intercept: bool
    terms: tuple[Product, ...]
    removed: tuple[Atom, ...]  #: the atoms that were typed but are in no term


def parse(
    formula: str, columns: Iterable[str], reserved: Iterable[str] = (), *, response: bool = True
) -> Formula:
    """Expand `formula`. A dot means the `columns` that are neither `reserved` nor the response.

    >>> parsed = parse("y ~ .^2 - x", ["x", "y", "z"])
    >>> [":".join(atom.name for atom in term) for term in parsed.terms]
    ['z', 'x:z']
    """
    if not isinstance(formula, str):
        raise FormulaError(f'A formula is a string such as "y ~ s(x)", not {formula!r}.')
    columns = list(columns)
    bare = dotted_among(columns, formula)
    left, _, dotted = _tree(formula, bare)
    if response and left is None:
        raise _no_response(formula)
    if not response and (left or dotted):
        raise FormulaError(f'Name the terms, and no response, as in "~ s(x) + g", not {formula!r}.')
    if left is None or not dotted:
        return _expanded(formula, bare, ())
    taken = {*reserved, *names_in(left.tree)}
    return _expanded(formula, bare, tuple(name for name in columns if name not in taken))


@lru_cache(maxsize=256)
def _tree(formula: str, bare: tuple[str, ...]) -> tuple[Atom | None, Any, bool]:
    """Give the response, patsy's tree of the right-hand side, and whether that has a dot."""
    code = without_bars(respelt(formula, bare))
    try:
        tree = parse_formula(code)
    except PatsyError as error:
        where = restored(error.origin.caretize(indent=4)) if error.origin else formula
        raise FormulaError(f"Cannot read the formula: {error.message}.\n{where}") from None
    except (SyntaxError, AssertionError, ValueError) as error:
        raise FormulaError(f"Cannot read the formula {formula!r}: {error}") from None
    *left, right = tree.args
    if left and left[0].type != "PYTHON_EXPR":
        raise _no_response(formula)
    return read_atom(left[0].token.extra) if left else None, right, DOT in code


def _no_response(formula: str) -> FormulaError:
    return FormulaError(
        f'A formula needs one response before its "~", as in "y ~ x", not {formula!r}. Put '
        "arithmetic on the response inside I(), and binomial counts in cbind(successes, failures)."
    )


@lru_cache(maxsize=64)
def _expanded(formula: str, bare: tuple[str, ...], others: tuple[str, ...]) -> Formula:
    response, tree, _ = _tree(formula, bare)
    leaves = (code for code in _leaves(tree) if code != DOT and not _SMOOTH_DOT.fullmatch(code))
    typed = [read_atom(each) for code in leaves for each in nested(code)]
    named = {name for atom in typed for name in names_in(atom.tree)} if others else set()
    try:
        terms, intercept = _sum(tree, {name: name in named for name in others})
    except RecursionError:
        raise FormulaError("The formula is nested too deeply to read.") from None
    kept = {atom.name for term in terms.values() for atom in term}
    removed = tuple(atom for atom in typed if atom.name not in kept)
    return Formula(response, intercept is not False, tuple(terms.values()), removed)


def _leaves(tree: Any) -> Iterator[str]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        waiting += node.args
        if node.type == "PYTHON_EXPR":
            yield node.token.extra


def _sum(tree: Any, others: _Others) -> tuple[_Products, bool | None]:
    """Give the terms of `tree`, and whether it adds the intercept, removes it, or neither."""
    operands = []
    while tree.type in ("+", "-") and tree.args:
        operands.append((tree.type == "+", tree.args[-1]))
        if len(tree.args) == 1:
            if tree.type == "-" and tree.args[0].type not in ("ZERO", "ONE"):
                raise FormulaError('A leading "-" applies only to 1; for arithmetic use I().')
            break
        tree = tree.args[0]
    else:
        operands.append((True, tree))
    terms: _Products = {}
    intercept = None
    for added, operand in reversed(operands):
        if operand.type in ("ZERO", "ONE"):
            intercept = added == (operand.type == "ONE")
            continue
        nested = operand.type in ("+", "-")
        more, constant = _sum(operand, others) if nested else (_product(operand, others), None)
        intercept = added if constant else intercept
        for key, term in more.items():
            if added:
                terms.setdefault(key, term)
            else:
                terms.pop(key, None)
    return terms, intercept


def _atoms(code: str, others: _Others) -> list[Atom]:
    """Give the atoms that one leaf stands for."""
    if code == DOT:
        return [Atom(name, name) for name in others]
    if not (smooth := _SMOOTH_DOT.fullmatch(code)):
        return [read_atom(each) for each in nested(code)]
    options = smooth[1] or ""
    named = names_in(read_atom(f"s(0{options})").tree)
    left = (name for name, is_named in others.items() if not is_named and name not in named)
    return [read_atom(f"s({quoted(name)}{options})")._replace(fallback=name) for name in left]


def _product(tree: Any, others: _Others) -> _Products:
    if tree.type == "PYTHON_EXPR":
        return {frozenset([atom.key]): (atom,) for atom in _atoms(tree.token.extra, others)}
    if tree.type == "NUMBER":
        raise FormulaError(f"{tree.token.extra} is not a term; for arithmetic use I().")
    if tree.type == "~":
        raise FormulaError('A formula has only one "~".')
    left = _operand(tree.args[0], others)
    if tree.type == "**":
        return _power(left, str(tree.args[1].token.extra), bool(others))
    right = _operand(tree.args[1], others)
    if tree.type == "/":
        whole = tuple({f.key: f for term in left.values() for f in term}.values())
        return left | _interact({frozenset().union(*left): whole}, right)
    crossed = _interact(left, right)
    return crossed if tree.type == ":" else _union(left, right, crossed)


def _operand(tree: Any, others: _Others) -> _Products:
    terms, intercept = _sum(tree, others)
    if intercept:
        raise FormulaError("The intercept cannot be in a product; for arithmetic use I().")
    return terms


def _power(terms: _Products, exponent: str, dotted: bool) -> _Products:
    if not exponent.isdecimal() or int(exponent) < 1 or (len(terms) == 1 and not dotted):
        atoms = next(iter(terms.values()), ())
        base = " * ".join(quoted(a.column) if a.column else a.name for a in atoms) or "x"
        base = f"({base})" if " * " in base else base
        raise FormulaError(
            "Outside I(), a power crosses several terms, as in (a + b)**2. "
            f"For the power of a variable write I({base}**{exponent})."
        )
    crossed = terms
    for _ in range(1, min(int(exponent), len(terms))):
        crossed = _union(crossed, _interact(terms, crossed))
    return crossed


def _union(*sums: _Products) -> _Products:
    terms: _Products = {}
    for each in sums:
        for key, term in each.items():
            terms.setdefault(key, term)
    return terms


def _interact(left: _Products, right: _Products) -> _Products:
    terms: _Products = {}
    for left_key, left_term in left.items():
        for right_key, right_term in right.items():
            if (key := left_key | right_key) not in terms:
                terms[key] = (*left_term, *(f for f in right_term if f.key not in left_key))
        if len(terms) > MAX_COLUMNS:
            raise FormulaError(f"The formula's products are over the limit of {MAX_COLUMNS:,}.")
    return terms
