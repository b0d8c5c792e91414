"""Text that stands for numbers or times, and labels that differ only by accident.

Nothing here converts a column: "1,234" and "01/02/2024" each have two readings, and only the user
knows which. These functions recognise such text, so that an error can show its conversion.
"""

import re
import sys
import unicodedata
import warnings
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import pandas as pd

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?"
_DAY = (
    rf"\d{{4}}[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|(\d\d?[- ]?)?{_MONTH}[- ]?(\d\d?,? )?\d\d(\d\d)?"
)
_CURRENCY = r"[$€£¥₹]|(?-i:CHF|USD|EUR|GBP|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL)"
_SIGNS = r"""{0}.astype(str).str.replace("[(−–]", "-", regex=True)"""


def _amount(digits: str) -> str:
    return rf"[-+−–(<>]?\s*({_CURRENCY})?\s*[-−–]?({digits})\s*[^-\d\s]{{0,6}}"


#: The ways to write a number or a time, and the code that reads each. The first that fits is meant.
_FORMS = {
    r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?": 'pd.to_numeric({0}, errors="coerce")',
    r"\d{1,2}:\d\d:\d\d(\.\d+)?": 'pd.to_timedelta({0}.astype(str), errors="coerce")',
    r"\d{1,2}:\d\d": 'pd.to_timedelta({0} + ":00", errors="coerce")',
    rf"({_DAY})([ T]{_CLOCK}\s*([ap]m|z|[-+][\d:]+)?)?": (
        'pd.to_datetime({0}, format="mixed", dayfirst={1}, errors="coerce")'
    ),
    _amount(r"(\d{1,3}([,'’\s]\d{3})+|\d+)(\.\d+)?|\.\d+"): (
        f'pd.to_numeric({_SIGNS}.str.replace("[^-0-9.]", "", regex=True), errors="coerce")'
    ),
    _amount(r"(\d{1,3}([.'’\s]\d{3})+|\d*)(,\d+)|\d{1,3}([.'’\s]\d{3})+|\d+"): (
        f'pd.to_numeric({_SIGNS}.str.replace("[^-0-9,]", "", regex=True).str.replace(",", "."), '
        'errors="coerce")'
    ),
}
_RANK = re.compile(r"\d+(st|nd|rd|th)")
_EXAMINED = 2000


class Reading(NamedTuple):
    """How most of some words could be read as numbers or times."""

    share: float  #: of the words that it fits
    shown: Any  #: a word that shows the trouble: one that it does not fit, if there is one
    code: str  #: that converts the column

    @property
    def advice(self) -> str:
        return f"Convert it first, as with {self.code}."


def reading_of(words: Sequence[Any], name: str) -> Reading:
    """Find the form that fits most of the distinct `words` of the column `name`."""
    plain = pd.to_numeric(pd.Series(words, dtype=object).astype(str), errors="coerce").notna()
    odd = [word for word, fits in zip(words, plain, strict=True) if not fits]
    step = len(words) // _EXAMINED + 1
    texts = [str(word).strip() for word in words[::step]]

    def fits(form: str, text: str) -> bool:
        return bool(re.fullmatch(form, text, re.IGNORECASE)) and not _RANK.fullmatch(text)

    counts = {form: sum(fits(form, text) for text in texts) for form in _FORMS}
    form = max(counts, key=counts.__getitem__)
    shown = next((word for word in odd if not fits(form, str(word).strip())), (odd or words)[0])
    starts = (re.match(r"(\d\d?)([-/.])", text) for text in texts)
    day_first = any(start and (int(start[1]) > 12 or start[2] == ".") for start in starts)
    code = _FORMS[form].format(f"data[{name!r}]", day_first)
    return Reading(counts[form] / len(texts), shown, code)


def folded(label: Hashable) -> Hashable:
    """Reduce a label to what survives case, spacing, a closing stop, Unicode form and quoting.

    >>> folded("É. ") == folded("e\\u0301"), folded("01") == folded(1), folded("A+") == folded("A-")
    (True, True, False)
    """
    if not isinstance(label, str):
        return label
    text = unicodedata.normalize("NFKC", label).casefold()
    text = (
        " ".join(re.sub("[\\u200b-\\u200d\\ufeff]", "", text).split()).strip("'\"").rstrip(".,; ")
    )
    if ":" in text:
        return tuple(map(folded, text.split(":")))
    return Decimal(text) if re.fullmatch(r"[-+]?\d+(\.\d+)?", text) else text


def warn(message: str) -> None:
    """Warn at the line of the caller's that led here."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("grshrink"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
