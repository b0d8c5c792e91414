"""The errors and warnings that all three packages raise."""

from collections.abc import Iterable
from difflib import get_close_matches


class GRShrinkError(ValueError):
    """Base class of every error that grshrink raises about its input."""


class FormulaError(GRShrinkError):
    """A formula, or an option of one of its terms, is wrong."""


class DataError(GRShrinkError):
    """The data cannot be used as they are."""


class PriorError(GRShrinkError):
    """A prior is invalid, or cannot do what was asked of it."""


class ConvergenceWarning(UserWarning):
    """A search or a sampler stopped before it had converged."""


def unknown(what: str, name: object, valid: Iterable[object]) -> str:
    """Word the error for a name that is not among `valid`, with the nearest one.

    >>> unknown("prior", "bgr", ["bgr1", "ols"])
    "Unknown prior 'bgr'. Did you mean 'bgr1'? Choose from: bgr1, ols."
    """
    names = [str(each) for each in valid]
    folded = {each.casefold(): each for each in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Unknown {what} {name!r}.{hint}" + (f" Choose from: {listed}." if names else "")
