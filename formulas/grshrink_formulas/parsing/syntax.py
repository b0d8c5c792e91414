"""From a formula's text to its terms, each a product of *atoms*: Python expressions.

patsy builds the tree of operators. It would refuse R's ``^``, ``.`` and backticks, so those are
respelt first, and restored in names. The tree is multiplied out here, as patsy's own way recurses
once per term and knows no dot.
"""

import ast
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from patsy import PatsyError
from patsy.parse_formula import parse_formula

from grshrink_bases.errors import FormulaError

from ..limits import MAX_COLUMNS
from .groups import STRING, nested, with_crosses, without_bars

_DOT = "_every_other_column_"
_SPELLINGS = (
    rf"{STRING}|`[^`]*`|\^|(?<![\w)\]'\"`.])\.(?![\w.])"
    r"|(?<![\w.])(?:as\.factor|as\.numeric|is\.na|Boundary\.knots)\b"
)
_RESPELT = {"^": "**", ".": _DOT, "as.factor": "factor", "as.numeric": "as_numeric"}
_RESPELT |= {"is.na": "isna", "Boundary.knots": "bounds"}
_QUOTED = re.compile(r"_(quoted|dotted)_([0-9a-f]*)_")
_DOTTED = re.compile(r"[^\W\d]\w*(\.\w*)+")


class Atom(NamedTuple):
    """One Python expression of a formula."""

    name: str  #: as patsy prints it
    column: str | None  #: the name that it consists of, if it is no more than a name
    tree: ast.expr | None = None  #: None for a column that "." stands for

    @property
    def key(self) -> str:
        """What identifies the atom, however its column is quoted."""
        return self.name if self.column is None else f"`{self.column}`"


Product = tuple[Atom, ...]
_Products = dict[frozenset[str], Product]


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
    bare = tuple(
        name for name in columns if "." in name and name in formula and _DOTTED.fullmatch(name)
    )
    left, _, dotted = _tree(formula, bare)
    if response and left is None:
        raise _no_response(formula)
    if not response and (left or dotted):
        raise FormulaError(f'Name the terms, and no response, as in "~ s(x) + g", not {formula!r}.')
    if left is None or not dotted:
        return _expanded(formula, bare, ())
    taken = {*reserved, *names_in(left.tree)}
    return _expanded(formula, bare, tuple(name for name in columns if name not in taken))


def spelt(name: str) -> str:
    """Reduce a term's name to what does not depend on spacing or on the style of quotes."""
    name = without_bars(name) if re.fullmatch(r"\(.*\)", name) else name
    name = re.sub(r"""Q\(\s*(['"])(.*?)\1\s*\)""", r"\2", name)
    return re.sub(r"[\s`]", "", name).replace("'", '"').replace("^", "**")


def quoted_name(tree: ast.AST | None) -> str | None:
    """Give the name that `tree` consists of, bare or in ``Q()``."""
    match tree:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(name)], []):
            return str(name)
    return None


def names_in(tree: ast.AST | None) -> list[str]:
    """List the names that `tree` reads as values."""
    if tree is None:
        return []
    if (name := quoted_name(tree)) is not None:
        return [name]
    called = tree.func if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else None
    children = (child for child in ast.iter_child_nodes(tree) if child is not called)
    return [name for child in children for name in names_in(child)]


def quoting_hint(formula: str, columns: Iterable[str]) -> str:
    """Suggest quotes for a column that `formula` spells out although it is no Python name."""
    bare = re.sub(rf"{STRING}|`[^`]*`", " ", formula)
    for name in sorted(columns, key=len, reverse=True):
        awkward = name.strip() and quoted(name) != name and not _DOTTED.fullmatch(name)
        if awkward and name in bare and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", bare):
            return f" To use the column {name!r}, write `{name}` or Q({name!r})."
    return ""


def _respell(match: re.Match[str]) -> str:
    text = match[0]
    if text in _RESPELT or text[0] in "'\"":
        return _RESPELT.get(text, text)
    style, name = ("quoted", text[1:-1]) if text[0] == "`" else ("dotted", text)
    return f" _{style}_{name.encode().hex()}_ "


def _restore(code: str, quoted: str = "`{}`", dotted: str = "{}") -> str:
    def restored(match: re.Match[str]) -> str:
        return (quoted if match[1] == "quoted" else dotted).format(bytes.fromhex(match[2]).decode())

    return _QUOTED.sub(restored, code).replace(_DOT, ".")


@lru_cache(maxsize=256)
def _tree(formula: str, bare: tuple[str, ...]) -> tuple[Atom | None, Any, bool]:
    """Give the response, patsy's tree of the right-hand side, and whether that has a dot.

    The `bare` names are columns such as ``Solar.R``, which Python would read as an attribute.
    """
    names = (rf"(?<![\w.]){re.escape(n)}(?![\w(])" for n in sorted(bare, key=len, reverse=True))
    pattern = "|".join([*names, _SPELLINGS])
    code = without_bars(re.sub(pattern, _respell, " ".join(formula.splitlines())))
    try:
        tree = parse_formula(code)
    except PatsyError as error:
        where = _restore(error.origin.caretize(indent=4)) if error.origin else formula
        raise FormulaError(f"Cannot read the formula: {error.message}.\n{where}") from None
    except (SyntaxError, AssertionError, ValueError) as error:
        raise FormulaError(f"Cannot read the formula {formula!r}: {error}") from None
    *left, right = tree.args
    if left and left[0].type != "PYTHON_EXPR":
        raise _no_response(formula)
    return _atom(left[0].token.extra) if left else None, right, _DOT in code


def _no_response(formula: str) -> FormulaError:
    return FormulaError(
        f'A formula needs one response before its "~", as in "y ~ x", not {formula!r}. Put '
        "arithmetic on the response inside I(), and binomial counts in cbind(successes, failures)."
    )


@lru_cache(maxsize=4096)
def _atom(code: str) -> Atom:
    """Read one expression. In its tree, ``@`` stands for the colon that crosses factors."""
    name = _restore(with_crosses(code, ":"))
    try:
        tree = ast.parse(
            _restore(with_crosses(code, " @ "), "Q({!r})", "Q({!r})"), mode="eval"
        ).body
    except (SyntaxError, ValueError, RecursionError):
        tree = None
    if isinstance(getattr(tree, "op", None), ast.BitOr) or (tree is None and "|" in code):
        raise FormulaError(
            f"Cannot read {name!r}. Put a random effect in parentheses of its own, and a logical "
            "or inside I()."
        )
    if tree is None:
        raise FormulaError(f"Cannot read {name!r}: it is not a Python expression.")
    column = code if code.isidentifier() and name == code else quoted_name(tree)
    return Atom(str(column) if _QUOTED.fullmatch(code) else name, column, tree)


@lru_cache(maxsize=64)
def _expanded(formula: str, bare: tuple[str, ...], others: tuple[str, ...]) -> Formula:
    response, tree, _ = _tree(formula, bare)
    try:
        terms, intercept = _sum(tree, others)
    except RecursionError:
        raise FormulaError("The formula is nested too deeply to read.") from None
    kept = {atom.name for term in terms.values() for atom in term}
    typed = (_atom(each) for code in _leaves(tree) if code != _DOT for each in nested(code))
    removed = tuple(atom for atom in typed if atom.name not in kept)
    return Formula(response, intercept is not False, tuple(terms.values()), removed)


def _leaves(tree: Any) -> Iterator[str]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        waiting += node.args
        if node.type == "PYTHON_EXPR":
            yield node.token.extra


def _sum(tree: Any, others: Sequence[str]) -> tuple[_Products, bool | None]:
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


def _product(tree: Any, others: Sequence[str]) -> _Products:
    if tree.type == "PYTHON_EXPR":
        code = tree.token.extra
        atoms = [Atom(name, name) for name in others] if code == _DOT else map(_atom, nested(code))
        return {frozenset([atom.key]): (atom,) for atom in atoms}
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


def _operand(tree: Any, others: Sequence[str]) -> _Products:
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


def written(tree: ast.expr) -> str:
    """Give `tree` as a formula would have it."""
    crossed = crossed_in(tree)
    return ":".join(map(written, crossed)) if len(crossed) > 1 else ast.unparse(tree)


def crossed_in(tree: ast.expr) -> list[ast.expr]:
    """List the factors of ``a:b:c``; or `tree` alone, if it crosses nothing."""
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.MatMult):
        return [*crossed_in(tree.left), *crossed_in(tree.right)]
    return [tree]


def quoted(column: str) -> str:
    """Give a column's name as a formula can have it."""
    return column if column.isidentifier() and not keyword.iskeyword(column) else f"Q({column!r})"
