"""lme4's bars, and the nesting and crossing of groups, which are not Python.

These are rewritten as text, before patsy reads it: ``(1 + x | a/b)`` becomes ``random(a/b,
slopes=x)``, and that becomes one such term for ``a`` and one for ``a:b``.
"""

import ast
import re

from grshrink_bases.errors import FormulaError

#: A Python string literal.
STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""

_TOKEN = re.compile(rf"{STRING}|\|\||\*\*|//|.", re.DOTALL)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def _split(code: str, *marks: str) -> list[str]:
    """Cut at the `marks` that are outside brackets, keeping each as a part between the others."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(code):
        depth += _DEPTH.get(token, 0)
        if depth == 0 and token in marks:
            parts += [token, ""]
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def without_bars(code: str) -> str:
    """Rewrite each of lme4's terms as a call of ``random``.

    >>> without_bars("y ~ x + (1|g) + (0 + x + z || h)")
    'y ~ x + random(g) + random(h, slopes=[x, z], intercept=False, correlated=False)'
    """
    levels = [""]  # the text so far, at each depth
    for token in _TOKEN.findall(code) if "|" in code else [code]:
        if token == "(":
            levels.append("")
        elif token == ")" and len(levels) > 1:
            inner = levels.pop()
            in_call = any(re.search(r"[\w\]]\s*$", before) for before in levels)
            parts = [] if in_call else _split(inner, "|", "||")
            levels[-1] += _random(*parts) if len(parts) == 3 else f"({inner})"
        else:
            levels[-1] += token
    return "(".join(levels)


def _random(left: str, bar: str, group: str) -> str:
    parts = ["+", *_split(left, "+", "-")]
    terms = [(sign, term) for sign, term in zip(parts[::2], parts[1::2], strict=True) if term]
    slopes = [term for _, term in terms if term not in ("0", "1")]
    intercept = not {("+", "0"), ("-", "1")} & set(terms)
    crossed = any(len(_split(term, "*", "**", ":", "/")) > 1 or term[0] == "(" for term in slopes)
    if (
        crossed
        or any(("-", term) in terms for term in slopes)
        or not (terms and (slopes or intercept))
    ):
        raise FormulaError(
            'Before a "|" stand 1, or variables joined by "+". Put a product of numbers in I().'
        )
    options = [f"slopes={slopes[0]}" if len(slopes) == 1 else f"slopes=[{', '.join(slopes)}]"]
    options += ["intercept=False"] * (not intercept) + ["correlated=False"] * (bar == "||")
    return f"random({', '.join([group, *options] if slopes else [group])})"


def nested(code: str) -> list[str]:
    """Expand an atom that nests groups into an atom for each depth. Any other stands alone.

    >>> nested("random(a / b / c)")
    ['random(a)', 'random(a:b)', 'random(a:b:c)']
    """
    if not (call := re.fullmatch(r"random\((.*)\)", code)):
        return [code]
    group, *options = _split(call[1], ",")
    depths = _depths(group)
    rest = "".join(f", {each}" for each in options[1::2])
    return [f"random({':'.join(depths[: at + 1])}{rest})" for at in range(len(depths))]


def _depths(group: str) -> list[str]:
    """Cut a group at each "/" that is no division by a number, looking through parentheses."""
    parts = _split(group, "/")[::2]
    if len(parts) > 1 and not any(re.fullmatch(r"[\d.]+", part) for part in parts):
        return [depth for part in parts for depth in _depths(part)]
    inner = re.fullmatch(r"\(([^()]*[:/][^()]*)\)", group)
    return _depths(inner[1]) if inner else [group]


def with_crosses(code: str, cross: str) -> str:
    """Write `cross` for each colon in the group of ``random``, or in a ``by=``."""
    if ":" not in code or not (call := re.fullmatch(r"(\w+)\((.*)\)", code)):
        return code
    arguments = _split(call[2], ",")[::2]
    for at, argument in enumerate(arguments):
        if argument.startswith("by=") or (at == 0 and call[1] == "random"):
            arguments[at] = cross.join(_split(argument, ":")[::2])
    crossed = arguments != _split(call[2], ",")[::2] or cross != ":"
    return f"{call[1]}({', '.join(arguments)})" if crossed else code


#: The options of ``random`` that name variables.
VARYING = ("slopes", "curve")


def varying_in(call: ast.Call) -> list[ast.expr]:
    """List the variables whose effects a call of ``random`` lets vary."""
    found: list[ast.expr] = []
    for value in (each.value for each in call.keywords if each.arg in VARYING):
        match value:
            case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("c"), items):
                found += items
            case ast.Constant(str()):
                raise FormulaError(f"In random(), write {value.value!s} without quotes.")
            case _:
                found.append(value)
    return found
