"""The Python expressions that a formula's operators join, and the ways to write a column's name.

patsy would refuse R's ``^``, ``.``, backticks and dotted names. They are respelt before it reads a
formula, and restored in the names of terms.
"""

import ast
import keyword
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from grshrink_bases.errors import FormulaError

from .groups import STRING, with_crosses, without_bars

#: Stands for "." while patsy reads a formula.
DOT = "_every_other_column_"
_SPELLINGS = (
    rf"{STRING}|`[^`]*`|\^|(?<![\w)\]'\"`.])\.(?![\w.])"
    r"|(?<![\w.])(?:as\.factor|as\.numeric|is\.na|Boundary\.knots)\b"
)
_RESPELT = {"^": "**", ".": DOT, "as.factor": "factor", "as.numeric": "as_numeric"}
_RESPELT |= {"is.na": "isna", "Boundary.knots": "bounds"}
_QUOTED = re.compile(r"_(quoted|dotted)_([0-9a-f]*)_")
_DOTTED = re.compile(r"[^\W\d]\w*(\.\w*)+")


class Atom(NamedTuple):
    """One Python expression of a formula."""

    name: str  #: as patsy prints it
    column: str | None  #: the name that it consists of, if it is no more than a name
    tree: ast.expr | None = None  #: None for a column that "." stands for
    fallback: str | None = None  #: under ``s(.)``, the column to use as it is, if too coarse

    @property
    def key(self) -> str:
        """What identifies the atom, however its column is quoted."""
        return self.name if self.column is None else f"`{self.column}`"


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


def quoted(column: str) -> str:
    """Give a column's name as a formula can have it."""
    return column if column.isidentifier() and not keyword.iskeyword(column) else f"Q({column!r})"


def quoting_hint(formula: str, columns: Iterable[str]) -> str:
    """Suggest quotes for a column that `formula` spells out although it is no Python name."""
    bare = re.sub(rf"{STRING}|`[^`]*`", " ", formula)
    for name in sorted(columns, key=len, reverse=True):
        awkward = name.strip() and quoted(name) != name and not _DOTTED.fullmatch(name)
        if awkward and name in bare and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", bare):
            return f" To use the column {name!r}, write `{name}` or Q({name!r})."
    return ""


def dotted_among(columns: Iterable[str], formula: str) -> tuple[str, ...]:
    """Pick the columns such as ``Solar.R`` in `formula`, which Python would read as attributes."""
    return tuple(n for n in columns if "." in n and n in formula and _DOTTED.fullmatch(n))


def respelt(formula: str, dotted: Iterable[str]) -> str:
    """Rewrite `formula` in words that patsy can read."""
    names = (rf"(?<![\w.]){re.escape(n)}(?![\w(])" for n in sorted(dotted, key=len, reverse=True))
    return re.sub("|".join([*names, _SPELLINGS]), _respell, " ".join(formula.splitlines()))


def _respell(match: re.Match[str]) -> str:
    text = match[0]
    if text in _RESPELT or text[0] in "'\"":
        return _RESPELT.get(text, text)
    style, name = ("quoted", text[1:-1]) if text[0] == "`" else ("dotted", text)
    return f" _{style}_{name.encode().hex()}_ "


def restored(code: str, quoted: str = "`{}`", dotted: str = "{}") -> str:
    """Undo `respelt`, with these templates for the two styles of name."""

    def name(match: re.Match[str]) -> str:
        return (quoted if match[1] == "quoted" else dotted).format(bytes.fromhex(match[2]).decode())

    return _QUOTED.sub(name, code).replace(DOT, ".")


@lru_cache(maxsize=4096)
def read_atom(code: str) -> Atom:
    """Read one expression. In its tree, ``@`` stands for the colon that crosses factors."""
    name = restored(with_crosses(code, ":"))
    try:
        tree = ast.parse(
            restored(with_crosses(code, " @ "), "Q({!r})", "Q({!r})"), mode="eval"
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


def written(tree: ast.expr) -> str:
    """Give `tree` as a formula would have it."""
    crossed = crossed_in(tree)
    return ":".join(map(written, crossed)) if len(crossed) > 1 else ast.unparse(tree)


def crossed_in(tree: ast.expr) -> list[ast.expr]:
    """List the factors of ``a:b:c``; or `tree` alone, if it crosses nothing."""
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.MatMult):
        return [*crossed_in(tree.left), *crossed_in(tree.right)]
    return [tree]
