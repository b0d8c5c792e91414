"""Noticing factors that the user did not mean: numbers held as text, and misspelt twins."""

import re
from collections import defaultdict
from numbers import Real

from grshrink_bases.errors import DataError

from ..frames.columns import EXACT_FLOATS, listed
from ..frames.text import folded, reading_of, warn
from .summaries import Levels

#: Up to this many whole numbers held as text are taken for the codes of a factor.
_CODES = 10
_DECIMAL = re.compile(r"\d[.,]\d")


def check_text(found: Levels) -> None:
    """Refuse to make a dummy of each value of a column that was not declared to be a factor.

    A few codes such as "4", "6" and "8", bands such as "20-24" and ranks do make one.
    """
    name, levels, rows = found.name, found.levels, found.seen.total()
    words = [each for each in levels if not isinstance(each, Real)]
    if found.declared or not words:
        return
    own = sum(count == 1 for count in found.seen.values()) > max(rows / 2, 4)
    as_factor = f"For one level per value, make it categorical or write C({name})."
    if 2 * sum(bool(re.search(r"\d", str(each))) for each in levels) > len(levels):
        reading = reading_of(levels, name)
        many = len(levels) > min(_CODES, max(rows / 2, 2)) or len(words) < len(levels)
        if reading.share > 0.5 and (many or any(_DECIMAL.search(str(each)) for each in words)):
            shown = words[0] if isinstance(reading.shown, Real) else reading.shown
            raise DataError(
                f"{name} looks like numbers or dates, but holds text such as {shown!r}. "
                f"{reading.advice} {as_factor}"
            )
    if own:
        raise DataError(
            f"{name} is text such as {words[0]!r}, and most rows have a value of their own. Leave "
            f"it out, or convert it if it stands for numbers or dates. {as_factor}"
        )


def warn_of_twins(found: Levels) -> None:
    """Warn of levels that are probably one, and of numbers that may be several."""
    alike = defaultdict(list)
    for level in found.levels if any(isinstance(each, str) for each in found.seen) else ():
        alike[folded(level)].append(level)
    twins = [listed(each) for each in alike.values() if len(each) > 1]
    if twins:
        warn(
            f"{found.name} has labels that differ only in case, spacing, punctuation or type, and "
            f"each is a level of its own: {'; '.join(twins[:5])}{'; ...' * (len(twins) > 5)}."
        )
    if "" in alike:
        warn(f"{found.name} has the blank label {alike[''][0]!r}, which is a level, not missing.")
    if any(isinstance(each, float) and abs(each) >= EXACT_FLOATS for each in found.seen):
        warn(
            f"{found.name} holds floats too large to tell whole numbers apart, so levels may have "
            'merged. Read the column as text, or with dtype="Int64".'
        )
