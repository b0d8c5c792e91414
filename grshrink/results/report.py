"""A titled list of small tables, rendered as text, HTML, LaTeX or CSV."""

import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from textwrap import wrap
from typing import NamedTuple

WIDTH = 80

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        '"': r"\texttt{\char34}",
        "\n": " ",
    }
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*(e[-+]?\d+)?|inf)")


class Section(NamedTuple):
    """Rows of text under a title. `align` has an l or an r for each column."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    rules: Sequence[int] = ()  #: the rows that have a line above them

    @property
    def width(self) -> int:
        """The columns of text that it needs, if only labels of over half a page are folded."""
        lengths = (max(map(len, column)) for column in zip(self.header, *self.rows, strict=True))
        return sum(min(length, WIDTH // 2) + 3 for length in lengths) - 3


@dataclass(frozen=True, repr=False)
class Summary:
    """What ``results.summary()`` returns. It prints as text, and shows as HTML in Jupyter."""

    title: str
    tables: Sequence[Section]
    notes: Sequence[str]
    width: int = WIDTH  #: of the text

    def __repr__(self) -> str:
        return self.as_text()

    def as_text(self) -> str:
        """Render within `width` columns, folding long labels."""
        width = self.width
        lines = [line.center(width).rstrip() for line in wrap(self.title, width)]
        for table in self.tables:
            lines += ["=" * width, *wrap(table.title, width), *_text_lines(table, width)]
        lines.append("=" * width)
        for note in self.notes:
            lines += wrap(note, max(width, WIDTH), subsequent_indent="  ")
        return "\n".join(lines)

    def as_html(self) -> str:
        def row(cells: Sequence[str], tag: str, align: str, ruled: bool = False) -> str:
            rule = "; border-top: 1px solid" * ruled
            sides = ("left" if side == "l" else "right" for side in align)
            parts = (
                f'<{tag} style="text-align: {side}{rule}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        # The two classes keep MathJax from reading a pair of dollar signs as a formula.
        lines = [
            '<div class="tex2jax_ignore mathjax_ignore">',
            *([f"<h4>{html.escape(self.title)}</h4>"] if self.title else []),
        ]
        for title, header, rows, align, rules in self.tables:
            lines.append(f"<table><caption>{html.escape(title)}</caption>")
            lines += [row(header, "th", align)] if header else []
            lines += [row(cells, "td", align, at in rules) for at, cells in enumerate(rows)]
            lines.append("</table>")
        lines += [f"<p>{html.escape(note)}</p>" for note in self.notes]
        return "\n".join([*lines, "</div>"])

    _repr_html_ = as_html

    def as_latex(self) -> str:
        """Render as tabulars that need no package."""

        def row(cells: Sequence[str]) -> str:
            escaped = (
                f"${cell}$" if re.fullmatch(r"-[\d.]+", cell) else cell.translate(_LATEX)
                for cell in cells
            )
            return " & ".join(escaped) + r" \\"

        lines = [
            r"\begin{center}",
        ]
        lines += [rf"\textbf{{{self.title.translate(_LATEX)}}}"] if self.title else []
        for title, header, rows, align, rules in self.tables:
            widths = _widths([header, *rows] if header else rows, align, self.width)
            columns = "".join(
                f"p{{{width / 2}em}}" if side == "l" and width > 30 else side
                for side, width in zip(align, widths, strict=True)
            )
            if self.title:
                lines += ["", r"\medskip", title.translate(_LATEX), "", r"\nopagebreak\smallskip"]
            lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
            lines += [row(header), r"\hline"] if header else []
            lines += ["\\hline\n" * (at in rules) + row(cells) for at, cells in enumerate(rows)]
            lines += [r"\hline", r"\end{tabular}"]
        notes = (rf"\noindent{{\small {note.translate(_LATEX)}}}\par" for note in self.notes)
        return "\n".join([*lines, r"\end{center}", *notes, ""])

    def as_csv(self) -> str:
        """Render as CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
        rows: list[Sequence[str]] = [[self.title]] if self.title else []
        for table in self.tables:
            rows += [[]] if rows else []
            rows += [*([[table.title]] if table.title else []), *filter(None, [table.header])]
            rows += table.rows
        rows += [[], *([note] for note in self.notes)]
        output = io.StringIO()
        csv.writer(output, lineterminator="\n").writerows(map(_inert, row) for row in rows)
        return output.getvalue()


def _inert(cell: str) -> str:
    active = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return "'" + cell if active else cell


def _widths(rows: Sequence[Sequence[str]], align: str, page: int) -> list[int]:
    """Size the columns, narrowing the widest one of labels until the table fits."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    labels = [j for j, side in enumerate(align) if side == "l"]
    while labels and sum(widths) + 2 * (len(widths) - 1) > page:
        widest = max(labels, key=widths.__getitem__)
        if widths[widest] <= 4:
            break
        widths[widest] -= 1
    return widths


def _text_lines(table: Section, page: int) -> list[str]:
    rows = [table.header, *table.rows] if table.header else table.rows
    widths = _widths(rows, table.align, page)
    spare = page - sum(widths)
    gap = " " * (min(max(spare // (len(widths) - 1), 2), 5) if "r" in table.align else 2)
    widths[table.align.rindex("l")] += max(spare - len(gap) * (len(widths) - 1), 0)
    lines = []
    for at, row in enumerate(rows, -bool(table.header)):
        if at in table.rules:
            lines.append("-" * page)
        folded = [
            wrap(cell, width) if len(cell) > width or not cell.isprintable() else [cell]
            for cell, width in zip(row, widths, strict=True)
        ]
        for cells in zip_longest(*folded, fillvalue=""):
            padded = (
                cell.ljust(width) if side == "l" else cell.rjust(width)
                for cell, width, side in zip(cells, widths, table.align, strict=True)
            )
            lines.append(gap.join(padded).rstrip())
        if row is table.header:
            lines.append("-" * page)
    return lines
